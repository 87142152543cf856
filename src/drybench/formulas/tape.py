"""A tree as a list of NumPy calls, run forwards for values and backwards for derivatives."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from drybench.formulas.operations import OPERATIONS
from drybench.formulas.tree import Call, Node, simplify


class Tape:
    """Equal subtrees share a slot. Callers silence NumPy's floating-point warnings."""

    def __init__(self, tree: Node) -> None:
        self._slots: dict[Any, int] = {}
        self._numbers: list[Any] = []
        self._names: dict[str, int] = {}
        self._steps: list[tuple[int, str, tuple[int, ...]]] = []
        self._result = self._record(simplify(tree))

    def _record(self, node: Node) -> int:
        key = (
            (node.operation, tuple([self._record(part) for part in node.arguments])) if isinstance(node, Call) else node
        )
        if key not in self._slots:
            slot = self._slots[key] = len(self._numbers)
            self._numbers.append(np.float64(key) if isinstance(key, float) else None)
            if isinstance(key, str):
                self._names[key] = slot
            elif isinstance(key, tuple):
                self._steps.append((slot, *key))
        return self._slots[key]

    def forward(self, values: Mapping[str, Any]) -> list[Any]:
        """The value in every slot."""
        slots = self._numbers.copy()
        for name, slot in self._names.items():
            slots[slot] = np.asarray(values[name], dtype=float)
        for slot, operation, sources in self._steps:
            slots[slot] = OPERATIONS[operation].function(*[slots[source] for source in sources])
        return slots

    def result(self, slots: list[Any]) -> Any:
        return slots[self._result]

    def slopes(self, slots: list[Any], names: Sequence[str]) -> list[Any]:
        """The derivative of the result by each of these names."""
        wanted = {self._names[name] for name in names if name in self._names}
        for slot, _, sources in self._steps:
            if not wanted.isdisjoint(sources):
                wanted.add(slot)
        slopes = self._backward(slots, wanted)
        return [slopes.get(self._names.get(name, -1), 0.0) for name in names]

    def rounding_error(self, slots: list[Any]) -> Any:
        """A first-order bound on what rounding each step has done to the result."""
        slopes = self._backward(slots, {slot for slot, _, _ in self._steps})
        effects = [np.nan_to_num(np.abs(slope * slots[slot]), posinf=np.inf) for slot, slope in slopes.items()]
        return np.finfo(float).eps * sum(effects)

    def _backward(self, slots: list[Any], wanted: set[int]) -> dict[int, Any]:
        slopes: dict[int, Any] = {self._result: 1.0}
        for slot, operation, sources in reversed(self._steps):
            if slot not in slopes:
                continue
            arguments = [slots[source] for source in sources]
            for source, slope in zip(sources, OPERATIONS[operation].slopes, strict=False):
                if source in wanted:
                    part = slopes[slot] * slope(slots[slot], *arguments)
                    slopes[source] = slopes[source] + part if source in slopes else part
        return slopes
