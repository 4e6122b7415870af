"""Plays drives through the stations."""
