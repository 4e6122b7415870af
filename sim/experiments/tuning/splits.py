"""Training, validation and test rows. Neighbouring rows are near copies, so they stay together."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bnn.tuning.regression import Rows
from scenarios.errors import InputError
from scenarios.tables import Table
from sim.experiments.tuning.reading import (
    BLOCK_CELLS,
    Layout,
    Measurements,
    find_layout,
    header,
    read_measurements,
    table_files,
)

SPLITS = ("train", "validation", "test")
TRAIN, VALIDATION, TEST = range(3)
FOLDERS = {"train": TRAIN, "training": TRAIN, "test": TEST, "testing": TEST} | dict.fromkeys(
    ("val", "valid", "validation"), VALIDATION
)
HELD_OUT = 0.15  # of the rows, for each of validation and test
BLOCKS = 40
MIN_ROWS = 20
_NOT_METRES = re.compile(
    r"^(lat|lon|lng)(g?itude)?$|[\W_](km|cm|mm|ft|feet|deg|degrees|°)\W?$", re.I
)


@dataclass(frozen=True)
class Dataset:
    """A table in its three parts."""

    layout: Layout
    train: Rows
    validation: Rows
    test: Rows
    notes: list[str]  # how it was split, and what a user may not expect


def load_dataset(
    source: Path,
    targets: Sequence[str],
    ignore: Sequence[str] = (),
    group: str | None = None,
    test: Path | None = None,
    seed: int = 0,
    results: Collection[Path] = (),
) -> Dataset:
    """Read and check every row. A split that is not given is held out of the training rows."""
    placed, notes = _place_files(source, test, results)
    files = list(placed)
    first = header(files[0], BLOCK_CELLS)
    layout = find_layout(first, targets, ignore, group)
    rows = read_measurements(files, layout)
    split = np.array(list(placed.values()))[rows.file]
    for given in set(placed.values()) - {*split, TRAIN}:
        empty = next(file for file in files if placed[file] == given)
        raise InputError(f"{empty}: it has no rows, so there are no {SPLITS[given]} rows.")
    free = np.flatnonzero(split == TRAIN)
    if len(free) < MIN_ROWS:
        raise InputError(
            f"{source}: too few rows to train on: {len(free)}, and {MIN_ROWS} are needed."
        )
    missing = [each for each in (TEST, VALIDATION) if each not in placed.values()]
    if missing:
        unit, kind = _units(rows, free, layout, len(missing) + 1, source)
        split[free] = _hold_out(unit, missing, seed)
        notes.append(f"The {' and '.join(SPLITS[m] for m in missing)} rows are held out by {kind}.")
    if group is not None and (pd.Series(split).groupby(rows.group).nunique() > 1).any():
        notes.append(f"Your own splits share values of {group}, which can flatter the errors.")
    parts = [Rows(rows.features[split == n], rows.targets[split == n]) for n in range(len(SPLITS))]
    return Dataset(
        layout, parts[0], parts[1], parts[2], notes + _column_notes(first, files, layout)
    )


def _place_files(
    source: Path, test: Path | None, results: Collection[Path]
) -> tuple[dict[Path, int], list[str]]:
    """Each file's split, the training files first."""
    tests = [] if test is None else table_files(test, results)
    taken = {file.resolve() for file in tests}
    files = [file for file in table_files(source, results) if file.resolve() not in taken]
    named = {
        file: FOLDERS.get(file.relative_to(source).parts[0].lower()) if file != source else None
        for file in files
    }
    # Beside a folder `train`, a stray table is more likely a description than more of the same.
    loose = None if TRAIN in named.values() else TRAIN
    placed = {file: loose if split is None else split for file, split in named.items()}
    kept = {f: s for f, s in placed.items() if s is not None and not (tests and s == TEST)}
    if TRAIN not in kept.values():
        raise InputError(f"{source}: no file is left to train on.")
    unused = [file.name for file in files if file not in kept]
    notes = [f"Files left out, as in no split: {_some(unused)}."] if unused else []
    return dict(sorted(kept.items(), key=lambda pair: pair[1])) | dict.fromkeys(tests, TEST), notes


def _units(
    rows: Measurements, free: NDArray[np.int64], layout: Layout, needed: int, source: Path
) -> tuple[NDArray[np.int64], str]:
    """For each free row the number of what it stays together with, and what that is."""
    if layout.group is not None:
        unit, groups = pd.factorize(rows.group[free])
        if len(groups) < needed:
            raise InputError(
                f"{source}, column {layout.group}: too few groups to split: {len(groups)}, and "
                f"{needed} are needed."
            )
        return unit, layout.group
    unit, files = pd.factorize(rows.file[free])
    if len(files) >= needed:
        return unit, "file"
    blocks = np.arange(len(free)) * min(BLOCKS, len(free)) // len(free)
    return blocks, "blocks of consecutive rows. If a column names the walk or run, give --group"


def _hold_out(unit: NDArray[np.int64], splits: Sequence[int], seed: int) -> NDArray[np.int64]:
    """Each row's split. The largest unit is always trained on."""
    sizes = np.bincount(unit)
    order = np.random.default_rng(seed).permutation(len(sizes))
    order = order[order != sizes.argmax()]
    placed = np.full(len(sizes), TRAIN)
    for later, split in zip(reversed(range(len(splits))), splits, strict=True):
        totals = np.cumsum(sizes[order[: len(order) - later]])
        count = int(np.abs(totals - HELD_OUT * len(unit)).argmin()) + 1
        placed[order[:count]], order = split, order[count:]
    return np.asarray(placed[unit])


def _column_notes(first: Table, files: Sequence[Path], layout: Layout) -> list[str]:
    notes = []
    if "" in first.names:
        notes.append("Columns without a name are not features.")
    if layout.words:
        notes.append(f"Columns of words are not features: {_some(layout.words)}.")
    wider = [file.name for file in files[1:] if len(header(file).names) > len(first.names)]
    if wider:
        notes.append(f"Columns that {first.path.name} lacks are not read from {_some(wider)}.")
    if any(map(_NOT_METRES.search, layout.targets)):
        notes.append("The targets do not seem to be metres. Errors are in the targets' own unit.")
    return notes


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
