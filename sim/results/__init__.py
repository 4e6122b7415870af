"""Scores, result files and reports."""
