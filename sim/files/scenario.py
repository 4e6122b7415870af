"""A scenario: every setting, read from TOML and checked before any work."""

import difflib
import tomllib
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import tomli_w
from pydantic import BaseModel, Field, ValidationError

from bnn.settings import ModelSettings, TrainingSettings
from nodes.settings import BackhaulSettings, FaultSettings
from nodes.tracking.rows import RULES
from nodes.tracking.settings import FusionSettings
from scenarios.errors import InputError
from scenarios.radio.settings import RadioSettings, TracingSettings
from scenarios.settings import AreaSettings, CitySettings, SiteSettings, TrafficSettings
from sim.files.cluster_settings import ClusterSettings
from sim.files.references import MODELS, resolve_reference

MAX_BYTES = 1_000_000

Values = dict[str, Any]


class ReplaySettings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """Which drives are played, and how."""

    split: Literal["test", "calibration"] = Field(
        "test", description="Replay the calibration vehicles to tune on, and spare the test ones."
    )
    vehicles: int | None = Field(None, ge=1, le=10_000, description="The first so many; else all.")
    duration_s: float | None = Field(
        None, gt=0, description="Stop this long after the first position; else at the last."
    )
    batch: int = Field(1, ge=1, le=10_000, description="Most vehicles in one round.")


class Scenario(BaseModel, frozen=True, extra="forbid"):
    """Everything that a run depends on. `Scenario()` is the built-in one."""

    format_version: Literal[1] = Field(1, description="Of this file.")
    name: str = Field("Built-in district", max_length=200, description="The report's title.")
    seed: int = Field(0, ge=0, description="Of the replay's fading, noise and backhaul.")
    city: CitySettings = CitySettings()
    area: AreaSettings = AreaSettings()
    sites: SiteSettings = SiteSettings()
    traffic: TrafficSettings = TrafficSettings()
    radio: RadioSettings = RadioSettings()
    tracing: TracingSettings = TracingSettings()
    model: ModelSettings = ModelSettings()
    training: TrainingSettings = TrainingSettings()
    fusion: FusionSettings = FusionSettings()
    backhaul: BackhaulSettings = BackhaulSettings()
    faults: FaultSettings = FaultSettings()
    cluster: ClusterSettings = ClusterSettings()
    replay: ReplaySettings = ReplaySettings()

    def changed(self, changes: Sequence[str] | Mapping[str, object]) -> Scenario:
        """A copy with `["radio.tx_power_dbm=10"]` or `{"radio.tx_power_dbm": 10}` applied."""
        values = self.model_dump(exclude_unset=True)
        return _validate(_apply(values, changes), "--set", Path.cwd())

    def to_toml(self) -> str:
        """A scenario file with every setting that differs from its default."""
        values = self.model_dump(mode="json", exclude_defaults=True, exclude_none=True)
        return tomli_w.dumps({"format_version": self.format_version, **values})


def load_scenario(
    source: Path | str | None = None, changes: Sequence[str] | Mapping[str, object] = ()
) -> Scenario:
    """Read a `scenario.toml`, its folder, or with None the built-in scenario; then change it."""
    if source is None:
        return Scenario().changed(changes)
    path = Path(source).expanduser()
    path = path / "scenario.toml" if path.is_dir() else path
    if not path.is_file():
        raise InputError(f"{path}: no such scenario file. `bbk-sim init` writes one.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: a scenario file holds at most {MAX_BYTES:,} bytes.")
    try:
        values = _lower(tomllib.loads(path.read_text("utf-8-sig")), path)
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(
            f"{path}: not TOML in UTF-8: {error}. Numbers take a decimal point, text takes quotes, "
            "and a path with backslashes takes single quotes."
        ) from error
    if not values:
        raise InputError(
            f"{path}: the file holds no setting. For the built-in scenario, give none."
        )
    folder = path.resolve().parent
    return _validate({"name": folder.name, **values}, str(path), folder).changed(changes)


def setting_fields(
    model: type[BaseModel] = Scenario, prefix: str = ""
) -> Iterator[tuple[str, Any]]:
    """Every dotted key, with its pydantic field."""
    for name, field in model.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from setting_fields(type(field.default), f"{prefix}{name}.")
        else:
            yield prefix + name, field


def _lower(table: Values, path: Path) -> Values:
    lowered = {k.lower(): _lower(v, path) if isinstance(v, dict) else v for k, v in table.items()}
    if len(lowered) < len(table):
        raise InputError(f"{path}: two of {', '.join(table)} differ only in letter case.")
    return lowered


def _apply(values: Values, changes: Sequence[str] | Mapping[str, object]) -> Values:
    pairs = changes.items() if isinstance(changes, Mapping) else map(parse_change, changes)
    for key, value in pairs:
        *sections, name = key.strip().lower().split(".")
        table = values
        for section in sections:
            if not isinstance(table.get(section), dict):
                table[section] = {}
            table = table[section]
        table[name] = value
    return values


def parse_change(change: str) -> tuple[str, object]:
    key, equals, text = change.partition("=")
    if not equals:
        raise InputError(f"--set {change}: write it as KEY=VALUE.")
    try:
        return key, tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError, RecursionError:
        return key, text.strip()  # a shell has already taken the quotes off


def _validate(values: Values, place: str, folder: Path) -> Scenario:
    """Check the values, and make their paths absolute."""
    fields = dict(setting_fields())
    tidy = {key: _tidy(key, value, fields, place, folder) for key, value in _leaves(values, fields)}
    try:
        return Scenario.model_validate(_apply({}, tidy))
    except ValidationError as error:
        faults = [
            f"{'.'.join(map(str, fault['loc']))}: {fault['msg'].removeprefix('Value error, ')}"
            + ("" if isinstance(fault["input"], dict) else f", not {fault['input']!r:.80}")
            for fault in error.errors()
        ]
        raise InputError(f"{place}: {'; '.join(faults)}") from None


def _leaves(values: Values, fields: Values, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, dict) and prefix + name not in fields:
            yield from _leaves(value, fields, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def require_key(key: str, valid: Collection[str], place: str = "--set") -> None:
    """Refuse a key that is none of the valid ones, and name the nearest."""
    if key not in valid:
        namesakes = [each for each in valid if each.split(".")[-1] == key.split(".")[-1]]
        nearest = difflib.get_close_matches(key, namesakes or valid, n=1, cutoff=0)[0]
        raise InputError(f"{place}: unknown key {key}. The nearest valid key is {nearest}.")


def _tidy(key: str, value: Any, fields: Values, place: str, folder: Path) -> Any:
    require_key(key, fields, place)
    kind = str(fields[key].annotation)
    if isinstance(value, bool) and "bool" not in kind:
        raise InputError(f"{place}: {key} does not take {str(value).lower()}.")
    if "Path" in kind and isinstance(value, str | Path):
        path = (folder / Path(value).expanduser()).resolve()
        if not path.exists():
            raise InputError(f"{place}: {key}: no such file: {path}")
        return path
    if "Literal" in kind and isinstance(value, str):
        return value.lower()
    if key in ("model.kind", "fusion.rule") and isinstance(value, str):
        names = MODELS if key == "model.kind" else RULES
        return resolve_reference(value, names, folder, f"{place}: {key}")
    return value
