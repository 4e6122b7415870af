"""The frame of every report: one HTML file that opens offline."""

import html
import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import jinja2
import pandas as pd
import plotly.graph_objects as go
import plotly.offline
from markupsafe import Markup

INK, MUTED, GRID = "#1c2733", "#66727f", "#e6eaee"
BLUE, ORANGE, GREEN = "#1565c0", "#e8590c", "#12866f"
COLOURS = (BLUE, ORANGE, GREEN, "#8e44ad", "#c99700", "#c2255c", "#3bb0d6", "#66727f")

_AXIS = {
    "gridcolor": GRID,
    "linecolor": GRID,
    "zeroline": False,
    "automargin": True,
    "title": {"standoff": 8, "font": {"size": 12, "color": MUTED}},
}
THEME = go.layout.Template(
    layout={
        "colorway": COLOURS,
        "font": {"family": "system-ui, Helvetica, Arial, sans-serif", "size": 12, "color": INK},
        "title": {"x": 0, "xref": "container", "y": 0.98, "pad": {"l": 6}, "font": {"size": 14}},
        "margin": {"l": 70, "r": 15, "t": 64, "b": 50},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "xaxis": _AXIS,
        "yaxis": _AXIS,
    }
)


@dataclass(frozen=True)
class Headline:
    """One figure in large type. Neighbours share a row."""

    label: str
    value: str
    note: str = ""


# Text is a paragraph, and stays text. Neighbouring plots stand two to a row. Markup goes in as is.
type Block = str | Markup | Headline | pd.DataFrame | go.Figure


@dataclass(frozen=True)
class Section:
    """A card of the page. The title may be empty."""

    title: str
    blocks: Sequence[Block]


def figure(title: str, x_title: str = "", y_title: str = "", **layout: Any) -> go.Figure:
    """An empty plot in the reports' style. `layout` takes plotly's names, such as `xaxis_type`."""
    base = {"template": THEME, "title": title, "xaxis_title": x_title, "yaxis_title": y_title}
    return go.Figure(layout=base).update_layout(**layout)


def plain(text: object) -> str:
    """Users' text for a plot's names and labels, where plotly would read tags and fields."""
    return html.escape(str(text), quote=False).replace("%{", "&#37;{")


def cell_text(value: object) -> str:
    """A table's cell: three significant digits, or every digit before the point."""
    if isinstance(value, bool) or not isinstance(value, Real):
        return "–" if value is None or value is pd.NA else str(value)  # noqa: RUF001
    if not math.isfinite(value):
        return str(value).replace("inf", "∞") if math.isinf(value) else cell_text(None)
    return (
        f"{value:,.0f}"
        if isinstance(value, Integral) or abs(float(value)) >= 100
        else f"{value:.3g}"
    )


def table_text(table: pd.DataFrame) -> str:
    """The table for a terminal."""
    return table.astype(object).map(cell_text).to_string(index=False)


def _kind(block: Block) -> str:
    kinds = {Markup: "markup", str: "text", Headline: "headline", pd.DataFrame: "table"}
    return next((name for kind, name in kinds.items() if isinstance(block, kind)), "plot")


def _plot_json(plot: go.Figure) -> Markup:
    # Plotly's encoder escapes "<", so that no text can end the script element around it.
    return Markup(go.Figure(plot).update_layout(template=THEME).to_json())


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("sim.results", "assets"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters.update(cell=cell_text, kind=_kind, plot_json=_plot_json)


def render_page(title: str, lead: str, sections: Sequence[Section]) -> bytes:
    """The whole page. Once every plot is drawn, its `<body>` gains the attribute `data-ready`."""
    page = TEMPLATES.get_template("page.html").render(
        title=title, lead=lead, sections=sections, plotly=Markup(plotly.offline.get_plotlyjs())
    )
    return page.encode()
