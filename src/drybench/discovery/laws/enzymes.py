"""A grammar of enzyme kinetics: a core, a role for each further species, and the effects of temperature and pH."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from drybench.discovery.laws.features import Feature, Features
from drybench.discovery.laws.pursuit import Ingredient
from drybench.discovery.laws.trees import Power, Sum, Term, free, one_plus, term
from drybench.formulas.tree import call

CORES = ("Michaelis-Menten", "Hill", "substrate inhibition", "power law")
SECOND_SUBSTRATES = ("ping-pong", "ordered")
_SITE_BINDERS = ("competitive", "uncompetitive", "mixed")
ROLES = (
    *SECOND_SUBSTRATES,
    *_SITE_BINDERS,
    "noncompetitive",
    "cooperative inhibition",
    "saturating activation",
    "linear activation",
    "Hill activation",
)
PH_EFFECTS = ("acid limb", "base limb", "bell")

Mechanism = tuple[str, ...]
"""A choice for each of `Grammar.slots`; empty where the variable has no effect."""

_STANDARD_KELVIN, _STANDARD_PH = 310.0, 7.0
_KELVIN_PER_UNIT = 2500.0
"""An exponent of 1 on the temperature's feature is an activation energy of R times this: 21 kJ/mol."""
_EFFECT_COST = 5.0


@dataclass(frozen=True)
class Assay:
    """The variables of an experiment, by what they are."""

    substrate: str
    species: tuple[str, ...] = ()
    """Further concentrations: second substrates, products, inhibitors or activators."""
    enzyme: str | None = None
    temperature: str | None = None
    """In kelvin."""
    ph: str | None = None

    @property
    def concentrations(self) -> tuple[str, ...]:
        return tuple(name for name in (self.enzyme, self.substrate, *self.species) if name)

    @property
    def variables(self) -> tuple[str, ...]:
        return (*self.concentrations, *(name for name in (self.temperature, self.ph) if name))


