"""The atlas: what one station has learned of each few metres of street.

A cell is a place. Each of its templates is one path to the station, as a function of the offset
`d` from the cell's anchor:

    range = RANGE + g . d + CURVATURE / 2 * (g x d)^2,    left cosine = LEFT + l . d
"""

import base64
import io
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# The columns of a cell. SILENCE is the log of its prior, and of the chance that no path shows.
EAST, NORTH, HEIGHT, HEIGHT_SIGMA, SUPPORT, SILENCE = range(CELL_SIZE := 6)

# The columns of a template. V_ are the covariance of (RANGE, G_EAST, G_NORTH).
(
    CELL,
    RANGE,
    G_EAST,
    G_NORTH,
    CURVATURE,
    LEFT,
    L_EAST,
    L_NORTH,
    UP,
    POWER,
    RANGE_SIGMA,
    LEFT_SIGMA,
    UP_SIGMA,
    POWER_SIGMA,
    SHOWS,
    COUNT,
    V_RR,
    V_RE,
    V_RN,
    V_EE,
    V_EN,
    V_NN,
) = range(TEMPLATE_SIZE := 22)

# Bits of each column's mantissa that are worth storing. The rest compress to nothing.
_BITS = np.array([23, 17, 9, 9, 4, 9, 3, 3, 7, 5, 3, 2, 2, 2, 3, 2, 5, 5, 5, 5, 5, 5])


@dataclass(frozen=True)
class Atlas:
    """One station's cells and templates."""

    cells: NDArray[np.float64]  # [cell, column]
    templates: NDArray[np.float32]  # [template, column], in order of range
    cell_m: float  # a vehicle is within about this of its cell's anchor

    def to_text(self) -> str:
        """For the metadata of a student's file."""
        spare = (23 - _BITS).astype(np.uint32)
        rounded = (
            (self.templates.view(np.uint32) + ((np.uint32(1) << spare) >> 1)) >> spare << spare
        )
        planes = np.array(rounded.astype("<u4").view(np.uint8).T, order="C")  # they compress well
        buffer = io.BytesIO()
        np.savez_compressed(buffer, cells=self.cells, templates=planes, cell_m=self.cell_m)
        return base64.b64encode(buffer.getvalue()).decode()

    @classmethod
    def from_text(cls, text: str) -> Atlas:
        """The atlas that `to_text` gave. Kernels check no bounds, so its shape is checked here."""
        with np.load(io.BytesIO(base64.b64decode(text)), allow_pickle=False) as stored:
            templates = np.array(stored["templates"].T, order="C").view("<f4")
            cells, cell_m = np.array(stored["cells"], np.float64), float(stored["cell_m"])
        sound = cells.shape[1:] == (CELL_SIZE,) and templates.shape[1:] == (TEMPLATE_SIZE,)
        if not sound or not np.isin(templates[:, CELL], np.arange(len(cells))).all():
            raise ValueError("its atlas is damaged")
        return cls(cells, templates, cell_m)


def wrapped(cosine: float) -> float:
    """A difference of direction cosines. Beams repeat every 2."""
    return cosine - 2 if cosine > 1 else cosine + 2 if cosine < -1 else cosine


def range_at(
    template: NDArray[np.float32], east: float, north: float
) -> tuple[float, float, float]:
    """The path's length at an offset from the anchor, and its slopes to the east and north."""
    g_east, g_north = float(template[G_EAST]), float(template[G_NORTH])
    across = g_east * north - g_north * east
    bend = template[CURVATURE] * across
    length = template[RANGE] + g_east * east + g_north * north + bend * across / 2
    return length, g_east - bend * g_north, g_north + bend * g_east


def fit_variance(template: NDArray[np.float32], east: float, north: float) -> float:
    """How unsure the survey leaves `range_at`."""
    t = template
    linear = t[V_RR] + 2 * (t[V_RE] * east + t[V_RN] * north)
    square = t[V_EE] * east**2 + 2 * t[V_EN] * east * north + t[V_NN] * north**2
    return float(max(linear + square, 0.02 * (t[V_RR] + abs(square))))
