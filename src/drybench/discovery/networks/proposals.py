"""Changes to an equation that are worth fitting, picked by linear projection from many thousands."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import combinations, combinations_with_replacement
from typing import NamedTuple

import numpy as np

from drybench.discovery.networks import laws
from drybench.discovery.networks.compiled import term_values
from drybench.discovery.networks.equations import UNPHYSICAL, Equation, Fitter, factor_cost, term_cost
from drybench.discovery.networks.laws import BINDING, NONE, Factor, Term, binding, distinct_factors, swap_factor
from drybench.discovery.networks.slopes import Slopes

_SHORTLIST = 8
_MOST_ATOMS = 12
_MOST_PAIRED = 110

Terms = tuple[Term, ...]


class Shelf(NamedTuple):
    """Terms with their values at every state."""

    terms: list[Term]
    values: np.ndarray
    costs: np.ndarray

    @classmethod
    def of(cls, terms: Sequence[Term], x: np.ndarray) -> "Shelf":
        values = np.nan_to_num(term_values(terms, x), copy=False, posinf=0, neginf=0)
        costs = [term_cost(term) - 1 + sum(map(factor_cost, term.factors)) for term in terms]
        return cls(list(terms), values, np.array(costs))

    @classmethod
    def joined(cls, shelves: Sequence["Shelf"]) -> "Shelf":
        terms, values, costs = zip(*shelves, strict=True)
        return cls([term for some in terms for term in some], np.vstack(values), np.concatenate(costs))


class Library:
    """The building blocks of terms, on grids of constants that span the data."""

    def __init__(self, slopes: Slopes) -> None:
        self.x = slopes.x
        self.scales = slopes.scales
        self.linear = Shelf.of([Term(), *(Term((species,)) for species in range(len(self.x)))], self.x)
        self._curves: dict[int, Shelf] = {}
        self._rivals: dict[tuple[int, int], Shelf] = {}

    @cached_property
    def levels(self) -> list[list[float]]:
        """For each species, concentrations at which a response to it might turn."""
        levels = []
        for row, scale in zip(self.x, self.scales, strict=True):
            seen = row[row > 1e-5 * scale]
            low, high = np.quantile(seen, [0.05, 0.93]) if len(seen) else (scale, scale)
            levels.append(np.geomspace(low, high, 5).tolist())
        return levels

    def curves(self, species: int) -> Shelf:
        """Saturating, sigmoid and other responses to one species."""
        if species not in self._curves:
            levels, terms = self.levels[species], []
            for level in levels:
                binding = (Factor.of(BINDING, species, level),)
                terms += [Term((), binding), Term((species,), binding)]
            rest = [(kind, level, 3.0) for kind in (laws.ACTIVATION, laws.REPRESSION) for level in levels]
            rest += [(laws.POWER, 0.7), (laws.PLATEAU, levels[2]), (laws.DECAY, levels[3]), (laws.GOMPERTZ, levels[4])]
            if levels[0] < 1 < 100 * levels[4]:  # It may be the active fraction of a total of 1.
                rest += [(laws.REMAINDER, constant, 1.0) for constant in (0.01, 0.1)]
            terms += [Term((), (Factor.of(kind, species, *constants),)) for kind, *constants in rest]
            self._curves[species] = Shelf.of(terms, self.x)
        return self._curves[species]

    def rivals(self, one: int, other: int) -> Shelf:
        """Denominators in which two species compete."""
        if (one, other) not in self._rivals:
            atoms, first, second = ((one, NONE), (other, NONE)), np.log(self.levels[one]), np.log(self.levels[other])
            places = ((0, 0), (0, 2), (2, 0), (2, 2), (2, 3), (3, 2))
            factors = [Factor(BINDING, atoms, (float(first[i]), float(second[j]))) for i, j in places]
            self._rivals[one, other] = Shelf.of([Term((), (factor,)) for factor in factors], self.x)
        return self._rivals[one, other]

    def crowded(self, term: Term, first: int, rng: np.random.Generator) -> Term:
        """The term's substrates over a denominator in which many species compete, for a fit to thin out."""
        others = rng.permutation(len(self.x)).tolist()
        members = list(dict.fromkeys([first, *sorted(term.species), *others]))[:_MOST_ATOMS]
        logs = {
            (i, NONE): math.log(self.levels[i][3 if i in term.species else 4]) + rng.normal(0, 0.3) for i in members
        }
        return Term(tuple(sorted(term.needs))).times(binding(logs))

    def monomials(self, species: Sequence[int]) -> list[Term]:
        return [Term(order) for degree in range(3) for order in combinations_with_replacement(sorted(species), degree)]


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
        stems = {
            Term(): 0,
            **{Term(order): 0 for i in shortlist for order in ((i,), tuple(sorted((i, fitter.species))))},
        }
        added += whole.best(Shelf.of(list(stems), x), endings, 4, known | {term.shape for _, term in added})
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
    stems = [stem for term in terms if term.factors for stem in (*_stems(term), Term((), term.factors))]
    return list(dict.fromkeys([stem for stem in stems if stem.factors] + [t for t in terms if len(t.order) > 1]))


