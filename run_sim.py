"""The command line. Each command imports what it needs, so that `--help` is quick."""

import io
import json
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from sim.files.scenario import Scenario

app = typer.Typer(
    help="Simulate cooperative 6G vehicle tracking.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _option(text: str, *names: str) -> object:
    return typer.Option(*names, help=text, show_default=False)


Source = Annotated[
    Path | None,
    typer.Argument(metavar="[SCENARIO]", help="A scenario.toml or its folder; else the built-in."),
]
Changes = Annotated[list[str] | None, _option("KEY=VALUE: change a setting. Repeatable.", "--set")]
Out = Annotated[Path, typer.Option(help="The folder to write to.")]
Address = Annotated[str | None, _option("Join this Ray cluster; else one starts here.")]


def _load(source: Path | None, changes: list[str] | None) -> Scenario:
    from sim.files.scenario import load_scenario

    return load_scenario(source, changes or [])


def _names(text: str | None) -> list[str]:
    return [name.strip() for name in (text or "").split(",") if name.strip()]


@app.command()
def run(
    source: Source = None,
    changes: Changes = None,
    out: Out = Path("results"),
    address: Address = None,
    likelihoods: Annotated[bool, _option("Write every station's likelihood too.")] = False,
) -> None:
    """Build what is missing, replay the test vehicles, and write the results."""
    scenario = _load(source, changes)
    from sim.experiments.run import run

    print(run(scenario, out=out, address=address, likelihoods=likelihoods))


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    map_file: Annotated[Path | None, _option("OSM, GeoJSON, SUMO poly or Sionna.", "--map")] = None,
    sumo: Annotated[Path | None, _option("A SUMO network or configuration.")] = None,
    trace: Annotated[Path | None, _option("SUMO floating car data, XML or CSV.")] = None,
    sites: Annotated[Path | None, _option("A CSV of sites.")] = None,
    rays: Annotated[Path | None, _option("A Wireless InSite study or a folder of rays.")] = None,
    center: Annotated[str | None, _option("LAT,LON; else the middle of the traffic.")] = None,
    quick: Annotated[bool, _option("A small scenario of three sites.")] = False,
) -> None:
    """Write a scenario and its preview from your own files."""
    from sim.experiments.init import init

    print(
        init(
            folder,
            map_file=map_file,
            sumo=sumo,
            trace=trace,
            sites=sites,
            rays=rays,
            center=center,
            quick=quick,
        )
    )


@app.command()
def build(source: Source = None, changes: Changes = None, address: Address = None) -> None:
    """Trace, train and calibrate, without a replay."""
    scenario = _load(source, changes)
    from sim.experiments.build import build

    print(build(scenario, address=address))


@app.command()
def inspect(file: Path, as_json: Annotated[bool, _option("Print JSON.", "--json")] = False) -> None:
    """Say what a map, trace, ray study or table holds."""
    from sim.experiments.inspect import inspect

    facts = inspect(file)
    print(json.dumps(facts) if as_json else "\n".join(f"{k}: {v}" for k, v in facts.items()))


@app.command()
def compare(
    source: Source = None,
    changes: Changes = None,
    out: Out = Path("results/compare"),
    address: Address = None,
    methods: Annotated[str | None, _option("Methods, with commas between.")] = None,
    rules: Annotated[str | None, _option("Compare these fusion rules instead.")] = None,
) -> None:
    """Run every method on the same snapshots."""
    scenario = _load(source, changes)
    from sim.experiments.compare import compare

    print(compare(scenario, out=out, address=address, methods=_names(methods), rules=_names(rules)))


@app.command()
def sweep(
    vary: Annotated[list[str], _option("KEY=A,B: the values of a setting. Repeatable.")],
    source: Source = None,
    changes: Changes = None,
    out: Out = Path("results/sweep"),
    address: Address = None,
) -> None:
    """One run for each value, in one table and plot."""
    scenario = _load(source, changes)
    from sim.experiments.sweep import sweep

    print(sweep(scenario, vary, out=out, address=address))


@app.command()
def bench(
    source: Source = None,
    changes: Changes = None,
    out: Out = Path("results/bench"),
    address: Address = None,
    quick: Annotated[bool, _option("Fewer rounds and sizes.")] = False,
) -> None:
    """Measure latency, throughput and scaling, beside the baselines."""
    scenario = _load(source, changes)
    from sim.experiments.bench import bench

    print(bench(scenario, out=out, address=address, quick=quick))


@app.command()
def tune(
    data: Annotated[Path, typer.Argument(help="A CSV file, a folder of them, or a scenario.")],
    out: Out = Path("results/tune"),
    target: Annotated[str | None, _option("The columns to predict, such as x,y.")] = None,
    ignore: Annotated[str | None, _option("Columns that are not features.")] = None,
    group: Annotated[str | None, _option("Rows that agree here stay in one split.")] = None,
    test: Annotated[Path | None, _option("Test rows, scored once at the end.")] = None,
    budget: Annotated[float, typer.Option(help="Seconds of search.")] = 120.0,
    method: Annotated[str, typer.Option(help="bo or random.")] = "bo",
    bayesian: Annotated[bool, _option("End with a BBK student.")] = False,
    changes: Changes = None,
    address: Address = None,
) -> None:
    """Tune a network by Bayesian optimisation."""
    from sim.experiments.tune import tune

    print(
        tune(
            data,
            out=out,
            target=_names(target),
            ignore=_names(ignore),
            group=group,
            test=test,
            budget_s=budget,
            method=method,
            bayesian=bayesian,
            changes=changes or [],
            address=address,
        )
    )


@app.command()
def predict(model: Path, data: Path, out: Out = Path("results/predict")) -> None:
    """Apply a tuned network to a table."""
    from sim.experiments.predict import predict

    print(predict(model, data, out=out))


@app.command()
def reproduce(
    figure: Annotated[str | None, typer.Argument(help="fig5 to fig10; else all.")] = None,
    source: Annotated[Path | None, _option("Else the built-in scenario.", "--scenario")] = None,
    changes: Changes = None,
    out: Out = Path("results/reproduce"),
    address: Address = None,
) -> None:
    """Repeat the tracking paper's experiments."""
    scenario = _load(source, changes)
    from sim.experiments.reproduce import reproduce

    print(reproduce(figure, scenario, out=out, address=address))


def main() -> None:
    """Run a command, and turn what a user can put right into one message."""
    from nodes.errors import StationError
    from scenarios.errors import InputError

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a name that the terminal lacks
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app()
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except StationError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
    except SystemExit as stop:
        if stop.code == 128 + signal.SIGINT:
            print("Interrupted. Finished stages are kept.", file=sys.stderr)
        raise


if __name__ == "__main__":
    main()
