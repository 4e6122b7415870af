"""The axes of a snapshot."""

from dataclasses import dataclass

LIGHT_MPS = 299_792_458.0


@dataclass(frozen=True)
class Grid:
    """An ADCPM is [beam, tap], with beam = column * rows + row, in units of one bin's noise."""

    rows: int
    columns: int
    taps: int
    bandwidth_hz: float

    @property
    def beams(self) -> int:
        return self.rows * self.columns

    @property
    def tap_m(self) -> float:
        """The path length that one delay tap spans."""
        return LIGHT_MPS / self.bandwidth_hz
