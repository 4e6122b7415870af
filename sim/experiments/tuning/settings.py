"""What `tune --set` takes: `search.*`, `space.*`, and a scenario's own keys."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydantic import BaseModel, Field, ValidationError

from bnn.tuning.space import Space
from scenarios.errors import InputError
from sim.files.scenario import parse_change, require_key

Changes = Sequence[str] | Mapping[str, object]


class SearchSettings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False, strict=True):
    """How a study runs."""

    target_m: float | None = Field(None, gt=0, description="Stop at this validation error.")
    max_trials: int | None = Field(None, ge=1, description="Stop after so many trials.")
    workers: int | None = Field(None, ge=1, description="Trials at a time; else one to a core.")
    epochs: int | None = Field(None, ge=1, le=100_000, description="Of a whole trial.")
    final_epochs: int | None = Field(None, ge=1, le=100_000, description="Of the full training.")
    members: int | None = Field(None, ge=1, le=15, description="Most networks to average.")
    split_seed: int = Field(0, ge=0, description="Of the choice of validation and test rows.")
    stations: int = Field(4, ge=1, le=1000, description="A scenario's stations to train.")


@dataclass(frozen=True)
class Wishes:
    """A user's changes, by whom they concern."""

    search: SearchSettings
    space: Mapping[str, object]
    scenario: Mapping[str, object]

    @classmethod
    def read(cls, changes: Changes) -> Wishes:
        pairs = changes.items() if isinstance(changes, Mapping) else map(parse_change, changes)
        sections: dict[str, dict[str, object]] = {"search": {}, "space": {}}
        scenario = {}
        for written, value in pairs:
            key = written.strip().lower()
            section, _, name = key.partition(".")
            if section in sections:
                sections[section][name] = value
            else:
                scenario[key] = value
        for name in sections["search"]:
            require_key(
                f"search.{name}", [f"search.{each}" for each in SearchSettings.model_fields]
            )
        try:
            search = SearchSettings.model_validate(sections["search"])
        except ValidationError as error:
            fault = error.errors()[0]
            raise InputError(
                f"--set: search.{fault['loc'][0]}: {fault['msg']}, not {fault['input']!r:.80}"
            ) from None
        return cls(search, sections["space"], scenario)


def changed_space(space: Space, wishes: Mapping[str, object]) -> Space:
    """The space with the user's values, ranges and options."""
    for name, wish in wishes.items():
        require_key(f"space.{name}", [f"space.{each}" for each in space.dimensions])
        try:
            space = space.changed(name, wish)
        except ValueError as error:
            raise InputError(f"--set: space.{name}: {error}, not {wish!r:.80}.") from None
    return space
