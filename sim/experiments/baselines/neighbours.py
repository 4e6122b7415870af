"""Weighted nearest neighbours at every station, fused as the students are."""

import time
from collections.abc import Sequence
from functools import partial

import numpy as np

from bnn.baselines.neighbours import Matches, Weighting, collect
from bnn.survey import Survey
from scenarios.radio.air import Air
from sim.build.builder import Builder, Split
from sim.experiments.baselines.fixes import Fixes, join
from sim.experiments.baselines.trial import Trial, splits_of, tune_and_track
from sim.files.cache import Arrays, fingerprint
from sim.files.progress import progress

STAGE_VERSION = 1
WEIGHTINGS = [Weighting(count, floor_m) for count in (3, 8, 20) for floor_m in (0.1, 0.5)]


def knn(builder: Builder) -> Trial:
    """Each station looks a snapshot up among all those that its student learned from."""
    splits = splits_of(builder)
    found = _look_up_all(builder, splits)

    def fixes(weighting: Weighting, split: Split) -> Fixes:
        parts = []
        for station, arrays in enumerate(found):
            if (rows := arrays.get(f"{splits.index(split)}_rows")) is not None:
                matches = Matches(*(arrays[f"{splits.index(split)}_{n}"] for n in ("d", "m")))
                parts.append(
                    Fixes(rows, np.full(len(rows), station), *matches.gaussians(weighting))
                )
        return join(parts)

    variants = {
        f"{each.neighbours} neighbours, sigma {each.floor_m:g} m or more": partial(fixes, each)
        for each in WEIGHTINGS
    }
    tracks, note = tune_and_track(builder, variants)
    collecting_s, matching_s, matched = np.sum([arrays["cost"] for arrays in found], axis=0)
    return Trial(tracks, 1000 * matching_s / max(matched, 1), collecting_s, note)


def look_up(survey: Survey, airs: Sequence[Air]) -> Arrays:
    """One station's matches for each split: rows, distances (`d`) and positions in metres (`m`)."""
    began_s = time.process_time()
    library = collect(survey.batches())
    cost = np.array([time.process_time() - began_s, 0, 0])
    found = {"cost": cost}
    if library is None:
        return found
    for index, air in enumerate(airs):
        parts = []
        for rows, adcpm in air.detections(air.audible()):
            began_s = time.process_time()
            matches = library.match(adcpm)
            cost[1:] += time.process_time() - began_s, len(rows)
            parts.append((rows, matches.distance, matches.position_m))
        for name, column in zip(("rows", "d", "m"), zip(*parts, strict=True), strict=False):
            found[f"{index}_{name}"] = np.concatenate(column)
    return found


def _look_up_all(builder: Builder, splits: Sequence[Split]) -> list[Arrays]:
    airs = list(zip(*map(builder.air, splits), strict=True))
    keys = [fingerprint(STAGE_VERSION, builder.survey_key(n), air) for n, air in enumerate(airs)]
    missing = [n for n, key in enumerate(keys) if not builder.cache.find("neighbours", key)]
    jobs = [(builder.survey(station), airs[station]) for station in missing]
    for index, arrays in progress(builder.pool.map(look_up, jobs), "Finding neighbours", len(jobs)):
        builder.cache.store("neighbours", keys[missing[index]], arrays)
    return [builder.cache.require("neighbours", key) for key in keys]
