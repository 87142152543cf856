"""Recover a law of physics whose exponents or operators have been changed."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from drybench.labs.contract import Published, Request, Task
from drybench.labs.display import display_table
from drybench.labs.laws.lab import LawLab, law_values
from drybench.labs.laws.public import LawBrief, Output
from drybench.labs.laws.queries import Points, QueryProtocol, QuerySource, generate, read_inputs
from drybench.labs.laws.quoted import quoted_rows
from drybench.labs.newton import generator
from drybench.labs.newton.systems import SYSTEMS
from drybench.labs.newton.topics import TIERS, in_system, published_laws
from drybench.labs.views import Plot, Trace, View

ProtocolName = Literal["autoscilab", "native"]
SystemName = Literal["vanilla", "simple", "complex"]

_SYSTEM_NAMES: tuple[SystemName, ...] = ("vanilla", "simple", "complex")
_CAVEATS = {
    "": "A language model judged symbolic accuracy, and RMSLE skipped NaN predictions.",
    "2510.07172": "Queries were not limited, and RMSLE outliers were left out of the mean.",
    "LLM-AutoSciLab": "Its released code scores candidates on the test points while it runs.",
}


class NewtonSource(QuerySource):
    protocol: ProtocolName = "autoscilab"
    systems: list[SystemName] | None = Field(default=None, min_length=1)
    """Each law makes a task in each of these. Default: all under the native protocol, or else `vanilla`."""

    @property
    def chosen_systems(self) -> list[SystemName]:
        default = _SYSTEM_NAMES if self.protocol == "native" else ["vanilla"]
        return [name for name in _SYSTEM_NAMES if name in (self.systems or default)]


class NewtonProtocol(QueryProtocol):
    protocol: ProtocolName = "autoscilab"
    """Whose ranges and defaults apply: LLM-AutoSciLab's or NewtonBench's own."""

    def query_defaults(self) -> dict[str, int]:
        if self.protocol == "native":
            return {"budget": 200, "batch_size": 20}
        return {"batch_size": max(1, -(-self.budget // 5))}


class Newton(LawLab):
    source_type = NewtonSource
    protocol_type = NewtonProtocol
    protocol: NewtonProtocol
    number_format = ".15g"
    generated_tiers = TIERS

    @classmethod
    def published_tasks(cls, source: NewtonSource) -> list[Task]:
        return [in_system(law, system) for law in published_laws() for system in source.chosen_systems]

    @classmethod
    def generated_tasks(cls, source: NewtonSource, tiers: Sequence[str]) -> list[Task]:
        laws = generate("newton", source, tiers, generator.draw)
        return [in_system(law, system) for law in laws for system in source.chosen_systems]

    @classmethod
    def published(cls, tasks: Sequence[Task], protocol: NewtonProtocol) -> Sequence[Published]:
        if protocol.noise or protocol.budget != (200 if protocol.protocol == "native" else 20):
            return []
        systems = "+".join(name for name in _SYSTEM_NAMES if any(task.info.get("system") == name for task in tasks))
        return quoted_rows(Path(__file__).with_name("quoted.csv"), f"{protocol.protocol}/{systems}", tasks, _CAVEATS)

    @property
    def test_size(self) -> int:
        return 5000 if self.protocol.protocol == "native" else 1000

    @property
    def _system(self) -> dict[str, Any]:
        """Empty if the law is measured itself."""
        return self.task.content.get("system", {})

    def brief(self) -> LawBrief:
        return self._brief

    @cached_property
    def _brief(self) -> LawBrief:
        variables = read_inputs(self.task.content["variables"][self.protocol.protocol])
        target = Output(*self.task.content["target"])
        if not self._system:
            return LawBrief("newton", variables, (target,), variables, target)
        inputs = read_inputs(self._system["inputs"][self.protocol.protocol])
        outputs = tuple(Output(*pair) for pair in self._system["outputs"])
        return LawBrief("newton", inputs, outputs, variables, target, self._system["apparatus"])

    def measure(self, points: Points, rng: np.random.Generator) -> Points:
        columns = self._run_system(points, rng) if self._system else self._run_law(points)
        for name in (output.name for output in self.brief().outputs):
            values = np.where(np.isfinite(columns[name]), columns[name], np.nan)
            if self.protocol.noise and name != self._system.get("series"):
                deviation = np.maximum(self.protocol.noise * np.abs(values), self.task.content["noise_floor"])
                values = values + deviation * rng.standard_normal(len(values))
            columns[name] = np.trunc(values) if self._system.get("counts") else values
        return columns

    def _run_law(self, points: Points) -> Points:
        return points | {self.brief().target.name: law_values(self.law, points)}

    def _run_system(self, points: Points, rng: np.random.Generator) -> Points:
        names = self.brief().variable_names
        system = SYSTEMS[self.task.content["topic"]][self._system["level"]]

        def law(*values: Any) -> np.ndarray:
            return law_values(self.law, dict(zip(names, values, strict=True)))

        queries = [dict(zip(points, row, strict=True)) for row in zip(*points.values(), strict=True)]
        results = [query | system(law, query, rng) for query in queries]
        blocks = [np.broadcast_arrays(*map(np.atleast_1d, result.values())) for result in results]
        return dict(zip(results[0], np.hstack(blocks), strict=True))

    def _series(self, observation: pd.DataFrame) -> list[pd.DataFrame]:
        """The rows of each query."""
        starts = (observation[self._system["series"]] == 0).cumsum()
        return [rows for _, rows in observation.groupby([starts, *self.brief().input_names], sort=False)]

    def display(self, observation: pd.DataFrame, max_chars: int) -> str:
        """A series shows its inputs once, and fewer digits, or the native budget would fill a model's context."""
        if "series" not in self._system:
            return super().display(observation, max_chars)
        names, runs, blocks = list(self.brief().input_names), self._series(observation), []
        for rows in runs:
            heading = ", ".join(f"{name} = {value:.10g}" for name, value in rows[names].iloc[0].items())
            room = max(0, max_chars // len(runs) - len(heading) - 3)
            blocks.append(f"{heading}\n{display_table(rows.drop(columns=names), room, '.8g')}")
        text = "\n\n".join(blocks)
        return text if len(text) <= max_chars else super().display(observation, max_chars)

    def experiment_views(self, request: Request, observation: pd.DataFrame) -> list[View]:
        if not (axis := self._system.get("series")):
            return super().experiment_views(request, observation)
        runs = {f"query {number}": rows.dropna() for number, rows in enumerate(self._series(observation), 1)}
        return [
            Plot(
                f"{name} against {axis}",
                axis,
                name,
                [Trace(label, rows[axis].tolist(), rows[name].tolist()) for label, rows in runs.items()],
            )
            for name in (output.name for output in self.brief().outputs)
            if name != axis
        ]
