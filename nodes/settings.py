"""Settings of the backhaul between stations, and of faults."""

import re
from typing import Annotated, NamedTuple

from pydantic import BaseModel, Field, field_validator

_KILL = re.compile(r"\s*([0-9]{1,9})\s*@\s*([0-9]{1,12}(?:\.[0-9]*)?)\s*")


class BackhaulSettings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """The links between stations, in simulated time. The same seed loses the same messages."""

    delay_ms: float = Field(0.0, ge=0, le=60_000, description="The least delay of a message.")
    jitter_ms: float = Field(
        0.0, ge=0, le=60_000, description="The mean of a further, exponential delay."
    )
    loss: float = Field(0.0, ge=0, le=1, description="The share of messages that never arrive.")


class Kill(NamedTuple):
    """A station's process ends before the first round at or after `time_s`."""

    time_s: float
    station: int


class FaultSettings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """What goes wrong during a replay."""

    kill: tuple[str, ...] = Field(
        (), description='`["4@40"]` kills the process of station 4 at 40 s.'
    )
    down_s: float = Field(
        2.0, ge=0, description="A killed station rejoins after this much simulated time."
    )
    wrong_stations: tuple[Annotated[int, Field(ge=0)], ...] = Field(
        (), description="Stations that report a displaced position, with full confidence."
    )
    wrong_by_m: float = Field(10.0, ge=0, le=10_000, description="How far those are wrong.")

    @field_validator("kill")
    @classmethod
    def _readable(cls, kills: tuple[str, ...]) -> tuple[str, ...]:
        for text in kills:
            _read_kill(text)
        return kills

    @property
    def kills(self) -> list[Kill]:
        """The kills, earliest first."""
        return sorted(map(_read_kill, self.kill))


def _read_kill(text: str) -> Kill:
    match = _KILL.fullmatch(text)
    if match is None:
        raise ValueError(f'{text!r} is not STATION@SECONDS, such as "4@40"')
    return Kill(float(match[2]), int(match[1]))
