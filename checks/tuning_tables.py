"""The measured tables of the tuning comparison, as `bbk-sim tune` takes them, and their splits."""

from pathlib import Path

import numpy as np
import pandas as pd

# Every anchor geometry is trained on once, and is met again in a run without line of sight.
HANYANG_SPLITS = {
    "train": [f"LOS/Trajectory_{run}" for run in ("A/Case_1", "A/Case_2", "B/Case_3", "B/Case_4")],
    "val": ["NLOS/Trajectory_A/Case_1", "NLOS/Trajectory_B/Case_3"],
    "test": ["NLOS/Trajectory_A/Case_2", "NLOS/Trajectory_B/Case_4"],
}
JOIN_NS = 1e8
ANCHOR_COLUMNS = {
    "field.x": "anchor_x",
    "field.y": "anchor_y",
    "field.z": "anchor_z",
    "field.distanceFromTag": "range",
    "field.rssi": "power",
}


def hanyang_run(folder: Path) -> pd.DataFrame:
    """True positions with each anchor's place, range and power. Ids swap, so places order them."""
    table = pd.read_csv(folder / "trajectory.csv")[["timestamp", "x", "y"]]
    anchors = [pd.read_csv(path) for path in folder.glob("A*.csv")]
    anchors.sort(key=lambda anchor: tuple(anchor.iloc[0][["field.x", "field.y", "field.z"]]))
    for number, anchor in enumerate(anchors):
        names = {old: f"{new}_{number}" for old, new in ANCHOR_COLUMNS.items()}
        heard = anchor[list(names)].rename(columns=names)
        heard["timestamp"] = anchor["field.stamp"].astype(float)
        table = pd.merge_asof(
            table.sort_values("timestamp"),
            heard.sort_values("timestamp"),
            on="timestamp",
            direction="nearest",
            tolerance=JOIN_NS,  # type: ignore[arg-type]
        )
    return table[np.isfinite(table).all(axis=1)].drop(columns="timestamp")


def write_hanyang(source: Path, out: Path) -> None:
    """A file for each run, in `train`, `val` and `test`."""
    for split, runs in HANYANG_SPLITS.items():
        (out / split).mkdir(parents=True, exist_ok=True)
        for run in runs:
            name = run.replace("/", "_")
            hanyang_run(source / run).to_csv(out / split / f"{name}.csv", index=False)


def write_warsaw(source: Path, out: Path) -> None:
    """The impulse response and the reported range, with that range's error as the target."""
    table = pd.read_csv(source)
    true_m = np.hypot(table["tag_x"] - table["anchor_x"], table["tag_y"] - table["anchor_y"])
    kept = table.filter(regex="^(link|range_m|cir_)")
    out.mkdir(parents=True, exist_ok=True)
    pd.concat([kept, (table["range_m"] - true_m).rename("range_error")], axis=1).to_csv(
        out / "links.csv", index=False
    )


def least_squares(features: np.ndarray, height_m: float) -> np.ndarray:
    """[row, 2] from Hanyang's features: Gauss-Newton from the best of 72 bearings."""
    anchors, ranges = features.reshape(-1, 4, 5)[..., :3], features.reshape(-1, 4, 5)[..., 3]

    def misfit(position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        apart = position[..., None, :] - anchors[..., :2]
        length = np.sqrt((apart**2).sum(-1) + (height_m - anchors[..., 2]) ** 2)
        return length - ranges, apart / length[..., None]

    bearings = np.radians(np.arange(0, 360, 5))
    rays = np.column_stack([np.sin(bearings), np.cos(bearings)])[:, None]
    starts = anchors[..., :2].mean(1) + rays * np.median(ranges, axis=1)[:, None]
    position = starts[(misfit(starts)[0] ** 2).sum(-1).argmin(0), np.arange(len(ranges))]
    for _ in range(20):
        residual, slope = misfit(position)
        normal = slope.mT @ slope + 1e-4 * np.eye(2)
        position = position - np.linalg.solve(normal, slope.mT @ residual[..., None])[..., 0].clip(
            -2, 2
        )
    return position
