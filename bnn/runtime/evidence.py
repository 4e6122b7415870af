"""The input of the default student's network, for training and stations alike.

The best hypothesis gives an origin and a line for each matched peak: "this path is so much longer
than it would be at the origin". The hypotheses around it give the stretch of street on which the
vehicle could be. Each is a term of a Gaussian in information form, which the network weighs.
"""

import math
from typing import NamedTuple

import numpy as np

from bnn.runtime import atlas as a
from bnn.runtime import peaks as p
from bnn.runtime.atlas import Atlas, fit_variance, wrapped
from bnn.runtime.matching import (
    CELL,
    COVARIANCE,
    SCORE,
    Floats,
    Indices,
    Table,
    hypotheses_of,
    left_miss,
    range_miss,
    variance_along,
)
from bnn.runtime.peaks import peaks_of

LINES = 6
LINE_FEATURES, MATCH_FEATURES = 24, 20
# A term over (east, north, clock): its information, its vector, and its share of the scatter
# that unsure templates give that vector.
INFORMATION, VECTOR, SCATTER, TERM_SIZE = 0, 9, 12, 21
# For each line: itself, a shift of it by one sigma, and its scatter. Then the stretch of street.
TERMS = 3 * LINES + 1
# The columns of an origin. With no match, HEIGHT_SIGMA is zero.
EAST, NORTH, CLOCK, HEIGHT, HEIGHT_SIGMA, RIVAL_M = range(ORIGIN_SIZE := 6)

NEAR_CELLS = 4.0
TEMPER = 0.7  # scores add up peaks as if they were independent
STREET_FLOOR_CELLS = 0.2


class Evidence(NamedTuple):
    """What matched, for each snapshot."""

    lines: Table  # [snapshot, line, feature]
    match: Table  # [snapshot, feature]
    terms: Table  # [snapshot, term, column]
    origin: Floats  # [snapshot, column]
    templates: Indices  # [snapshot, line], -1 after the last

    @classmethod
    def empty(cls, size: int) -> Evidence:
        """Room for `gather` to fill."""
        return cls(
            np.zeros((size, LINES, LINE_FEATURES), np.float32),
            np.zeros((size, MATCH_FEATURES), np.float32),
            np.zeros((size, TERMS, TERM_SIZE), np.float32),
            np.zeros((size, ORIGIN_SIZE)),
            np.zeros((size, LINES), np.int32),
        )


def match_options(atlas: Atlas, clock_m: float) -> Floats:
    """What `gather` needs besides arrays."""
    return np.array([atlas.cell_m, clock_m])


def gather(
    peaks: Table,
    cells: Floats,
    templates: Table,
    options: Floats,
    lines: Table,
    match: Table,
    terms: Table,
    origin: Floats,
    used: Indices,
) -> None:
    """A kernel that fills an `Evidence` from `peaks` [snapshot, peak, column]."""
    for n in range(len(peaks)):
        _clear(lines[n], match[n], terms[n], origin[n], used[n])
        hypotheses, links = hypotheses_of(peaks[n], cells, templates, options[0], options[1])
        if len(hypotheses) == 0:
            continue
        street = np.zeros(hypotheses.shape[1])
        best = _survey_rivals(hypotheses, cells, options[0], street, match[n], origin[n])
        _street_term(street, options[0], terms[n, TERMS - 1])
        h, cell = hypotheses[best], cells[int(hypotheses[best, CELL])]
        count = 0
        for peak in range(p.PEAKS):
            link = links[best, peak]
            if link >= 0 and count < LINES:
                used[n, count] = link
                _line(peaks[n], peak, templates[link], h, street, options[1], lines[n, count])
                _line_terms(peaks[n, peak], templates[link], h, street, options[1], terms[n], count)
                count += 1
        _describe(peaks[n], links[best], templates, h, cell, street, lines[n], match[n])


def gather_snapshots(
    adcpm: Table,
    peak_options: Floats,
    cells: Floats,
    templates: Table,
    options: Floats,
    lines: Table,
    match: Table,
    terms: Table,
    origin: Floats,
    used: Indices,
) -> None:
    """`find_peaks` and `gather` as one kernel."""
    peaks = np.empty((len(adcpm), p.PEAKS, p.PEAK_SIZE), np.float32)
    for n in range(len(adcpm)):
        peaks_of(adcpm[n], peak_options, peaks[n])
    gather(peaks, cells, templates, options, lines, match, terms, origin, used)


