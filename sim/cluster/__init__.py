"""Ray, and the stations' network on it."""
