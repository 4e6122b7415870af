"""Figure 8: where the survey is thin, the students should know that they know little."""

import math

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from sim.build.builder import Builder
from sim.experiments.figures.figure import OTHER_WORLD, Figure, Number
from sim.replay.sensed import sense
from sim.results import maps, plots
from sim.results.page import figure

RADIUS_M = 2.0  # of the disc in which survey snapshots are counted
# The lower edges of the classes, in snapshots to a square metre, with the paper's sigma in metres.
CLASSES = {0.0: "", 0.1: "", 0.5: "over 2", 2.5: "", 7.0: "about 0.5", 15.0: "", 50.0: "about 0.1"}


def figure_8(builder: Builder) -> Figure:
    """The map of the survey's density beside that of the students' epistemic sigma."""
    world, sensed = builder.world, sense(builder, builder.replayed)
    points_m, sigma_m = sensed.drives.position_m[:, :2], sensed.epistemic_m()
    near = KDTree(world.survey.position_m[:, :2]).query_ball_point(
        points_m, RADIUS_M, return_length=True
    )
    density = near * builder.scenario.training.snapshots / (math.pi * RADIUS_M**2)
    heard = pd.DataFrame({"density": density, "sigma_m": sigma_m}).dropna()
    edges = [*CLASSES, math.inf]
    classes = np.digitize(heard["density"], edges) - 1
    plot = figure("Epistemic sigma by density", "Survey snapshots to a square metre", "Sigma (m)")
    rank = heard.corr("spearman")["density"]["sigma_m"]
    numbers = [Number("Rank correlation of sigma and density", rank, "negative")]
    for index in np.unique(classes):
        (low, high), sigmas_m = edges[index : index + 2], heard["sigma_m"][classes == index]
        name = f"{low:g} or more" if math.isinf(high) else f"{low:g} to {high:g}"
        quantity = f"Median sigma at {name} snapshots/m², {len(sigmas_m):,} positions (m)"
        numbers.append(Number(quantity, sigmas_m.median(), CLASSES[low]))
        plot.add_box(y=sigmas_m, name=name, boxpoints=False, showlegend=False)
    return Figure(
        "Figure 8: survey density and epistemic uncertainty",
        f"At each position of the {builder.replayed} vehicles: the median sigma of the stations "
        f"that hear it, and the survey's snapshots within {RADIUS_M:g} m, without displaced "
        f"copies. {OTHER_WORLD}",
        [
            maps.survey_density(world),
            maps.epistemic(world, points_m, sigma_m),
            plot.update_layout(yaxis=plots.METRES),
        ],
        numbers,
    )