def _stems(term: Term) -> Iterator[Term]:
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
        projection = _Projection(fitter, equation, equation.tangents[kept], squares)
        stems = Shelf.of(list(dict.fromkeys(_stems(term))), library.x)
        for place, (score, new) in enumerate(projection.best(stems, endings, 3, set(equation.shape))):
            ranked.append((score - fitter.price * stems.costs[0] + 0.05 * place, (*others, new)))
    return [candidate for _, candidate in sorted(ranked)[:6]]


def _refinements(whole: _Projection, equation: Equation, library: Library, shortlist: Sequence[int]) -> list[Terms]:
    """The equation with one factor made richer or simpler."""
    terms, x = equation.terms, library.x
    candidates, changes, directions = [], [], []
    for factor in distinct_factors(terms):
        holders = [index for index, term in enumerate(terms) if factor in term.factors]
        candidates += [_swap(terms, factor, new) for new in _simpler(factor, library)]
        flux = equation.constants[holders] @ equation.tangents[holders]
        value = term_values([Term((), (factor,))], x)[0]
        if np.quantile(value, 0.25) > 0.7 * value.max():
            candidates.append(_swap(terms, factor, Term()))
        for richer, change in _richer(factor, value, library, shortlist):
            changes.append((factor, richer))
            directions.append(flux * change)
    for index, term in enumerate(terms):
        if len(term.factors) > 1 and (merged := _merged(term)):
            candidates.append((*terms[:index], merged, *terms[index + 1 :]))
    for index, term in enumerate(terms):
        if term.factors and whole.fitter.is_exact(equation, outliers=0.1):
            candidates += [(*terms[:index], *terms[index + 1 :], *pair) for pair in _complements(term)]
    if changes:
        shelf = Shelf([Term((whole.fitter.species,))] * len(changes), np.array(directions), np.zeros(len(changes)))
        scores = whole.scores(Shelf.of([Term()], x), shelf)[0]
        best = {}
        for index in np.argsort(scores)[:12].tolist():
            factor, richer = changes[index]
            if scores[index] < -whole.fitter.price / 3:
                best.setdefault((factor, richer.shape), _swap(terms, factor, richer))
        candidates += list(best.values())[:3]
    return [candidate for candidate in candidates if candidate and all(term.in_grammar for term in candidate)]


def _richer(
    factor: Factor, value: np.ndarray, library: Library, shortlist: Sequence[int]
) -> Iterator[tuple[Term, np.ndarray]]:
    """Replacements for a binding factor, each with the relative change that it starts to make."""
    if factor.kind != BINDING:
        return
    x, bound = library.x, sorted(factor.species)
    atoms = [(member, NONE) for member in shortlist]
    atoms += sorted({(min(a, b), max(a, b)) for a in bound for b in shortlist})
    for a, b in atoms:
        if (a, b) not in factor.atoms and len(factor.atoms) < _MOST_ATOMS:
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


def _simpler(factor: Factor, library: Library) -> Iterator[Term]:
    species = factor.atoms[0][0]
    if factor.kind == BINDING and len(factor.atoms) > 1:
        shares = term_values([Term(tuple(m for m in atom if m != NONE), (factor,)) for atom in factor.atoms], library.x)
        weakest = int(np.argmin(np.abs(shares).mean(axis=1) / np.exp(factor.logs)))
        atoms, logs = (part[:weakest] + part[weakest + 1 :] for part in (factor.atoms, factor.logs))
        yield Term((), (Factor(BINDING, atoms, logs),))
    elif factor.kind in (laws.PLATEAU, laws.DECAY) or (
        factor.is_exponent(1) and len(factor.logs) == 2 and abs(factor.logs[1]) < 0.4
    ):
        rises = factor.kind in (laws.ACTIVATION, laws.PLATEAU)
        yield Term((species,) * rises, (Factor(BINDING, factor.atoms[:1], factor.logs[:1]),))


def _complements(term: Term) -> Iterator[Terms]:
    """The term as a difference, since a falling curve is 1 less a rising one."""
    for factor in term.factors:
        species, others = factor.atoms[0][0], tuple(other for other in term.factors if other != factor)
        if factor.kind in (laws.ACTIVATION, laws.REPRESSION):
            mirrored = factor._replace(kind=laws.ACTIVATION + laws.REPRESSION - factor.kind)
            yield Term(term.order, others), Term(term.order, others).times(Term((), (mirrored,)))
        elif factor.kind == BINDING and factor.atoms == ((species, NONE),) and species not in term.order:
            yield Term(term.order, others), term.times(Term((species,)))


def _merged(term: Term) -> Term | None:
    """The term with one denominator in place of several."""
    bindings = [factor for factor in term.factors if factor.kind == BINDING]
    if len(bindings) < 2:
        return None
    logs = dict(pair for factor in bindings for pair in zip(factor.atoms, factor.logs, strict=True))
    return Term(term.order, tuple(factor for factor in term.factors if factor.kind != BINDING)).times(binding(logs))


def _swap(terms: Terms, old: Factor, new: Term) -> Terms:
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
