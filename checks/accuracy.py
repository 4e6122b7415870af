"""Accuracy on a whole city: python checks/accuracy.py SCENARIO [CHECK] [KEY=VALUE ...]

seeds    three fresh sets of test vehicles, each and together (the default)
once     the scenario as it is
streets  ten streets left out of the survey
advice   more survey where the report advises, against as much at random
wrong    one confidently wrong station among six or more
lost     how soon a track that is put 50 m off is found again
paper    under the tracking paper's conditions
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.metrics import roc_auc_score

from nodes.tracking.rows import MEAN
from sim.build.builder import Builder
from sim.cluster.pool import open_pool
from sim.experiments.figures.tracking import papers_conditions
from sim.files.scenario import load_scenario
from sim.replay.calibrate import calibrate
from sim.replay.equipment import likelihood_rows
from sim.replay.offline import track, track_rows
from sim.replay.sensed import sense
from sim.replay.stage import fusing
from sim.results.scores import MOVING_MPS, by_hearing_sites, errors_m, quantile, score

FRESH_SEEDS = (301, 302, 303)
THIN_SURVEY, EXTRA_POSITIONS = 0.15, 400


def tracks_of(builder):
    sensed = sense(builder, builder.replayed)
    return track(sensed, builder.scenario.fusion, calibrate(builder).calibration)


def show(name, tracks):
    scores, error_m, shared = score(tracks), errors_m(tracks), tracks["sites"] >= 2
    moving, radius_m = tracks["speed_mps"] >= MOVING_MPS, tracks["protection_m"]
    by_sites = [f"{k}: {v.coverage(0.95):.1%}" for k, v in by_hearing_sites(tracks).items()]
    print(
        f"{name}: {len(tracks)} positions, median {scores.p50_m:.3f} m, moving "
        f"{quantile(error_m[moving], 0.5):.3f} m, p95 {scores.p95_m:.2f} m, within 1 m "
        f"{scores.under_1m:.1%}; with 2+ sites ({shared.mean():.0%}) p95 "
        f"{quantile(error_m[shared], 0.95):.2f} m; coverage {scores.coverage_95:.1%} and "
        f"{scores.coverage_50:.1%} (by sites {', '.join(by_sites)}); protection "
        f"{radius_m.median():.2f} m, exceeded {(error_m > radius_m)[radius_m.notna()].mean():.2%}",
        flush=True,
    )


def seeds(built):
    runs = [tracks_of(built({"traffic.test_seed": seed})) for seed in FRESH_SEEDS]
    for seed, tracks in zip(FRESH_SEEDS, runs, strict=True):
        show(f"seed {seed}", tracks)
    show("together", pd.concat(runs, ignore_index=True))


def once(built):
    show("as it is", tracks_of(built({})))


def streets(built):
    builders = [
        built({"traffic.held_out_streets": 10, "traffic.test_seed": seed}) for seed in FRESH_SEEDS
    ]
    tracks = pd.concat(map(tracks_of, builders), ignore_index=True)
    left_out = tracks["street"].isin(builders[0].world.held_out_streets)
    show("surveyed", tracks[~left_out])
    show("left out", tracks[left_out])
    heard = tracks.dropna(subset="epistemic_m")
    others, areas = heard["epistemic_m"][~left_out], []
    for _, own in heard[left_out[heard.index]].groupby("street")["epistemic_m"]:
        areas.append(roc_auc_score([1] * len(own) + [0] * len(others), [*own, *others]))
    print(
        f"AUROC of the {len(areas)} driven: median {np.median(areas):.3f}, worst {min(areas):.3f}"
    )


def advice(built):
    thin = {"traffic.survey_share": THIN_SURVEY}
    places_m = calibrate(built(thin)).advice[["x_m", "y_m"]].to_numpy().tolist()
    more = {**thin, "traffic.extra_positions": EXTRA_POSITIONS}
    surveys = {"thin": thin, "random": more, "advised": {**more, "traffic.extra_near_m": places_m}}
    for name, changes in surveys.items():
        runs = [tracks_of(built({**changes, "traffic.test_seed": seed})) for seed in FRESH_SEEDS]
        show(name, pd.concat(runs, ignore_index=True))


def wrong(built):
    """At every position, one of the stations that hear it is 10 m off, as sure as ever."""
    builder = built({})
    sensed, random = sense(builder, builder.replayed), np.random.default_rng(0)
    counts = np.diff(sensed.starts())
    crowded, turn = counts >= 6, random.uniform(0, 2 * np.pi, len(counts))
    liars = (sensed.starts()[:-1] + (random.random(len(counts)) * counts).astype(int))[crowded]
    mean = sensed.estimate.mean.copy()
    mean[liars, :2] += 10 * np.column_stack([np.cos(turn), np.sin(turn)])[crowded]
    rows = likelihood_rows(sensed.estimate._replace(mean=mean), np.zeros(3))
    for name, each in {"all right": sensed, "one wrong": replace(sensed, rows=rows)}.items():
        show(name, track(each, builder.scenario.fusion, calibrate(builder).calibration)[crowded])


def lost(built):
    """Wherever two sites hear three rounds in a row, the track before them is moved 50 m east."""
    builder = built({})
    sensed, fusion = sense(builder, builder.replayed), builder.scenario.fusion
    tracks, starts, drives = track_rows(sensed, fusion), sensed.starts(), sensed.drives
    tracker = fusing(fusion, sensed.clock_m, sensed.lanes).open()
    sites, shared = sensed.station_site[sensed.station], track(sensed, fusion)["sites"] >= 2
    found = []
    for vehicle in np.unique(drives.vehicle):
        for before, *rows in sliding_window_view(np.flatnonzero(drives.vehicle == vehicle), 4):
            if shared[rows].all():
                state = tracks[[before]]
                state[0, MEAN] += 50
                for row in rows:
                    heard = slice(starts[row], starts[row + 1])
                    likelihoods = sensed.rows[None, heard]
                    state = tracker.step(state, likelihoods, sites[heard], drives.time_s[row])
                    miss_m = state[0, MEAN : MEAN + 2] - drives.position_m[row, :2]
                    found.append(np.hypot(*miss_m) < 1)
    shares = ", ".join(f"{share:.1%}" for share in np.reshape(found, (-1, 3)).mean(0))
    print(f"{len(found) // 3} lost tracks; within 1 m after one, two and three rounds: {shares}")


def paper(built):
    usual = built({})
    scenario = papers_conditions(usual.scenario, len(usual.world.campaign))
    show("the paper's conditions", tracks_of(Builder(scenario, usual.pool)))


def main(source, check="seeds", *changes):
    scenario = load_scenario(None if source == "built-in" else source, changes)
    checks = {each.__name__: each for each in (seeds, once, streets, advice, wrong, lost, paper)}
    with open_pool(scenario.cluster) as pool:
        checks[check](lambda more: Builder(scenario.changed(more), pool))


if __name__ == "__main__":
    main(*sys.argv[1:])
