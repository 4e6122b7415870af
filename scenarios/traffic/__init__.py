"""Drives, from SUMO or from recorded traces."""
