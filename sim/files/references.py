"""Settings that name a built-in part, a user's `module:object`, or a user's ONNX files."""

import importlib.util
import sys
from collections.abc import Collection
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from scenarios.errors import InputError

MODELS = {"bbk": "bnn.models.atlas.train:train", "autoencoder": "bnn.models.autoencoder:train"}


def resolve_reference(text: str, built_in: Collection[str], folder: Path, place: str) -> str:
    """A built-in name, `/path/to/module.py:object`, or for a model the absolute path of ONNX."""
    if text.lower() in built_in:
        return text.lower()
    path = folder / Path(text).expanduser()
    if (
        built_in is MODELS
        and text
        and (path.is_dir() or (path.suffix == ".onnx" and path.exists()))
    ):
        return str(path.resolve())
    module, _, name = text.rpartition(":")
    source = _find_source(module, folder) if module and name.isidentifier() else None
    if source is None:
        raise InputError(
            f"{place}: {text!r} is none of {', '.join(built_in)}, and no file or `module:object` "
            f"of that name is in {folder} or installed."
        )
    return f"{source.resolve()}:{name}"


def _find_source(module: str, folder: Path) -> Path | None:
    if module.endswith(".py"):
        return folder / module if (folder / module).is_file() else None
    # Found without importing it, so that checking a scenario runs none of the user's code.
    locations, spec = [str(folder), str(Path.cwd()), *sys.path], None
    for part in module.split("."):
        spec = PathFinder.find_spec(part, locations)
        if spec is None:
            return None
        locations = list(spec.submodule_search_locations or [])
    return Path(spec.origin) if spec and spec.origin else None


def plug_in_source(reference: str) -> tuple[str, str]:
    """The source text and the object's name behind a resolved `module.py:object`."""
    path, _, name = reference.rpartition(":")
    return importlib.util.decode_source(Path(path).read_bytes()), name


def load_plug_in(source: str, name: str) -> Any:
    """Run a plug-in's source as a module, here or on a worker, and return its object."""
    module = type(sys)(f"bbk_plug_in_{abs(hash(source))}")
    sys.modules[module.__name__] = module  # dataclasses and pickle look modules up by name
    exec(compile(source, f"<plug-in {name}>", "exec"), vars(module))
    if not hasattr(module, name):
        raise InputError(f"The plug-in's module defines no `{name}`.")
    return getattr(module, name)
