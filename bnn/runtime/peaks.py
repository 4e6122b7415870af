"""The peaks of an ADCPM: one for each path that stands clear of noise, sidelobes and echoes.

`find_peaks` is a kernel: see `native`.
"""

import math

import numpy as np
from numpy.typing import NDArray

from bnn.runtime.grid import Grid

PEAKS = 10
# The columns of a peak. A peak with no POWER is padding.
RANGE, LEFT, UP, POWER, FRACTION = range(5)
PROFILE = 5  # and on: the amplitude along the delay axis, over the peak's
BEFORE, AFTER = 3, 6
PEAK_SIZE = PROFILE + BEFORE + 1 + AFTER

# Over one bin's noise. Noise passes 11 dB in one snapshot of twelve, and matches no template.
FLOOR = 10**1.1
DYNAMIC_RANGE = 10**4.5
SIDELOBE_MARGIN = 2.0
# An echo is a later sub-cluster of the same path. Fading can leave the first one this much weaker.
ECHO_RATIO = 12.0
MOST_CANDIDATES = 96


def peak_options(grid: Grid, echo_m: float) -> NDArray[np.float64]:
    """What `find_peaks` needs besides snapshots. Echoes trail a path by up to `echo_m`."""
    return np.array([grid.rows, grid.columns, grid.tap_m, round(echo_m / grid.tap_m)], np.float64)


def find_peaks(
    adcpm: NDArray[np.float32], options: NDArray[np.float64], peaks: NDArray[np.float32]
) -> None:
    """Fill `peaks` [snapshot, peak, column] from `adcpm` [snapshot, beam, tap], strongest first."""
    for snapshot in range(len(adcpm)):
        peaks_of(adcpm[snapshot], options, peaks[snapshot])


def peaks_of(
    power: NDArray[np.float32], options: NDArray[np.float64], peaks: NDArray[np.float32]
) -> None:
    """`find_peaks` for one snapshot."""
    rows, columns, echo_taps = int(options[0]), int(options[1]), int(options[3])
    maxima = np.empty((MOST_CANDIDATES, 3), np.int64)  # column, row, tap
    heights = np.empty(MOST_CANDIDATES)
    count = _local_maxima(power, rows, columns, maxima, heights)
    # Strongest first, each maximum is a sidelobe, an echo of a path so far, or a new path.
    clear = np.zeros(count, np.bool_)
    leads = np.empty(PEAKS, np.int64)
    tops = np.empty(PEAKS)
    found = 0
    for this in range(count):
        leak = 0.0
        for other in range(this):
            if clear[other]:
                leak += heights[other] * _sidelobe(maxima[this], maxima[other], rows, columns)
        if heights[this] < SIDELOBE_MARGIN * leak:
            continue
        clear[this] = new = True
        for path in range(found):
            lead = maxima[leads[path]]
            lag = maxima[this, 2] - lead[2]
            beside = max(
                _apart(maxima[this, 0], lead[0], columns), _apart(maxima[this, 1], lead[1], rows)
            )
            if beside <= 1 and abs(lag) <= echo_taps:
                if lag >= 0:
                    new = False
                elif heights[this] * ECHO_RATIO > tops[path]:
                    leads[path], new = this, False
                if not new:
                    break
        if new and found < PEAKS:
            leads[found], tops[found] = this, heights[this]
            found += 1
    peaks[:] = 0
    for path in range(found):
        _measure(power, rows, columns, options[2], maxima[leads[path]], peaks[path])


def _local_maxima(
    power: NDArray[np.float32],
    rows: int,
    columns: int,
    maxima: NDArray[np.int64],
    heights: NDArray[np.float64],
) -> int:
    """Fill in the highest bins that top their 26 neighbours, highest first, and count them."""
    taps = power.shape[1]
    skyline = np.zeros(taps, np.float32)
    for beam in range(rows * columns):
        for tap in range(taps):
            skyline[tap] = power[beam, tap] if power[beam, tap] > skyline[tap] else skyline[tap]
    floor = FLOOR
    for tap in range(taps):
        floor = max(floor, skyline[tap] / DYNAMIC_RANGE)
    count = 0
    for tap in range(taps):
        if skyline[tap] <= floor:
            continue
        # At its own tap, a peak's sidelobes hide whatever is 30 dB under it.
        least = max(floor, skyline[tap] / 1000)
        for beam in range(rows * columns):
            height = power[beam, tap]
            if height <= least or height < power[beam, max(tap - 1, 0)]:
                continue
            column, row = beam // rows, beam % rows
            if not _tops(power, rows, columns, column, row, tap):
                continue
            if count == MOST_CANDIDATES and height <= heights[count - 1]:
                continue
            count = min(count + 1, MOST_CANDIDATES)
            place = count - 1
            while place > 0 and heights[place - 1] < height:
                heights[place] = heights[place - 1]
                for axis in range(3):
                    maxima[place, axis] = maxima[place - 1, axis]
                place -= 1
            heights[place] = height
            maxima[place, 0], maxima[place, 1], maxima[place, 2] = column, row, tap
    return count


