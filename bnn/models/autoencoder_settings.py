"""Settings of the paper's network."""

from pydantic import BaseModel, Field


class AutoencoderSettings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """The paper's network, used when `model.kind` is `autoencoder`."""

    width: int = Field(8, ge=1, le=64, description="Channels of the first block; the paper has 64.")
