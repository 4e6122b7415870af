"""Gaussians, motion models, fusion rules and their calibration."""
