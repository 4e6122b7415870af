"""Rays that another tracer found."""
