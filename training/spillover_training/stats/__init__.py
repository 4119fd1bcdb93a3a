"""Regressions and variances that the questions share."""
