"""Settings of the model and of its training."""

from pydantic import BaseModel, Field

from bnn.models.autoencoder_settings import AutoencoderSettings, TcnSettings


class ModelSettings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """Which network each station gets."""

    kind: str = Field(
        "bbk", description="`bbk`, `autoencoder`, `module:object`, or a folder or file of ONNX."
    )
    autoencoder: AutoencoderSettings = AutoencoderSettings()
    tcn: TcnSettings = TcnSettings()


class TrainingSettings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """How the survey becomes teachers and students."""

    seed: int = Field(0, ge=0, description="Of the survey's snapshots and of training.")
    snapshots: int = Field(2, ge=1, le=100, description="Snapshots at each survey position.")
    displaced_copies: int = Field(
        4, ge=0, le=100, description="More snapshots for each, at displaced positions."
    )
    displacement_m: float = Field(1.2, gt=0, le=10, description="Sigma of a copy's displacement.")
    echo_m: float = Field(
        3.75,
        ge=0,
        le=50,
        description="A peak up to this far behind another, in its direction, is that one's echo.",
    )
    steps: int = Field(800, ge=1, le=100_000, description="Adam steps of the first fit.")
    learning_rate: float = Field(0.01, gt=0, le=1, description="Adam's highest rate.")
    teacher_samples: int = Field(40, ge=2, le=1000, description="SGLD samples kept, the paper's L.")
    prior_sigma: float = Field(0.3, gt=0, le=100, description="Of the teacher's parameters.")
    student_steps: int = Field(60, ge=1, le=100_000, description="Adam steps of distillation.")
