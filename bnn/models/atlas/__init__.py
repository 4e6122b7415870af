"""The default student: an atlas of paths, and a small network that weighs what matches it."""
