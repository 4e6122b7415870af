"""One cell's templates, from the peaks of the snapshots around it.

The strongest peak that no template explains seeds the next one. A vote over directions finds how
its range grows across the cell, and reweighted least squares refines that, one peak a snapshot.
"""

import math

import numpy as np
from numba import njit
from numpy.typing import NDArray

from bnn.runtime import atlas as a
from bnn.runtime import peaks as p

Floats = NDArray[np.float64]

MOST_TEMPLATES = 12
LEAST_SHARE = 0.07
GATE_SIGMAS = 3.0
GATE_BEAMS = 0.6
# A path's length grows by the cosine of its elevation for each metre along it.
SLOPES = np.array(
    [
        [slope * math.cos(turn), slope * math.sin(turn)]
        for slope, count in ((0.98, 48), (0.75, 24), (0.4, 12))
        for turn in np.arange(count) * 2 * math.pi / count
    ]
)

wrapped = njit(a.wrapped, inline="always")


@njit(cache=True)
def fit_templates(
    peaks: NDArray[np.float32], offsets_m: Floats, noise_m: float, beam_widths: Floats, out: Floats
) -> int:
    """Fill the first rows of `out` [template, column], and count them."""
    snapshots = len(peaks)
    free = peaks[:, :, p.POWER] > 0
    least = max(3, int(LEAST_SHARE * snapshots))
    chosen, weight = np.empty(snapshots, np.int64), np.empty(snapshots)
    count = 0
    for flat in np.argsort(-peaks[:, :, p.POWER].ravel(), kind="mergesort"):
        snapshot, peak = divmod(flat, p.PEAKS)
        if not free[snapshot, peak]:
            continue
        seed, template = peaks[snapshot, peak], out[count]
        if _vote(peaks, offsets_m, free, seed, snapshot, noise_m, beam_widths, template) < least:
            continue
        variance = noise_m**2
        for _ in range(4):
            gate_m = GATE_SIGMAS * math.sqrt(max(variance, noise_m**2))
            _choose(peaks, offsets_m, free, template, gate_m, beam_widths, chosen, weight)
            variance = _fit_range(peaks, offsets_m, chosen, weight, noise_m, template)
            _fit_rest(peaks, offsets_m, chosen, beam_widths, template)
        if template[a.COUNT] < least:
            continue
        for each in range(snapshots):
            if chosen[each] >= 0:
                free[each, chosen[each]] = False
        template[a.SHOWS] = min(0.9, template[a.COUNT] / (snapshots + 1))
        count += 1
        if count == len(out):
            break
    return count


@njit(cache=True, fastmath=True, forceinline=True)
def _vote(
    peaks: NDArray[np.float32],
    offsets_m: Floats,
    free: NDArray[np.bool_],
    seed: NDArray[np.float32],
    at: int,
    noise_m: float,
    beam_widths: Floats,
    template: Floats,
) -> float:
    """Start `template` on the plane through the seed that most peaks lie on, and count them."""
    template[:] = 0
    template[a.LEFT], template[a.UP] = seed[p.LEFT], seed[p.UP]
    votes = np.zeros(len(SLOPES))
    for snapshot in range(len(peaks)):
        east = offsets_m[snapshot, 0] - offsets_m[at, 0]
        north = offsets_m[snapshot, 1] - offsets_m[at, 1]
        apart_m = math.hypot(east, north)
        blur = 1 / (3 * noise_m + 0.06 * apart_m) ** 2
        for peak in range(p.PEAKS):
            change_m = peaks[snapshot, peak, p.RANGE] - seed[p.RANGE]
            if not free[snapshot, peak] or abs(change_m) > apart_m + 3 * noise_m:
                continue
            if _off_beam(peaks[snapshot, peak], template, 0.0, 0.0, beam_widths) < 1:
                for each in range(len(SLOPES)):
                    miss_m = change_m - SLOPES[each, 0] * east - SLOPES[each, 1] * north
                    votes[each] += max(0.0, 1 - miss_m**2 * blur)
    best = np.argmax(votes)
    g_east, g_north = SLOPES[best, 0], SLOPES[best, 1]
    template[a.G_EAST], template[a.G_NORTH] = g_east, g_north
    template[a.RANGE] = seed[p.RANGE] - g_east * offsets_m[at, 0] - g_north * offsets_m[at, 1]
    return float(votes[best] * 1.2)


@njit(inline="always")
def _off_beam(
    peak: NDArray[np.float32], template: Floats, east: float, north: float, beam_widths: Floats
) -> float:
    """How far a peak's direction is from a template's, squared, in gates."""
    expected = template[a.LEFT] + template[a.L_EAST] * east + template[a.L_NORTH] * north
    left = wrapped(peak[p.LEFT] - expected) / beam_widths[0]
    up = wrapped(peak[p.UP] - template[a.UP]) / beam_widths[1]
    return float((left**2 + up**2) / GATE_BEAMS**2)


range_at = njit(a.range_at, inline="always")


