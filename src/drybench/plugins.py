"""Find labs and methods: ours, those of installed packages, and `module:name` references."""

import pkgutil
import sys
from collections.abc import Mapping
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from drybench.errors import UserError, unknown_name


def resolve(kind: str, name: str, built_in: Mapping[str, str]) -> Any:
    """Import what a name stands for. Other packages register names under the entry point `drybench.<kind>s`."""
    if name in built_in:
        return pkgutil.resolve_name(built_in[name])
    if not (reference := reference_of(kind, name)):
        raise UserError(unknown_name(kind, name, [*built_in, *_installed(kind)]))
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # a module beside the config needs no installing
    try:
        return pkgutil.resolve_name(reference)
    except Exception as error:
        raise UserError(f"cannot load {kind} '{name}': {type(error).__name__}: {error}") from error


def reference_of(kind: str, name: str) -> str:
    """The `module:name` of something from outside drybench; empty for any other name."""
    return name if ":" in name else _installed(kind).get(name, "")


@cache
def _installed(kind: str) -> dict[str, str]:
    return {point.name: point.value for point in entry_points(group=f"drybench.{kind}s")}