def _tops(
    power: NDArray[np.float32], rows: int, columns: int, column: int, row: int, tap: int
) -> bool:
    height = power[column * rows + row, tap]
    if height < power[column * rows + row, min(tap + 1, power.shape[1] - 1)]:
        return False
    for across in range(-1, 2):
        for along in range(-1, 2):
            beam = _wrap(column + across, columns) * rows + _wrap(row + along, rows)
            for near in range(max(tap - 1, 0), min(tap + 2, power.shape[1])):
                if power[beam, near] > height:
                    return False
    return True


def _wrap(index: int, size: int) -> int:
    return index + size if index < 0 else index - size if index >= size else index


def _apart(one: int, two: int, size: int) -> int:
    return min(abs(one - two), size - abs(one - two))


def _sidelobe(here: NDArray[np.int64], peak: NDArray[np.int64], rows: int, columns: int) -> float:
    """The most that a peak leaks to a bin, over its own height: it lies half a bin off the grid."""
    across = max(2 * _apart(here[0], peak[0], columns) - 1, 1)
    along = max(2 * _apart(here[1], peak[1], rows) - 1, 1)
    lag = max(2 * abs(here[2] - peak[2]) - 1, 1)
    return 1 / float(across * along * lag) ** 2


def _offset(before: float, centre: float, after: float) -> float:
    """Where a sinc's top lies from its highest sample, by the neighbour's share of amplitude."""
    neighbour = math.sqrt(max(before, after, 0.0))
    share = neighbour / (neighbour + math.sqrt(max(centre, 1e-9)))
    return share if after > before else -share


def _measure(
    power: NDArray[np.float32],
    rows: int,
    columns: int,
    tap_m: float,
    at: NDArray[np.int64],
    peak: NDArray[np.float32],
) -> None:
    column, row, tap = at[0], at[1], at[2]
    top = power[column * rows + row, tap]
    # Each of the nine beams around the peak counts as much as it holds of the peak.
    profile = np.zeros(BEFORE + 1 + AFTER)
    margins = np.zeros((2, 3))
    weights = 0.0
    for across in range(3):
        for along in range(3):
            beam = _wrap(column + across - 1, columns) * rows + _wrap(row + along - 1, rows)
            weight = power[beam, tap] / top
            weights += weight
            for near in range(max(tap - BEFORE, 0), min(tap + AFTER + 1, power.shape[1])):
                profile[near - tap + BEFORE] += weight * power[beam, near]
                if -1 <= near - tap <= 2:
                    margins[0, across] += (power[beam, near] - 1) * (along == 1)
                    margins[1, along] += (power[beam, near] - 1) * (across == 1)
    before, centre, after = profile[BEFORE - 1], profile[BEFORE], profile[BEFORE + 1]
    fraction = _offset(before - weights, centre - weights, after - weights)
    peak[RANGE] = (tap + fraction) * tap_m
    peak[LEFT] = 2 * (column + _offset(margins[0, 0], margins[0, 1], margins[0, 2])) / columns - 1
    peak[UP] = 2 * (row + _offset(margins[1, 0], margins[1, 1], margins[1, 2])) / rows - 1
    whole = margins[0, 0] + margins[0, 1] + margins[0, 2] + margins[1, 0] + margins[1, 2]
    peak[POWER] = 10 * math.log10(max(whole, top))
    peak[FRACTION] = fraction
    for near in range(len(profile)):
        peak[PROFILE + near] = math.sqrt(profile[near] / centre)
