"""Which cells of an atlas explain a snapshot's peaks, and where in them the vehicle would be.

Each peak is paired with the templates near its range and direction. In each likely cell a small
Kalman filter over (east, north, clock) then takes the peaks one by one, strongest first, and keeps
a pair when it beats "this peak is clutter". These are parts of a kernel: see `native`.
"""

import math

import numpy as np
from numpy.typing import NDArray

from bnn.runtime import atlas as a
from bnn.runtime import peaks as p
from bnn.runtime.atlas import fit_variance, range_at, wrapped

Floats = NDArray[np.float64]
Table = NDArray[np.float32]
Indices = NDArray[np.int32]

# A hypothesis: the state, its covariance row by row, its log-likelihood ratio and its cell.
STATE, COVARIANCE, SCORE, CELL, HYPOTHESIS_SIZE = 0, 3, 12, 13, 14
# A pair. NEXT is the cell's next pair, or 0; pair 0 is not used.
PEAK, TEMPLATE, NEXT = range(3)

MOST_PAIRS, MOST_CELLS = 4096, 256
CELLS_KEPT = 20  # and more as the clock error widens the search
SEEDS = 3
LOG_CLUTTER = -5.0  # for a metre, two direction cosines and a decibel
SPREAD_CELLS = 0.6  # sigma of a vehicle's offset from its anchor
HOPELESS = 10.0


def tail(squared: float) -> float:
    """The penalty of a miss of sqrt(`squared`) sigmas: Student's, with six degrees of freedom."""
    return 3.5 * math.log(1 + squared / 6)


def hypotheses_of(
    peaks: Table, cells: Floats, templates: Table, cell_m: float, clock_m: float
) -> tuple[Floats, Indices]:
    """For each likely cell, a hypothesis and each peak's template (or -1)."""
    pairs, gains = np.empty((MOST_PAIRS, 3), np.int32), np.empty(MOST_PAIRS)
    heads = np.empty(MOST_CELLS, np.int32)
    rough = np.empty(MOST_CELLS)
    count = _pair(peaks, cells, templates, cell_m, clock_m, pairs, gains, heads, rough)
    hypotheses = np.empty((count, HYPOTHESIS_SIZE))
    links = np.empty((count, p.PEAKS), np.int32)
    trial, trial_links = np.empty(HYPOTHESIS_SIZE), np.empty(p.PEAKS, np.int32)
    top = -1e9
    for index in range(count):
        if rough[index] < top - HOPELESS:  # `rough` is near an upper bound, and falls
            return hypotheses[:index], links[:index]
        best = hypotheses[index]
        best[SCORE] = -1e9
        seed, seeds = heads[index], 0
        while seed and seeds < SEEDS:
            if seeds == 0 or links[index, pairs[seed, PEAK]] != pairs[seed, TEMPLATE]:
                _start(trial, cells, int(templates[pairs[seed, TEMPLATE], a.CELL]), cell_m, clock_m)
                _associate(peaks, templates, pairs, gains, heads[index], seed, trial, trial_links)
                if trial[SCORE] > best[SCORE]:
                    for column in range(HYPOTHESIS_SIZE):
                        best[column] = trial[column]
                    for peak in range(p.PEAKS):
                        links[index, peak] = trial_links[peak]
            seed, seeds = pairs[seed, NEXT], seeds + 1
        top = max(top, best[SCORE])
    return hypotheses, links


