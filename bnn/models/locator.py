"""An encoder of whole snapshots under a positioning module, for one station or shared by many."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from bnn.export import export_student
from bnn.inference.gaussian import Moments
from bnn.models.examples import Examples, to_levels
from bnn.runtime.grid import Grid

NOISE_LEVEL = 20.0  # 10 dB over the mean noise. Without what lies below, an image is sparse.
LEVEL_SCALE = 40.0  # 20 dB, so that a usual peak is about 1


class Locator(nn.Module):
    """`encoder(image, station)` gives features, and `head` turns them into `Moments`.

    The head places a vehicle relative to its station's centre, [station, east north up].
    """

    centres_m: Tensor

    def __init__(self, encoder: nn.Module, head: nn.Module, centres_m: Tensor) -> None:
        super().__init__()
        self.encoder, self.head = encoder, head
        self.register_buffer("centres_m", centres_m)

    def forward(self, levels: Tensor, station: Tensor) -> Moments:
        mean, aleatoric, epistemic = self.head(self.encoder(to_image(levels), station))
        return Moments(mean + self.centres_m[station], aleatoric, epistemic)


class _AtStation(nn.Module):
    def __init__(self, locator: Locator, station: int) -> None:
        super().__init__()
        self.locator, self.station = locator, torch.tensor([station])

    def forward(self, adcpm: Tensor) -> Moments:
        moments: Moments = self.locator(to_levels(adcpm), self.station)
        return moments


def to_image(levels: Tensor) -> Tensor:
    """What an encoder reads, and a decoder gives back."""
    return (levels.float() - NOISE_LEVEL).relu() / LEVEL_SCALE


def locate(locator: Locator, examples: Examples, batch: int = 64) -> Moments:
    """What the locator says of each snapshot, on the device that trained it."""
    chunks = zip(examples.levels.split(batch), examples.station.split(batch), strict=True)
    with torch.no_grad():
        parts = [locator(*chunk) for chunk in chunks]
    return Moments(*map(torch.cat, zip(*parts, strict=True)))


def describe(label: str, examples: Examples) -> str:
    """A network's size and budget, with the data and the hardware that trained it."""
    device = examples.station.device
    hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else "a CPU"
    return f"{label} from {len(examples):,} snapshots, on {hardware}"


def student_file(locator: Locator, grid: Grid, station: int, label: str) -> bytes:
    """One station's student as ONNX. The locator moves to the CPU."""
    return export_student(_AtStation(locator.cpu(), station), grid, label)


def student_files(
    locator: Locator, grid: Grid, examples: Examples, label: str
) -> list[bytes | None]:
    """A student for each station that the examples cover, labelled with what it learned on."""
    label, heard = describe(label, examples), set(examples.station.unique().tolist())
    return [
        student_file(locator, grid, station, label) if station in heard else None
        for station in range(len(locator.centres_m))
    ]


def half_precision(module: nn.Module, image: Tensor) -> torch.autocast:
    """For convolutions on a GPU, or in training on a CPU with bfloat16. Positions need float32."""
    faster = image.is_cuda or (module.training and torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast(image.device.type, torch.bfloat16, enabled=bool(faster))


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Draw first weights on the CPU from the seed, and leave torch's own generator as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
