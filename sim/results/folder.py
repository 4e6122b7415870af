"""Result files: their encodings, and how a set of them replaces an earlier one."""

import functools
import os
import re
import tempfile
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

import pandas as pd
import pydantic_core
from filelock import FileLock

from scenarios.errors import InputError
from sim.files.cache import fingerprint

# Text that a spreadsheet would evaluate. A plain signed number is harmless, and stays as it is.
# Such text behind apostrophes of its own gains one too, so that reading can undo the guard.
_FORMULA = r"(?![+-]?[0-9]+(?:\.[0-9]+)?\Z)(?='*(?:\s*[=+\-@]|[\t\r]))"


def csv_bytes(table: pd.DataFrame) -> bytes:
    """The table as UTF-8 CSV, with an apostrophe before any text that reads as a formula."""
    safe = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        safe[name] = table[name].astype(object).replace(f"^{_FORMULA}", "'", regex=True)
    header = pd.Series(table.columns.map(str), dtype=object).replace(
        f"^{_FORMULA}", "'", regex=True
    )
    # With this line end the writer quotes both characters, so no text can start a row of its own.
    return safe.to_csv(index=False, header=list(header), lineterminator="\r\n").encode()


def read_csv(path: Path, text_columns: Collection[str]) -> pd.DataFrame:
    """A table that `csv_bytes` wrote. Names such as `007` and `NA` stay text."""
    converters = dict.fromkeys(text_columns, functools.partial(re.compile(f"^'{_FORMULA}").sub, ""))
    return pd.read_csv(
        path,
        converters=converters,
        keep_default_na=False,
        na_values={
            name: [""] for name in pd.read_csv(path, nrows=0).columns if name not in text_columns
        },
    )


def json_bytes(value: object) -> bytes:
    """Plain values, dataclasses, settings and arrays as JSON. NaN and infinity become null."""
    text = pydantic_core.to_json(
        value, indent=2, inf_nan_mode="null", fallback=lambda array: array.tolist()
    )
    return text + b"\n"


def check_folder(out: Path, names: Iterable[str] = ()) -> None:
    """Refuse a folder that could not take these files. Nothing is created."""
    existing = next(path for path in (out, *out.absolute().parents) if os.path.lexists(path))
    if not existing.is_dir():
        raise InputError(f"Cannot write results to {out}: {existing} is not a folder.")
    try:
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise InputError(f"Cannot write results to {out}: {error.strerror}.") from error
    for name in names:
        if (out / name).is_dir():
            raise InputError(f"Cannot write results to {out}: {name} is a folder there.")


def write_files(out: Path, files: Mapping[str, bytes], optional: Collection[str] = ()) -> None:
    """Put all of `files` into `out` under their names, or leave the folder as it was.

    `optional` names what the same command writes only sometimes: an earlier copy goes, as it would
    pass for part of the new results. No other file is touched.
    """
    names = sorted({*files, *optional})
    check_folder(out, names)
    try:
        out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=out, prefix=".partial-") as staging:
            new, old = Path(staging, "new"), Path(staging, "old")
            new.mkdir()
            old.mkdir()
            for name, data in files.items():
                with (new / name).open("wb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
            with lock_for(out):
                # All old files leave before a new one enters, so even a kill cannot mix the two.
                leave = [(out / name, old / name) for name in names if os.path.lexists(out / name)]
                _move_all(leave + [(new / name, out / name) for name in files])
    except OSError as error:
        raise InputError(
            f"Cannot write results to {out}: {error.strerror}. Earlier results are unchanged."
        ) from error


def lock_for(path: Path) -> FileLock:
    """The lock of commands that write to this path. Its own file stays out of the results."""
    return FileLock(Path(tempfile.gettempdir(), f"bbk-sim-{fingerprint(str(path.resolve()))}.lock"))


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Rename every file or, after an error or Ctrl-C, none."""
    begun = []
    try:
        for source, target in moves:
            begun.append((source, target))
            source.replace(target)
    except BaseException:
        for source, target in reversed(begun):
            if not os.path.lexists(source):
                target.replace(source)
        raise
