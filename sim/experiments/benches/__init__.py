"""The parts of `bbk-sim bench`."""
