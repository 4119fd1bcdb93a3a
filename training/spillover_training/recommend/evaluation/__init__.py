"""Choosing and testing models on held-out interactions."""
