"""Bayesian optimisation of networks."""