def _pair(
    peaks: Table,
    cells: Floats,
    templates: Table,
    cell_m: float,
    clock_m: float,
    pairs: Indices,
    gains: Floats,
    heads: Indices,
    rough: Floats,
) -> int:
    """List each cell's pairs in order of peak. Rank the best cells by a rough score; count them."""
    first, last = np.zeros(len(cells), np.int32), np.empty(len(cells), np.int32)
    total, own = np.empty(len(cells)), np.empty(len(cells))
    touched = np.empty(MOST_PAIRS, np.int32)
    spread = (SPREAD_CELLS * cell_m) ** 2 + clock_m**2
    window_m = 2.2 * SPREAD_CELLS * cell_m + 3.5 * clock_m
    used, reached = 1, 0
    for peak in range(p.PEAKS):
        if peaks[peak, p.POWER] <= 0:
            break
        range_m = peaks[peak, p.RANGE]
        for index in range(_first_from(templates, range_m - window_m), len(templates)):
            if templates[index, a.RANGE] > range_m + window_m or used == MOST_PAIRS:
                break
            if abs(wrapped(peaks[peak, p.LEFT] - templates[index, a.LEFT])) > (
                0.05 + 5 * templates[index, a.LEFT_SIGMA]
            ):
                continue
            gain, roughly = _gain(peaks[peak], templates[index], cell_m)
            roughly -= (range_m - templates[index, a.RANGE]) ** 2 / spread / 8
            if roughly <= 0:
                continue
            cell = int(templates[index, a.CELL])
            if first[cell] == 0:
                first[cell], total[cell], own[cell] = used, cells[cell, a.SILENCE], 0.0
                touched[reached] = cell
                reached += 1
            else:
                pairs[last[cell], NEXT] = used
                own[cell] *= pairs[last[cell], PEAK] == peak
            total[cell] += max(roughly - own[cell], 0.0)  # a peak counts once, at its best
            own[cell], last[cell], gains[used] = max(own[cell], roughly), used, gain
            pairs[used, PEAK], pairs[used, TEMPLATE], pairs[used, NEXT] = peak, index, 0
            used += 1
    room, count = min(MOST_CELLS, int(CELLS_KEPT * (1 + clock_m / cell_m))), 0
    for cell in touched[:reached]:
        if count < room or total[cell] > rough[count - 1]:
            count = min(count + 1, room)
            place = count - 1
            while place > 0 and rough[place - 1] < total[cell]:
                rough[place], heads[place] = rough[place - 1], heads[place - 1]
                place -= 1
            rough[place], heads[place] = total[cell], first[cell]
    return count


def _first_from(templates: Table, range_m: float) -> int:
    low, high = 0, len(templates)
    while low < high:
        middle = (low + high) // 2
        if templates[middle, a.RANGE] < range_m:
            low = middle + 1
        else:
            high = middle
    return low


def _gain(peak: Table, template: Table, cell_m: float) -> tuple[float, float]:
    """A pair's evidence from elevation and power; and about the most with azimuth and range too."""
    t = template
    up = wrapped(peak[p.UP] - t[a.UP]) / t[a.UP_SIGMA]
    # A blocker can take any amount of power.
    power = min(((peak[p.POWER] - t[a.POWER]) / t[a.POWER_SIGMA]) ** 2, 12.0)
    odds = t[a.SHOWS] / (1 - t[a.SHOWS]) / (t[a.UP_SIGMA] * t[a.POWER_SIGMA] * 4 * math.pi**2)
    # Noise and echoes make weak peaks, so a strong one is harder to leave unexplained.
    gain = math.log(odds) - LOG_CLUTTER + min(0.15 * (peak[p.POWER] - 15), 3.0)
    gain -= tail((6 + up**2) * (6 + power) / 6 - 6)
    left = t[a.LEFT_SIGMA] ** 2 + (t[a.L_EAST] ** 2 + t[a.L_NORTH] ** 2) * cell_m**2
    miss = wrapped(peak[p.LEFT] - t[a.LEFT]) ** 2 / left
    return gain, gain - tail(miss) - math.log(t[a.LEFT_SIGMA] * t[a.RANGE_SIGMA] * 2)


def _start(hypothesis: Floats, cells: Floats, cell: int, cell_m: float, clock_m: float) -> None:
    for column in range(HYPOTHESIS_SIZE):
        hypothesis[column] = 0
    hypothesis[COVARIANCE] = hypothesis[COVARIANCE + 4] = (SPREAD_CELLS * cell_m) ** 2
    hypothesis[COVARIANCE + 8] = clock_m**2
    hypothesis[SCORE], hypothesis[CELL] = cells[cell, a.SILENCE], cell


