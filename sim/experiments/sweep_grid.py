"""The scenarios of a sweep: every combination of some settings' values."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter

from scenarios.errors import InputError
from sim.files.scenario import Scenario, setting_fields

MAX_RUNS = 2000

# `["seed=0,1"]` as on the command line, or `{"seed": [0, 1]}`.
Vary = Sequence[str] | Mapping[str, Sequence[object]]

_TOKEN = re.compile(r""""(?:\\.|[^"\\])*"|'[^']*'|.""", re.DOTALL)


@dataclass(frozen=True)
class Grid:
    """The keys that vary, and a checked scenario for each combination, the last key fastest."""

    keys: tuple[str, ...]
    scenarios: tuple[Scenario, ...]

    def values(self, key: str) -> list[object]:
        """What a key is in each scenario."""
        return list(map(attrgetter(key), self.scenarios))


def make_grid(scenario: Scenario, vary: Vary) -> Grid:
    """Check every combination, so that none fails on a setting after hours of work."""
    axes = list(vary.items() if isinstance(vary, Mapping) else map(_parse, _listed(vary)))
    keys = tuple(key.strip().lower() for key, _ in axes)
    _check_axes(keys, [values for _, values in axes])
    scenarios = []
    for point in itertools.product(*(values for _, values in axes)):
        changes = dict(zip(keys, point, strict=True))
        texts = [f"{key}={value}" for key, value in changes.items()]
        try:
            scenarios.append(scenario.changed(changes if isinstance(vary, Mapping) else texts))
        except InputError as error:
            raise InputError(str(error).replace("--set", "--vary", 1)) from None
    for key in set(keys) - {key for key, _ in setting_fields()}:
        raise InputError(f"--vary {key}: this is a section. Name one of its settings.")
    if len({each.model_dump_json() for each in scenarios}) < len(scenarios):
        raise InputError("--vary: a value is given twice, and would count as two runs.")
    return Grid(keys, tuple(scenarios))


def _listed(vary: Sequence[str]) -> Sequence[str]:
    return [vary] if isinstance(vary, str) else vary


def _check_axes(keys: tuple[str, ...], axes: list[Sequence[object]]) -> None:
    if not keys:
        raise InputError("--vary: name a setting and its values, as in radio.tx_power_dbm=13,23.")
    for key, values in zip(keys, axes, strict=True):
        if keys.count(key) > 1:
            raise InputError(f"--vary {key} is given twice. List its values once, with commas.")
        if isinstance(values, str) or not len(values):
            raise InputError(f"--vary {key}: give a list of one value or more.")
        if key.startswith("cluster."):
            raise InputError(f"--vary {key}: this changes no track. `bbk-sim bench` times it.")
    runs = math.prod(map(len, axes))
    if runs > MAX_RUNS:
        raise InputError(f"--vary: {runs:,} combinations are over the limit of {MAX_RUNS:,}.")


def _parse(option: str) -> tuple[str, Sequence[object]]:
    key, equals, text = option.partition("=")
    values = [value.strip() for value in _split(text.strip().removesuffix(","))]
    if not equals or not all(values):
        raise InputError(f"--vary {option}: write it as KEY=A,B, with no value empty.")
    return key, values


def _split(text: str) -> Iterator[str]:
    """Cut at the commas that stand outside brackets and quotes."""
    depth = start = 0
    for token in _TOKEN.finditer(text):
        depth += (token[0] == "[") - (token[0] == "]")
        if token[0] == "," and depth == 0:
            yield text[start : token.start()]
            start = token.end()
    yield text[start:]
