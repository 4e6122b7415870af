"""The reference of all settings, from the settings themselves. `make docs` writes its page."""

import json
from itertools import groupby
from typing import Any, Literal, get_args, get_origin

from sim.files.scenario import Scenario, setting_fields

_HEAD = """# Settings

<!-- `make docs` writes this page from the settings' own descriptions. -->

A `scenario.toml` holds the settings that differ from these defaults, each under its section.
`--set section.key=value` changes one for a single command, and so does
`scenario.changed({"section.key": value})` in Python. Paths in a file are relative to that file.
An unknown key, a wrong type, a value out of range or a missing file is refused before any work.

Every stage is cached under a hash of what it depends on, so a change rebuilds just what it must:
`seed`, `replay`, `backhaul`, `faults` and `cluster` rebuild nothing; `fusion` calibrates again, in
seconds; `model`, `training` and most of `radio` train again; the rest may trace again.

| Variable | Meaning |
|---|---|
| `BBK_SIM_CACHE` | The folder of built stages; else the user's cache folder. Safe to delete. |
| `BBK_SIM_KERNELS` | The folder of machine code compiled for this processor; likewise. |
"""
_SIGNS = {"gt": ">", "ge": "≥", "lt": "<", "le": "≤"}


def settings_page() -> str:
    """Markdown: a table for each section."""
    lines = [_HEAD]
    fields = sorted(setting_fields(), key=lambda pair: "." in pair[0])
    for section, members in groupby(fields, key=lambda pair: pair[0].rpartition(".")[0]):
        lines += [f"## `[{section}]`\n\n{_about(section)}\n" if section else "## Top level\n"]
        lines += ["| Key | Default | Range | Meaning |", "|---|---|---|---|"]
        lines += [_row(key.rpartition(".")[2], field) for key, field in members] + [""]
    return "\n".join(lines)


def _about(section: str) -> str:
    settings: Any = Scenario()
    for name in section.split("."):
        settings = getattr(settings, name)
    return " ".join(settings.__doc__.split())


def _row(name: str, field: Any) -> str:
    default = "" if field.default is None else f"`{json.dumps(field.default)}`"
    limits = [
        f"{sign} {getattr(rule, kind):,}"
        for rule in field.metadata
        for kind, sign in _SIGNS.items()
        if hasattr(rule, kind)
    ]
    if get_origin(field.annotation) is Literal:
        limits = [f"`{choice}`" for choice in get_args(field.annotation)]
    return f"| `{name}` | {default} | {', '.join(limits)} | {field.description} |"


if __name__ == "__main__":
    print(settings_page(), end="")
