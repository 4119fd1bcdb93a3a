"""Covariates, units and graphs, as the models of every question load them."""
