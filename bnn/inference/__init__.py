"""Ways to get uncertainty from a network."""
