"""One base station."""
