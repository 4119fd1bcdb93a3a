"""Topics and phrases."""
