"""Changes to an equation that are worth fitting, picked by linear projection from many thousands."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from drybench.discovery.networks.compiled import term_values
from drybench.discovery.networks.edits import (
    Terms,
    complements,
    richer_forms,
    simpler_forms,
    stems_of,
    swap_curve,
    with_one_denominator,
)
from drybench.discovery.networks.equations import UNPHYSICAL, Equation, Fitter
from drybench.discovery.networks.laws import Term, distinct_factors
from drybench.discovery.networks.library import Library, Shelf

_SHORTLIST = 8
_MOST_PAIRED = 110


class _Projection:
    """What is left of the slopes once some of an equation's directions are taken out."""

    def __init__(self, fitter: Fitter, equation: Equation, directions: np.ndarray, squares: float | None) -> None:
        self.fitter, self.weights = fitter, equation.weights
        basis = np.linalg.qr((directions * self.weights).T)[0].T
        slopes = fitter.target[0] * self.weights
        residual = slopes - basis.T @ (basis @ slopes)
        self.vectors = np.vstack([residual, basis])
        self.left = float(residual @ residual)
        self.squares = squares or self.left + 1e-300
        fitter.work.spend(60 + 0.002 * len(slopes) * len(basis) ** 2)

    def scores(self, stems: Shelf, endings: Shelf) -> np.ndarray:
        """The predicted change in score from adding each product of a stem and an ending."""
        weighted = stems.values * self.weights
        norms = weighted**2 @ (endings.values**2).T
        products = (self.vectors[:, None] * weighted).reshape(-1, weighted.shape[1]) @ endings.values.T
        products = products.reshape(len(self.vectors), *norms.shape)
        self.fitter.work.spend(
            250 + 1.5 * sum(norms.shape) + weighted.shape[1] * (5e-5 * products.size + 0.002 * sum(norms.shape))
        )
        gains = products[0] ** 2 / (np.maximum(norms - (products[1:] ** 2).sum(axis=0), 0) + 1e-13 * norms + 1e-300)
        own = [np.array([self.fitter.species in term.needs for term in shelf.terms]) for shelf in (stems, endings)]
        needed, gain = own[0][:, None] | own[1], products[0] > 0
        costs = stems.costs[:, None] + endings.costs + UNPHYSICAL * ~(needed | gain)
        costs += self.fitter.growth_cost * (needed & gain)
        left = np.maximum(self.left - gains, 1e-9 * self.left) / self.squares
        return np.nan_to_num(0.5 * np.log(left + 1e-300) + self.fitter.price * costs, nan=np.inf)

    def best(self, stems: Shelf, endings: Shelf, count: int, known: set[tuple]) -> list[tuple[float, Term]]:
        """The best products of different shapes, none of them known."""
        scores = self.scores(stems, endings).ravel()
        found: dict[tuple, tuple[float, Term]] = {}
        for index in np.argsort(scores, kind="stable")[: 15 * count + 20].tolist():
            stem, ending = divmod(index, len(endings.terms))
            term = stems.terms[stem].times(endings.terms[ending])
            if term.in_grammar and term.shape not in known and len(set(term.shape[1])) == len(term.factors):
                found.setdefault(term.shape, (scores[index], term))
                if len(found) == count:
                    break
        return list(found.values())


def propose(
    fitter: Fitter, equation: Equation, library: Library, pool: Sequence[Term], curved: bool, rng: np.random.Generator
) -> list[Terms]:
    """Candidate equations. `pool` holds other species' terms; without `curved`, only those and mass action are used."""
    x, terms, known = library.x, equation.terms, set(equation.shape)
    # Own decay is always projected out, so that the other half of a fast equilibrium shows.
    decay = x[:0] if Term((fitter.species,)) in terms else x[fitter.species, None]
    whole = _Projection(fitter, equation, np.vstack([equation.tangents, decay]), None)
    one = Shelf.of([Term()], x)
    partners = library.linear
    if len(x) > _MOST_PAIRED:
        partners = Shelf.of([Term(), *(Term((i,)) for i in _shortlist(whole, equation, library, [], rng))], x)
    added = whole.best(partners, library.linear, 3, known)
    if pool:
        added += whole.best(one, Shelf.of(pool, x), 2, known)
    candidates = []
    if curved:
        own_pairs = Shelf.of([term.times(Term((fitter.species,))) for term in partners.terms[1:]], x)
        added += whole.best(own_pairs, library.linear, 1, known | {term.shape for _, term in added})
        shortlist = _shortlist(whole, equation, library, [term for _, term in added], rng)
        rivals = [library.rivals(*pair) for pair in combinations(sorted(shortlist[:6]), 2)]
        endings = Shelf.joined([library.linear, *map(library.curves, shortlist), *rivals])
        orders = [order for i in shortlist for order in ((i,), tuple(sorted((i, fitter.species))))]
        stems = [Term(), *map(Term, orders)]
        added += whole.best(Shelf.of(stems, x), endings, 4, known | {term.shape for _, term in added})
        if related := _related_stems([*terms, *(term for term in pool if term.species & set(shortlist))][:30]):
            shelf = Shelf.of(related, x)
            added += whole.best(shelf._replace(costs=0.3 * shelf.costs), library.linear, 2, known)
        candidates += _replacements(fitter, equation, library, endings, whole.squares)
        candidates += _refinements(whole, equation, library, shortlist)
    if curved and terms and equation.misfit > 30 * fitter.least_misfit:
        index = rng.integers(len(terms))
        crowded = library.crowded(terms[index], fitter.species, rng)
        candidates += [(*terms[:index], crowded, *terms[index + 1 :])] * crowded.in_grammar
    own = (Term((fitter.species,)),) * len(decay)
    candidates += [(*terms, *own, term) for _, term in added] + [terms + own] * len(decay)
    return [tuple(dict.fromkeys(candidate)) for candidate in candidates]


