"""A station's tracker: the kernels, behind `interface.Tracking`."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from nodes.tracking import rows as r
from nodes.tracking import update
from nodes.tracking.gaussian import Floats, Gaussian, Rule
from nodes.tracking.motion import FLAT_M2, start
from nodes.tracking.rows import AXES, STATES

Compile = Callable[[Callable[..., None]], Callable[..., None]]


def tracker_options(
    rule: str,
    motion: str,
    acceleration_mps2: float,
    walk_m: float,
    max_coast_s: float,
    clock_m: float,
) -> tuple[float, ...]:
    """The settings as plain numbers. `clock_m` is the sigma of a vehicle's clock offset."""
    code = r.RULES.index(rule) if rule in r.RULES else r.PRODUCT
    return code, r.MOTIONS.index(motion), acceleration_mps2, walk_m, max_coast_s, clock_m


class Tracker:
    """Tracks by a built-in rule. `compile` turns a kernel into machine code, or leaves it be."""

    likelihood_size, track_size = r.LIKELIHOOD_SIZE, r.TRACK_SIZE

    def __init__(self, options: tuple[float, ...], lanes: Floats, compile: Compile) -> None:
        self._lanes = np.array(lanes, np.float64)
        self._options, self._step = np.array([*options, 0.0]), compile(update.step)

    def step(
        self, tracks: Floats, likelihoods: Floats, sites: NDArray[np.int64], time_s: float
    ) -> Floats:
        """See `interface.Tracking.step`."""
        out = np.zeros((len(tracks), r.TRACK_SIZE))
        shape = len(out), len(sites), r.LIKELIHOOD_SIZE
        if tracks.shape != out.shape or likelihoods.shape != shape:  # a kernel checks no bounds
            raise ValueError(f"tracks {tracks.shape} do not fit likelihoods {likelihoods.shape}")
        self._options[r.NOW] = time_s
        self._step(tracks, likelihoods, sites, self._lanes, self._options, out)
        return out


class PlugInTracker(Tracker):
    """Tracks by a user's rule, which gets the motion model's prediction as one Gaussian."""

    def __init__(
        self, options: tuple[float, ...], lanes: Floats, compile: Compile, rule: Rule
    ) -> None:
        super().__init__(options, lanes, compile)
        self._adopt, self._rule = compile(update.adopt), rule

    def step(
        self, tracks: Floats, likelihoods: Floats, sites: NDArray[np.int64], time_s: float
    ) -> Floats:
        """See `interface.Tracking.step`."""
        out = super().step(tracks, likelihoods[:, :0], sites[:0], time_s)
        for n, rows in enumerate(likelihoods):
            spoke = rows[:, r.TRUST] > 0
            if spoke.any():
                out[n] = self._fuse(out[n].copy(), rows[spoke], sites[spoke])
        return out

    def _fuse(self, prior: Floats, heard: Floats, sites: NDArray[np.int64]) -> Floats:
        if not prior[r.WEIGHT]:
            start(heard[0, r.CENTRE :], FLAT_M2, self._options, prior)
        covariance = prior[r.COVARIANCE : r.BELIEF_SIZE].reshape(STATES, STATES)[:AXES, :AXES]
        informations = heard[:, r.INFORMATION : r.CORE].reshape(-1, AXES, AXES)
        centres = heard[:, r.CENTRE : r.INFORMATION]
        posterior = self._rule(
            Gaussian.of(prior[r.MEAN : r.MEAN + AXES], covariance),
            [
                Gaussian(information, information @ centre, int(site))
                for information, centre, site in zip(informations, centres, sites, strict=True)
            ],
        )
        if not isinstance(posterior, Gaussian) or posterior.information.shape != (AXES, AXES):
            raise TypeError(f"fusion.rule must return a Gaussian over {AXES} axes: {posterior!r}")
        moments = np.concatenate([[0.0], posterior.mean, posterior.covariance.ravel()])
        if not np.isfinite(moments).all() or np.linalg.eigvalsh(posterior.information)[0] <= 0:
            raise ValueError("fusion.rule returned a Gaussian that is not positive definite")
        out = np.zeros((1, r.TRACK_SIZE))
        self._adopt(prior[None], moments[None], self._options, out)
        out[0, r.SITES] = out[0, r.SITES_USED] = len(set(sites))
        out[0, r.SUPPORT] = heard[:, r.TRUST].sum()
        return np.asarray(out[0])
