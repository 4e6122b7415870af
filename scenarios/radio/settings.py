"""Settings of the radio link and of ray tracing."""

from pydantic import BaseModel, Field


class RadioSettings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """The signal, the array and the channel around the rays."""

    carrier_ghz: float = Field(28.0, ge=1, le=100, description="Carrier frequency.")
    bandwidth_mhz: float = Field(400.0, ge=1, le=2000, description="A delay tap is its inverse.")
    subcarriers: int = Field(3168, ge=16, le=65536, description="Pilots in the OFDM symbol.")
    taps: int | None = Field(
        None,
        ge=16,
        le=4096,
        description="Delay taps of a snapshot. By default they follow the layout: 1.32 times the "
        "distance between neighbouring sites, which is 352 for the paper's.",
    )
    array_rows: int = Field(8, ge=2, le=32, description="Elements from top to bottom.")
    array_columns: int = Field(8, ge=2, le=32, description="Elements from side to side.")
    tx_power_dbm: float = Field(23.0, ge=-40, le=60, description="The vehicle's power.")
    noise_figure_db: float = Field(5.0, ge=0, le=30, description="Of a station's receiver.")
    detection_db: float = Field(
        13.0,
        ge=10,
        le=60,
        description="A station detects a vehicle when a bin is this far above the mean noise.",
    )
    angle_spread_deg: float = Field(3.0, ge=0, le=30, description="Of each cluster's sub-rays.")
    delay_spread_ns: float = Field(
        3.90625, ge=0, le=50, description="Splits the two strongest clusters into sub-clusters."
    )
    k_factor_db: float = Field(13.3, ge=-20, le=100, description="Of a direct path.")
    clock_error_ns: float = Field(
        0.0,
        ge=0,
        le=200,
        description="Sigma of a vehicle's clock offset, the same at all stations and drawn anew "
        "for each snapshot.",
    )
    site_clock_error_ns: float = Field(
        0.0,
        ge=0,
        le=50,
        description="Sigma of each site's own clock offset, drawn anew for each snapshot.",
    )
    scatterers: float = Field(
        0.0,
        ge=0,
        le=20,
        description="Mean number of diffuse, moving scatterers near a vehicle, each adding a path.",
    )
    blockage: float = Field(
        0.0,
        ge=0,
        le=1,
        description="Chance that a blocker, which the survey never saw, stands beside a test "
        "vehicle and takes 20 dB from the paths in a quarter of the directions.",
    )


class TracingSettings(BaseModel, frozen=True, extra="forbid"):
    """How hard Sionna RT looks for paths."""

    depth: int = Field(3, ge=0, le=6, description="Most interactions on a path.")
    diffraction: bool = Field(True, description="Whether a path may bend once around an edge.")
    samples: int = Field(60_000, ge=1000, le=2_000_000, description="Rays shot from a site.")
