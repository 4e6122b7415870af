"""Lay cells over a survey, and fit each one's templates."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from bnn.models.atlas.templates import MOST_TEMPLATES, fit_templates
from bnn.runtime import atlas as a
from bnn.runtime import peaks as p
from bnn.runtime.atlas import Atlas
from bnn.runtime.grid import Grid

CELL_M = 2.5
# A cell learns from further out than it serves, and from further still where the survey is thin.
REACH_CELLS = (1.7, 5.0)
LEAST_PLACES, LEAST_SNAPSHOTS, MOST_SNAPSHOTS = 12, 3, 250
RANGE_NOISE_TAPS = 0.13
HEIGHT_FLOOR_M = 0.2


def range_noise_m(peaks: NDArray[np.float32], position_m: NDArray[np.float64], grid: Grid) -> float:
    """A peak's scatter around its path: the radio's own, or more where the labels are noisy.

    Between two snapshots a path's length changes by no more than their distance, but for noise.
    """
    places_m, first = np.unique(position_m[:, :2], axis=0, return_index=True)
    apart_m, other = (each[:, 1] for each in KDTree(places_m).query(places_m, 2))
    theirs = peaks[first[np.minimum(other, len(first) - 1)], :, p.RANGE]
    change_m = np.abs(theirs - peaks[first, :1, p.RANGE]).min(axis=1)
    excess_m = np.quantile(np.maximum(change_m - apart_m, 0), 0.6)
    return float(max(RANGE_NOISE_TAPS * grid.tap_m, excess_m))


def cell_size_m(noise_m: float) -> float:
    """A cell is wide enough for a path's growth across it to show above the noise."""
    return max(CELL_M, 2 * noise_m)


def fit_atlas(
    peaks: NDArray[np.float32], position_m: NDArray[np.float64], noise_m: float, grid: Grid
) -> Atlas:
    """From `peaks` [snapshot, peak, column] and where each snapshot was taken."""
    cell_m = cell_size_m(noise_m)
    tree = KDTree(position_m[:, :2])
    anchors_m = _anchors(tree, cell_m)
    places = KDTree(np.unique(position_m[:, :2], axis=0))
    needed_m = places.query(anchors_m, [LEAST_PLACES])[0][:, 0]
    reach_m = np.clip(needed_m, *np.multiply(REACH_CELLS, cell_m))
    beam_widths = np.array([2 / grid.columns, 2 / grid.rows])
    cells: list[list[float]] = []
    templates = [np.empty((0, a.TEMPLATE_SIZE))]
    found = np.empty((MOST_TEMPLATES, a.TEMPLATE_SIZE))
    for anchor_m, near in zip(anchors_m, tree.query_ball_point(anchors_m, reach_m), strict=True):
        if len(near) < LEAST_SNAPSHOTS:
            continue
        rows = np.sort(near)[:: 1 + len(near) // MOST_SNAPSHOTS]
        offsets_m = position_m[rows, :2] - anchor_m
        own = found[: fit_templates(peaks[rows], offsets_m, noise_m, beam_widths, found)].copy()
        if len(own):
            own[:, a.CELL] = len(cells)
            heights_m = position_m[rows, 2]
            height_m = heights_m.mean(), np.hypot(heights_m.std(), HEIGHT_FLOOR_M)
            silence = np.log(min(len(near), 40) / 40) + np.log1p(-own[:, a.SHOWS]).sum()
            cells.append([*anchor_m, *height_m, len(near), silence])
            templates.append(own)
    table = np.concatenate(templates, dtype=np.float32)
    # To the centimetre and no finer, as the anchors are: it costs nothing, and compresses.
    rounded = np.round(np.reshape(cells, (-1, a.CELL_SIZE)) * 128) / 128
    return Atlas(rounded, table[np.argsort(table[:, a.RANGE], kind="stable")], cell_m)


def _anchors(tree: KDTree, cell_m: float) -> NDArray[np.float64]:
    """Places at least a cell apart, busiest first, so that they follow the lanes."""
    crowd_m = tree.query(tree.data, [min(8, tree.n)])[0][:, 0]
    covered = np.zeros(tree.n, bool)
    anchors_m = []
    for index in np.argsort(crowd_m, kind="stable").tolist():
        if not covered[index]:
            near = np.array(tree.query_ball_point(tree.data[index], cell_m))
            # A stray point beside a served lane is no reason for a cell.
            if (~covered[near]).sum() >= min(4, len(near)):
                anchors_m.append(tree.data[index])
                covered[near] = True
    return np.asarray(np.round(np.reshape(anchors_m, (-1, 2)) * 128) / 128)
