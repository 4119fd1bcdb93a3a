"""The recommenders that are trained by gradients."""
