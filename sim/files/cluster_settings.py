"""Settings of where the stations and the jobs run."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, model_validator

Port = Annotated[int, Field(ge=1024, le=65535)]


class ClusterSettings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """Where things run. None of these changes a track."""

    backend: Literal["ray", "local"] = Field(
        "ray", description="A Ray actor for each station, or all of them in this process."
    )
    workers: int = Field(
        1, ge=1, le=32, description="Ray nodes to start on this machine, without `--address`."
    )
    interface: str | None = Field(
        None,
        min_length=1,
        description="With `--address`: the interface (`eth1`) or subnet (`10.1.0.0/16`) on which "
        "stations and the driver listen. Unset, the address that Ray uses.",
    )
    ports: tuple[Port, Port] | None = Field(
        None,
        description="The first and last port to listen on: one for each station on a host, and "
        "one for the driver. Unset, any free port.",
    )
    timeout_s: float = Field(
        30.0, gt=0, le=3600, description="Real time after which a silent station counts as lost."
    )

    @model_validator(mode="after")
    def _ports_ascend(self) -> Self:
        if self.ports is not None and self.ports[0] > self.ports[1]:
            raise ValueError(f"ports: the first, {self.ports[0]}, is above the last")
        return self
