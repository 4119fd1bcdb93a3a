"""The lake: its commits, its lock, and reading and writing its tables."""
