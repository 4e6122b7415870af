"""The surfaces that rays meet."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Mesh:
    """Triangles of one material. Neighbours share vertices, or the tracer finds no wedge."""

    vertices_m: NDArray[np.float64]  # [vertex, east north up]
    faces: NDArray[np.int64]  # [triangle, 3], anticlockwise from outside
    material: str = "concrete"  # an ITU-R P.2040 name, as Sionna RT spells it
