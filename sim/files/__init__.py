"""Scenario files, tables and the stage cache."""
