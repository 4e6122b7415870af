"""Positioning without a neural network, to compare with."""
