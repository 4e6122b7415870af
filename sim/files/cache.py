"""The stage cache: files named by a hash of everything that they depend on."""

import hashlib
import io
import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from numpy.typing import NDArray
from pydantic import BaseModel

import scenarios.builtin
from scenarios.errors import InputError

FORMAT_VERSION = 1
SHIPPED = Path(scenarios.builtin.__file__).with_name("cache")

Arrays = Mapping[str, NDArray[Any]]


def fingerprint(*parts: object) -> str:
    """Hash settings, arrays, dataclasses, plain values and the contents of files."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, Path):
            with part.open("rb") as file:
                data = hashlib.file_digest(file, "sha256").digest()
        elif isinstance(part, np.ndarray):
            data = f"{part.dtype.str}{part.shape}".encode() + part.tobytes()
        elif isinstance(part, BaseModel) or is_dataclass(part):
            data = fingerprint(*vars(part).items()).encode()
        elif isinstance(part, list | tuple):
            data = fingerprint(*part).encode()
        elif isinstance(part, bytes):
            data = part
        elif part is None or isinstance(part, str | int | float):
            data = str(part).encode()
        else:
            raise TypeError(f"cannot fingerprint a {type(part).__name__}")
        digest.update(len(data).to_bytes(8, "little") + data)
    return digest.hexdigest()[:24]


def user_folder() -> Path:
    """Where built stages are kept."""
    return Path(os.environ.get("BBK_SIM_CACHE") or platformdirs.user_cache_dir("bbk-sim"))


def write_atomically(path: Path, data: bytes) -> None:
    """Replace `path` with all of `data`, or leave it as it was."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as folder:
        partial = Path(folder, path.name)
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)


@dataclass(frozen=True)
class Cache:
    """A writable folder over the read-only files that ship with the built-in scenario."""

    folder: Path
    shipped: Path | None = SHIPPED

    def find(self, stage: str, key: str) -> Path | None:
        """The stored file, if there is one."""
        layers = [self.folder] if self.shipped is None else [self.folder, self.shipped]
        paths = (layer / stage / f"{key}.npz" for layer in layers)
        return next((path for path in paths if path.is_file()), None)

    def load(self, stage: str, key: str) -> Arrays | None:
        """The stored arrays, or None when they have yet to be built."""
        path = self.find(stage, key)
        if path is None:
            return None
        with np.load(path, allow_pickle=False) as stored:
            arrays = dict(stored)
        if arrays.pop("format_version") > FORMAT_VERSION:
            raise InputError(f"{path} was stored by a newer bbk-sim: upgrade, or delete it.")
        return arrays

    def require(self, stage: str, key: str) -> Arrays:
        """Arrays that have been stored."""
        arrays = self.load(stage, key)
        if arrays is None:
            raise InputError(f"{self.folder}: the cache was emptied during the run. Run it again.")
        return arrays

    def store(self, stage: str, key: str, arrays: Arrays) -> None:
        """Keep the arrays. Two runs may store the same key at once."""
        buffer = io.BytesIO()
        np.savez_compressed(buffer, allow_pickle=False, format_version=FORMAT_VERSION, **arrays)
        write_atomically(self.folder / stage / f"{key}.npz", buffer.getvalue())
