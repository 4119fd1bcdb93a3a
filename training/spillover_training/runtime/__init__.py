"""The training loop, and the Ray workers that run it."""
