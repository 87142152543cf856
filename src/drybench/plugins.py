"""Find labs and methods: ours, those of installed packages, and `module:name` references."""

import pkgutil
import sys
from collections.abc import Mapping
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from drybench.errors import UserError, unknown_name


def resolve(kind: str, name: str, built_in: Mapping[str, str]) -> Any:
    """Import what a name stands for. Other packages register names under the entry point `drybench.<kind>s`."""
    if name in built_in:
        return pkgutil.resolve_name(built_in[name])
    reference = name
    if ":" not in name:
        installed = {point.name: point.value for point in entry_points(group=f"drybench.{kind}s")}
        if name not in installed:
            raise UserError(unknown_name(kind, name, [*built_in, *installed]))
        reference = installed[name]
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # a module beside the config needs no installing
    try:
        return pkgutil.resolve_name(reference)
    except Exception as error:
        raise UserError(f"cannot load {kind} '{name}': {type(error).__name__}: {error}") from error
