"""An agent's request, checked against the brief alone, so that no message can tell of the truth."""

import sys
from dataclasses import dataclass, field
from typing import Any

from drybench.errors import ExperimentError, unknown_name
from drybench.labs.contract import Request
from drybench.labs.reading import is_number
from drybench.labs.scigym.public import Brief, Species


@dataclass(frozen=True)
class Intervention:
    initial: dict[str, float] = field(default_factory=dict)
    knockouts: frozenset[str] = frozenset()


def read_request(request: Request, brief: Brief) -> Intervention:
    action = request.get("action")
    if action not in brief.actions:
        raise ExperimentError(f'"action" must be one of: {", ".join(brief.actions)}')
    given = request.get("meta_data")
    by_id = {species.id: species for species in brief.species}
    if action == "observe":
        # Anything else is ignored, but an agent that gives values would take the plain run for a changed one.
        if isinstance(given, dict) and by_id.keys() & given:
            raise ExperimentError('observe changes nothing, so its "meta_data" cannot set a species')
        return Intervention()
    if not isinstance(given, dict):
        raise ExperimentError('"meta_data" must be an object whose keys are species ids')
    for name in given:
        if name not in by_id:
            raise ExperimentError(unknown_name("species", str(name)[:100], by_id))
        if not by_id[name].observed:
            raise ExperimentError(f"{name} is hidden, so no experiment can change it")
    if action == "knockout_species":
        return Intervention(knockouts=frozenset(name for name, value in given.items() if _flag(name, value)))
    return Intervention(initial={name: _concentration(by_id[name], value) for name, value in given.items()})


def _flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise ExperimentError(f"the value for {name} must be true or false")
    return value


def _concentration(species: Species, value: Any) -> float:
    if not species.changeable:
        kind = "constant" if species.constant else "boundary"
        raise ExperimentError(f"{species.id} is a {kind} species, so its concentration cannot be changed")
    if not is_number(value, 0, sys.float_info.max):
        raise ExperimentError(f"the concentration of {species.id} must be a finite number, 0 or more")
    return float(value)
