"""Pickles for Ray's workers that carry the user's own modules with them."""

import sys
import sysconfig
from pathlib import Path

from ray import cloudpickle

_OURS = {"bnn", "nodes", "scenarios", "sim", "run_sim"}
_seen: set[str] = set()


def ship(value: object) -> bytes:
    """Pickle `value`. Code from modules that are not installed travels by value."""
    for name in sys.modules.keys() - _seen:
        _seen.add(name)
        module = sys.modules[name]
        # Not getattr, which wakes lazy modules.
        attributes = getattr(module, "__dict__", {})
        if attributes.get("__name__") == name and _is_users(name, attributes.get("__file__")):
            cloudpickle.register_pickle_by_value(module)
    return bytes(cloudpickle.dumps(value))


def _is_users(name: str, file: str | None) -> bool:
    if file is None or not file.endswith(".py") or name.partition(".")[0] in _OURS:
        return False
    installed = "-packages" in file or Path(file).is_relative_to(sysconfig.get_path("stdlib"))
    return not installed
