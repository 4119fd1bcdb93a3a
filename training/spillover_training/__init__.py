"""One training loop, and the three questions that use it."""
