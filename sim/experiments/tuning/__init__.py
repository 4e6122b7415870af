"""The parts of `tune` and `predict`."""
