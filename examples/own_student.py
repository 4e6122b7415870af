"""Your own students, as ONNX files. These need no training: they assume a direct path.

    python examples/own_student.py students [SCENARIO]
    bbk-sim run [SCENARIO] --set model.kind=students

Any tool may write such a file. It takes `adcpm` [vehicle, beam, tap], in units of one bin's noise.
It gives `mean` [vehicle, 3], `aleatoric` and `epistemic` [vehicle, 3, 3], in the scenario's metres
east, north and up. Its metadata holds `rows`, `columns`, `taps` and `bandwidth_hz`.
"""

import sys
from pathlib import Path

import torch
from torch import Tensor, nn

from bnn.export import export_student
from bnn.runtime.grid import Grid
from scenarios.radio.clusters import array_axes
from sim.build.builder import Builder
from sim.cluster.pool import open_pool
from sim.files.scenario import load_scenario


class DirectPath(nn.Module):
    """Follow the strongest bin's direction for its range."""

    def __init__(self, grid: Grid, site_m: Tensor, axes: Tensor) -> None:
        super().__init__()
        lefts, ups = (2 * torch.arange(size) / size - 1 for size in (grid.columns, grid.rows))
        cosines = torch.cartesian_prod(lefts, ups)  # beam = column * rows + row
        ahead = (1 - cosines.square().sum(1, keepdim=True)).clamp(min=0).sqrt()
        self.directions = nn.functional.normalize(torch.cat([ahead, cosines], dim=1)) @ axes
        self.grid, self.site_m = grid, site_m

    def forward(self, adcpm: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        direction = self.directions[adcpm.amax(2).argmax(1)]
        range_m = self.grid.tap_m * adcpm.amax(1).argmax(1, keepdim=True)
        along = direction[:, :, None] * direction[:, None]
        across_m = range_m[..., None] / self.grid.columns  # half a beam
        aleatoric = self.grid.tap_m**2 * torch.eye(3) + across_m**2 * (torch.eye(3) - along)
        return self.site_m + range_m * direction, aleatoric, 0 * aleatoric


def main(folder: str, source: str | None = None) -> None:
    """Write `0.onnx`, `1.onnx` and so on: a file for each station."""
    scenario = load_scenario(source)
    with open_pool(scenario.cluster) as pool:
        builder = Builder(scenario, pool)
        grid, sites = builder.grid, builder.world.sites
    Path(folder).mkdir(parents=True, exist_ok=True)
    for station, site in enumerate(sites.station_site):
        site_m = torch.tensor(sites.position_m[site]).float()
        axes = torch.tensor(array_axes(sites.bearing_deg[station], sites.tilt_deg[station])).float()
        student = export_student(DirectPath(grid, site_m, axes), grid)
        Path(folder, f"{station}.onnx").write_bytes(student)


if __name__ == "__main__":
    main(*sys.argv[1:])
