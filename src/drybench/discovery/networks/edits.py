"""Small changes to the form of a term."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from drybench.discovery.networks import laws
from drybench.discovery.networks.compiled import term_values
from drybench.discovery.networks.laws import BINDING, NONE, Factor, Term, binding, swap_factor
from drybench.discovery.networks.library import MOST_ATOMS, Library

Terms = tuple[Term, ...]


def stems_of(term: Term) -> Iterator[Term]:
    """The term, and the term without one of its parts."""
    yield term
    for member in term.order:
        yield _without(term, member)
    for factor in term.factors:
        others = tuple(other for other in term.factors if other != factor)
        yield Term(term.order, others)
        yield Term(tuple(member for member in term.order if member not in factor.species), others)
    for member in set(term.order):
        yield Term(tuple(other for other in term.order if other != member), term.factors)


def richer_forms(
    factor: Factor, value: np.ndarray, library: Library, shortlist: Sequence[int]
) -> Iterator[tuple[Term, np.ndarray]]:
    """Replacements for a binding factor, each with the relative change that it starts to make."""
    if factor.kind != BINDING:
        return
    x, bound = library.x, sorted(factor.species)
    atoms = [(member, NONE) for member in shortlist]
    atoms += sorted({(min(a, b), max(a, b)) for a in bound for b in shortlist})
    for a, b in atoms:
        if (a, b) not in factor.atoms and len(factor.atoms) < MOST_ATOMS:
            share = value * (x[a] if b == NONE else x[a] * x[b])
            ordered = np.sort(np.abs(share))
            for level in ordered[[len(share) // 2, len(share) * 19 // 20]].tolist():
                if level > 0:
                    logs = {**dict(zip(factor.atoms, factor.logs, strict=True)), (a, b): math.log(level)}
                    yield binding(logs), share / (level + np.abs(share))
    if factor.atoms == ((bound[0], NONE),):
        steeper = Factor(laws.REPRESSION, factor.atoms * 2, (factor.logs[0], 0.1))
        yield Term((), (steeper,)), (1 - value) * (np.log(np.abs(x[bound[0]]) + 1e-300) - factor.logs[0])
        steeper = steeper._replace(kind=laws.ACTIVATION)
        yield (
            Term((), (steeper,)),
            value * (np.log(np.abs(x[bound[0]]) + 1e-12 * library.scales[bound[0]]) - factor.logs[0]),
        )


def simpler_forms(factor: Factor, library: Library) -> Iterator[Term]:
    species = factor.atoms[0][0]
    if factor.kind == BINDING and len(factor.atoms) > 1:
        shares = term_values([Term(tuple(m for m in atom if m != NONE), (factor,)) for atom in factor.atoms], library.x)
        weakest = int(np.argmin(np.abs(shares).mean(axis=1) / np.exp(factor.logs)))
        yield binding({atom: factor.logs[index] for index, atom in enumerate(factor.atoms) if index != weakest})
    elif factor.kind in (laws.PLATEAU, laws.DECAY) or (
        factor.is_exponent(1) and len(factor.logs) == 2 and abs(factor.logs[1]) < 0.4
    ):
        rises = factor.kind in (laws.ACTIVATION, laws.PLATEAU)
        yield Term((species,) * rises, (Factor(BINDING, factor.atoms[:1], factor.logs[:1]),))


def complements(term: Term) -> Iterator[Terms]:
    """The term as a difference, since a falling curve is 1 less a rising one."""
    for factor in term.factors:
        species, others = factor.atoms[0][0], tuple(other for other in term.factors if other != factor)
        if factor.kind in (laws.ACTIVATION, laws.REPRESSION):
            mirrored = factor._replace(kind=laws.ACTIVATION + laws.REPRESSION - factor.kind)
            yield Term(term.order, others), Term(term.order, others).times(Term((), (mirrored,)))
        elif factor.kind == BINDING and factor.atoms == ((species, NONE),) and species not in term.order:
            yield Term(term.order, others), term.times(Term((species,)))


def with_one_denominator(term: Term) -> Term | None:
    """The term with one denominator in place of several."""
    bindings = [factor for factor in term.factors if factor.kind == BINDING]
    if len(bindings) < 2:
        return None
    logs = dict(pair for factor in bindings for pair in zip(factor.atoms, factor.logs, strict=True))
    return Term(term.order, tuple(factor for factor in term.factors if factor.kind != BINDING)).times(binding(logs))


def swap_curve(terms: Terms, old: Factor, new: Term) -> Terms:
    """As `swap_factor`, but a rising sigmoid takes the place of all of x / (K + x)."""
    if old.kind == BINDING and any(factor.kind == laws.ACTIVATION for factor in new.factors):
        species = old.atoms[0][0]
        if any(old in term.factors and species not in term.order for term in terms):
            return ()
        terms = tuple(_without(term, species) if old in term.factors else term for term in terms)
    return swap_factor(terms, old, new)


def _without(term: Term, species: int) -> Term:
    index = term.order.index(species)
    return Term(term.order[:index] + term.order[index + 1 :], term.factors)
