"""What a model's reply proposes. Whatever had to be left out or changed is listed."""

import json
import math
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from pydantic_core import from_json

from drybench.agents.autoscilab.spaces.space import share_of
from drybench.agents.chat.reply import read_blocks
from drybench.labs.laws.public import Input

MAX_HYPOTHESES = 7
MAX_REGIONS = 8
_MAX_OBJECTS_TRIED = 20
_TEXT_KEYS = ("hypothesis", "formula", "expression", "equation", "law", "reactions", "edges", "graph")


class Region(NamedTuple):
    bounds: dict[str, tuple[float, float]]
    queries: int
    priority: float

    def summary(self) -> dict[str, Any]:
        bounds = ", ".join(f"{name} {low:g} to {high:g}" for name, (low, high) in self.bounds.items())
        return {"bounds": bounds or "the whole range", "queries": self.queries, "priority": self.priority}

    def corners(self, axes: tuple[Input, ...]) -> list[list[float]]:
        """The lowest and the highest corner in the unit cube."""
        sides = [share_of(axis, self.bounds.get(axis.name, (axis.low, axis.high))) for axis in axes]
        return [[float(side[end]) for side in sides] for end in (0, 1)]


@dataclass
class Proposal:
    hypotheses: list[str] = field(default_factory=list)
    """The primary one first."""
    regions: list[Region] = field(default_factory=list)
    """By falling priority."""
    repairs: list[str] = field(default_factory=list)


def read_hypothesis(reply: str) -> str:
    """The last fenced block, or else the whole reply."""
    if found := _find_object(reply, "primary", *_TEXT_KEYS):
        return _as_text(found.get("primary", found))
    blocks = read_blocks(reply)
    return blocks[-1].text if blocks else reply


def read_proposal(reply: str, axes: tuple[Input, ...]) -> Proposal:
    found = _find_object(reply, "primary", "alternatives", "regions")
    if not found:
        return Proposal(
            [read_hypothesis(reply)], [], ["the reply holds no JSON object, so it is read as one hypothesis"]
        )
    given = [found.get("primary"), *_as_list(found.get("alternatives", found.get("alternates")))]
    hypotheses, regions = [_as_text(one) for one in given if one is not None], _as_list(found.get("regions"))
    proposal = Proposal(hypotheses[:MAX_HYPOTHESES])
    if len(hypotheses) > MAX_HYPOTHESES or len(regions) > MAX_REGIONS:
        proposal.repairs.append(f"only the first {MAX_HYPOTHESES} hypotheses and {MAX_REGIONS} regions count")
    for number, entry in enumerate(regions[:MAX_REGIONS], 1):
        region, repairs = _read_region(entry, axes)
        proposal.regions += [region] if region else []
        proposal.repairs += [f"region {number}: {repair}" for repair in repairs]
    proposal.regions.sort(key=lambda region: -region.priority)
    return proposal


def read_choice(reply: str, count: int) -> int | None:
    """The place, from 0, of the candidate that the reply names."""
    number = _as_number(_find_object(reply, "choice").get("choice", reply)) or 0
    return int(number) - 1 if number in range(1, count + 1) else None


def _find_object(reply: str, *keys: str) -> dict[str, Any]:
    """The JSON object with one of these keys. Of one that was cut off, the whole values remain."""
    for text in [*(block.text for block in read_blocks(reply)[::-1][:_MAX_OBJECTS_TRIED]), reply]:
        for start in islice((place for place, letter in enumerate(text) if letter == "{"), _MAX_OBJECTS_TRIED):
            with suppress(ValueError):
                value = from_json(text[start:].encode(errors="replace"), allow_partial=True)
                if (found := {key.lower(): item for key, item in value.items()}).keys() & keys:
                    return found
    return {}


def _as_text(value: Any) -> str:
    if isinstance(value, dict):
        value = next((value[key] for key in _TEXT_KEYS if key in value), value)
    if isinstance(value, list) and value and all(isinstance(line, str) for line in value):
        return "\n".join(value)
    return value if isinstance(value, str) else json.dumps(value)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _as_number(value: Any) -> float | None:
    with suppress(TypeError, ValueError, OverflowError):
        if math.isfinite(float(value)):
            return float(value)
    return None


def _read_region(entry: Any, axes: tuple[Input, ...]) -> tuple[Region | None, list[str]]:
    if not (isinstance(entry, dict) and isinstance(entry.get("bounds"), dict)):
        return None, ['dropped, since it has no "bounds" object']
    exact = {name: axis for axis in axes for name in (*axis.aliases, axis.name)}
    named = {name.lower(): axis for name, axis in exact.items()}
    bounds, repairs = {}, []
    for name, given in entry["bounds"].items():
        axis = exact.get(name) or named.get(name.lower())
        ends = [end for end in map(_as_number, _as_list(given)) if end is not None]
        if axis is None:
            repairs.append(f"{name!r:.40} is not an input")
        elif not 1 <= len(ends) == len(_as_list(given)) <= 2:
            repairs.append(f"the bounds of {axis.name} are not two numbers, so its whole range is used")
        else:
            low, high = bounds[axis.name] = _within(axis, min(ends)), _within(axis, max(ends))
            if (low, high) != (ends[0], ends[-1]):
                repairs.append(f"{axis.name} now runs from {low:g} to {high:g}")
    queries = max(round(_as_number(entry.get("queries")) or 1), 1)
    return Region(bounds, queries, _as_number(entry.get("priority")) or 0.0), repairs


def _within(axis: Input, value: float) -> float:
    return min(max(value, axis.low), axis.high)
