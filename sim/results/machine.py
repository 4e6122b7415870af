"""What a figure was measured with."""

import platform
import re
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import psutil

_PACKAGES = "bbk-sim numpy numba onnxruntime torch ray pyzmq msgpack sionna-rt eclipse-sumo".split()  # noqa: SIM905


@dataclass(frozen=True)
class Hardware:
    """The machine that the driver runs on."""

    processor: str
    cores: int
    memory_gib: float
    system: str

    def __str__(self) -> str:
        return f"{self.processor}, {self.cores} cores, {self.memory_gib:g} GiB, {self.system}"


def hardware() -> Hardware:
    """This machine."""
    # On Linux, `platform.processor()` is empty or just the architecture.
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return Hardware(
        processor=model[1] if model else platform.processor() or platform.machine(),
        cores=psutil.cpu_count() or 1,
        memory_gib=round(psutil.virtual_memory().total / 2**30, 1),
        system=f"{platform.system()} {platform.machine()}",
    )


def versions() -> dict[str, str]:
    """Of Python, and of the installed packages that can change a result. None is imported."""
    found = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found
