"""The reference scientist for `tiny-dynamics` and `tiny-evolution`.

It reads the direction of the pull from each observed step, fits attractors to these directions, and starts the next
path where an attractor could still be hiding.

Prior knowledge: the process is directed evolution that changes a tenth of the letters in a step, two measurables
drive it, and it has up to four attractors at least 0.3 apart. It knows no task's drivers, attractors or kernel,
and reads no hint.
"""

import itertools
import json
from dataclasses import dataclass, field

import numpy as np

from drybench.agents.contract import Context, method
from drybench.discovery.sequences.attractor_search import Landscape, Steps, fit_landscape, most_revealing, read_steps
from drybench.discovery.sequences.objects import decode, encode, varied
from drybench.discovery.sequences.properties import Measure, space
from drybench.discovery.sequences.sampling import reach
from drybench.labs.open_lab import OpenLab
from drybench.settings import Settings

_CLEAR_LEAD = 8
"""A pair that leaves this many more steps unexplained than the best is dropped."""


@dataclass
class _Pair:
    """Two measurables that may be the drivers, and the paths as they see them."""

    names: tuple[str, str]
    plane: Measure
    steps: list[Steps] = field(default_factory=list)
    ends: list[np.ndarray] = field(default_factory=list)
    places: np.ndarray | None = None

    def add(self, path: np.ndarray) -> None:
        self.steps.append(read_steps(self.plane, path))
        self.ends.append(self.plane(path[-4:]).mean(axis=0))

    @property
    def unexplained(self) -> int:
        return sum(steps.unexplained for steps in self.steps)

    def next_start(self, landscape: Landscape, length: int, rng: np.random.Generator) -> np.ndarray:
        if self.places is None:
            self.places = reach(self.plane, rng.random((100, 2)), length, rng)
        visited = np.concatenate([steps.points for steps in self.steps])
        return self.places[most_revealing(self.plane(self.places), visited, landscape.attractors)]


@method(settings=Settings, roles=(), labs=("tiny-dynamics", "tiny-evolution"))
def solve(lab: OpenLab, context: Context) -> str:
    brief = lab.brief
    known = {name: found.property for name, found in brief.measurables.items() if found.property is not None}
    pairs = [_Pair(names, space([known[name] for name in names])) for names in itertools.combinations(known, 2)]
    if not (pairs and lab.remaining):
        return lab.do_nothing()

    start = varied(1, brief.length, context.rng)[0]
    while True:
        path = encode(lab.experiment({"sequence": decode(start[None])[0], "steps": brief.max_steps})["sequence"])
        for pair in pairs:
            pair.add(path)
        fewest = min(pair.unexplained for pair in pairs)
        pairs = [pair for pair in pairs if pair.unexplained < fewest + _CLEAR_LEAD]
        fits = [(pair, fit_landscape(pair.steps, np.array(pair.ends))) for pair in pairs]
        best, landscape = min(fits, key=lambda fit: fit[1].loss)
        if not lab.remaining:
            break
        start = best.next_start(landscape, brief.length, context.rng)

    attractors = [dict(zip(best.names, point, strict=True)) for point in landscape.attractors.round(3).tolist()]
    operator = {"kind": "directed", "kernel": landscape.kernel.model_dump()}
    return json.dumps({"driving": best.names, "attractors": attractors, "operators": [operator]}, indent=2)
