"""Random reaction networks, grown from the motifs of real ones."""

import math
from dataclasses import dataclass
from itertools import pairwise
from random import Random

from drybench.labs.scigym.sources.effects import log_uniform
from drybench.sbml.build import Step
from drybench.sbml.settling import rounded

# The weight of each motif in small networks and in large ones, which in BioModels have more binding.
_MOTIFS = {"turnover": (3, 1.5), "chain": (2.5, 1.5), "cycle": (0.8, 1.5), "complex": (2.5, 3.5), "enzyme": (2, 2.5)}
_LARGE = 9
# How often a reaction with so many reactants and products has a modifier, beyond those that join the motifs.
_MODIFIED = {(0, 1): 0.55, (1, 0): 0.35, (1, 1): 0.45}
_RESPONSES = {"linear": 4.0, "saturating": 2.0, "hill": 1.5, "inhibited": 2.0}
_SATURATING = 0.25
_REVERSIBLE_CONVERSION = 0.45
_REVERSIBLE_BINDING = 0.75
_EMPTY_AT_START = 0.3


@dataclass
class _Link:
    reactants: tuple[str, ...]
    products: tuple[str, ...]
    reversible: bool = False
    modifier: str | None = None


@dataclass(frozen=True)
class Drawn:
    species: dict[str, float]
    parameters: dict[str, float]
    steps: dict[str, Step]
    """By the parameter that scales the whole rate."""


def draw_network(random: Random, size: int, time_scale: float) -> Drawn:
    """A connected network whose fluxes, at its typical concentrations, turn a species over in about `time_scale`."""
    links = _Wiring(random, size).links
    unit = log_uniform(random, 0.3, 100)
    typical = {f"S{number}": unit * log_uniform(random, 0.4, 2.5) for number in range(1, size + 1)}
    kinetics = _Kinetics(random, typical, time_scale)
    steps = dict(kinetics.step(link) for link in links)
    made = {name for link in links for name in link.products}
    species = {
        name: 0.0
        if name in made and random.random() < _EMPTY_AT_START
        else rounded(level * log_uniform(random, 0.25, 3))
        for name, level in typical.items()
    }
    return Drawn(species, kinetics.parameters, steps)