def _shortlist(
    whole: _Projection, equation: Equation, library: Library, hints: Sequence[Term], rng: np.random.Generator
) -> list[int]:
    """The species whose curves are tried: those at hand, those that correlate, and some by chance."""
    count, own = len(library.x), whole.fitter.species
    if count <= _SHORTLIST:
        return rng.permutation(count).tolist()
    scores = whole.scores(Shelf.of([Term(), Term((own,))], library.x), library.linear).min(axis=0)[1:]
    rank = np.argsort(np.argsort(scores)) + rng.exponential(3, count)
    for term in [*equation.terms, *hints]:
        rank[list(term.species)] = rng.uniform(-3, 3, len(term.species))
    rank[own] = -np.inf
    return np.argsort(rank)[:_SHORTLIST].tolist()


def _related_stems(terms: Sequence[Term]) -> list[Term]:
    """Terms that share factors with given ones, as the two directions of a reversible enzyme do."""
    stems = [stem for term in terms if term.factors for stem in (*stems_of(term), Term((), term.factors))]
    return list(dict.fromkeys([stem for stem in stems if stem.factors] + [t for t in terms if len(t.order) > 1]))


def _replacements(fitter: Fitter, equation: Equation, library: Library, endings: Shelf, squares: float) -> list[Terms]:
    """The equation with one term changed by one part."""
    terms, ranked = equation.terms, []
    owners = [factor for factor in distinct_factors(terms) for _ in factor.logs]
    shared = [Term((), (factor,)) for factor in distinct_factors(terms)]
    if shared:
        shelf = Shelf.of(shared, library.x)
        endings = Shelf.joined([endings, shelf._replace(costs=np.full(len(shared), 0.2))])
    for index, term in enumerate(terms[:14]):
        others = terms[:index] + terms[index + 1 :]
        used = distinct_factors(others)
        kept = [i != index for i in range(len(terms))] + [factor in used for factor in owners]
        projection = _Projection(fitter, equation, equation.tangents[np.flatnonzero(kept)], squares)
        stems = Shelf.of(list(dict.fromkeys(stems_of(term))), library.x)
        for place, (score, new) in enumerate(projection.best(stems, endings, 3, set(equation.shape))):
            ranked.append((score - fitter.price * stems.costs[0] + 0.05 * place, (*others, new)))
    return [candidate for _, candidate in sorted(ranked)[:6]]


def _refinements(whole: _Projection, equation: Equation, library: Library, shortlist: Sequence[int]) -> list[Terms]:
    """The equation with one factor made richer or simpler."""
    terms, x = equation.terms, library.x
    candidates, changes, directions = [], [], []
    for factor in distinct_factors(terms):
        holders = [index for index, term in enumerate(terms) if factor in term.factors]
        candidates += [swap_curve(terms, factor, new) for new in simpler_forms(factor, library)]
        flux = equation.constants[holders] @ equation.tangents[holders]
        value = term_values([Term((), (factor,))], x)[0]
        if np.quantile(value, 0.25) > 0.7 * value.max():
            candidates.append(swap_curve(terms, factor, Term()))
        for richer, change in richer_forms(factor, value, library, shortlist):
            changes.append((factor, richer))
            directions.append(flux * change)
    for index, term in enumerate(terms):
        if len(term.factors) > 1 and (merged := with_one_denominator(term)):
            candidates.append((*terms[:index], merged, *terms[index + 1 :]))
    for index, term in enumerate(terms):
        if term.factors and whole.fitter.is_exact(equation, outliers=0.1):
            candidates += [(*terms[:index], *terms[index + 1 :], *pair) for pair in complements(term)]
    if changes:
        shelf = Shelf([Term((whole.fitter.species,))] * len(changes), np.array(directions), np.zeros(len(changes)))
        scores = whole.scores(Shelf.of([Term()], x), shelf)[0]
        best: dict[tuple, Terms] = {}
        for index in np.argsort(scores)[:12].tolist():
            factor, richer = changes[index]
            if scores[index] < -whole.fitter.price / 3:
                best.setdefault((factor, richer.shape), swap_curve(terms, factor, richer))
        candidates += list(best.values())[:3]
    return [candidate for candidate in candidates if candidate and all(term.in_grammar for term in candidate)]
