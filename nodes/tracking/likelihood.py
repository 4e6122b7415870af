"""From a student's moments to the row that a station sends."""

import math

from nodes.tracking import rows as r
from nodes.tracking.algebra import invert
from nodes.tracking.gaussian import Floats
from nodes.tracking.rows import AXES

# Every vehicle of a survey has nearly the same height, which would make a student certain of it.
HEIGHT_FLOOR_M2 = 0.05**2


def as_likelihoods(
    mean: Floats,
    aleatoric: Floats,
    epistemic: Floats,
    core: Floats,
    trust: Floats,
    known: Floats,
    out: Floats,
) -> None:
    """A kernel: rows from a student's estimates. One that is no Gaussian stays a row of zeros.

    `known` is [east shift, north shift, variance of the site's own clock].
    """
    for n in range(len(mean)):
        row = out[n]
        for one in range(AXES):
            row[r.CENTRE + one] = mean[n, one] + (known[one] if one < 2 else 0.0)
            for two in range(AXES):
                extra = known[2] * (one == two == r.CLOCK) + HEIGHT_FLOOR_M2 * (one == two == r.UP)
                whole = aleatoric[n, one, two] + epistemic[n, one, two]
                row[r.INFORMATION + one * AXES + two] = whole + extra
                row[r.CORE + one * AXES + two] = core[n, one, two] + extra
        row[r.TRUST] = trust[n]
        row[r.EPISTEMIC] = math.sqrt(max(epistemic[n, 0, 0] + epistemic[n, 1, 1], 0.0) / 2)
        if (
            not math.isfinite(invert(row[r.INFORMATION :]) + invert(row[r.CORE :]))
            or not trust[n] > 0
        ):
            row.fill(0)
