"""The reference scientist for `tiny-properties`: samples, queries on which its best rules disagree, and least squares.

Prior knowledge: the families from which the published and the generated rules are drawn, their windows, and the
three ways and four thresholds by which two are joined. It knows no task's family, weights, motif or reference.
"""

import json

import numpy as np
import pandas as pd

from drybench.agents.contract import Context, method
from drybench.discovery.sequences.objects import decode, encode, uniform, varied
from drybench.discovery.sequences.properties import Property
from drybench.discovery.sequences.rule_search import find_rules
from drybench.labs.open_lab import OpenLab
from drybench.labs.tiny.public import BATCH, RULE_NAMES, RULE_TOLERANCE
from drybench.settings import Settings

# The ends of the range show a reference or a motif, and low values isolate one part of a switch.
_OPENING = (0.0, 1.0, None, 0.25)
_RIVALS = 6


@method(settings=Settings, roles=(), labs=("tiny-properties",))
def solve(lab: OpenLab, context: Context) -> str:
    rng, length = context.rng, lab.brief.length
    probes = rng.permutation(np.concatenate([varied(1000, length, rng), uniform(500, length, rng)]))
    observations: list[pd.DataFrame] = []
    for number in range(lab.remaining):
        if number < len(_OPENING) and _OPENING[number] is not None:
            observations.append(lab.experiment({"sample": _OPENING[number]}))
            continue
        rules = _best_rules(observations, probes, context) if number >= len(_OPENING) else []
        gaps = [np.abs(rival(probes) - rules[0](probes)) for rival in rules[1:]]
        wanted = np.concatenate([probes[[gap.argmax() for gap in gaps]], varied(50 * BATCH, length, rng)])
        seen = {*lab.brief.held_out, *(text for table in observations for text in table["sequence"])}
        texts = [text for text in dict.fromkeys(decode(wanted)) if text not in lab.brief.held_out]
        observations.append(lab.experiment({"query": sorted(texts, key=seen.__contains__)[:BATCH]}))
    if not observations:
        return lab.do_nothing()

    rules = _best_rules(observations, probes, context)
    if held_out := lab.brief.held_out:
        return json.dumps(dict(zip(held_out, rules[0](encode(held_out)).round(5).tolist(), strict=True)))
    return "\n\n".join(rule.definition(name) for name, rule in zip(RULE_NAMES, rules, strict=False))


def _best_rules(observations: list[pd.DataFrame], probes: np.ndarray, context: Context) -> list[Property]:
    table = pd.concat(observations).drop_duplicates("sequence")
    return context.compute(_distinct_rules, encode(table["sequence"]), table["value"].to_numpy(), probes)


def _distinct_rules(sequences: np.ndarray, values: np.ndarray, probes: np.ndarray) -> list[Property]:
    """The best rules, leaving out any that predicts the same as a better one."""
    rules: list[Property] = []
    predictions: list[np.ndarray] = []
    for fit in find_rules(sequences, values):
        rule = fit.rule()
        predicted = rule(probes)
        if all(np.abs(predicted - earlier).max() > RULE_TOLERANCE for earlier in predictions):
            rules.append(rule)
            predictions.append(predicted)
        if len(rules) > _RIVALS:
            break
    return rules
