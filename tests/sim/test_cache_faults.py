"""The stage cache under a kill, a second run and a full disk."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from sim.build.builder import Builder
from sim.build.training import Training
from sim.files.cache import Cache, user_folder
from sim.files.scenario import Scenario

ROOT = Path(__file__).parents[2]
OPENING = """
import itertools, pathlib, sys, numpy as np
from sim.files.cache import Cache
cache = Cache(pathlib.Path(sys.argv[1]))
"""
WRITER = """
for number in itertools.count():
    cache.store("stage", "key", {"values": np.full(200_000, number)})
"""
FILLER = """
import errno
old = np.arange(1000)
cache.store("stage", "kept", {"values": old})
for key in ("kept", "new"):
    try:
        cache.store("stage", key, {"values": np.random.default_rng(0).random(100_000)})
    except OSError as error:
        print(errno.errorcode[error.errno], end=" ")
assert (cache.load("stage", "kept")["values"] == old).all()
cache.store("stage", "small", {"values": old})
print(*sorted(path.name for path in (cache.folder / "stage").iterdir()))
"""


def test_a_reader_sees_only_whole_files_while_two_write_and_after_their_kill(tmp_path):
    cache, seen = Cache(tmp_path), set()
    command = [sys.executable, "-c", OPENING + WRITER, tmp_path]
    with subprocess.Popen(command, cwd=ROOT) as one, subprocess.Popen(command, cwd=ROOT) as other:
        try:
            while len(seen) < 30:
                assert one.poll() is other.poll() is None
                if stored := cache.load("stage", "key"):
                    assert len(set(stored["values"][[0, -1]])) == 1
                    seen.add(stored["values"][0])
        finally:
            one.kill()
            other.kill()
    assert cache.load("stage", "key")["values"].shape == (200_000,)


def test_a_full_disk_loses_nothing_that_was_stored(tmp_path):
    small_disk = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=256k none "$0" && "$@"']
    command = [*small_disk, tmp_path, sys.executable, "-c", OPENING + FILLER, tmp_path]
    said = subprocess.check_output(command, cwd=ROOT, text=True)
    assert said.split() == ["ENOSPC", "ENOSPC", "kept.npz", "small.npz"]


def test_a_killed_build_resumes_and_two_builds_share_the_cache(small, small_builder, tmp_path):
    """Two students are taken away, and built again in two goes."""
    expected = small_builder.students()
    shutil.copytree(user_folder(), tmp_path / "cache")
    students = tmp_path / "cache/students"
    cache = Cache(tmp_path / "cache")
    ours = [
        path
        for path in sorted(students.glob("*.npz"))
        if any(
            np.asarray(each).tobytes() in expected
            for each in cache.load("students", path.stem).values()
        )
    ]
    missing = ours[:2]
    for path in missing:
        path.unlink()
    (tmp_path / "scenario.toml").write_text(small.to_toml())

    def start():
        command = [sys.executable, ROOT / "run_sim.py", "build", tmp_path]
        environment = os.environ | {"BBK_SIM_CACHE": str(cache.folder)}
        return subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)

    with start() as first:
        while not any(path.exists() for path in missing):
            assert first.poll() is None
            time.sleep(0.01)
        first.kill()
    kept = {path: path.stat().st_mtime_ns for path in ours if path.exists()}
    assert len(kept) < len(ours)
    with start() as one, start() as other:
        assert one.wait() == other.wait() == 0
    assert {path: path.stat().st_mtime_ns for path in kept} == kept
    assert all(path.exists() for path in missing)
    assert Builder(small, small_builder.pool, cache).students() == expected


def test_a_plug_in_model_is_cached_by_all_the_settings_that_it_is_given():
    def key(kind, changes):
        scenario = Scenario().changed({"model.kind": kind, **changes})
        return Training.of(scenario.model, scenario.training).key("survey")

    plug_in = f"{ROOT}/examples/own_model.py:train"
    for change in ({"model.autoencoder.width": 3}, {"model.tcn.width": 3}):
        assert key(plug_in, change) != key(plug_in, {})
        assert key("bbk", change) == key("bbk", {})