class _Wiring:
    def __init__(self, random: Random, size: int) -> None:
        self.random = random
        self.size = size
        self.species: list[str] = []
        self.links: list[_Link] = []
        self.cycles: list[list[str]] = []
        """Species whose total is conserved."""
        self.open: list[str] = []
        while len(self.species) < size:
            self._add_motif()
        self._add_shortcuts()
        for link in self.links:
            if random.random() < _MODIFIED.get((len(link.reactants), len(link.products)), 0.1):
                self._modify(link, self.species)

    def _add_motif(self) -> None:
        earlier, first = list(self.species), len(self.links)
        room = self.size - len(earlier)
        fits = {"turnover": True, "chain": room > 1, "cycle": room > 1, "complex": len(earlier) > 1}
        fits["enzyme"] = room > 1 and len(earlier) > 1
        names = [name for name in _MOTIFS if fits[name]]
        motif = self.random.choices(names, [_MOTIFS[name][self.size >= _LARGE] for name in names])[0]
        if motif in ("complex", "enzyme"):
            self._bind(earlier, catalytic=motif == "enzyme")
            return
        if motif == "cycle":
            self._cycle(self._new(min(room, self.random.choice((2, 2, 3)))))
        else:
            self._chain(self._new(1 if motif == "turnover" else min(room, self.random.choice((2, 2, 3, 4)))))
        if earlier:
            self._modify(self.random.choice([link for link in self.links[first:] if not link.reversible]), earlier)

    def _new(self, count: int) -> list[str]:
        self.species += [f"S{len(self.species) + number}" for number in range(1, count + 1)]
        return self.species[-count:]

    def _chain(self, members: list[str]) -> None:
        if len(members) == 1 or self.random.random() < 0.7:
            self.links.append(_Link((), (members[0],)))
        self.links += [_Link((a,), (b,), self.random.random() < _REVERSIBLE_CONVERSION) for a, b in pairwise(members)]
        self.links.append(_Link((members[-1],), ()))
        self.open += members

    def _cycle(self, members: list[str]) -> None:
        self.links += [_Link((a,), (b,)) for a, b in pairwise([*members, members[0]])]
        if self.cycles and self.random.random() < 0.6:  # A transfer, as of a phosphate, keeps both totals.
            other = self.random.choice(self.cycles)
            self.links.append(_Link((other[1], members[0]), (other[0], members[1])))
        self.cycles.append(members)

    def _bind(self, earlier: list[str], catalytic: bool) -> None:
        pair = tuple(self.random.sample(earlier, 2))
        bound = tuple(self._new(1))
        substrate = next((name for name in pair if name in self.open), None)
        reversible = self.random.random() < _REVERSIBLE_BINDING
        self.links.append(_Link(pair, bound, reversible))
        if catalytic and substrate:
            (product,) = self._new(1)
            enzyme = pair[1 - pair.index(substrate)]
            self.links += [_Link(bound, (enzyme, product)), _Link((product,), ())]
            self.open.append(product)
        elif not reversible:
            self.links.append(_Link(bound, pair))

    def _add_shortcuts(self) -> None:
        """Further conversions and losses among the species that are not conserved."""
        for name in self.open:
            other = self.random.choice(self.open)
            link = _Link((name,), () if other == name or self.random.random() < 0.5 else (other,))
            taken = any({link.reactants, link.products} == {old.reactants, old.products} for old in self.links)
            if not taken and self.random.random() < 0.3:
                self.links.append(link)

    def _modify(self, link: _Link, candidates: list[str]) -> None:
        others = [name for name in candidates if name not in (*link.reactants, *link.products)]
        if others and not link.modifier and not link.reversible:
            link.modifier = self.random.choice(others)


class _Kinetics:
    def __init__(self, random: Random, typical: dict[str, float], time_scale: float) -> None:
        self.random = random
        self.typical = typical
        self.time_scale = time_scale
        self.parameters: dict[str, float] = {}

    def step(self, link: _Link) -> tuple[str, Step]:
        saturates = len(link.reactants) == 1 and not link.reversible and self.random.random() < _SATURATING
        factors = [self._response(name, "saturating" if saturates else "linear") for name in link.reactants]
        if link.modifier:
            factors.append(
                self._response(link.modifier, self.random.choices(list(_RESPONSES), list(_RESPONSES.values()))[0])
            )
        level = math.prod(value for _, value in factors)
        terms = [term for term, _ in factors]
        if link.reversible:
            ratio = level / math.prod(self.typical[name] for name in link.products) * log_uniform(self.random, 0.3, 2)
            terms = [f"({' * '.join(terms)} - {' * '.join([self._constant(ratio), *link.products])})"]
        flux = min(self.typical[name] for name in link.reactants or link.products) / self.time_scale
        scale = self._constant(flux * log_uniform(self.random, 0.4, 2.5) / level)
        return scale, Step(link.reactants, link.products, " * ".join([scale, *terms]), link.reversible)

    def _response(self, name: str, kind: str) -> tuple[str, float]:
        """A factor of a rate law, and its value at the typical concentration."""
        if kind == "linear":
            return name, self.typical[name]
        half = self._constant(self.typical[name] * log_uniform(self.random, 0.4, 2))
        power = self.random.choice({"saturating": (1,), "hill": (2, 2, 3, 4), "inhibited": (1, 1, 2)}[kind])
        x, k = (f"{symbol} ** {power}" if power > 1 else symbol for symbol in (name, half))
        occupied = 1 / (1 + (self.parameters[half] / self.typical[name]) ** power)
        return (f"{k} / ({k} + {x})", 1 - occupied) if kind == "inhibited" else (f"{x} / ({k} + {x})", occupied)

    def _constant(self, value: float) -> str:
        name = f"k{len(self.parameters) + 1}"
        self.parameters[name] = rounded(value)
        return name
