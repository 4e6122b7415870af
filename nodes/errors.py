"""The error that ends a run from inside a station."""


class StationError(RuntimeError):
    """A station failed. The message names it and the cause."""
