"""Fresh laws: a textbook law with redrawn constants and one, two or three parts changed."""

import re
from functools import cache
from typing import Any

import numpy as np

from drybench.formulas.formula import Formula
from drybench.formulas.judge import Law, same_form
from drybench.formulas.parse import parse
from drybench.formulas.tree import Call, Node, rewrite
from drybench.labs.laws.lab import law_values, read_law
from drybench.labs.laws.points import judging_points, scoring_points
from drybench.labs.laws.queries import draw_between, read_inputs
from drybench.labs.newton.topics import PROTOCOLS, TIERS, law_content, topics

_PLACE = re.compile(r"\{(.*?)\}")


def draw(tier: str, number: int, rng: np.random.Generator) -> tuple[dict[str, Any], dict[str, Any]] | None:
    """The topics take turns, from a different one in each tier."""
    level = TIERS.index(tier)
    name = list(topics())[(number + 4 * level) % len(topics())]
    topic = topics()[name]
    text = _filled(topic["template"], level + 1, rng)
    formula = Formula(rewrite(parse(text, topic["variables"]).tree, _tidied), tuple(topic["variables"]))
    constants = {
        key: draw_between(topic["constants"][key] / 5, topic["constants"][key] * 5, rng, log=True)
        for key in formula.constants
    }
    content = law_content(name, str(formula), constants)
    law = read_law(content, formula.variables)
    if not _terms_differ(formula) or not all(_is_measurable(law, content, protocol) for protocol in PROTOCOLS):
        return None
    points = judging_points(read_inputs(content["variables"]["native"]), content["domains"])
    if any(same_form(law, known, *points) for known in _known_laws(name)):
        return None
    return content, {"topic": name}


def _filled(template: str, changes: int, rng: np.random.Generator) -> str:
    """A place is `{number}`, which is redrawn, or `{textbook|other|...}`, in which `#` is a drawn number."""
    count = len(_PLACE.findall(template))
    changed = iter(rng.permutation(count) < changes)

    def fill(place: re.Match[str]) -> str:
        textbook, *others = place[1].split("|")
        chosen = str(rng.choice(others or ["#"])) if next(changed) else textbook
        return re.sub("#", lambda _: _draw_number(textbook, rng), chosen)

    return _PLACE.sub(fill, template)


def _draw_number(textbook: str, rng: np.random.Generator) -> str:
    return str(rng.choice([number for tenths in range(3, 39) if (number := f"{tenths / 10:g}") not in ("1", textbook)]))


def _tidied(node: Node) -> Node:
    match node:
        case Call("**" | "*", (part, 1.0)) | Call("*", (1.0, part)):
            return part
    return node


def _terms_differ(formula: Formula) -> bool:
    """False if two constants cannot be told apart, as in a sum of two equal powers."""
    if len(formula.constants) < 2:
        return True
    points = dict.fromkeys(formula.variables, np.geomspace(0.1, 10, 16))
    slopes = formula.gradient(points, dict.fromkeys(formula.constants, 1.0))[1]
    return bool(np.linalg.matrix_rank(slopes) == len(formula.constants))


def _is_measurable(law: Law, content: dict[str, Any], protocol: str) -> bool:
    """Whether the law has a value of a sane size in most of the range, and each variable changes it there."""
    points = scoring_points(read_inputs(content["variables"][protocol]), 200)
    sizes = np.abs(law_values(law, points))
    sane = (sizes > 1e-60) & (sizes < 1e60)
    if sane.mean() < 0.5:
        return False
    names = law.formula.used_variables
    slopes = law.formula.gradient(points, law.constants, by=names)[1]
    effects = np.abs(slopes[sane] * np.column_stack([points[name][sane] for name in names])) / sizes[sane, None]
    return bool((effects.max(axis=0) > 1e-3).all())


@cache
def _known_laws(name: str) -> list[Formula]:
    """The textbook law and the published ones, with their constants."""
    topic = topics()[name]
    textbook = _PLACE.sub(lambda place: place[1].split("|")[0], topic["template"])
    texts = [textbook, *(text for tier in TIERS for text in topic[tier])]
    return [parse(text, topic["variables"]).bind(topic.get("constants", {})) for text in texts]
