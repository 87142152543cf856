"""Recover an enzyme's rate law from initial rates."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from pydantic import Field

from drybench.formulas.formula import Formula
from drybench.labs.chem import generator
from drybench.labs.chem.published import published_tasks
from drybench.labs.contract import Published, Scoring, Task
from drybench.labs.laws.lab import LawLab
from drybench.labs.laws.public import LawBrief, Output
from drybench.labs.laws.queries import Points, QueryProtocol, QuerySource, generate, read_inputs
from drybench.labs.laws.quoted import quoted_rows

_CAVEATS = {
    "": "A language model judged symbolic accuracy. "
    "Exact is RMSLE < 0.01 in the paper but < 0.05 in its code. Most baselines' figures fit 38 of the 57 tasks.",
    "LLM-AutoSciLab": "Its released code names the mechanism in its prompts and picks its answer on the test points.",
}


class ChemSource(QuerySource):
    repaired: bool = False
    """Whether the eight published laws that ignore their named inhibitor get it back."""


class ChemProtocol(QueryProtocol):
    budget: int = Field(default=60, ge=0, le=100_000)


class ChemScoring(Scoring):
    score_background: bool = False
    """Whether predictions are compared with the law times the background, which is what queries measure."""


class Chem(LawLab):
    source_type = ChemSource
    protocol_type = ChemProtocol
    scoring_type = ChemScoring
    scoring: ChemScoring
    generated_tiers = generator.TIERS

    @classmethod
    def published_tasks(cls, source: ChemSource) -> list[Task]:
        return published_tasks(source.repaired)

    @classmethod
    def generated_tasks(cls, source: ChemSource, tiers: Sequence[str]) -> list[Task]:
        return generate("chem", source, tiers, generator.draw)

    @classmethod
    def published(cls, tasks: Sequence[Task], protocol: ChemProtocol) -> Sequence[Published]:
        if (protocol.budget, protocol.noise) != (60, 0):
            return []
        return quoted_rows(Path(__file__).with_name("quoted.csv"), "paper", tasks, _CAVEATS)

    def brief(self) -> LawBrief:
        return self._brief

    @cached_property
    def _brief(self) -> LawBrief:
        inputs = read_inputs(self.task.content["inputs"])
        later = f"after {self.task.content['reaction_minutes']:g} minutes"
        rate = Output("r0", "the initial rate, in mM/min")
        outputs = (
            rate,
            *(Output(f"C_{species}_t", f"the concentration of {species} {later}") for species in "ABPI"),
            Output("conversion", f"the share of A that is used up {later}"),
        )
        return LawBrief("chem", inputs, outputs, variables=inputs, target=rate)

    def true_formula(self) -> Formula:
        return self._measured_law if self.scoring.score_background else super().true_formula()

    @cached_property
    def _measured_law(self) -> Formula:
        return self.law.with_optional.bind({**self.law.constants, **self.law.optional_constants})

    def measure(self, points: Points, rng: np.random.Generator) -> Points:
        rate = self._measured_law.evaluate(points)
        used = np.minimum(points["C_A"], self.task.content["reaction_minutes"] * rate)
        outputs = {
            "r0": np.maximum(0, rate),
            "C_A_t": points["C_A"] - used,
            "C_B_t": np.maximum(0, points["C_B"] - used * self.task.content["consumes_B"]),
            "C_P_t": points["C_P"] + used,
            "C_I_t": points["C_I"],
            "conversion": used / points["C_A"],
        }
        return points | {name: self.with_noise(values, rng) for name, values in outputs.items()}
