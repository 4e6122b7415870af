"""Settings of the networks that read a whole snapshot: the paper's, and its TCN baseline."""

from typing import Literal

from pydantic import BaseModel, Field

Uncertainty = Literal[
    "bbk", "bbk_literal", "bbk_cached", "bdk", "sgld", "dropout", "backprop", "likelihood"
]


class AutoencoderSettings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """The paper's network, used when `model.kind` is `autoencoder`. The defaults suit a CPU."""

    width: int = Field(8, ge=1, le=64, description="Channels of the first block; the paper has 64.")
    latent: int = Field(8, ge=1, le=256, description="Features that the encoder hands on.")
    shared: bool = Field(True, description="One model for all stations; else one for each.")
    uncertainty: Uncertainty = Field("bbk", description="The way to get uncertainty.")
    steps: int = Field(800, ge=1, le=10_000_000, description="Adam steps of the first fit.")
    student_steps: int = Field(100, ge=1, le=10_000_000, description="Steps of Algorithm 1.")
    batch: int = Field(32, ge=2, le=4096, description="Snapshots in a step; the paper has 256.")
    learning_rate: float = Field(1e-3, gt=0, le=1, description="The student takes a thirtieth.")
    thin: int = Field(5, ge=1, le=1000, description="SGLD steps to a sample; the paper has 1.")
    reconstruction: float = Field(
        0.1, ge=0, lt=1, description="The reconstruction's weight in the joint loss."
    )
    max_snapshots: int = Field(
        100_000, ge=100, description="Most survey snapshots in memory, at a byte for each bin."
    )


class TcnSettings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """The temporal convolutional network that `bbk-sim compare` trains."""

    width: int = Field(16, ge=1, le=1024, description="Channels of the first block.")
    steps: int = Field(5000, ge=1, le=10_000_000, description="Adam steps.")
    batch: int = Field(48, ge=2, le=4096, description="Snapshots in a step.")
    learning_rate: float = Field(3e-3, gt=0, le=1, description="Adam's highest rate.")
    max_snapshots: int = Field(
        100_000, ge=100, description="Most survey snapshots in memory, at a byte for each bin."
    )
