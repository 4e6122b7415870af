"""The one reader of CSV, as people and spreadsheets save it.

Commas, semicolons, tabs or bars; decimal points or commas; a title above the header, units below
it, empty rows, a row of totals; any letter case and line ends; plain or gzipped UTF-8.
"""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from scenarios.errors import InputError
from scenarios.numerals import Mark, decimal_mark, is_number, parse_number
from scenarios.unpacking import unpacked

MAX_LINE_CHARS = 1_000_000
MAX_CELLS = 5_000_000  # of a table that is read whole
METRE_UNITS = dict.fromkeys(("m", "metre", "metres", "meter", "meters"), 1.0)
METRE_UNITS |= {"km": 1000.0, "ft": 0.3048, "feet": 0.3048}
DEGREE_UNITS = dict.fromkeys(("deg", "degree", "degrees", "°"), 1.0) | {"rad": 180 / np.pi}
_BLOCK_CELLS = 200_000
_HEAD_LINES = 40
_UNIT = r"m|metres?|meters?|km|ft|feet|deg|degrees?|°|rad|s|ms|ns|m/s|km/h|mph|dbm?|%|-"
_UNIT_CELL = re.compile(rf"[(\[].*[)\]]|{_UNIT}", re.IGNORECASE)
_NAME_AND_UNIT = re.compile(rf"(.+?)(?:\s*[(\[](.*)[)\]]|[\s_]+({_UNIT}))", re.IGNORECASE)
_TOTALS = ("total", "totals", "sum", "grandtotal")

Row = tuple[int, list[str]]  # its line in the file, and its cells


@dataclass(frozen=True)
class Table:
    """Rows of text under a header. A column is given by its index in `names`."""

    path: Path
    names: tuple[str, ...]  # as written; empty for a column without one
    columns: tuple[Sequence[str], ...]  # [column][row]
    lines: Sequence[int]  # [row]
    mark: Mark
    ends_short: bool  # the last row has fewer cells than the header

    def __len__(self) -> int:
        return len(self.lines)

    def error(self, row: int, column: int, cause: str) -> InputError:
        """An error at a cell."""
        name, text = self.names[column][:80] or column + 1, self.columns[column][row].strip()
        cell = f'"{text[:40]}"' if text else "the empty cell"
        return InputError(f"{self.path}, line {self.lines[row]}, column {name}: {cell} {cause}.")

    def find(self, *aliases: str) -> int | None:
        """The column with the first of these names, whatever its case, spacing and unit."""
        for alias in aliases:
            found = [n for n, name in enumerate(self.names) if name == alias]
            found = found or [n for n, name in enumerate(self.names) if _is_named(name, alias)]
            if len(found) > 1:
                raise InputError(f"{self.path}: {len(found)} columns are named {alias}.")
            if found:
                return found[0]
        return None

    def require(self, *aliases: str) -> int:
        """Like `find`, for a column that must be there."""
        column = self.find(*aliases)
        if column is None:
            present = ", ".join(name[:40] for name in self.names[:20])
            raise InputError(f"{self.path}: no column is named {aliases[0]}. It has: {present}.")
        return column

    def text(self, column: int) -> list[str]:
        """A column's cells, trimmed, with accents in their composed form."""
        return [unicodedata.normalize("NFC", cell.strip()) for cell in self.columns[column]]

    def numbers(self, column: int) -> NDArray[np.float64]:
        """A column in which every cell is a finite number."""
        values = self.optional_numbers(column)
        if np.isnan(values).any():
            raise self.error(int(np.isnan(values).argmax()), column, "needs a number")
        return values

    def optional_numbers(self, column: int) -> NDArray[np.float64]:
        """A column of finite numbers, with NaN for an empty cell."""
        cells = self.columns[column]
        joined = "|".join(cells)
        # Most columns are plain, and numpy then reads them twenty times faster.
        if "_" not in joined and ("." if self.mark == "," else ",") not in joined:
            plain = joined.replace(",", ".").split("|") if self.mark == "," else cells
            with suppress(ValueError):
                return np.asarray_chkfinite(plain, dtype=np.float64).reshape(len(cells))
        values = np.full(len(cells), np.nan)
        for row, cell in enumerate(cells):
            try:
                values[row] = parse_number(cell, self.mark) if cell.strip() else np.nan
            except ValueError as error:
                raise self.error(row, column, str(error)) from None
        return values

    def scale(self, column: int, units: Mapping[str, float]) -> float:
        """The factor for the unit in a column's name, as in `Height (ft)`; 1 without one."""
        named = _NAME_AND_UNIT.fullmatch(self.names[column][:200])
        unit = (named[2] or named[3] or "").strip().lower() if named else ""
        if unit not in ("", "-", *units):
            raise InputError(
                f"{self.path}, column {self.names[column][:80]}: its unit is none of "
                f"{', '.join(units)}."
            )
        return units.get(unit, 1.0)


