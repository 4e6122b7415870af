"""Surveys held in memory, for networks that read a whole snapshot."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from bnn.survey import Survey

LEVELS_PER_DECADE = 20.0  # half a decibel a level, so a byte spans 127 dB
MIN_SNAPSHOTS = 20  # a station with fewer stays silent


@dataclass(frozen=True)
class Examples:
    """Snapshots of one or more stations, on the device that trains."""

    levels: Tensor  # [snapshot, beam, tap], uint8
    station: Tensor  # [snapshot], the place of its survey in the list
    position_m: Tensor  # [snapshot, east north up]

    def __len__(self) -> int:
        return len(self.station)

    def take(self, rows: Tensor) -> Examples:
        """The chosen snapshots."""
        return Examples(self.levels[rows], self.station[rows], self.position_m[rows])

    def centres_m(self, stations: int) -> Tensor:
        """The mean position that each station heard: [station, east north up]."""
        total = torch.zeros(stations, 3, dtype=torch.float64, device=self.station.device)
        total.index_add_(0, self.station, self.position_m.double())
        return (total / self.station.bincount(minlength=stations).clamp(min=1)[:, None]).float()


def training_device() -> torch.device:
    """A GPU where there is one."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def to_levels(adcpm: Tensor) -> Tensor:
    """Power on a logarithmic scale that is zero at no power, not yet rounded."""
    return LEVELS_PER_DECADE * torch.log10(1 + adcpm)


def gather(surveys: Sequence[Survey], limit: int, device: torch.device) -> Examples | None:
    """All snapshots of the stations that have enough or, past `limit`, an even draw of them."""
    generator = torch.Generator().manual_seed(surveys[0].seed)
    parts: list[tuple[Tensor, Examples]] = []  # each snapshot's lot decides whether it stays
    highest, held = 1.0, 0
    for station, survey in enumerate(surveys):
        first, seen = len(parts), 0
        for batch in survey.batches():
            seen += len(batch.adcpm)
            lots = torch.rand(len(batch.adcpm), generator=generator, dtype=torch.float64)
            drawn = lots <= highest
            adcpm = torch.tensor(batch.adcpm[drawn.numpy()], device=device)
            part = Examples(
                to_levels(adcpm).round().clamp(max=255).to(torch.uint8),
                torch.full((len(adcpm),), station, device=device),
                torch.tensor(batch.position_m[drawn.numpy()], device=device).float(),
            )
            parts.append((lots[drawn], part))
            held += len(part)
            if held > 1.25 * limit:
                highest, held = _thin(parts, limit), limit
        if seen < MIN_SNAPSHOTS:
            del parts[first:]
    if not parts:
        return None
    _thin(parts, limit)
    return Examples(*map(torch.cat, zip(*(vars(part).values() for _, part in parts), strict=True)))


def _thin(parts: list[tuple[Tensor, Examples]], limit: int) -> float:
    """Keep the `limit` lowest lots, in place, and return the highest of them."""
    highest = float(torch.cat([lots for lots, _ in parts]).sort().values[:limit][-1])
    for index, (lots, part) in enumerate(parts):
        parts[index] = lots[lots <= highest], part.take(lots <= highest)
    return highest