def _clear(lines: Table, match: Table, terms: Table, origin: Floats, used: Indices) -> None:
    lines.fill(0)
    match.fill(0)
    terms.fill(0)
    origin.fill(0)
    used.fill(-1)


def _survey_rivals(
    hypotheses: Floats, cells: Floats, cell_m: float, street: Floats, match: Table, origin: Floats
) -> int:
    """Choose the best hypothesis. `street` gets the moments of those near it, from its state."""
    best = 0
    for index in range(len(hypotheses)):
        best = index if hypotheses[index, SCORE] > hypotheses[best, SCORE] else best
    top, cell = hypotheses[best], cells[int(hypotheses[best, CELL])]
    origin[EAST], origin[NORTH], origin[CLOCK] = (
        cell[a.EAST] + top[0],
        cell[a.NORTH] + top[1],
        top[2],
    )
    origin[HEIGHT], origin[HEIGHT_SIGMA] = cell[a.HEIGHT], cell[a.HEIGHT_SIGMA]
    near = far = far_m2 = other = 0.0
    for h in hypotheses:
        anchor = cells[int(h[CELL])]
        east, north = anchor[a.EAST] + h[0] - origin[EAST], anchor[a.NORTH] + h[1] - origin[NORTH]
        weight = math.exp(TEMPER * (h[SCORE] - top[SCORE]))
        if east**2 + north**2 > (NEAR_CELLS * cell_m) ** 2:
            far, far_m2 = far + weight, far_m2 + weight * (east**2 + north**2)
            continue
        near += weight
        apart = (east, north, h[2] - top[2])
        # A neighbour that reads the same peaks as other paths lies outside the best one's ellipse.
        squared = east**2 + north**2 + 1e-12
        other += weight * (squared**2 > 16 * variance_along(top, east, north, 0.0))
        for row in range(3):
            street[row] += weight * apart[row]
            for column in range(3):
                at = COVARIANCE + 3 * row + column
                street[at] += weight * (h[at] + apart[row] * apart[column])
    for column in range(SCORE):
        street[column] /= near
    for row in range(3):
        for column in range(3):
            street[COVARIANCE + 3 * row + column] -= street[row] * street[column]
    origin[RIVAL_M] = math.sqrt(far_m2 / (near + far))
    match[0], match[1] = math.log(far / near + 1e-4) / 4, math.log(other / near + 1e-3) / 4
    match[2], match[3] = math.log(near), far / (near + far)
    return best


def _street_term(street: Floats, cell_m: float, term: Table) -> None:
    """The stretch of street, widened so that it leaves the tight directions to the lines."""
    c, floor = COVARIANCE, (STREET_FLOOR_CELLS * cell_m) ** 2
    # What it owes to the clock's prior is given back, since the tracker applies that prior once.
    owed = 8 / (street[c + 8] + 1e-9)
    ee = street[c] + floor + owed * street[c + 2] ** 2
    en = street[c + 1] + owed * street[c + 2] * street[c + 5]
    nn = street[c + 4] + floor + owed * street[c + 5] ** 2
    determinant = ee * nn - en**2
    term[0], term[4] = nn / determinant, ee / determinant
    term[1] = term[3] = -en / determinant
    term[VECTOR] = (nn * street[0] - en * street[1]) / determinant
    term[VECTOR + 1] = (ee * street[1] - en * street[0]) / determinant


def _straightness(template: Table, street: Floats) -> float:
    """The variance of a line's own error over the stretch of street: its bend and its tilt."""
    t, c = template, COVARIANCE
    g_east, g_north = float(t[a.G_EAST]), float(t[a.G_NORTH])
    across = variance_along(street, -g_north, g_east, 0.0)
    across += (g_east * street[1] - g_north * street[0]) ** 2
    tilt = t[a.V_EE] * street[c] + 2 * t[a.V_EN] * street[c + 1] + t[a.V_NN] * street[c + 4]
    return float(0.75 * (t[a.CURVATURE] * across) ** 2 + max(tilt, 0.0))


