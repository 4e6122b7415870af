"""The error that ends a run from inside a station."""

import traceback


class StationError(RuntimeError):
    """A station failed. The message names it and the cause."""


def station_error(station: int, error: Exception) -> StationError:
    """The same message on either backend, with the place for a user's own rule or model."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    return StationError(
        f"Station {station} failed: {type(error).__name__}: {error} "
        f"({place.filename}, line {place.lineno})"
    )
