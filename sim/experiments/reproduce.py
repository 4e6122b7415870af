"""`bbk-sim reproduce`: the tracking paper's figures, with its values beside ours."""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from scenarios.errors import InputError
from sim.build.builder import Builder
from sim.cluster.pool import open_pool
from sim.experiments.figures.figure import Figure
from sim.files.progress import note
from sim.files.scenario import Scenario
from sim.results.folder import check_folder, csv_bytes, write_files
from sim.results.machine import hardware
from sim.results.page import Section, render_page, table_text

# Imported on demand, since only some need torch. Each takes a Builder and gives a Figure.
EXPERIMENTS = {
    "fig5": "plane:figure_5",
    "fig6": "plane:figure_6",
    "fig7": "static:figure_7",
    "fig8": "density:figure_8",
    "fig9": "tracking:figure_9",
    "fig10": "tracking:figure_10",
    "uncertainty": "static:uncertainty",
}
PAPERS_OWN = tuple(name for name in EXPERIMENTS if name.startswith("fig"))


@dataclass(frozen=True)
class Reproduction:
    """The figures by name, and where they were written."""

    figures: Mapping[str, Figure]
    folder: Path

    def __str__(self) -> str:
        return "\n\n".join(
            f"{each.title}\n{each.text}\n{table_text(each.table)}\n{self.folder / name}.html"
            for name, each in self.figures.items()
        )


def reproduce(
    figure: str | None = None,
    scenario: Scenario | None = None,
    out: Path | str = "results/reproduce",
    address: str | None = None,
) -> Reproduction:
    """Write `NAME.html` and `NAME.csv` for one of `EXPERIMENTS`, or for all six of the paper's."""
    names = PAPERS_OWN if figure is None else [_experiment(figure)]
    scenario, out, figures = scenario or Scenario(), Path(out).expanduser(), {}
    check_folder(out, [f"{name}.{kind}" for name in names for kind in ("html", "csv")])
    with open_pool(scenario.cluster, address) as pool:
        builder = Builder(scenario, pool)
        for name in names:
            note(f"Reproducing {name}")
            made = pkgutil.resolve_name(f"sim.experiments.figures.{EXPERIMENTS[name]}")(builder)
            write_figure(name, made, out)
            figures[name] = made
    return Reproduction(figures, out)


def write_figure(name: str, figure: Figure, out: Path) -> None:
    """Its page and its numbers."""
    sections = [Section("", [figure.table]), Section("", figure.plots)]
    sections += [Section(title, [table]) for title, table in figure.tables.items()]
    sections.append(Section("", [f"Measured on {hardware()}."]))
    page = render_page(figure.title, figure.text, sections)
    write_files(out, {f"{name}.html": page, f"{name}.csv": csv_bytes(figure.table)})


def _experiment(text: str) -> str:
    name = "".join(text.lower().replace(".", "").split()).replace("figure", "fig")
    name = f"fig{name}" if name.isdecimal() else name
    if name not in EXPERIMENTS:
        raise InputError(f"reproduce: {text!r} is none of {', '.join(EXPERIMENTS)}.")
    return name
