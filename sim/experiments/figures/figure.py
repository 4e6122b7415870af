"""What repeating one of the paper's experiments gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd
import plotly.graph_objects as go

OTHER_WORLD = "The paper's values come from another map and another ray tracer."


class Number(NamedTuple):
    """One of our results, beside what the paper says of it."""

    quantity: str
    ours: float
    paper: str = ""


@dataclass(frozen=True)
class Figure:
    """The plots, their numbers, and any tables that the plots are drawn from."""

    title: str
    text: str
    plots: Sequence[go.Figure]
    numbers: Sequence[Number]
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)

    @property
    def table(self) -> pd.DataFrame:
        """`quantity`, `ours` and `paper`."""
        return pd.DataFrame(self.numbers)
