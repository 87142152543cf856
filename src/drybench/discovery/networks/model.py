"""A reaction network with its rate laws: predicting from it, and writing it as SBML."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import libsbml
import numpy as np
import pandas as pd

from drybench.discovery.networks.integration import integrate
from drybench.discovery.networks.laws import Term, formula, lay_out, with_logs
from drybench.sbml.read import read_document
from drybench.sbml.time_course import TIME

_MOST_STEPS = 200_000


class Reaction(NamedTuple):
    """Species are positions in the network's list, repeated for their stoichiometry."""

    reactants: tuple[int, ...]
    products: tuple[int, ...]
    constants: tuple[float, ...]
    """The rate, in amount per time, is the sum of these times the terms. A negative one runs backwards."""
    terms: tuple[Term, ...]
    reservoirs: tuple[str | None, str | None] = (None, None)
    """A fixed species to name as a further reactant, and one to name as a further product."""

    @property
    def changes(self) -> dict[int, int]:
        net = Counter(self.products)
        net.subtract(self.reactants)
        return {species: count for species, count in net.items() if count}

    @property
    def modifiers(self) -> list[int]:
        return sorted(set().union(*(term.species for term in self.terms)).difference(self.reactants, self.products))


class Path(NamedTuple):
    values: np.ndarray
    """Times by species, and NaN from where the integrator gave up."""
    sensitivities: np.ndarray
    """Times by species by `Network.logs`."""
    steps: int


