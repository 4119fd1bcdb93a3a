"""The graph store and its samplers."""
