"""The paper's network and the TCN at sizes that need a GPU, scored as `bbk-sim compare` would.

    python checks/full_networks.py train autoencoder|tcn FILE.npz SCENARIO [KEY=VALUE ...]
    python checks/full_networks.py score FILE.npz

`compare` runs each station's ONNX file on one core, which takes an hour at the paper's width.
`train` runs the network where it was trained and keeps its likelihoods, for any machine to track.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from bnn.models import autoencoder, tcn
from bnn.models.examples import gather, to_levels, training_device
from bnn.models.locator import Locator, describe
from sim.build.builder import Builder, Split
from sim.cluster.pool import open_pool
from sim.experiments.baselines.fixes import Fixes, Heard, join_heard
from sim.files.scenario import load_scenario
from sim.results.page import table_text
from sim.results.scores import score

SPLITS: tuple[Split, ...] = ("calibration", "test")


def train(kind: str, file: str, source: str, *changes: str) -> None:
    """Train one model for all stations, and store what it says of every detection."""
    scenario = load_scenario(source, changes)
    torch.backends.cudnn.benchmark = True
    with open_pool(scenario.cluster) as pool:
        builder = Builder(scenario, pool)
        began_s = time.perf_counter()
        locator, label = _trained(kind, builder)
        label += f", in {time.perf_counter() - began_s:.0f} s"
        arrays = {"label": np.array(label), "scenario": np.array([source, *changes])}
        for split in SPLITS:
            heard = _hear(locator, builder, split)
            columns = {**vars(heard.fixes), "power": heard.power, "tap": heard.tap}
            arrays |= {f"{split}_{name}": column for name, column in columns.items()}
    np.savez_compressed(file, allow_pickle=False, **arrays)
    print(label)


def score_file(file: str, *changes: str) -> None:
    """Track with all stations, as the paper's network does, and with one, as its TCN does."""
    from sim.experiments.baselines.networks import one_station
    from sim.experiments.baselines.trial import tune_and_track

    stored = np.load(Path(file), allow_pickle=False)
    source, *trained_with = stored["scenario"].tolist()
    heard = {
        split: Heard(
            Fixes(*(stored[f"{split}_{name}"] for name in Fixes.__annotations__)),
            stored[f"{split}_power"],
            stored[f"{split}_tap"],
        )
        for split in SPLITS
    }
    scenario, rows = load_scenario(source, [*trained_with, *changes]), []
    with open_pool(scenario.cluster) as pool:
        builder = Builder(scenario, pool)
        everyone = {"all stations": lambda split: heard[split].fixes}
        for variants in (everyone, one_station(builder, heard)):
            tracks, chosen = tune_and_track(builder, variants)
            rows.append({"tracked with": chosen, **vars(score(tracks))})
        fixes, drives = heard["test"].fixes, builder.drives("test")
    error_m = np.linalg.norm((fixes.mean_m - drives.position_m[fixes.position])[:, :2], axis=1)
    print(
        f"One snapshot at one station: median {np.median(error_m):.2f} m, mean {error_m.mean():.2f}"
    )
    print(stored["label"], table_text(pd.DataFrame(rows)), sep="\n")


def _trained(kind: str, builder: Builder) -> tuple[Locator, str]:
    model, grid = builder.scenario.model, builder.grid
    surveys = [builder.survey(station) for station in range(len(builder.sectors))]
    examples = gather(surveys, getattr(model, kind).max_snapshots, training_device())
    if examples is None:
        sys.exit("No station hears enough of the survey.")
    centres_m, seed = examples.centres_m(len(surveys)), surveys[0].seed
    if kind == "tcn":
        locator = tcn.fit(grid, model.tcn, examples, centres_m, seed)
        return locator, describe(tcn.label(model.tcn), examples)
    settings = model.autoencoder
    budget = autoencoder.budget_of(settings, builder.scenario.training, seed)
    fitted = autoencoder.fit(grid, settings, examples, centres_m, budget)
    locator = autoencoder.uncertainty_adder(fitted, examples, centres_m, budget)(
        settings.uncertainty
    )
    return locator, describe(autoencoder.label(settings), examples)


@torch.no_grad()
def _hear(locator: Locator, builder: Builder, split: Split) -> Heard:
    torch.backends.cudnn.benchmark = False  # the batches are of all sizes
    device, parts = training_device(), []
    for station, air in enumerate(builder.air(split)):
        if not locator.centres_m[station].any():  # it heard too little of the survey
            continue
        for rows, adcpm in air.detections(air.audible()):
            levels = to_levels(torch.tensor(adcpm, device=device))
            said = locator(levels, torch.tensor([station], device=device))
            mean_m, aleatoric, epistemic = (part.double().cpu().numpy() for part in said)
            parts.append(Heard.of(station, rows, adcpm, mean_m, aleatoric + epistemic))
    return join_heard(parts)


if __name__ == "__main__":
    commands = {"train": train, "score": score_file}
    if len(sys.argv) < 3 or sys.argv[1] not in commands:
        sys.exit(__doc__)
    commands[sys.argv[1]](*sys.argv[2:])  # type: ignore[operator]
