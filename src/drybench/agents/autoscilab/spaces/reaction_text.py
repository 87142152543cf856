"""Read reactions such as `S -> P: k*E*S/(K + S)` into the grammar of `discovery.networks`."""

import math
import re
from collections.abc import Sequence

from drybench.agents.autoscilab.spaces.space import Unusable
from drybench.discovery.networks.laws import ACTIVATION, BINDING, NONE, POWER, REPRESSION, Factor, Term
from drybench.discovery.networks.model import Reaction
from drybench.errors import unknown_name
from drybench.formulas.formula import Formula
from drybench.formulas.parse import parse
from drybench.formulas.tree import Call, FormulaError, Node, walk

Sum = list[tuple[float, Term]]
"""Terms with their signs."""

_ARROW = re.compile(r"(<[-=]{1,2}>|⇌|[-=]{1,2}>|→)")
_MEMBER = re.compile(r"([1-9])?[ *]*(\w+)")
_NOTHING = ("", "0", "∅", "null", "none", "nothing")
_MAX_TERMS = 8
_FIRST_EXPONENT = 2.0


class ReactionReader:
    """Constants start at 1, but those that stand beside a concentration start at its species' scale."""

    def __init__(self, species: Sequence[str], scales: Sequence[float], reservoirs: Sequence[str]) -> None:
        self._species, self._scales, self._reservoirs = list(species), scales, reservoirs
        self._factors = 0

    def read(self, line: str) -> Reaction:
        equation, _, rate = line.partition(":")
        if len(parts := _ARROW.split(equation)) != 3:
            raise Unusable(f"{line!r:.80} is not one reaction, such as A + B -> C")
        (reactants, source), (products, sink) = self._side(parts[0]), self._side(parts[2])
        if reactants == products:
            raise Unusable(f"{line!r:.80} changes no species")
        terms = [(1.0, Term(reactants)), (-1.0, Term(products))][: 2 if parts[1][0] in "<⇌" else 1]
        try:
            terms = self._expand(parse(rate, self._species).tree) if rate.strip() else terms
        except FormulaError as error:
            raise Unusable(str(error)) from None
        signs, whole = zip(*((sign, _with_hill_terms(term)) for sign, term in terms), strict=True)
        if not all(term.in_grammar for term in whole):
            raise Unusable(f"the rate of {line!r:.80} has too many factors")
        return Reaction(reactants, products, signs, whole, (source, sink))

    def _side(self, text: str) -> tuple[tuple[int, ...], str | None]:
        members, reservoir = [], None
        for part in [] if text.strip().lower() in _NOTHING else text.split("+"):
            count, name = found.groups() if (found := _MEMBER.fullmatch(part.strip())) else (None, part.strip())
            if name in self._species:
                members += [self._species.index(name)] * int(count or 1)
            elif name in self._reservoirs:
                reservoir = name
            else:
                raise Unusable(unknown_name("species", name[:50], [*self._species, *self._reservoirs]))
        return tuple(sorted(members)), reservoir

    def _expand(self, node: Node) -> Sum:
        if not self._varies(node):
            negative = node < 0 if isinstance(node, float) else isinstance(node, Call) and node.operation == "neg"
            return [(-1.0 if negative else 1.0, Term())]
        match node:
            case str(name):
                return [(1.0, Term((self._species.index(name),)))]
            case Call("abs", (inner,)):
                return self._expand(inner)
            case Call("neg", (inner,)):
                return [(-sign, term) for sign, term in self._expand(inner)]
            case Call("+" | "-" as operation, (left, right)):
                flip = 1 if operation == "+" else -1
                return _merged(self._expand(left) + [(flip * sign, term) for sign, term in self._expand(right)])
            case Call("*", (left, right)):
                return _product(self._expand(left), self._expand(right))
            case Call("/", (left, right)):
                return _product(self._expand(left), [(1.0, self._reciprocal(right))])
            case Call("**", (base, 2.0)):
                return _product(self._expand(base), self._expand(base))
            case Call("**", (base, exponent)) if not self._varies(exponent):
                match self._expand(base):
                    case [(_, Term((member,), ()))]:
                        return [(1.0, Term((), (Factor.of(POWER, member, self._apart(_FIRST_EXPONENT)),)))]
        raise _unsupported(node)

    def _reciprocal(self, node: Node) -> Term:
        if isinstance(node, Call) and node.operation == "*":
            return self._reciprocal(node.arguments[0]).times(self._reciprocal(node.arguments[1]))
        parts = sorted(term for sign, term in self._expand(node) if term.species)
        match parts:
            case []:
                return Term()
            case [Term((), (Factor(kind, ((member, _),), _),))] if kind == POWER:
                return Term((), (Factor.of(REPRESSION, member, self._apart(self._scales[member]), _FIRST_EXPONENT),))
        if any(term.factors or len(term.order) > 2 for term in parts):
            raise _unsupported(node)
        atoms = tuple((term.order[0], (*term.order, NONE)[1]) for term in parts)
        logs = (math.log(self._apart(math.prod(self._scales[member] for member in term.order))) for term in parts)
        return Term((), (Factor(BINDING, atoms, tuple(logs)),))

    def _apart(self, value: float) -> float:
        """Equal factors would share their constants."""
        self._factors += 1
        return value * (1 + 1e-6 * self._factors)

    def _varies(self, node: Node) -> bool:
        return any(leaf in self._species for leaf in walk(node))


def _product(left: Sum, right: Sum) -> Sum:
    return _merged([(sign * other_sign, term.times(other)) for sign, term in left for other_sign, other in right])


def _merged(terms: Sum) -> Sum:
    merged = list({term.shape: (sign, term) for sign, term in terms}.values())
    if len(merged) > _MAX_TERMS or any(len(term.order) + len(term.factors) > _MAX_TERMS for _, term in merged):
        raise Unusable(f"a rate may have at most {_MAX_TERMS} terms and factors")
    return merged


def _with_hill_terms(term: Term) -> Term:
    """x^h times K^h / (K^h + x^h) is one activation."""
    factors = list(term.factors)
    for power in [factor for factor in factors if factor.kind == POWER]:
        if partner := next((one for one in factors if one.kind == REPRESSION and one.species == power.species), None):
            factors = [one for one in factors if one is not power and one is not partner]
            factors.append(partner._replace(kind=ACTIVATION))
    return Term(term.order, tuple(sorted(factors)))


def _unsupported(node: Node) -> Unusable:
    return Unusable(f"{Formula(node, ())!s:.80} is not a product of species, powers, and saturating factors")
