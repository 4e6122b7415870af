"""Search spaces. A point of the unit cube stands for one value of each hyperparameter."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Value = int | float | str
Config = Mapping[str, Value]
Points = NDArray[np.float64]  # [point, dimension], from 0 to 1
Columns = Mapping[str, NDArray[Any]]  # each hyperparameter's value at many points


@dataclass(frozen=True)
class Range:
    """Numbers from `low` to `high`. A user may move the ends anywhere within `limits`."""

    low: float
    high: float
    limits: tuple[float, float]
    log: bool = False
    whole: bool = False
    # While that hyperparameter has that value, this one acts as if it stood at its top.
    idle_when: tuple[str, str] | None = None

    @property
    def varies(self) -> bool:
        return self.low < self.high

    def values(self, unit: NDArray[np.float64]) -> NDArray[Any]:
        low, high = self._ends()
        values = low * (high / low) ** unit if self.log else low + (high - low) * unit
        values = np.clip(np.round(values) if self.whole else values, self.low, self.high)
        return values.astype(np.int64) if self.whole else values

    def unit(self, values: NDArray[Any]) -> NDArray[np.float64]:
        low, high = self._ends()
        if not self.varies:
            return np.zeros(len(values))
        scale = np.log if self.log else np.asarray
        return np.asarray(np.interp(scale(values), scale([low, high]), [0, 1]))

    def changed(self, wish: object) -> Range:
        ends: Any = wish if isinstance(wish, list | tuple) else [wish, wish]
        kinds = (int,) if self.whole else (int, float)
        least, most = self.limits
        if len(ends) != 2 or any(type(end) not in kinds for end in ends):
            raise ValueError(f"give one {'whole ' * self.whole}number, or [low, high]")
        if not least <= ends[0] <= ends[1] <= most:
            raise ValueError(f"give [low, high] in this order, from {least:g} to {most:g}")
        return replace(self, low=ends[0], high=ends[1], log=self.log and ends[0] > 0)

    def _ends(self) -> tuple[float, float]:
        """Whole numbers at the ends get as large a share of the cube as those between."""
        return self.low - self.whole / 2, self.high + self.whole / 2


@dataclass(frozen=True)
class Choice:
    """One of `options`. A user may choose them among `known`."""

    options: tuple[str, ...]
    known: tuple[str, ...]

    @property
    def varies(self) -> bool:
        return len(self.options) > 1

    def values(self, unit: NDArray[np.float64]) -> NDArray[Any]:
        count = len(self.options)
        return np.take(self.options, (unit * count).astype(np.int64), mode="clip")

    def unit(self, values: NDArray[Any]) -> NDArray[np.float64]:
        index = (values[:, None] == np.array(self.options)).argmax(1)
        return np.asarray((index + 0.5) / len(self.options))

    def changed(self, wish: object) -> Choice:
        # A shell leaves [l1,l2] of ["l1","l2"], which is not TOML and arrives as text.
        words = wish if isinstance(wish, list | tuple) else str(wish).strip("[]").split(",")
        options = tuple(dict.fromkeys(str(word).strip().lower() for word in words))
        if not options or not set(options) <= set(self.known):
            raise ValueError(f"choose among {', '.join(self.known)}")
        return replace(self, options=options)


Dimension = Range | Choice


@dataclass(frozen=True)
class Space:
    """Named dimensions, in the order of a point's axes."""

    dimensions: Mapping[str, Dimension]

    @property
    def varying(self) -> list[str]:
        return [name for name, dimension in self.dimensions.items() if dimension.varies]

    def changed(self, name: str, wish: object) -> Space:
        """A copy in which `name` is fixed at a value, or has another range or other options."""
        return Space({**self.dimensions, name: self.dimensions[name].changed(wish)})

    def columns(self, points: Points) -> Columns:
        pairs = zip(self.dimensions.items(), points.T, strict=True)
        return {name: dimension.values(unit) for (name, dimension), unit in pairs}

    def config(self, point: NDArray[np.float64]) -> Config:
        return {name: values[0].item() for name, values in self.columns(point[None]).items()}

    def table(self, configs: Sequence[Config]) -> Columns:
        return {name: np.array([config[name] for config in configs]) for name in self.dimensions}

    def points(self, configs: Sequence[Config]) -> Points:
        table = self.table(configs)
        return np.column_stack([each.unit(table[name]) for name, each in self.dimensions.items()])

    def features(self, points: Points) -> NDArray[np.float64]:
        """[point, feature] for a kernel: the same for the same network, and no order in options."""
        columns = self.columns(points)
        parts = [np.zeros((len(points), 0))]
        for name in self.varying:
            dimension, values = self.dimensions[name], columns[name]
            if isinstance(dimension, Range):
                unit = dimension.unit(values)
                if dimension.idle_when is not None:
                    other, option = dimension.idle_when
                    unit[columns[other] == option] = 1
                parts.append(unit[:, None])
            else:
                options = dimension.options[len(dimension.options) == 2 :]
                parts.append((values[:, None] == np.array(options)) / 2)
        return np.hstack(parts)