def read_table(path: Path) -> Table:
    """A whole table. It may have no rows."""
    blocks = table_blocks(path, MAX_CELLS)
    table = next(blocks)
    if next(blocks, None) is not None:
        raise InputError(f"{path}: over the limit of {MAX_CELLS:,} cells.")
    return table


def table_blocks(path: Path, cells: int = _BLOCK_CELLS) -> Iterator[Table]:
    """A table of any length in constant memory, as one or more blocks of rows."""
    lines = _lines(path)
    head = list(islice(lines, _HEAD_LINES))
    delimiter = max("\t;,|", key=lambda each: _fit(head, each))
    rows = _rows(chain(head, lines), delimiter, path)
    first = list(islice(rows, _HEAD_LINES))
    if not first:
        raise InputError(f"{path}: the file is empty.")
    names, start = _header([[cell.strip() for cell in row] for _, row in first], path)
    mark = decimal_mark(cell.strip() for _, row in first[start:] for cell in row)
    if mark is None and delimiter == ";" and any("," in "".join(row) for _, row in first[start:]):
        mark = ","
    rows, size = chain(first[start:], rows), max(1, cells // len(names))
    block = list(islice(rows, size))
    while following := list(islice(rows, 1)):
        yield _table(path, names, block, mark)
        block = following + list(islice(rows, size - 1))
    if block and _key(next(cell for cell in block[-1][1] if cell.strip())) in _TOTALS:
        block.pop()
    yield _table(path, names, block, mark)


def _lines(path: Path) -> Iterator[str]:
    try:
        with unpacked(path) as data, io.TextIOWrapper(data, "utf-8-sig", newline="") as file:
            while line := file.readline(MAX_LINE_CHARS):
                if len(line) == MAX_LINE_CHARS:
                    raise InputError(
                        f"{path}: a line is over the limit of {len(line):,} characters."
                    )
                yield line
    except UnicodeDecodeError:
        raise InputError(f'{path}: not UTF-8 text. Save it as "CSV UTF-8".') from None


def _rows(lines: Iterator[str], delimiter: str, path: Path) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if "".join(row).strip() and not row[0].startswith("```"):
                yield reader.line_num, row
    except csv.Error as error:
        raise InputError(
            f"{path}, line {reader.line_num}: {error}. Is a quote left open?"
        ) from None


def _fit(head: list[str], delimiter: str) -> tuple[int, int]:
    """How many numbers this delimiter brings out, and how many lines it splits."""
    rows = [line[:2000].replace('"', "").split(delimiter) for line in head]
    split = [row for row in rows if len(row) > 1]
    return sum(is_number(cell) for row in split for cell in row), len(split)


def _header(rows: list[list[str]], path: Path) -> tuple[tuple[str, ...], int]:
    """The columns' names, and the first row of data. Titles are narrower than the table."""
    worded = [not any(map(is_number, row)) for row in rows]
    filled = [[cell for cell in row if cell] for row in rows]
    widths = [
        len(set(cells) if words else cells) for cells, words in zip(filled, worded, strict=True)
    ]
    full = widths.index(max(widths))
    units = [all(map(_UNIT_CELL.fullmatch, cells)) for cells in filled]
    wide = (n for n in range(full, -1, -1) if worded[n] and 2 * widths[n] > widths[full])
    # A header may hold numbers too, and pandas leaves the name of its index empty.
    unnamed = full == 1 and len(rows[0]) == len(rows[1]) and widths[0] == widths[1] - 1
    at = next((n for n in wide if not units[n]), 0 if unnamed else full)
    if all(map(is_number, filled[at])):
        raise InputError(f"{path}: it has no header row that names its columns.")
    names = [unicodedata.normalize("NFC", name) for name in rows[at]]
    names[0] = names[0].lstrip("# ") or names[0]
    while len(names) > max(widths) and not names[-1]:
        names.pop()
    if at + 1 < len(rows) and units[at + 1]:
        for n, unit in enumerate(rows[at + 1][: len(names)]):
            if unit not in ("", "-") and not _NAME_AND_UNIT.fullmatch(names[n][:200]):
                names[n] += f" ({unit.strip('()[]')})"
        at += 1
    return tuple(names), at + 1


def _table(path: Path, names: tuple[str, ...], rows: list[Row], mark: Mark) -> Table:
    width = len(names)
    ends_short = bool(rows) and len(rows[-1][1]) < width
    for line, row in rows:
        if len(row) != width:
            if "".join(row[width:]).strip():
                raise InputError(
                    f"{path}, line {line}: {len(row)} cells, but the header names {width}. With "
                    "commas between cells, numbers need a decimal point."
                )
            row[:] = (row + [""] * width)[:width]
    columns = tuple(zip(*(row for _, row in rows), strict=True)) or ((),) * width
    return Table(path, names, columns, [line for line, _ in rows], mark, ends_short)


def _key(name: str) -> str:
    return re.sub(r"[\s_.:-]+", "", name.casefold())


def _is_named(name: str, alias: str) -> bool:
    named = _NAME_AND_UNIT.fullmatch(name[:200])
    return _key(alias) in (_key(name), _key(named[1]) if named else None)
