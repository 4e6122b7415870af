"""The part of a survey that training may use."""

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
