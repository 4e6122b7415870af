"""Rays, and the channel snapshots that follow from them."""
