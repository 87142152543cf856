"""A best-first search for each species' equation, in rounds, so that species can borrow each other's terms."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import nnls

from drybench.discovery.networks.compiled import term_values
from drybench.discovery.networks.equations import Equation, Fitter, Work
from drybench.discovery.networks.laws import Term
from drybench.discovery.networks.proposals import Library, propose
from drybench.discovery.networks.slopes import Slopes

_ROUNDS = 12
_FRONTIER = 12
_MOST_TERMS = 40
_MOST_COLUMNS = 500


class _Search:
    def __init__(self, fitter: Fitter, library: Library, rng: np.random.Generator) -> None:
        self.fitter, self.library, self.rng = fitter, library, rng
        self.best = fitter.fit([], fitter.flat_weights)
        self.frontier = [self.best]
        self.expanded: dict[tuple, float] = {}
        self.pool: list[Term] = []
        self.settled = False

    @property
    def exact(self) -> bool:
        return self.fitter.is_exact(self.best)

    def offer(self, equation: Equation) -> None:
        if equation.loss < np.inf:
            self.frontier.append(equation)
            if self.fitter.score(equation) < self.fitter.score(self.best):
                self.best = equation

    def seed(self, weights: np.ndarray, terms: Sequence[Term]) -> None:
        """Start from the least squares with physical signs, which finds terms that show only together."""
        fitter, own = self.fitter, self.fitter.species
        terms = list(dict.fromkeys(terms))
        signs = [-1.0 if own in term.needs else 1.0 for term in terms]
        either = [term for term in terms if term == Term((own,)) or (own in term.needs and term in self.best.terms)]
        terms, signs = terms + either, signs + [1.0] * len(either)
        columns = np.nan_to_num(term_values(terms, self.library.x) * weights, posinf=0, neginf=0)
        columns *= (signs / (np.linalg.norm(columns, axis=1) + 1e-300))[:, None]
        try:
            shares, _ = nnls(columns.T, fitter.target[0] * weights)
        except (RuntimeError, ValueError):  # It ran out of steps, or the slopes overflow.
            return
        fitter.work.spend(200 + columns.size * (0.01 + 0.0006 * np.count_nonzero(shares)))
        chosen = [terms[index] for index in np.argsort(-shares)[:_MOST_TERMS] if shares[index] > 0]
        self.offer(fitter.prune(fitter.fit(list(dict.fromkeys(chosen)), weights)))

    def mass_action_terms(self) -> list[Term]:
        """All of them for a small network; for a large one, those nearest to the species, and a sample."""
        count, own = len(self.library.x), self.fitter.species
        if count * (count + 3) / 2 < _MOST_COLUMNS:
            return self.library.monomials(range(count))
        near = {member for term in self.best.terms for member in term.species}
        sample = list(dict.fromkeys([*near, *self.rng.permutation(count).tolist()]))
        pairs = [Term(tuple(sorted((own, other)))) for other in sample[:_MOST_COLUMNS]]
        return pairs + [Term((other,)) for other in sample[:_MOST_COLUMNS]] + self.library.monomials(sample[:16])

    def climb(self, patience: int, curved: bool, until: float) -> None:
        """Expand the best open equations, until `patience` of them in a row have brought nothing."""
        fitter, idle = self.fitter, 0
        record = min(map(fitter.score, self.frontier), default=np.inf)
        while idle < (1 if self.exact else patience) and fitter.work.left > until:
            parent = self._next(curved)
            if parent is None:
                return
            children = [
                fitter.fit(terms, parent.weights, parent.loss)
                for terms in propose(fitter, parent, self.library, self.pool, curved, self.rng)
            ]
            idle += 1
            for child in sorted(children, key=fitter.score)[:4]:
                pruned = fitter.prune(child)
                self.offer(child if pruned.shape == parent.shape and pruned.loss > parent.loss - 0.05 else pruned)
                if fitter.score(pruned) < record - (0.004 if self.exact else 0.03):
                    record, idle = fitter.score(pruned), 0
        self.settled = self.exact and idle > 0 and (curved or not any(term.factors for term in self.best.terms))

    def restart(self) -> None:
        """Forget the open equations, and go on from part of the best one, fitted to part of the runs."""
        fitter, run = self.fitter, self.fitter.slopes.run
        share = self.rng.choice([0.0, 0.5, 0.8])
        kept = [term for term in self.best.terms if self.rng.random() < share]
        weights = fitter.flat_weights * np.where(self.rng.random(run.max() + 1) < 0.6, 1, 0.01)[run]
        self.frontier, self.expanded = [], {}
        self.offer(fitter.fit(kept, weights))

    def _next(self, curved: bool) -> Equation | None:
        distinct: dict[frozenset, Equation] = {}
        for equation in sorted(self.frontier, key=self.fitter.score):
            if equation.loss < self.expanded.get((equation.shape, curved), np.inf) - 0.1:
                distinct.setdefault(equation.shape, equation)
        if not distinct:
            return None
        parent, *self.frontier = list(distinct.values())[:_FRONTIER]
        self.expanded[parent.shape, curved] = parent.loss
        return parent


def find_equations(slopes: Slopes, work: Work, rng: np.random.Generator) -> list[tuple[Fitter, Equation]]:
    """The best equation found for each species, within the work allowed."""
    library = Library(slopes)
    searches = [_Search(Fitter(slopes, species, work), library, rng) for species in range(len(slopes.x))]
    for number in range(_ROUNDS):
        unsettled = sorted((search for search in searches if not search.settled), key=lambda s: s.best.misfit)
        for place, search in enumerate(unsettled):
            if work.left <= 0:
                break
            _share(search, searches)
            until = work.left * (1 - min(0.9, (0.4 if number < 2 else 0.8) / (len(unsettled) - place)))
            _play_round(search, number, until)
    for search in searches:
        if work.left > -1e6:
            _share(search, searches)
            _borrow(search)
    return [(search.fitter, search.best) for search in searches]


def _play_round(search: _Search, number: int, until: float) -> None:
    fitter = search.fitter
    if number == 0:
        search.climb(1, False, until)
    if not search.exact and (number < 3 or number % 2) and fitter.work.left > until:
        weights = search.best.weights if number % 2 else fitter.flat_weights
        search.seed(weights, [*search.mass_action_terms(), *search.pool, *search.best.terms])
    if number and not search.exact and search.pool:
        search.seed(fitter.flat_weights, [Term(), Term((fitter.species,)), *search.pool])
    if number >= 3 and number % 3 != 2 and not search.exact:
        search.restart()
    else:
        search.expanded.pop((search.best.shape, number > 0), None)
        search.frontier.append(search.best)
    search.climb(1 if number < 2 else 3, number > 0, until)


def _share(search: _Search, searches: Sequence[_Search]) -> None:
    """Give a search the other species' terms, those of the best fits first."""
    others = sorted((other for other in searches if other is not search), key=lambda other: other.best.misfit)
    pool: dict[tuple, Term] = {}
    for other in others:
        for term in other.best.terms:
            pool.setdefault((term.shape, *(round(3 * log) for factor in term.factors for log in factor.logs)), term)
    search.pool = list(pool.values())[:_MOST_COLUMNS]
    trusted = (other for other in others if other.best.misfit <= 10 * search.best.misfit)
    search.fitter.shared = {term.shape for other in trusted for term in other.best.terms if term.species}
    search.fitter.work.spend(3 * len(pool))


def _borrow(search: _Search) -> None:
    """Where other species' terms explain a species as well as its own, prefer them."""
    if search.pool and not all(term.shape in search.fitter.shared for term in search.best.terms if term.species):
        search.seed(search.best.weights, [Term(), Term((search.fitter.species,)), *search.pool])
