"""A study's table of trials, and its page."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from bnn.tuning.space import Choice, Config, Space
from bnn.tuning.study import Trial
from bnn.tuning.surrogate import importance
from sim.results.page import BLUE, MUTED, ORANGE, Section, cell_text, figure

EFFECT_PLOTS = 5
MIN_TRIALS = 5  # to say what mattered


def trial_table(trials: Sequence[Trial], rungs: Sequence[float], fidelity: str) -> pd.DataFrame:
    """A row for each trial. `fidelity` names what the rungs count."""
    return pd.DataFrame(
        {
            "trial": trial.number,
            "state": trial.state,
            fidelity: rungs[len(trial.errors) - 1] if trial.errors else 0,
            "error_m": trial.error if trial.errors else math.nan,
            "ended_s": round(trial.ended_s, 3),
            "work_s": round(trial.work_s, 3),
            **trial.config,
            "note": trial.note,
        }
        for trial in trials
    )


def tuning_curve(trials: Sequence[Trial]) -> tuple[np.ndarray, np.ndarray]:
    """The times at which errors were heard, and the lowest error up to each."""
    heard = sorted(pair for t in trials for pair in zip(t.heard_s, t.errors, strict=True))
    times_s, errors = np.array(heard).T
    return times_s, np.minimum.accumulate(errors)


def shares_that_mattered(space: Space, rungs: int, trials: Sequence[Trial]) -> dict[str, float]:
    """The largest first. Empty where too few trials have an error."""
    enough = sum(bool(trial.errors) for trial in trials) >= MIN_TRIALS
    return importance(space, rungs, trials) if enough else {}


def search_sections(
    trials: Sequence[Trial],
    table: pd.DataFrame,
    space: Space,
    best: Config,
    mattered: dict[str, float],
) -> list[Section]:
    """The tuning curve, the winner, what mattered, and the best trials."""
    scored = table.dropna(subset="error_m")
    fidelity = str(table.columns[2])
    states = ", ".join(f"{n} {state}" for state, n in table["state"].value_counts().items())
    winner = pd.DataFrame(
        {"Hyperparameter": name, "Best": cell_text(best[name]), "Searched": _extent(space, name)}
        for name in space.dimensions
    )
    effects = [_effect(scored, space, name, fidelity) for name in list(mattered)[:EFFECT_PLOTS]]
    return [
        Section("The search", [f"Trials: {states}.", _curve(trials, scored, fidelity)]),
        Section("The winner", [winner]),
        Section(
            "What mattered",
            [
                "Each hyperparameter's share of the variance that the Gaussian process sees over "
                "the whole space. It is surest where the trials are dense.",
                _shares(mattered),
                *effects,
            ]
            if mattered
            else ["There are too few trials to say."],
        ),
        Section("The ten best trials", [scored.nsmallest(10, "error_m").drop(columns="note")]),
    ]


def _extent(space: Space, name: str) -> str:
    dimension = space.dimensions[name]
    if not dimension.varies:
        return "fixed"
    if isinstance(dimension, Choice):
        return ", ".join(dimension.options)
    return f"{dimension.low:g} to {dimension.high:g}"


def _dots(plot: go.Figure, scored: pd.DataFrame, across: str, fidelity: str) -> None:
    """The trials, darker the longer they ran. Those that all but diverged stay out of view."""
    lowest = max(scored["error_m"].min(), 1e-9)
    highest = max(min(scored["error_m"].max(), 100 * lowest), lowest)
    plot.add_scatter(
        x=scored[across],
        y=scored["error_m"],
        customdata=scored[["trial", fidelity]],
        mode="markers",
        name=f"A trial; darker with more {fidelity}",
        marker={"color": np.log(scored[fidelity]), "colorscale": ["#c5d3e0", BLUE], "size": 6},
        hovertemplate=f"Trial %{{customdata[0]}}: %{{y:.3g}} m, %{{customdata[1]:.3g}} {fidelity}",
    )
    plot.update_yaxes(
        type="log", minorloglabels="complete", range=np.log10([lowest / 1.1, highest * 1.1])
    )


def _curve(trials: Sequence[Trial], scored: pd.DataFrame, fidelity: str) -> go.Figure:
    plot = figure("Tuning curve", "Time (s)", "Validation error (m)", height=400)
    _dots(plot, scored, "ended_s", fidelity)
    times_s, lowest = tuning_curve(trials)
    line = {"shape": "hv", "color": ORANGE}
    return plot.add_scatter(x=times_s, y=lowest, mode="lines", name="Best so far", line=line)


def _shares(mattered: dict[str, float]) -> go.Figure:
    plot = figure("Share of the variance", xaxis_tickformat=".0%", yaxis_autorange="reversed")
    plot.update_yaxes(dtick=1)
    return plot.add_bar(
        x=list(mattered.values()), y=list(mattered), orientation="h", marker_color=MUTED
    )


def _effect(scored: pd.DataFrame, space: Space, name: str, fidelity: str) -> go.Figure:
    dimension = space.dimensions[name]
    kind = "category" if isinstance(dimension, Choice) else "log" if dimension.log else "linear"
    plot = figure(name, name, "Validation error (m)", xaxis_type=kind, showlegend=False)
    _dots(plot, scored, name, fidelity)
    return plot.update_xaxes(exponentformat="power")
