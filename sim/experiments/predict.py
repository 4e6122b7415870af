"""`bbk-sim predict`: a tuned model's answers for a table."""

from dataclasses import dataclass, field
from itertools import combinations_with_replacement
from pathlib import Path

import numpy as np
import pandas as pd

from bnn.tuning.tuned import Estimates, TunedModel
from scenarios.errors import InputError
from sim.experiments.tuning.reading import Layout, header, read_measurements, table_files
from sim.results.folder import check_folder, csv_bytes, write_files

PREDICTIONS = "predictions.csv"
MAX_MODEL_BYTES = 2**31


@dataclass(frozen=True)
class Predictions:
    """A row for each row of the data, and scores where the data holds the true values."""

    table: pd.DataFrame = field(repr=False)
    error_m: float | None  # the mean distance
    coverage_95: float | None
    file: Path

    def __str__(self) -> str:
        lines = [f"{len(self.table):,} rows in {self.file}"]
        if self.error_m is not None:
            lines.append(f"Mean error: {self.error_m:.4g} m")
        if self.coverage_95 is not None:
            lines.append(f"Inside their 95% region: {self.coverage_95:.1%}")
        return "\n".join(lines)


def load_model(path: Path | str) -> TunedModel:
    """A `model.onnx` that `tune` wrote, or its folder. Call the result on [row, feature]."""
    path = Path(path).expanduser()
    path = path / "model.onnx" if path.is_dir() else path
    if not path.is_file():
        raise InputError(f"{path}: no such model. `bbk-sim tune` writes one.")
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise InputError(f"{path}: a model holds at most {MAX_MODEL_BYTES:,} bytes.")
    try:
        return TunedModel(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path}: {error}.") from None


def predict(
    model: Path | str, data: Path | str, out: Path | str = "results/predict"
) -> Predictions:
    """Apply a model to a CSV file or a folder of them. Other columns are passed by."""
    data, out = Path(data).expanduser(), Path(out).expanduser()
    tuned = load_model(model)
    check_folder(out, [PREDICTIONS])
    files = table_files(data, [out / PREDICTIONS, out / "trials.csv"])
    targets = tuned.targets if all(_has_values(file, tuned.targets) for file in files) else ()
    rows = read_measurements(files, Layout(tuned.features, targets))
    if not len(rows.line):
        raise InputError(f"{data}: it has no rows.")
    estimates = tuned(rows.features)
    names = np.array([str(f.relative_to(data)) if data.is_dir() else f.name for f in files])
    parts = [
        pd.DataFrame({"file": names[rows.file], "line": rows.line}),
        _estimate_columns(estimates, tuned.targets),
    ]
    error_m = coverage_95 = None
    if targets:
        distances = np.linalg.norm(estimates.mean - rows.targets, axis=1)
        parts.append(pd.DataFrame(rows.targets, columns=list(targets)).add_prefix("true_"))
        parts.append(pd.DataFrame({"error_m": distances}))
        error_m, coverage_95 = float(distances.mean()), estimates.coverage_95(rows.targets)
    table = pd.concat(parts, axis=1)
    write_files(out, {PREDICTIONS: csv_bytes(table)})
    return Predictions(table, error_m, coverage_95, out / PREDICTIONS)


def _has_values(file: Path, names: tuple[str, ...]) -> bool:
    """A table that awaits predictions may have the targets' columns, but empty."""
    first = header(file)
    columns = [first.find(name) for name in names]
    return all(column is not None and all(first.text(column)) for column in columns)


def _estimate_columns(estimates: Estimates, names: tuple[str, ...]) -> pd.DataFrame:
    columns = {f"est_{name}": estimates.mean[:, i] for i, name in enumerate(names)}
    if estimates.aleatoric is not None and estimates.epistemic is not None:
        whole = estimates.aleatoric + estimates.epistemic
        parts = {"sigma": whole, "aleatoric": estimates.aleatoric, "epistemic": estimates.epistemic}
        for label, part in parts.items():
            columns |= {f"{label}_{name}": part[:, i, i] ** 0.5 for i, name in enumerate(names)}
        for i, j in combinations_with_replacement(range(len(names)), 2):
            columns[f"cov_{names[i]}_{names[j]}"] = whole[:, i, j]
    return pd.DataFrame(columns)
