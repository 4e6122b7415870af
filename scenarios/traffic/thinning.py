"""The part of a survey that training may use."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from scenarios.errors import InputError
from scenarios.seeds import keyed
from scenarios.settings import TrafficSettings
from scenarios.traffic.drives import Drives

# A street with less of the survey than this is a stub, and leaving it out would test nothing.
_MIN_STREET_SHARE = 0.005


def thin_survey(
    campaign: Drives, traffic: TrafficSettings
) -> tuple[NDArray[np.int64], tuple[str, ...]]:
    """The rows that are kept, and the streets left out. A smaller survey lies inside a larger."""
    streets, counts = np.unique(campaign.street[campaign.street != ""], return_counts=True)
    streets = streets[counts >= _MIN_STREET_SHARE * len(campaign)]
    if traffic.held_out_streets and traffic.held_out_streets >= len(streets):
        raise InputError(
            f"traffic.held_out_streets is {traffic.held_out_streets}, but the survey drives on "
            f"only {len(streets)} streets."
        )
    drawn = keyed(traffic.survey_seed, "streets").permutation(streets)[: traffic.held_out_streets]
    vehicles = keyed(traffic.survey_seed, "share").permutation(np.unique(campaign.vehicle))
    vehicles = vehicles[: max(1, round(traffic.survey_share * len(vehicles)))]
    kept = np.isin(campaign.vehicle, vehicles) & ~np.isin(campaign.street, drawn)
    return np.flatnonzero(kept), tuple(sorted(drawn.tolist()))


def extend_survey(
    campaign: Drives, kept: NDArray[np.int64], spare: Callable[[], Drives], traffic: TrafficSettings
) -> tuple[Drives, NDArray[np.int64]]:
    """The campaign and its kept rows, with the extra positions.

    They are the campaign's unused rows, whose rays are traced already, if there are enough of them.
    """
    count, driven = traffic.extra_positions, len(campaign)
    if not count:
        return campaign, kept
    if driven - len(kept) < count:
        more = vars(spare())
        campaign = Drives(**{k: np.concatenate([v, more[k]]) for k, v in vars(campaign).items()})
    unused = np.setdiff1d(np.arange(len(campaign)), kept)
    if len(unused) < count:
        raise InputError(f"traffic.extra_positions is {count}, but {len(unused)} are to be had.")
    unused = keyed(traffic.survey_seed, "extra").permutation(unused)
    if traffic.extra_near_m:
        far_m = np.full(len(unused), np.inf)
        for place_m in traffic.extra_near_m:
            far_m = np.minimum(
                far_m, np.linalg.norm(campaign.position_m[unused, :2] - place_m, axis=1)
            )
        unused = unused[np.argsort(far_m, kind="stable")]
    used = np.isin(np.arange(len(campaign)), [*kept, *unused[:count]])
    rows = np.lexsort((campaign.vehicle, campaign.time_s))
    rows = rows[(rows < driven) | used[rows]]
    return campaign.take(rows), np.flatnonzero(used[rows])
