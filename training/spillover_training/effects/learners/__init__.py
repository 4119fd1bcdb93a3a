"""The models of the outcome and the treatment."""
