"""The paper's network on one site, without tracking: Figure 7, and the ways to get uncertainty."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from bnn.inference.gaussian import Moments
from bnn.inference.predictor import Budget, Ensemble, predict
from bnn.inference.teaching import teacher
from bnn.inference.ways import WAYS
from bnn.models import autoencoder
from bnn.models.examples import Examples, gather, training_device
from bnn.models.locator import Locator, describe, locate
from bnn.survey import Batch, Survey
from scenarios.errors import InputError
from sim.build.builder import Builder
from sim.experiments.figures.figure import OTHER_WORLD, Figure, Number
from sim.files.progress import note, progress
from sim.replay.sensed import sense
from sim.results import plots
from sim.results.page import figure
from sim.results.scores import mean, misses, quantile, score

SAMPLES = (1, 10, 20, 40, 100)
PAPERS_ERROR_M = {10: "under 0.8", 40: "about 0.6", 100: "about 0.6"}
BATCH = 256  # the paper's boxes are of minibatches' mean errors


@dataclass(frozen=True)
class _Site:
    """One model for a site's stations, and the snapshots to score it on."""

    stations: list[int]
    fitted: autoencoder.Autoencoder
    survey: Examples
    replayed: Examples
    centres_m: Tensor
    budget: Budget
    text: str


def figure_7(builder: Builder) -> Figure:
    """The teacher's error from one snapshot at one station, against its number of samples."""
    site = _busiest_site(builder)
    data = autoencoder.latent_data(
        site.fitted, site.survey, site.replayed, site.centres_m, site.budget.batch
    )
    samples = teacher(site.fitted.head, data, replace(site.budget, samples=max(SAMPLES))).members
    truth_m = site.replayed.position_m - site.centres_m[site.replayed.station]
    order = np.random.default_rng(0).permutation(len(truth_m))
    plot = figure("Mean error of a minibatch", "L", "Error (m)", xaxis_type="category")
    means, medians = [], []
    for count in SAMPLES:
        said = predict(Ensemble(list(samples)[:count]), data.unlabelled)  # type: ignore[arg-type]
        error_m = (said.mean - truth_m)[:, :2].norm(dim=1).cpu().numpy()[order]
        boxed_m = [part.mean() for part in np.array_split(error_m, math.ceil(len(order) / BATCH))]
        plot.add_box(y=boxed_m, name=str(count), showlegend=False)
        paper = PAPERS_ERROR_M.get(count, "")
        means.append(Number(f"L = {count}: mean error (m)", float(np.median(boxed_m)), paper))
        medians.append(Number(f"L = {count}: median error (m)", float(np.median(error_m))))
    text = f"{site.text} A mean error is the median over minibatches of {BATCH}. {OTHER_WORLD}"
    numbers = [*means, *medians, *_students_error(builder, site.stations)]
    return Figure("Figure 7: static error against L", text, [plot], numbers)


def uncertainty(builder: Builder) -> Figure:
    """Every way to get uncertainty, each from the same fit."""
    site, tracks, rows = _busiest_site(builder), {}, []
    add = autoencoder.uncertainty_adder(site.fitted, site.survey, site.centres_m, site.budget)
    for way in progress(WAYS, "Ways to get uncertainty", len(WAYS)):
        began_s = time.perf_counter()
        locator = add(way)
        training_s = time.perf_counter() - began_s
        said = locate(locator, site.replayed)
        tracks[way] = _as_tracks(said, site.replayed)
        scores = score(tracks[way])
        rows.append(
            {
                "way": way,
                "p50_m": scores.p50_m,
                "p95_m": scores.p95_m,
                "coverage_50": scores.coverage_50,
                "coverage_95": scores.coverage_95,
                "log_likelihood": scores.log_likelihood,
                "epistemic_m": float(said.epistemic[:, [0, 1], [0, 1]].mean(1).sqrt().median()),
                "passes": _passes(locator),
                "training_s": training_s,
            }
        )
    table = pd.DataFrame(rows)
    return Figure(
        "Ways to get uncertainty",
        f"{site.text} The paper compares only the teacher, BDK and BBK, and on made-up data.",
        [plots.error_cdf(tracks), plots.calibration({k: misses(v) for k, v in tracks.items()})],
        [
            Number(f"{way}: {column}", value)
            for way, row in table.set_index("way").iterrows()
            for column, value in row.items()
        ],
        {"By way": table},
    )


@lru_cache(maxsize=1)
def _busiest_site(builder: Builder) -> _Site:
    """The site that the survey reaches most often."""
    scenario, sites, device = builder.scenario, builder.world.sites, training_device()
    settings = scenario.model.autoencoder
    site = int(np.argmax([np.count_nonzero(np.diff(r.start)) for r in builder.rays("survey")]))
    stations = np.flatnonzero(sites.station_site == site).tolist()
    surveys = [builder.survey(station) for station in stations]
    heard = [Survey(builder.grid, partial(_heard, builder, station)) for station in stations]
    survey = gather(surveys, settings.max_snapshots, device)
    replayed = gather(heard, settings.max_snapshots, device)
    if survey is None or replayed is None:
        raise InputError(f"reproduce: even {sites.names[site]!r} hears too few vehicles.")
    budget = autoencoder.budget_of(settings, scenario.training, surveys[0].seed)
    centres_m = survey.centres_m(len(stations))
    note(f"Fitting the paper's network: {autoencoder.label(settings)}")
    fitted = autoencoder.fit(builder.grid, settings, survey, centres_m, budget)
    text = (
        f"The paper's network at {sites.names[site]!r}: "
        f"{describe(autoencoder.label(settings), survey)}. It places each of {len(replayed):,} "
        f"snapshots of the {builder.replayed} vehicles alone."
    )
    return _Site(stations, fitted, survey, replayed, centres_m, budget, text)


def _students_error(builder: Builder, stations: list[int]) -> list[Number]:
    """The scenario's own students at the same stations, where they answer."""
    sensed = sense(builder, builder.replayed)
    there = np.isin(sensed.station, stations) & (sensed.estimate.trust > 0)
    apart_m = sensed.estimate.mean[there, :2] - sensed.drives.position_m[sensed.position[there], :2]
    error_m, name = np.linalg.norm(apart_m, axis=1), f"The scenario's students, {there.sum():,}"
    return [
        Number(f"{name} snapshots: mean error (m)", mean(error_m)),
        Number(f"{name} snapshots: median error (m)", quantile(error_m, 0.5)),
    ]


def _heard(builder: Builder, station: int) -> Iterator[Batch]:
    air, drives = builder.air(builder.replayed)[station], builder.drives(builder.replayed)
    for rows, adcpm in air.detections(air.audible()):
        yield Batch(adcpm, drives.position_m[rows], rows)


def _passes(locator: Locator) -> int:
    return len(locator.head.members) if isinstance(locator.head, Ensemble) else 1


def _as_tracks(said: Moments, examples: Examples) -> pd.DataFrame:
    whole = (said.aleatoric + said.epistemic)[:, [0, 0, 1], [0, 1, 1]]
    values = torch.cat([examples.position_m[:, :2], said.mean[:, :2], whole], dim=1)
    columns = ["x_m", "y_m", "est_x_m", "est_y_m", "cov_xx", "cov_xy", "cov_yy"]
    return pd.DataFrame(values.double().cpu().numpy(), columns=columns)