class Grammar:
    """`typical` has a concentration for each name, around which its binding constants are expected."""

    def __init__(self, assay: Assay, typical: Mapping[str, float]) -> None:
        self.assay = assay
        self.features = Features(assay.variables)
        self._position = {name: self.features.add(Feature(name, typical[name])) for name in assay.concentrations}
        self.ingredients = [Ingredient(position) for position in self._position.values()]
        for name in assay.concentrations:
            self.ingredients.append(Ingredient(self.features.add(Feature(name, 50 * typical[name], np.e)), 2.0, None))
        self.slots: dict[str, tuple[str, ...]] = {assay.substrate: CORES}
        self.slots |= dict.fromkeys(assay.species, ("", *ROLES))
        self.drift: list[Power] = []
        """A smooth change of the assay by a few percent with temperature and pH, which is no part of the law."""
        if assay.temperature:
            warmth = call("-", call("/", 1.0, _STANDARD_KELVIN), call("/", 1.0, assay.temperature))
            self._add_condition(assay.temperature, Feature(warmth, 1 / _KELVIN_PER_UNIT, np.e), 4.0, 1.0)
            self.slots[assay.temperature] = ("", "Arrhenius")
        if assay.ph:
            self._add_condition(assay.ph, Feature(call("-", _STANDARD_PH, assay.ph), 1.0, 10.0), 1.0, 7.0)
            self.slots[assay.ph] = ("", *PH_EFFECTS)

    def _add_condition(self, name: str, feature: Feature, order: float, reach: float) -> None:
        """`reach` is how far the feature's logarithm goes in a wide experiment."""
        self._position[name] = self.features.add(feature)
        unit = feature.scale * reach / np.log(feature.radix or np.e)
        slope, bend = Feature(feature.node, unit, np.e), Feature(call("**", feature.node, 2.0), unit**2, np.e)
        self.ingredients += [
            Ingredient(self._position[name], order, order),
            Ingredient(self.features.add(bend), 2, None),
        ]
        self.drift += [free(self.features.add(slope), 0.0, 0.03), free(self.features.add(bend), 0.0, 0.02)]

    @property
    def simplest(self) -> Mechanism:
        return tuple(choices[0] for choices in self.slots.values())

    def neighbours(self, mechanism: Mechanism) -> Iterator[Mechanism]:
        """Those that differ in one choice. A change of core also leaves out what the new core cannot have."""
        for place, choices in enumerate(self.slots.values()):
            for choice in choices:
                changed = [*mechanism[:place], choice, *mechanism[place + 1 :]]
                if changed[0] == "power law" and choice in (*SECOND_SUBSTRATES, *_SITE_BINDERS):
                    changed[0] = CORES[0]
                elif changed[0] == "power law":
                    changed = ["" if role in (*SECOND_SUBSTRATES, *_SITE_BINDERS) else role for role in changed]
                yield tuple(changed)

    def cost(self, mechanism: Mechanism) -> float:
        """-2 ln of its prior probability: each effect is unlikely, and so are several changes to the core."""
        cores = (mechanism[0] != CORES[0]) + sum(role in SECOND_SUBSTRATES for role in mechanism)
        return _EFFECT_COST * sum(map(bool, mechanism)) + 2.0 * cores**2

    def describe(self, mechanism: Mechanism) -> dict[str, str]:
        return {name: choice for name, choice in zip(self.slots, mechanism, strict=True) if choice}

    def tree(self, mechanism: Mechanism) -> Term:
        roles = {self._position[name]: choice for name, choice in self.describe(mechanism).items()}
        factors = [Power(self._position[self.assay.enzyme])] if self.assay.enzyme else []
        factors.append(self._core(mechanism[0], roles))
        factors += [factor for position, role in roles.items() if (factor := _factor(position, role))]
        return term(*factors, *self.drift, width=20.0)

    def _core(self, core: str, roles: Mapping[int, str]) -> Power:
        """The share of the enzyme that is in its productive complex: 1 over the sum of its states' weights."""
        substrate = self._position[self.assay.substrate]
        if core == "power law":
            return free(substrate, 0.7, 0.4)
        on_free = [Power(_binding(at)) for at, role in roles.items() if role in ("competitive", "mixed")]
        on_complex = [Power(_binding(at)) for at, role in roles.items() if role in ("uncompetitive", "mixed")]
        states = [Term(tuple(on_complex))]
        lacking = Power(substrate, -1.0)
        for position, role in roles.items():
            if role in SECOND_SUBSTRATES:
                states.append(term(Power(position, -1.0), mean=0.5, width=1.8))
            if role == "ordered":
                states.append(term(lacking, Power(position, -1.0), *on_free, mean=1.0))
                on_free = []
        if core == "Hill":
            states.append(term(free(Sum((Term((lacking, *on_free)),)), 1.7, 1.0), mean=1.0, width=3.0))
        else:
            states.append(term(lacking, *on_free, mean=0.5, width=1.8))
        if core == "substrate inhibition":
            states.append(term(Power(substrate), mean=-3.0, width=1.8))
        return Power(Sum(tuple(states)), -1.0)


def _binding(position: int, order: float = 1.0) -> Sum:
    return one_plus(term(Power(position, order), width=1.8))


def _factor(position: int, role: str) -> Power | None:
    """The factor by which a role multiplies the whole rate, if it does."""
    acid, base = (term(Power(position, order), mean=-1.5) for order in (1.0, -1.0))
    match role:
        case "noncompetitive":
            return Power(_binding(position), -1.0)
        case "saturating activation":
            return Power(_binding(position, -1.0), -1.0)
        case "linear activation":
            return Power(_binding(position))
        case "cooperative inhibition" | "Hill activation":
            order = 1.7 if role == "cooperative inhibition" else -1.7
            return Power(one_plus(term(free(position, order, 1.0), width=3.0)), -1.0)
        case "Arrhenius":
            return free(position, 2.5, 1.2)
        case "acid limb" | "base limb" | "bell":
            return Power(one_plus(*{"acid limb": [acid], "base limb": [base], "bell": [acid, base]}[role]), -1.0)
    return None
