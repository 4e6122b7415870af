"""Figures 5 and 6: a 20 m square in which the true noise and the density of data are known.

The paper adds its noise to the inputs. Here it is on the targets, as equation 6 has it: the same
away from the edges, and exact at them.
"""

import math
import timeit
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import plotly.graph_objects as go
import torch
from torch import Tensor, nn

from bnn.inference.gaussian import Moments
from bnn.inference.predictor import Budget, Data, Predictor, perceptron, predict
from bnn.inference.ways import WAYS, fit
from bnn.models.locator import seeded
from sim.build.builder import Builder
from sim.experiments.figures.figure import Figure, Number
from sim.files.progress import progress
from sim.results.maps import SCALE
from sim.results.page import figure
from sim.results.plots import GUIDE

HALF_M = 10.0
CELLS_M = torch.linspace(-9.75, 9.75, 40)
GRID_M = torch.cartesian_prod(CELLS_M, CELLS_M)  # [east * north, 2]
SIGMAS_M = (0.1, 1.0)  # from the west edge to the east
DENSITIES = (4.0, 40.0)  # points in a square metre, likewise
BUDGET = Budget(1500, 600, 256, learning_rate=1e-2, student_learning_rate=3e-3, thin=10)
NAMES = {
    "sgld": "SGLD teacher",
    "bdk": "BDK",
    "bbk": "BBK",
    "bbk_cached": "BBK, cached teacher",
}


def figure_5(builder: Builder, budget: Budget = BUDGET) -> Figure:
    """The aleatoric sigma of the teacher and of both students, against the truth."""
    budget = _for_scenario(budget, builder)
    with seeded(budget.seed):
        points_m = _uniform(round(DENSITIES[1] * (2 * HALF_M) ** 2))
        fitted, data = _fit(points_m, _across(points_m, SIGMAS_M), budget)
    networks = _train(("sgld", "bdk", "bbk"), fitted, data, budget)
    true_m = _across(GRID_M, SIGMAS_M)
    sigmas = {name: _sigma_m(_on_grid(each).aleatoric) for name, each in networks.items()}
    paper = {"sgld": "accurate", "bdk": "less accurate", "bbk": "accurate"}
    return Figure(
        "Figure 5: aleatoric uncertainty",
        f"{len(points_m):,} points whose noise grows from 0.1 m in the west to 1 m in the east. "
        "The paper shows maps, and gives no numbers.",
        [
            _scatter(data.targets),
            _profiles("Aleatoric sigma", sigmas, "Truth", true_m),
            *(_map(NAMES[name], sigma_m, SIGMAS_M) for name, sigma_m in sigmas.items()),
        ],
        [
            Number(
                f"{NAMES[name]}: mean error of the aleatoric sigma (%)",
                100 * float((sigma_m / true_m - 1).abs().mean()),
                paper[name],
            )
            for name, sigma_m in sigmas.items()
        ],
    )


def figure_6(builder: Builder, budget: Budget = BUDGET) -> Figure:
    """The epistemic sigma of the teacher and of its students, against the density of the data."""
    budget = _for_scenario(budget, builder)
    with seeded(budget.seed):
        points_m = _uniform(round(DENSITIES[1] * (2 * HALF_M) ** 2))
        points_m = points_m[DENSITIES[1] * torch.rand(len(points_m)) < _across(points_m, DENSITIES)]
        fitted, data = _fit(points_m, torch.full((len(points_m),), SIGMAS_M[0]), budget)
    networks = _train(("sgld", "bbk", "bbk_cached"), fitted, data, budget)
    said = {name: _on_grid(network) for name, network in networks.items()}
    sigmas = {name: _sigma_m(each.epistemic) for name, each in said.items()}
    spacing_m = _across(GRID_M, DENSITIES) ** -0.5
    west, east = GRID_M[:, 0] < 1 - HALF_M, GRID_M[:, 0] > HALF_M - 1
    miss_m = (said["sgld"].mean - GRID_M)[west].square().mean().sqrt()
    speed_up = _seconds(networks["sgld"]) / _seconds(networks["bbk"])
    limits = float(sigmas["sgld"].min()), float(sigmas["sgld"].max())
    return Figure(
        "Figure 6: epistemic uncertainty",
        f"{len(points_m):,} points with 0.1 m of noise, 4 to a square metre in the west and 40 in "
        "the east. A network averages over many points, so its error and its epistemic sigma lie "
        "far below their spacing, which is one over the root of the density.",
        [
            _scatter(data.targets),
            _profiles("Epistemic sigma", sigmas, "1 / √density", spacing_m, yaxis_type="log"),
            _against(spacing_m, sigmas),
            *(_map(NAMES[name], sigma_m, limits) for name, sigma_m in sigmas.items()),
        ],
        [
            *(
                Number(
                    f"{NAMES[name]}: correlation with the teacher's sigma",
                    _correlation(sigmas[name], sigmas["sgld"]),
                    "almost the same",
                )
                for name in ("bbk", "bbk_cached")
            ),
            Number("BBK: correlation with 1 / √density", _correlation(sigmas["bbk"], spacing_m)),
            Number("BBK: sigma where sparsest (m)", float(sigmas["bbk"][west].mean()), "about 0.5"),
            Number("BBK: sigma where densest (m)", float(sigmas["bbk"][east].mean()), "almost 0"),
            Number("Teacher: error of its mean where sparsest (m)", float(miss_m)),
            Number(f"Teacher's time over BBK's, L = {budget.samples}", speed_up, "L"),
        ],
    )


