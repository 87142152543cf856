"""An entry with `sweep` stands for one entry per combination of values."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

from drybench.errors import UserError

MAX_COMBINATIONS = 1000


@dataclass(frozen=True)
class Entry:
    name: str
    keys: dict[str, Any]
    sweep: dict[str, Any] | None = None
    """`of`, the name in the config, and the `values` of this combination."""

    @property
    def given_name(self) -> str:
        return self.sweep["of"] if self.sweep else self.name


def expand(section: str, entries: dict[str, dict[str, Any]]) -> dict[str, Entry]:
    expanded: dict[str, Entry] = {}
    for name, keys in entries.items():
        for entry in _combinations(f"{section}.{name}.sweep", name, keys):
            if expanded.setdefault(entry.name, entry) is not entry:
                raise UserError(f"{section}: '{entry.name}' occurs twice")
    return expanded


def _combinations(where: str, name: str, keys: dict[str, Any]) -> list[Entry]:
    fixed = {key: value for key, value in keys.items() if key != "sweep"}
    sweep = keys.get("sweep")
    if sweep is None:
        return [Entry(name, fixed)]
    if not (isinstance(sweep, dict) and sweep and all(isinstance(v, list) and v for v in sweep.values())):
        raise UserError(f"{where}: give each setting a list of values, as in {{budget: [20, 40]}}")
    if math.prod(map(len, sweep.values())) > MAX_COMBINATIONS:
        raise UserError(f"{where}: a sweep may have at most {MAX_COMBINATIONS:,} combinations")
    entries = []
    for combination in itertools.product(*sweep.values()):
        values = dict(zip(sweep, combination, strict=True))
        varied = fixed
        for setting, value in values.items():
            varied = _with_value(varied, setting.split("."), value)
        label = ",".join(f"{setting}={_label(value)}" for setting, value in values.items())
        entries.append(Entry(f"{name}@{label}", varied, {"of": name, "values": values}))
    return entries


def _with_value(keys: Any, path: list[str], value: Any) -> Any:
    if not path:
        return value
    keys = keys if isinstance(keys, dict) else {}
    return keys | {path[0]: _with_value(keys.get(path[0]), path[1:], value)}


def _label(value: Any) -> str:
    if isinstance(value, dict):
        return str(value["name"]) if "name" in value else "+".join(f"{k}={_label(v)}" for k, v in value.items())
    if isinstance(value, list):
        return "+".join(map(_label, value)) or "none"
    return str(value).lower() if isinstance(value, bool | None) else str(value)
