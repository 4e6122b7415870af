"""Where more survey would help most, by the students' epistemic uncertainty."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from sim.replay.sensed import Sensed

PLACES = 10
PLACE_M = 30.0  # the radius of one


def survey_advice(sensed: Sensed) -> dict[str, NDArray[Any]]:
    """Columns `x_m`, `y_m`, `street` and `epistemic_m`, best first.

    A place's need adds up, over the positions driven in it, how far their epistemic sigma is above
    the usual one, in logs. So a busy doubtful street comes before a quiet one.
    """
    sigma_m = sensed.epistemic_m()
    rows = np.flatnonzero(np.isfinite(sigma_m))
    # A vehicle that waits asks for the same place only once.
    rows = rows[np.unique(sensed.drives.position_m[rows, :2], axis=0, return_index=True)[1]]
    chosen: list[int] = []
    sigmas_m = []
    if len(rows):
        tree = KDTree(sensed.drives.position_m[rows, :2])
        near = tree.sparse_distance_matrix(tree, PLACE_M, output_type="ndarray")
        need = np.maximum(np.log(sigma_m[rows] / np.median(sigma_m[rows])), 0)
        while len(chosen) < PLACES and need.any():
            best = np.bincount(near["i"], need[near["j"]] * (2 - near["v"] / PLACE_M)).argmax()
            around = near["j"][near["i"] == best]
            chosen.append(rows[best])
            sigmas_m.append(np.exp(np.average(np.log(sigma_m[rows[around]]), weights=need[around])))
            need[around] = 0
    places = sensed.drives.take(np.array(chosen, np.int64))
    x_m, y_m = places.position_m[:, :2].T
    return {"x_m": x_m, "y_m": y_m, "street": places.street, "epistemic_m": np.array(sigmas_m)}