def _for_scenario(budget: Budget, builder: Builder) -> Budget:
    training = builder.scenario.training
    return replace(budget, seed=training.seed, samples=training.teacher_samples)


def _uniform(size: int) -> Tensor:
    return HALF_M * (2 * torch.rand(size, 2) - 1)


def _across(points_m: Tensor, ends: tuple[float, float]) -> Tensor:
    """A value that changes linearly from the west edge to the east."""
    return ends[0] + (ends[1] - ends[0]) * (points_m[:, 0] + HALF_M) / (2 * HALF_M)


def _inputs(points_m: Tensor) -> Tensor:
    return points_m * (math.sqrt(3) / HALF_M)  # of unit variance


def _fit(points_m: Tensor, sigma_m: Tensor, budget: Budget) -> tuple[Predictor, Data]:
    targets_m = points_m + sigma_m[:, None] * torch.randn_like(points_m)
    data = Data(_inputs(points_m), targets_m, _inputs(_uniform(len(points_m))))
    network = Predictor(perceptron(2, 32, 32), 32, targets_m)
    fit(network, data, budget)
    return network, data


def _train(
    ways: Sequence[str], fitted: Predictor, data: Data, budget: Budget
) -> dict[str, nn.Module]:
    return {way: WAYS[way](fitted, data, budget) for way in progress(ways, "Training", len(ways))}


def _on_grid(network: nn.Module) -> Moments:
    return predict(network, _inputs(GRID_M))


def _sigma_m(covariances: Tensor) -> Tensor:
    return covariances.diagonal(dim1=1, dim2=2).mean(1).sqrt()


def _correlation(one: Tensor, other: Tensor) -> float:
    return float(torch.corrcoef(torch.stack([one, other]))[0, 1])


def _seconds(network: nn.Module) -> float:
    return min(timeit.repeat(lambda: predict(network, GRID_M[:1]), number=1, repeat=20))


def _by_east(values: Tensor) -> Tensor:
    return values.reshape(len(CELLS_M), -1)


def _scatter(points_m: Tensor) -> go.Figure:
    plot = figure("Training points", "East (m)", "North (m)", yaxis_scaleanchor="x")
    x, y = points_m.numpy().T
    return plot.add_scatter(x=x, y=y, mode="markers", marker_size=1.5, hoverinfo="skip")


def _map(title: str, sigma_m: Tensor, limits: tuple[float, float]) -> go.Figure:
    plot = figure(f"{title}: sigma (m)", "East (m)", "North (m)", yaxis_scaleanchor="x")
    axis, values = CELLS_M.numpy(), np.ascontiguousarray(_by_east(sigma_m).T.numpy())
    return plot.add_heatmap(
        x=axis, y=axis, z=values, zmin=limits[0], zmax=limits[1], colorscale=SCALE
    )


def _profiles(
    title: str, sigmas: Mapping[str, Tensor], guide: str, guide_m: Tensor, **layout: str
) -> go.Figure:
    plot = figure(title, "East (m)", "Sigma (m), mean from south to north", **layout)
    for name, sigma_m in sigmas.items():
        plot.add_scatter(x=CELLS_M.numpy(), y=_by_east(sigma_m).mean(1).numpy(), name=NAMES[name])
    line_m = _by_east(guide_m).mean(1).numpy()
    return plot.add_scatter(x=CELLS_M.numpy(), y=line_m, name=guide, line=GUIDE)


def _against(spacing_m: Tensor, sigmas: Mapping[str, Tensor]) -> go.Figure:
    plot = figure("Epistemic sigma against 1 / √density", "1 / √density (m)", "Sigma (m)")
    for name, sigma_m in sigmas.items():
        x, y = (_by_east(each).mean(1).numpy() for each in (spacing_m, sigma_m))
        plot.add_scatter(x=x, y=y, name=NAMES[name], mode="markers")
    return plot.update_layout(yaxis_rangemode="tozero")