def _associate(
    peaks: Table,
    templates: Table,
    pairs: Indices,
    gains: Floats,
    head: int,
    seed: int,
    hypothesis: Floats,
    links: Indices,
) -> None:
    """Take the seed pair, then each other peak's best pair if it gains anything."""
    for peak in range(p.PEAKS):
        links[peak] = -1
    best, pair = seed, head
    most = gains[seed] + _fit(
        peaks[pairs[seed, PEAK]], templates[pairs[seed, TEMPLATE]], hypothesis
    )
    while True:
        if best:
            links[pairs[best, PEAK]] = pairs[best, TEMPLATE]
            hypothesis[SCORE] += most
            _take(peaks[pairs[best, PEAK]], templates[pairs[best, TEMPLATE]], hypothesis)
        if not pair:
            return
        peak, best, most = pairs[pair, PEAK], 0, 0.0
        while pair and pairs[pair, PEAK] == peak:
            free = links[peak] < 0
            for other in range(p.PEAKS):
                free &= links[other] != pairs[pair, TEMPLATE]
            if free:
                gain = gains[pair] + _fit(peaks[peak], templates[pairs[pair, TEMPLATE]], hypothesis)
                if gain > most:
                    best, most = pair, gain
            pair = pairs[pair, NEXT]


def range_miss(peak: Table, template: Table, h: Floats) -> tuple[float, float, float, float]:
    """How much longer the peak is than the hypothesis says, its own variance, and the slopes."""
    length_m, g_east, g_north = range_at(template, h[0], h[1])
    variance = template[a.RANGE_SIGMA] ** 2 + fit_variance(template, h[0], h[1])
    return peak[p.RANGE] - length_m - h[2], variance, g_east, g_north


def left_miss(peak: Table, template: Table, h: Floats) -> float:
    """How much further left the peak is than the hypothesis says."""
    expected = template[a.LEFT] + template[a.L_EAST] * h[0] + template[a.L_NORTH] * h[1]
    return wrapped(peak[p.LEFT] - expected)


def variance_along(h: Floats, east: float, north: float, clock: float) -> float:
    """The variance of this combination of the hypothesis's state."""
    c = COVARIANCE
    squares = h[c] * east**2 + h[c + 4] * north**2 + h[c + 8] * clock**2
    return float(
        squares + 2 * (h[c + 1] * east * north + (h[c + 2] * east + h[c + 5] * north) * clock)
    )


def _fit(peak: Table, template: Table, h: Floats) -> float:
    """The log density of a peak's range and azimuth under a hypothesis, up to a constant."""
    miss_m, variance, g_east, g_north = range_miss(peak, template, h)
    variance += variance_along(h, g_east, g_north, 1.0)
    left = template[a.LEFT_SIGMA] ** 2
    left += variance_along(h, float(template[a.L_EAST]), float(template[a.L_NORTH]), 0.0)
    along, across = miss_m**2 / variance, left_miss(peak, template, h) ** 2 / left
    return -tail(along + across + along * across / 6) - math.log(variance * left) / 2 - along / 8


def _take(peak: Table, template: Table, h: Floats) -> None:
    miss_m, variance, g_east, g_north = range_miss(peak, template, h)
    _update(h, g_east, g_north, 1.0, miss_m, variance)
    l_east, l_north = float(template[a.L_EAST]), float(template[a.L_NORTH])
    _update(
        h, l_east, l_north, 0.0, left_miss(peak, template, h), float(template[a.LEFT_SIGMA]) ** 2
    )


def _update(h: Floats, east: float, north: float, clock: float, miss: float, noise: float) -> None:
    """A Kalman step, in which a large miss counts as a noisier measurement."""
    c = COVARIANCE
    gain = (
        h[c] * east + h[c + 1] * north + h[c + 2] * clock,
        h[c + 3] * east + h[c + 4] * north + h[c + 5] * clock,
        h[c + 6] * east + h[c + 7] * north + h[c + 8] * clock,
    )
    own = gain[0] * east + gain[1] * north + gain[2] * clock
    total = own + noise * max(1.0, (3 + miss**2 / (own + noise)) / 5)
    for row in range(3):
        h[STATE + row] += gain[row] * miss / total
        for column in range(3):
            h[c + 3 * row + column] -= gain[row] * gain[column] / total
