"""Settings of tracking and fusion."""

from typing import Literal

from pydantic import BaseModel, Field


class FusionSettings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """How likelihoods become tracks."""

    rule: str = Field(
        "robust", description="`robust`, `product`, `intersection` or `module:object`."
    )
    motion: Literal["switching", "constant_velocity", "random_walk"] = Field(
        "switching", description="The motion model. `switching` stands, cruises or manoeuvres."
    )
    lanes: bool = Field(
        True, description="With `switching`: a vehicle mostly keeps to the lanes of the survey."
    )
    topology: Literal["mesh", "serving"] = Field(
        "mesh", description="Whether every detecting station fuses, or one serving station."
    )
    deadline_ms: float = Field(
        5.0, gt=0, description="A peer's message that is later, in simulated time, is not fused."
    )
    acceleration_mps2: float = Field(1.5, gt=0, le=100, description="Sigma over one second.")
    walk_m: float = Field(2.0, gt=0, le=1000, description="Sigma over one second, random walk.")
    max_coast_s: float = Field(10.0, ge=0, le=3600, description="An unheard track ends after this.")
    calibrate: bool = Field(
        True, description="Scale the reported covariance as the calibration vehicles suggest."
    )
