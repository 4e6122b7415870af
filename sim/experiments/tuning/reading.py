"""CSV files of measurements as arrays."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from scenarios.errors import InputError
from scenarios.tables import Table, table_blocks

SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz")
MAX_FEATURES, MAX_TARGETS = 5000, 16
MAX_CELLS = 100_000_000
MAX_MAGNITUDE = 1e30  # single precision must hold every number
BLOCK_CELLS = 1_000_000
_NUMBER_LIKE = re.compile(r"\W*(\d|(inf|infinity|nan|n/?a|null)\s*$)", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """The names of the columns to read."""

    features: tuple[str, ...]
    targets: tuple[str, ...]
    group: str | None = None
    words: tuple[str, ...] = ()  # passed by, since they hold no number


@dataclass(frozen=True)
class Measurements:
    """The rows of some files, in their order."""

    features: NDArray[np.float64]  # [row, feature]
    targets: NDArray[np.float64]  # [row, target]
    group: NDArray[np.object_]  # [row]; empty text without a group column
    file: NDArray[np.int64]  # [row], an index into the files
    line: NDArray[np.int64]  # [row]


def table_files(source: Path, results: Collection[Path] = ()) -> list[Path]:
    """The file itself, or a folder's tables at any depth, but for `results` and hidden files."""
    if not source.exists():
        raise InputError(f"{source}: no such file or folder.")
    if not source.is_dir():
        return [source]
    spared = {path.resolve() for path in results}
    files = [
        path
        for path in sorted(_walk(source))
        if path.name.lower().endswith(SUFFIXES) and path.resolve() not in spared
    ]
    if not files:
        raise InputError(f"{source}: the folder holds no {', '.join(SUFFIXES)} file.")
    return files


def _walk(source: Path) -> Iterator[Path]:
    """`train`, `val` and `test` are often links, which `rglob` enters only at its start."""
    for top in source.iterdir():
        for path in top.rglob("*") if top.is_dir() else [top]:
            parts = path.relative_to(source).parts
            if path.is_file() and not any(p.startswith((".", "~$", "__MACOSX")) for p in parts):
                yield path


def header(file: Path, cells: int = 1) -> Table:
    """A file's first row under its names, or as many rows as hold so many cells."""
    return next(table_blocks(file, cells))


def _holds_words(table: Table, column: int) -> bool:
    """Whether a column has remarks or labels, and nothing that starts like a number."""
    cells = table.columns[column]
    return not any(map(_NUMBER_LIKE.match, cells)) and any(map(str.strip, cells))


def find_layout(
    table: Table, targets: Sequence[str], ignore: Sequence[str], group: str | None
) -> Layout:
    """Every column is a feature that has a name, numbers and no other role."""
    if not 1 <= len(targets) <= MAX_TARGETS:
        raise InputError(
            f"{table.path}: name 1 to {MAX_TARGETS} columns to predict, as in --target x,y."
        )
    wanted = [table.require(name) for name in targets]
    if len(set(wanted)) < len(wanted):
        raise InputError(f"--target {','.join(targets)}: a column is named twice.")
    others = {table.require(name) for name in chain(ignore, [group] if group else [], targets)}
    rest = [i for i, name in enumerate(table.names) if name and i not in others]
    words = tuple(table.names[i] for i in rest if _holds_words(table, i))
    features = [table.names[i] for i in rest if table.names[i] not in words]
    if not 1 <= len(features) <= MAX_FEATURES:
        raise InputError(
            f"{table.path}: {len(features):,} columns are left as features, and 1 to "
            f"{MAX_FEATURES:,} are needed."
        )
    return Layout(tuple(features), tuple(table.names[i] for i in wanted), group, words)


def read_measurements(files: Sequence[Path], layout: Layout) -> Measurements:
    """Columns are found by name in each file, so their order does not matter."""
    places: dict[tuple[str, ...], list[int]] = {}
    lines: list[int] = []
    values, groups, origins, cells = [], [], [], 0
    for index, file in enumerate(files):
        for table in table_blocks(file, BLOCK_CELLS):
            if table.names not in places:
                places[table.names] = list(map(table.require, layout.features + layout.targets))
            values.append(np.column_stack([_numbers(table, i) for i in places[table.names]]))
            cells += values[-1].size
            if cells > MAX_CELLS:
                raise InputError(f"{file}: with it the data is over {MAX_CELLS:,} numbers.")
            groups += [""] * len(table) if layout.group is None else _groups(table, layout.group)
            origins += [index] * len(table)
            lines += table.lines
    features, targets = np.hsplit(np.concatenate(values), [len(layout.features)])
    return Measurements(
        np.ascontiguousarray(features),
        np.ascontiguousarray(targets),
        np.array(groups, object),
        np.array(origins, np.int64),
        np.array(lines, np.int64),
    )


def _numbers(table: Table, column: int) -> NDArray[np.float64]:
    values = table.numbers(column)
    huge = np.abs(values) > MAX_MAGNITUDE
    if huge.any():
        raise table.error(int(huge.argmax()), column, f"is beyond {MAX_MAGNITUDE:g}")
    return values


def _groups(table: Table, name: str) -> list[str]:
    column = table.require(name)
    groups = [text.casefold() for text in table.text(column)]
    if "" in groups:
        raise table.error(groups.index(""), column, "needs the row's group")
    return groups
