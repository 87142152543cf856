"""Labs by name."""

import sys
from functools import cache
from pathlib import Path
from typing import Any

from drybench.errors import UserError, unknown_name
from drybench.labs.contract import Lab, Protocol, Scoring, Source
from drybench.plugins import resolve

LABS = {
    "scigym": "drybench.labs.scigym.lab:SciGym",
    "chem": "drybench.labs.chem.lab:Chem",
    "grn": "drybench.labs.grn.lab:Grn",
    "newton": "drybench.labs.newton.lab:Newton",
    "tiny-properties": "drybench.labs.tiny.properties_lab:TinyProperties",
    "tiny-dynamics": "drybench.labs.tiny.dynamics_lab:TinyDynamics",
    "tiny-evolution": "drybench.labs.tiny.dynamics_lab:TinyEvolution",
}


@cache
def lab_type(name: str) -> type[Lab]:
    """The lab of a built-in name, an entry point or a `module:Class` reference."""
    found = resolve("lab", name, LABS)
    if not (isinstance(found, type) and issubclass(found, Lab)):
        raise UserError(f"lab '{name}' is not a subclass of drybench.Lab")
    return found


def truth_paths(lab: str, source: Source) -> list[Path]:
    """Where a benchmark's truths lie, and which sandboxes must hide: its source, and the lab's package or module."""
    top = sys.modules[lab_type(lab).__module__.partition(".")[0]]
    places = [source.source, *getattr(top, "__path__", [getattr(top, "__file__", None)])]
    return [Path(place).resolve() for place in places if place and Path(place).exists()]


def split_settings(lab: str, given: dict[str, Any], where: str) -> tuple[Source, Protocol, Scoring]:
    """A benchmark's keys, validated and sorted by what they determine."""
    kind = lab_type(lab)
    known = [*kind.source_type.model_fields, *kind.protocol_type.model_fields, *kind.scoring_type.model_fields]
    for key in given:
        if key not in known:
            raise UserError(f"{where}: {unknown_name('key', key, [*known, 'lab', 'sweep'])}")

    def keys_of(part: Any) -> dict[str, Any]:
        return {key: value for key, value in given.items() if key in part.model_fields}

    return (
        kind.source_type.parse(keys_of(kind.source_type), where),
        kind.protocol_type.parse(keys_of(kind.protocol_type), where),
        kind.scoring_type.parse(keys_of(kind.scoring_type), where),
    )
