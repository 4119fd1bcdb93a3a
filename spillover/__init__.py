"""Causal effects, fair recommendations and network policies from raw tweet dumps."""
