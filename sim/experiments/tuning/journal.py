"""A study's record: a line of JSON for each ended trial, from which it resumes."""

import contextlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from filelock import Timeout
from pydantic import TypeAdapter

from bnn.tuning.study import Trial
from scenarios.errors import InputError
from sim.files.cache import write_atomically
from sim.results.folder import lock_for

FORMAT_VERSION = 1

_TRIAL = TypeAdapter(Trial)


@dataclass(frozen=True)
class Journal:
    """The trials so far, and the way to add one."""

    trials: list[Trial]
    add: Callable[[Trial], None]


def read_journal(path: Path) -> list[Trial]:
    """The stored trials in the order of their start. A last line that was cut off is dropped."""
    *lines, _ = path.read_bytes().split(b"\n")
    number = 1
    try:
        version = int(json.loads(lines[0])["format_version"])
        trials = []
        for line in lines[1:] if version <= FORMAT_VERSION else []:
            number += 1
            trials.append(_TRIAL.validate_json(line))
    except ValueError, LookupError, TypeError, RecursionError:
        raise InputError(
            f"{path}, line {number}: damaged. Delete the line, or the file to start afresh."
        ) from None
    if version > FORMAT_VERSION:
        raise InputError(f"{path} was stored by a newer bbk-sim: upgrade, or delete it.")
    return sorted(trials, key=lambda trial: trial.number)


@contextlib.contextmanager
def open_journal(folder: Path, key: str) -> Iterator[Journal]:
    """The study that `key` names. Those of other data or settings stay as they are."""
    path = folder / f"study-{key}.jsonl"
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(lock_for(path).acquire(timeout=0))
        except Timeout:
            raise InputError(f"{path}: another `bbk-sim tune` is running this study.") from None
        trials = read_journal(path) if path.exists() else []
        head = json.dumps({"format_version": FORMAT_VERSION}).encode() + b"\n"
        write_atomically(path, head + b"".join(map(_line, trials)))
        file = stack.enter_context(path.open("ab"))

        def add(trial: Trial) -> None:
            file.write(_line(trial))
            file.flush()

        yield Journal(trials, add)


def _line(trial: Trial) -> bytes:
    return _TRIAL.dump_json(trial) + b"\n"
