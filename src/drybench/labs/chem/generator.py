"""Fresh rate laws: `composed` from the mechanisms of the published ones, or `twisted` by one from outside them."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from drybench.formulas.fit import fit
from drybench.formulas.formula import Formula
from drybench.formulas.parse import parse
from drybench.labs.chem.mechanisms import (
    ACIDITY,
    CORES,
    INPUTS,
    ROLES,
    TWISTS,
    Ranges,
    compose,
    mechanism,
    task_content,
)
from drybench.labs.chem.published import published_entries
from drybench.labs.laws.public import Input, points_at
from drybench.labs.laws.queries import Points, draw_between

TIERS = ("composed", "twisted")
LEAST_DIFFERENCE = 0.1
"""The root mean square log ratio by which every rival form must miss a generated law."""
_TWO_SUBSTRATES = ("ping-pong", "ordered")
_TYPICAL = {"Ea": 50_000.0, "pKa": 6.5, "pKb": 8.0, "Ks": 50.0}  # Where fits start; other constants start at 1.


def draw(tier: str, number: int, rng: np.random.Generator) -> tuple[dict[str, Any], dict[str, Any]] | None:
    """The twists take turns, so that those that are often redrawn are not rare."""
    names = _draw_mechanisms(list(TWISTS)[number % len(TWISTS)] if tier == "twisted" else None, rng)
    if not _compatible(names):
        return None
    constants = {"kcat": draw_between(3, 8, rng)}
    for name in names:
        constants |= {constant: _draw_constant(ranges, rng) for constant, ranges in mechanism(name).constants.items()}
    law = _formula(tuple(names))
    true = law.evaluate(_points(), constants)
    start = _TYPICAL | constants
    for rival in _rivals(names, law):
        if fit(rival, _points(), true, start=start, restarts=0, steps=25).error < LEAST_DIFFERENCE:
            return None
    return task_content(names, constants, names[0] in _TWO_SUBSTRATES), {"mechanisms": names}


def _draw_mechanisms(twist: str | None, rng: np.random.Generator) -> list[str]:
    core = str(rng.choice(list(CORES)))
    options = {"T": ["arrhenius"], "pH": list(ACIDITY)}
    for species in "IP" if core in _TWO_SUBSTRATES else "IPB":
        options[species] = [f"{role}:{species}" for role in ROLES]
    taken = {"joint-inhibition": ["I", "P"], "ph-dependent-binding": ["pH"]}.get(twist or "", [])
    if twist == "partial-inhibition":
        taken = [str(rng.choice(list(options)[2:]))]
        twist = f"{twist}:{taken[0]}"
    places = [place for place in options if place not in taken]
    chosen = rng.permutation(places)[: rng.integers(1, 4)]
    return [core, *(str(rng.choice(options[place])) for place in places if place in chosen), *filter(None, [twist])]


def _compatible(names: Sequence[str]) -> bool:
    """A power law has no site to compete for, and a second site needs a first that binds one substrate."""
    if "second-site" in names and names[0] in ("power-law", *_TWO_SUBSTRATES):
        return False
    return names[0] != "power-law" or not any(mechanism(name).free or mechanism(name).bound for name in names)


def _draw_constant(ranges: Ranges, rng: np.random.Generator) -> float:
    low, high = ranges[int(rng.integers(len(ranges)))]
    return draw_between(low, high, rng, log=high >= 5 * low)


def simpler_compositions(names: Sequence[str]) -> Iterator[list[str]]:
    """The mechanisms with one of them dropped or made simpler."""
    for position, name in enumerate(names):
        replacements = [[simpler] for simpler in mechanism(name).simpler] + ([[]] if position else [])
        for replacement in replacements:
            if _compatible(rival := [*names[:position], *replacement, *names[position + 1 :]]):
                yield rival
    if names[-1] == "second-site":
        yield ["hill", *names[1:-1]]


def _rivals(names: list[str], law: Formula) -> Iterator[Formula]:
    """The simpler forms, and the published forms in the same inputs."""
    yield from (_formula(tuple(simpler)) for simpler in simpler_compositions(names))
    yield from (form for form in _published_forms() if form.used_variables == law.used_variables)


@cache
def _formula(names: tuple[str, ...]) -> Formula:
    return parse(compose(names), [entry.name for entry in INPUTS])


@cache
def _published_forms() -> list[Formula]:
    return list(dict.fromkeys(_formula(tuple(entry["mechanisms"])) for entry in published_entries().values()))


@cache
def _points() -> Points:
    """Effectors are spread on a log scale here, since they act most at low concentrations."""
    spread = {"C_I": Input("C_I", 0.05, 50.0), "C_P": Input("C_P", 0.02, 20.0)}
    inputs = [spread.get(entry.name, entry) for entry in INPUTS]
    return points_at(inputs, np.random.default_rng(0).random((256, len(inputs))))
