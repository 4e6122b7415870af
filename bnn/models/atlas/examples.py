"""Survey snapshots as the network meets them in service: matched in an atlas."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.spatial import KDTree
from torch import Tensor

from bnn.models.atlas.cells import cell_size_m, fit_atlas
from bnn.runtime import evidence as e
from bnn.runtime import peaks as p
from bnn.runtime.atlas import Atlas
from bnn.runtime.evidence import Evidence, gather, match_options
from bnn.runtime.grid import Grid
from bnn.runtime.native import compiled
from bnn.survey import Survey

FOLDS = 3
# Each fold's atlas also lacks a share of square blocks, so that the network meets unknown streets.
BLOCK_CELLS, BLOCKS_HIDDEN = 16, 0.12
UNKNOWN_CELLS = 2.5


@dataclass(frozen=True)
class Sightings:
    """A survey, boiled down to its peaks."""

    peaks: NDArray[np.float32]  # [snapshot, peak, column]
    position_m: NDArray[np.float64]  # [snapshot, east north up]
    drive: NDArray[np.int64]  # [snapshot]

    @classmethod
    def of(cls, survey: Survey, echo_m: float) -> Sightings:
        """Snapshots without a peak are left out."""
        options = p.peak_options(survey.grid, echo_m)
        parts = [(np.empty((0, p.PEAKS, p.PEAK_SIZE), np.float32), np.empty((0, 3)), np.arange(0))]
        for batch in survey.batches():
            peaks = np.empty((len(batch.adcpm), p.PEAKS, p.PEAK_SIZE), np.float32)
            compiled(p.find_peaks)(batch.adcpm, options, peaks)
            parts.append((peaks, batch.position_m, batch.drive))
        everything = cls(*map(np.concatenate, zip(*parts, strict=True)))
        return everything.take(everything.peaks[:, 0, p.POWER] > 0)

    def take(self, rows: NDArray[np.bool_]) -> Sightings:
        return Sightings(self.peaks[rows], self.position_m[rows], self.drive[rows])


@dataclass(frozen=True)
class Examples:
    """The snapshots that matched, as tensors. The first four are those of `Evidence`."""

    lines: Tensor
    match: Tensor
    terms: Tensor
    templates: Tensor
    origin_m: Tensor  # [example, east north]
    truth: Tensor  # [example, east north clock], from the origin
    unknown: Tensor  # [example], 1 where the atlas has no cell near the truth
    clock_m: float

    def __len__(self) -> int:
        return len(self.truth)

    def take(self, rows: Tensor) -> Examples:
        tensors = {k: v[rows] for k, v in vars(self).items() if isinstance(v, Tensor)}
        return Examples(**tensors, clock_m=self.clock_m)


def matched(
    atlas: Atlas, sightings: Sightings, clock_m: float, random: np.random.Generator
) -> Examples:
    """Give each snapshot a clock error, as in service, and match it."""
    offset_m = clock_m * random.standard_normal(len(sightings.peaks))
    peaks = sightings.peaks.copy()
    peaks[:, :, p.RANGE] += offset_m[:, None]
    found = Evidence.empty(len(peaks))
    compiled(gather)(peaks, atlas.cells, atlas.templates, match_options(atlas, clock_m), *found)
    plane_m = sightings.position_m[:, :2]
    truth = np.column_stack([plane_m, offset_m]) - found.origin[:, : e.HEIGHT]
    unknown = KDTree(atlas.cells[:, :2]).query(plane_m)[0] > UNKNOWN_CELLS * atlas.cell_m
    columns = found.lines, found.match, found.terms, found.templates.astype(np.int64)
    arrays = *columns, found.origin[:, :2], truth, unknown.astype(np.float32)
    lines, match, terms, templates, origin_m, truths, unknowns = (
        torch.from_numpy(array[found.templates[:, 0] >= 0]) for array in arrays
    )
    return Examples(lines, match, terms, templates, origin_m, truths, unknowns, clock_m)


def held_out(
    sightings: Sightings, noise_m: float, grid: Grid, clock_m: float, random: np.random.Generator
) -> Examples:
    """Each snapshot matched in an atlas that never saw its drive."""
    drive = np.unique(sightings.drive, return_inverse=True)[1]
    fold = random.permutation(drive.max() + 1)[drive] % FOLDS
    parts = []
    for each in np.unique(fold):
        block_m = BLOCK_CELLS * cell_size_m(noise_m)
        squares = (sightings.position_m[:, :2] / block_m + random.random(2)) // 1 @ [1, 1e6]
        block = np.unique(squares, return_inverse=True)[1]
        shown = random.random(block.max() + 1)[block] > BLOCKS_HIDDEN
        known = sightings.take((fold != each) & shown)
        atlas = fit_atlas(known.peaks, known.position_m, noise_m, grid)
        parts.append(matched(atlas, sightings.take(fold == each), clock_m, random))
    return _joined(parts)


def _joined(parts: Sequence[Examples]) -> Examples:
    names = [name for name, value in vars(parts[0]).items() if isinstance(value, Tensor)]
    tensors = {name: torch.cat([getattr(part, name) for part in parts]) for name in names}
    return Examples(**tensors, clock_m=parts[0].clock_m)
