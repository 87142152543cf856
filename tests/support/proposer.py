"""A scripted model that draws hypotheses from a fixed pool, and never looks at the data or the task."""

import itertools
import json
import random
import threading
from collections import Counter

_CORES = (
    "C_A/(Km{competitive} + C_A{uncompetitive})",
    "C_A**n/(Km**n{competitive} + C_A**n{uncompetitive})",
    "C_A/(Km{competitive} + C_A{uncompetitive} + C_A**2/Ks)",
    "C_A*C_B/(Km*C_B{competitive} + Kb*C_A + C_A*C_B{uncompetitive})",
)
_INHIBITIONS = (
    ("", "", ""),
    ("*(1 + C_I/Ki)", "", ""),
    ("", "*(1 + C_I/Ki)", ""),
    ("", "", "/(1 + C_I/Ki)"),
    ("*(1 + C_P/Kp)", "", ""),
)
LAWS = [
    f"k*Enz*{core.format(competitive=competitive, uncompetitive=uncompetitive)}{other}{heat}"
    for core, (competitive, uncompetitive, other), heat in itertools.product(
        _CORES, _INHIBITIONS, ("", "*exp(a*(1 - 310/T))")
    )
]
"""The 40 compositions of four textbook cores, four kinds of inhibition, and an Arrhenius factor."""


def _random_graph(rng):
    pairs = [(source, target) for source in "ABCR" for target in "ABCR" if source != target]
    edges = [("signal", rng.choice("ABCR")), *rng.sample(pairs, rng.randint(2, 5))]
    return "; ".join(f"{source} {rng.choice(['->', '->', '-|'])} {target}" for source, target in edges)


MOTIFS = [
    "signal -> A; A -> B; B -> C",
    "signal -> A; A -> B; A -> C; B -> C",
    "signal -> A; A -> B; A -> C; B -| C",
    "signal -> A; A -> B; B -> C; C -> R; R -| C",
    "signal -> A; A -> B; A -> C; A -| R; B -> C; R -| A",
]
GRAPHS = [*MOTIFS, *(_random_graph(random.Random(seed)) for seed in range(95))]
"""The five motifs of the published tasks, among 95 random graphs."""


def role_of(messages):
    """`choice`, `main` or `small`, from the reply that the prompt asks for."""
    prompt = messages[-1]["content"]
    return "choice" if '{"choice"' in prompt else "main" if '{"primary"' in prompt else "small"


def proposal(primary, *alternatives, regions=()):
    return f"```json\n{json.dumps({'primary': primary, 'alternatives': alternatives, 'regions': regions})}\n```"


class Proposer:
    """It names no region, and always chooses the best fit. Its draws depend on the seed and their number alone."""

    def __init__(self, pool, seed=0):
        self.pool, self.seed = pool, seed
        self._calls, self._lock = Counter(), threading.Lock()

    def __call__(self, messages):
        role = role_of(messages)
        with self._lock:
            self._calls[role] += 1
            rng = random.Random(f"{self.seed} {role} {self._calls[role]}")
        if role == "main":
            return proposal(*rng.sample(self.pool, min(4, len(self.pool))))
        return '{"choice": 1}' if role == "choice" else f"```\n{rng.choice(self.pool)}\n```"