@dataclass(frozen=True)
class Network:
    species: tuple[str, ...]
    volumes: tuple[float, ...]
    reactions: tuple[Reaction, ...] = ()

    @cached_property
    def terms(self) -> list[Term]:
        return [term for reaction in self.reactions for term in reaction.terms]

    @cached_property
    def constants(self) -> np.ndarray:
        return np.array([constant for reaction in self.reactions for constant in reaction.constants], float)

    @cached_property
    def effects(self) -> np.ndarray:
        """Species by terms: the change of concentration for one unit of each term's flux."""
        effects = np.zeros((len(self.species), len(self.terms)))
        for column, reaction in enumerate(owner for owner in self.reactions for _ in owner.terms):
            for species, count in reaction.changes.items():
                effects[species, column] = count / self.volumes[species]
        return effects

    @cached_property
    def logs(self) -> np.ndarray:
        """The logarithms of all constants: those of the terms, then those of their factors."""
        return np.r_[np.log(np.abs(self.constants) + 1e-300), lay_out(self.terms).logs]

    def with_logs(self, logs: np.ndarray) -> Self:
        count = len(self.terms)
        return self.with_terms(np.copysign(np.exp(logs[:count]), self.constants), with_logs(self.terms, logs[count:]))

    def with_terms(self, new_constants: np.ndarray, new_terms: Iterable[Term]) -> Self:
        constants, terms = iter(new_constants.tolist()), iter(new_terms)
        reactions = (
            old._replace(
                constants=tuple(next(constants) for _ in old.terms), terms=tuple(next(terms) for _ in old.terms)
            )
            for old in self.reactions
        )
        return replace(self, reactions=tuple(reactions))

    @cached_property
    def _system(self) -> tuple:
        entries = np.ascontiguousarray(np.argwhere(self.effects))
        return (*lay_out(self.terms), entries, (self.effects * self.constants)[tuple(entries.T)])

    def path(
        self,
        start: np.ndarray,
        times: np.ndarray,
        floors: np.ndarray,
        tolerance: float = 1e-6,
        most_steps: int = _MOST_STEPS,
        sensitive: bool = False,
    ) -> Path:
        """Integrate from `start` at the first time, with a relative error down to each species' floor."""
        values = np.full((len(times), len(start)), np.nan)
        sensitivities = np.zeros((*values.shape, len(self.logs) * sensitive))
        start, times, floors = (np.array(array, float) for array in (start, times, floors))
        _, steps = integrate(self._system, start, times, floors, tolerance, most_steps, values, sensitivities)
        return Path(values, sensitivities, steps)

    def predict(self, initial: Mapping[str, float], times: Iterable[float]) -> pd.DataFrame:
        """The species, then `Time`, from these concentrations at the first time. NaN from where the model blows up."""
        start, grid = np.array([initial[name] for name in self.species], float), np.array(list(times), float)
        floors = 1e-6 * np.where(start > 0, start, min(start[start > 0], default=1.0))
        values = self.path(start, grid, floors, most_steps=_MOST_STEPS + len(grid)).values
        return pd.DataFrame(np.c_[values, grid], columns=[*self.species, TIME])

    def __str__(self) -> str:
        """One line a reaction, such as `S -> P: 2 * S / (0.5 + S)`."""
        lines = []
        for reaction in self.reactions:
            left, right = (
                " + ".join([self.species[member] for member in side] + [reservoir] * bool(reservoir))  # type: ignore[list-item]
                for side, reservoir in zip(reaction[:2], reaction.reservoirs, strict=True)
            )
            arrow = "<->" if min(reaction.constants) < 0 else "->"
            lines.append(
                f"{left} {arrow} {right}: {_law(reaction, self.species, lambda _, value: f'{value:.4g}')}".strip()
            )
        return "\n".join(lines)

    def to_sbml(self, partial_sbml: str, rounding: float = 0.0) -> str:
        """A model that has these species, with the reactions added.

        A constant is written with fewer digits where that changes it by less than the share `rounding`.
        """
        document = read_document(partial_sbml)
        model = document.getModel()
        taken = {element.getId() for element in model.getListOfAllElements()} | {model.getId()}
        numbers = itertools.count(1)

        def fresh(stem: str) -> str:
            return next(name for number in numbers if (name := f"{stem}_{number}") not in taken)

        def parameter(role: str, value: float) -> str:
            added = model.createParameter()
            added.setId(fresh(role))
            added.setValue(rounded(value, rounding))
            added.setConstant(True)
            return added.getId()

        symbols = [
            f"({name} / {volume!r})" if model.getSpecies(name).getHasOnlySubstanceUnits() and volume != 1 else name
            for name, volume in zip(self.species, self.volumes, strict=True)
        ]
        for reaction in self.reactions:
            added = model.createReaction()
            added.setId(fresh("reaction"))
            self._add_members(added, reaction)
            law = libsbml.parseL3FormulaWithModel(_law(reaction, symbols, parameter), model)
            added.createKineticLaw().setMath(law)
        return libsbml.writeSBMLToString(document)

    def _add_members(self, added: libsbml.Reaction, reaction: Reaction) -> None:
        added.setReversible(bool(min(reaction.constants) < 0))
        added.setFast(False)
        creators = (added.createReactant, added.createProduct)
        for create, side, reservoir in zip(creators, reaction[:2], reaction.reservoirs, strict=True):
            for name, count in Counter([self.species[member] for member in side] + [reservoir]).items():
                if name is not None:
                    reference = create()
                    reference.setSpecies(name)
                    reference.setStoichiometry(count)
                    reference.setConstant(True)
        for member in reaction.modifiers:
            added.createModifier().setSpecies(self.species[member])


def rounded(value: float, share: float) -> float:
    """The value in as few digits as stay within this share of it. Each digit must be far from a coincidence."""
    for digits in range(1, 6):
        short = float(f"{value:.{digits}g}")
        if abs(short - value) <= min(share, 0.3 * 10.0**-digits) * abs(value):
            return short
    return value


def _law(reaction: Reaction, names: Sequence[str], parameter: Callable[[str, float], str]) -> str:
    signed = [
        f"{'-' if constant < 0 else '+'} {formula(abs(constant), term, names, parameter)}"
        for constant, term in zip(reaction.constants, reaction.terms, strict=True)
    ]
    return " ".join(signed).removeprefix("+ ")