def _line_terms(
    peak: Table, template: Table, h: Floats, street: Floats, clock_m: float, terms: Table, line: int
) -> None:
    miss_m, variance, g_east, g_north = range_miss(peak, template, h)
    weight = 4 / (4 + miss_m**2 / variance) / (variance + _straightness(template, street))
    slopes = (g_east, g_north, 1.0 if clock_m > 0 else 0.0)
    unsure = fit_variance(template, h[0], h[1])
    for row in range(3):
        terms[line, VECTOR + row] = weight * slopes[row] * miss_m
        terms[LINES + line, VECTOR + row] = weight * slopes[row] * math.sqrt(variance)
        for column in range(3):
            share = weight * slopes[row] * slopes[column]
            terms[line, INFORMATION + 3 * row + column] = share
            terms[2 * LINES + line, SCATTER + 3 * row + column] = share * weight * unsure


def _line(
    peaks: Table, index: int, template: Table, h: Floats, street: Floats, clock_m: float, out: Table
) -> None:
    """One matched peak's features, each of order 1."""
    peak, t = peaks[index], template
    miss_m, variance, g_east, g_north = range_miss(peak, t, h)
    gap_m = 100 * math.sqrt(variance)
    for other in range(p.PEAKS):
        if other != index and peaks[other, p.POWER] > peak[p.POWER] - 10 and peaks[other, p.POWER]:
            gap_m = min(gap_m, abs(peaks[other, p.RANGE] - peak[p.RANGE]))
    side = 1.0 if peak[p.FRACTION] > 0 else -1.0
    out[0], out[1] = miss_m / math.sqrt(variance), abs(miss_m) / math.sqrt(variance)
    out[2] = abs(left_miss(peak, t, h)) / t[a.LEFT_SIGMA]
    out[3] = wrapped(peak[p.UP] - t[a.UP]) / t[a.UP_SIGMA] / 2
    out[4] = (peak[p.POWER] - t[a.POWER]) / 4
    out[5], out[6] = 2 - 50 / peak[p.POWER], math.log(t[a.RANGE_SIGMA] / 0.07)
    out[7] = math.log(fit_variance(t, h[0], h[1]) / variance) / 2 + 1.5
    out[8] = math.log(1 + _straightness(t, street) / variance)
    out[9], out[10] = 2 * t[a.SHOWS] - 1, math.log(t[a.COUNT]) - 3
    out[11] = min(variance_along(h, g_east, g_north, 1.0) / variance, 2.0)
    out[12] = math.log(1 + gap_m / math.sqrt(variance)) - 3
    out[13], out[14] = 3 * peak[p.FRACTION], side
    for near in range(p.BEFORE + p.AFTER):
        out[15 + near] = 3 * min(peak[p.PROFILE + near + (near >= p.BEFORE)], 2.0) - 1


def _describe(
    peaks: Table,
    links: Indices,
    templates: Table,
    h: Floats,
    cell: Floats,
    street: Floats,
    lines: Table,
    out: Table,
) -> None:
    """The features of the match as a whole, after those of its rivals."""
    seen = matched = strays = stray_db = explained = everything = 0.0
    absent = -cell[a.SILENCE]
    for peak in range(p.PEAKS):
        power_db = peaks[peak, p.POWER]
        if power_db > 0:
            seen, everything = seen + 1, everything + power_db - 10
            if links[peak] >= 0:
                matched, explained = matched + 1, explained + power_db - 10
                absent += math.log(1 - templates[links[peak], a.SHOWS])
            else:
                strays, stray_db = strays + (power_db > 16), max(stray_db, power_db - 10)
    out[4], out[5] = math.log(max(h[SCORE], -4.0) + 5) - 2.5, h[SCORE] / seen / 4 - 1
    out[6], out[7], out[8] = math.log(matched) - 0.7, math.log(1 + strays), stray_db / 10
    out[9], out[10] = 4 * explained / everything - 3, links[0] < 0
    out[11], out[12] = math.log(1 + max(absent, 0.0)) - 1, 2 - 50 / peaks[0, p.POWER]
    out[13], out[14] = math.log(cell[a.SUPPORT]) - 3.5, math.hypot(h[0], h[1]) / 2
    c = COVARIANCE
    out[15] = math.log(street[c] + street[c + 4]) / 2
    out[16] = math.log(max(street[c] * street[c + 4] - street[c + 1] ** 2, 1e-12)) / 4 + 1
    for line in range(LINES):
        out[17] += lines[line, 1] / matched
        out[18] += (lines[line, 2] + abs(lines[line, 3]) + abs(lines[line, 4])) / matched / 2
    out[19] = lines[0, 10]