@njit(cache=True, fastmath=True, forceinline=True)
def _choose(
    peaks: NDArray[np.float32],
    offsets_m: Floats,
    free: NDArray[np.bool_],
    template: Floats,
    gate_m: float,
    beam_widths: Floats,
    chosen: NDArray[np.int64],
    weight: Floats,
) -> None:
    """Each snapshot's free peak that fits best, or -1, with a weight that falls off the plane."""
    for snapshot in range(len(peaks)):
        east, north = offsets_m[snapshot, 0], offsets_m[snapshot, 1]
        length_m = range_at(template, east, north)[0]
        chosen[snapshot], weight[snapshot], best = -1, 0.0, 2.0
        for peak in range(p.PEAKS):
            miss = ((peaks[snapshot, peak, p.RANGE] - length_m) / gate_m) ** 2
            if free[snapshot, peak] and miss < 1.5:
                off = _off_beam(peaks[snapshot, peak], template, east, north, beam_widths)
                if off < 1 and miss + off < best:
                    chosen[snapshot], weight[snapshot], best = peak, 1 / (1 + 4 * miss), miss + off


@njit(cache=True)
def _fit_range(
    peaks: NDArray[np.float32],
    offsets_m: Floats,
    chosen: NDArray[np.int64],
    weight: Floats,
    noise_m: float,
    template: Floats,
) -> float:
    """One Gauss-Newton step on (range, slopes, curvature). Returns the residual variance."""
    g_east, g_north = template[a.G_EAST], template[a.G_NORTH]
    slope = max(math.hypot(g_east, g_north), 1e-3)
    normal, right, row = np.zeros((4, 4)), np.zeros(4), np.ones(4)
    squares = total = 0.0
    for snapshot in range(len(peaks)):
        if chosen[snapshot] >= 0:
            east, north = offsets_m[snapshot, 0], offsets_m[snapshot, 1]
            miss = peaks[snapshot, chosen[snapshot], p.RANGE] - range_at(template, east, north)[0]
            row[1], row[2], row[3] = east, north, (g_east * north - g_north * east) ** 2 / 2
            _observe(normal, right, row, miss, weight[snapshot])
            squares += math.sqrt(weight[snapshot]) * miss**2
            total += math.sqrt(weight[snapshot])
    variance = (squares + 3 * noise_m**2) / max(total, 3.0)
    # What physics suggests where the survey is thin: a slope near 1, and a wave from afar.
    row[0], row[1], row[2], row[3] = 0.0, g_east / slope, g_north / slope, 0.0
    _observe(normal, right, row, 0.98 - slope, variance / (0.04**2 + (0.98 - slope) ** 2))
    row[1], row[2], row[3] = 0.0, 0.0, 1.0
    flat = 2 / max(template[a.RANGE], 10.0)
    bend = template[a.CURVATURE]
    _observe(normal, right, row, flat - bend, variance / (0.015**2 + (flat - bend) ** 2))
    for axis, sigma in enumerate((10 * noise_m, 0.4, 0.4)):
        normal[axis, axis] += variance / sigma**2
    inverse = np.linalg.inv(normal)
    step = inverse @ right
    for axis in range(4):
        template[a.RANGE + axis] += step[axis]
    template[a.RANGE_SIGMA] = math.sqrt(variance)
    column = a.V_RR
    for one in range(3):
        for two in range(one, 3):
            template[column] = variance * inverse[one, two]
            column += 1
    return variance


@njit(cache=True)
def _fit_rest(
    peaks: NDArray[np.float32],
    offsets_m: Floats,
    chosen: NDArray[np.int64],
    beam_widths: Floats,
    template: Floats,
) -> None:
    """Direction and power, with sigmas that start wide and narrow as snapshots agree."""
    normal, right, row = np.zeros((3, 3)), np.zeros(3), np.ones(3)
    count = lefts = ups = up_squares = powers = power_squares = 0.0
    for snapshot in range(len(peaks)):
        if chosen[snapshot] >= 0:
            peak = peaks[snapshot, chosen[snapshot]]
            row[1], row[2] = offsets_m[snapshot, 0], offsets_m[snapshot, 1]
            left, up = (
                wrapped(peak[p.LEFT] - template[a.LEFT]),
                wrapped(peak[p.UP] - template[a.UP]),
            )
            _observe(normal, right, row, left, 1.0)
            count, lefts = count + 1, lefts + left**2
            ups, up_squares = ups + up, up_squares + up**2
            powers, power_squares = powers + peak[p.POWER], power_squares + peak[p.POWER] ** 2
    template[a.COUNT] = count
    if count == 0:
        return
    wide = 0.15 * beam_widths
    spread = (lefts - right[0] ** 2 / count + wide[0] ** 2) / count
    for axis in (1, 2):  # a direction turns by about one over the range, for each metre
        normal[axis, axis] += spread * max(template[a.RANGE], 10.0) ** 2
    fit = np.linalg.solve(normal, right)
    template[a.LEFT] += fit[0]
    template[a.L_EAST], template[a.L_NORTH] = fit[1], fit[2]
    template[a.LEFT_SIGMA] = math.sqrt((max(lefts - fit @ right, 0.0) + 2 * wide[0] ** 2) / count)
    template[a.UP] += ups / count
    template[a.UP_SIGMA] = math.sqrt((up_squares - ups**2 / count + 3 * wide[1] ** 2) / count)
    template[a.POWER] = powers / count
    template[a.POWER_SIGMA] = math.sqrt((power_squares - powers**2 / count + 3 * 4.0**2) / count)


@njit(inline="always")
def _observe(normal: Floats, right: Floats, row: Floats, value: float, weight: float) -> None:
    for one in range(len(row)):
        right[one] += weight * row[one] * value
        for two in range(len(row)):
            normal[one, two] += weight * row[one] * row[two]
