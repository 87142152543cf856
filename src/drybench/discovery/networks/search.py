"""A best-first search for each species' equation, in rounds, so that species can borrow each other's terms."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import nnls

from drybench.discovery.networks.compiled import term_values
from drybench.discovery.networks.equations import PRICE, Equation, Fitter, Work
from drybench.discovery.networks.laws import Term
from drybench.discovery.networks.library import Library
from drybench.discovery.networks.proposals import propose
from drybench.discovery.networks.slopes import Slopes

_ROUNDS = 70
# A high price keeps equations short, so that wrong terms are mended and not patched with further ones.
_MARKUPS = (2, 2, 1, 3, 2, 1, 4)
_FRONTIER = 12
_MOST_TERMS = 40
_MOST_COLUMNS = 500


class Search:
    """The equations tried for one species."""

    def __init__(self, fitter: Fitter, library: Library, rng: np.random.Generator, pool: Sequence[Term] = ()) -> None:
        self.fitter, self.library, self.rng = fitter, library, rng
        self.best = fitter.fit([], fitter.flat_weights)
        self.frontier = [self.best]
        self.expanded: dict[tuple, float] = {}
        self.pool = list(pool)
        """The other species' terms."""
        self.idle_rounds = 0

    @property
    def exact(self) -> bool:
        return self.fitter.is_exact(self.best)

    @property
    def settled(self) -> bool:
        if self.exact:
            return self.idle_rounds >= (2 if any(term.factors for term in self.best.terms) else 0)
        close = self.fitter.is_exact(self.best, outliers=0.08) and len(self.best.terms) < 10
        return self.idle_rounds >= (3 if close else 35)

    def play_round(self, number: int, until: float) -> None:
        """Work on the equation until the work left falls to `until`, or nothing more comes of it."""
        fitter, before = self.fitter, self.fitter.score(self.best, PRICE)
        close = self.best.misfit < 30 * fitter.least_misfit and len(self.best.terms) < 8
        fitter.price = PRICE if close else PRICE * _MARKUPS[number % len(_MARKUPS)]
        if number == 0:
            self.climb(1, False, until)
        if not self.exact and (number < 3 or number % 4 == 1) and fitter.work.left > until:
            weights = self.best.weights if number % 2 else fitter.flat_weights
            self.seed(weights, [*self.mass_action_terms(), *self.pool, *self.best.terms])
        if number and self.pool and (self.idle_rounds == 0 or number % 3 == 0):
            self.borrow(self.best.weights if self.exact else fitter.flat_weights)
        if self.idle_rounds and number > 1 and (self.idle_rounds % 4 or self.exact):
            self._start_afresh(until)
        else:
            self.expanded.pop((self.best.shape, number > 0), None)
            self.frontier.append(self.best)
        self.climb(1 if number < 2 else 2, number > 0, until)
        improved = fitter.score(self.best, PRICE) < before - (0.01 if self.exact else 0.1)
        self.idle_rounds = 0 if improved or number == 0 else self.idle_rounds + 1

    def offer(self, equation: Equation) -> None:
        if equation.loss < np.inf:
            self.frontier.append(equation)
            if self.fitter.score(equation, PRICE) < self.fitter.score(self.best, PRICE):
                self.best = equation

    def try_terms(self, terms: Sequence[Term], weights: np.ndarray) -> None:
        self.offer(self.fitter.prune(self.fitter.fit(list(dict.fromkeys(terms)), weights)))

    def borrow(self, weights: np.ndarray) -> None:
        self.seed(weights, [Term(), Term((self.fitter.species,)), *self.pool])

    def seed(self, weights: np.ndarray, terms: Sequence[Term]) -> None:
        """Start from the least squares with physical signs, which finds terms that show only together."""
        fitter, own = self.fitter, self.fitter.species
        terms = list(dict.fromkeys(terms))
        signs = [-1.0 if own in term.needs else 1.0 for term in terms]
        growth = [term for term in (Term((own,)), *self.best.terms) if own in term.needs]
        terms, signs = terms + growth, signs + [1.0] * len(growth)
        columns = np.nan_to_num(term_values(terms, self.library.x) * weights, posinf=0, neginf=0)
        columns *= (signs / (np.linalg.norm(columns, axis=1) + 1e-300))[:, None]
        try:
            shares, _ = nnls(columns.T, fitter.target[0] * weights)
        except (RuntimeError, ValueError):  # It ran out of steps, or the slopes overflow.
            return
        fitter.work.spend(200 + columns.size * (0.015 + 0.0008 * np.count_nonzero(shares)))
        self.try_terms([terms[index] for index in np.argsort(-shares)[:_MOST_TERMS] if shares[index] > 0], weights)

    def mass_action_terms(self) -> list[Term]:
        """All of them for a small network; for a large one, those nearest to the species, and a sample."""
        count, own = len(self.library.x), self.fitter.species
        if count * (count + 3) / 2 < _MOST_COLUMNS:
            return self.library.monomials(range(count))
        near = {member for term in self.best.terms for member in term.species}
        sample = list(dict.fromkeys([*near, *self.rng.permutation(count).tolist()]))[: _MOST_COLUMNS // 2]
        pairs = [Term(tuple(sorted((own, other)))) for other in sample]
        return pairs + [Term((other,)) for other in sample] + self.library.monomials(sample[:16])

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
                gained_nothing = pruned.shape <= parent.shape and fitter.score(pruned) > fitter.score(parent) - 0.01
                self.offer(child if gained_nothing else pruned)
                if fitter.score(pruned) < record - (0.004 if self.exact else 0.03):
                    record, idle = fitter.score(pruned), 0

    def detour(self, fitter: Fitter, start: Sequence[Term], until: float) -> Equation:
        """The best equation of a short search on another view of the slopes."""
        other = Search(fitter, self.library, self.rng, self.pool)
        other.try_terms(start, fitter.flat_weights)
        other.frontier = other.frontier[-1:]
        other.climb(2, True, until)
        return other.best

    def _start_afresh(self, until: float) -> None:
        """Forget the open equations, and go on from what an easier view of the slopes suggests."""
        fitter, rng, slopes = self.fitter, self.rng, self.fitter.slopes
        share = rng.choice([0.0, 0.5, 0.8])
        terms = [term for term in self.best.terms if rng.random() < share]
        weights, halfway = fitter.flat_weights, (until + fitter.work.left) / 2
        view = 0 if self.exact else rng.choice(5, p=[0.1, 0.25, 0.25, 0.2, 0.2])
        if view == 1:
            found = self.detour(fitter.blurred(0.03 * fitter.target[3]), terms, halfway)
        elif view == 2:
            # Runs that are alike in one species tend to need only some of the terms.
            levels = np.bincount(slopes.run, np.log(np.abs(rng.choice(slopes.x)) + 1e-30)) / np.bincount(slopes.run)
            levels *= rng.choice([-1, 1])
            ignored = (levels > np.quantile(levels, 0.4))[slopes.run]
            found = self.detour(fitter.blurred(1e3 * ignored * fitter.target[2:].sum(axis=0)), terms, halfway)
        elif view == 3:
            found = self.detour(fitter.with_decay(rng.choice([1, 10])), [], halfway)
        elif view == 4:
            crowded = (self.library.crowded(term, fitter.species, rng) for term in self.best.terms[:6])
            terms = list({term.order: term for term in crowded if term.in_grammar}.values())
        if 0 < view < 4:
            terms, weights = [*found.terms, Term((fitter.species,))], np.maximum(found.weights, weights)
        self.frontier, self.expanded = [], {}
        fitted = fitter.fit(list(dict.fromkeys(terms)), weights)
        self.offer(fitter.prune(fitted) if view == 4 else fitted)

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


def search_equations(slopes: Slopes, laws: np.ndarray, work: Work, rng: np.random.Generator) -> list[Search]:
    """Search for every species' equation, within the work allowed."""
    library = Library(slopes)
    searches = [Search(Fitter(slopes, species, work), library, rng) for species in range(len(slopes.x))]
    for number in range(_ROUNDS):
        unsettled = sorted((search for search in searches if not search.settled), key=lambda s: s.best.misfit)
        for place, search in enumerate(unsettled):
            if work.left <= 0:
                break
            _share(search, searches)
            if not search.exact and (number < 4 or number % 5 == 0):
                _balance(search, searches, laws)
            search.play_round(number, work.left * (1 - (0.35 if number < 2 else 0.6) / (len(unsettled) - place)) - 2e4)
    for search in searches:
        if work.left > -1e6:
            _share(search, searches)
            search.fitter.price = PRICE
            if not search.exact:
                _balance(search, searches, laws)
            if not all(term.shape in search.fitter.shared for term in search.best.terms if term.species):
                search.borrow(search.best.weights)
    return searches


def local_equations(searches: Sequence[Search], near: np.ndarray, curved: bool, work: Work) -> list[Equation]:
    """The exact equations, and for the other species ones that hold at least at the states marked `near`."""
    equations = [search.best for search in searches]
    inexact = [search for search in searches if not search.exact]
    for place, search in enumerate(inexact):
        if work.left <= 0:
            break
        until = work.left * (1 - 1 / (len(inexact) - place))
        fitter = search.fitter.blurred(np.where(near, 1e-4, 3.0) * search.fitter.target[2:].sum(axis=0))
        fitter.work, fitter.price, fitter.shared = work, PRICE, set()
        local = Search(fitter, search.library, search.rng, search.pool)
        local.seed(fitter.flat_weights, [*search.mass_action_terms(), *search.pool, *search.best.terms])
        if curved:
            local.try_terms(search.best.terms, np.minimum(search.best.weights, 1 / fitter.target[1]))
            local.climb(2, True, until)
        equations[fitter.species] = local.best
    return equations


def _balance(search: Search, searches: Sequence[Search], laws: np.ndarray) -> None:
    """If a species is conserved together with solved ones only, its terms are theirs."""
    own, unsolved = search.fitter.species, np.flatnonzero([not other.exact for other in searches])
    if not laws[:, own].any():
        return
    law = np.linalg.lstsq(laws[:, unsolved].T, 1.0 * (unsolved == own), rcond=None)[0] @ laws
    if np.allclose(law[unsolved], unsolved == own):
        partners = [searches[index] for index in np.flatnonzero(np.abs(law) > 1e-6).tolist() if index != own]
        terms = list(dict.fromkeys(term for partner in partners for term in partner.best.terms))
        if len(terms) <= 2 * _MOST_TERMS:
            search.try_terms(terms, search.fitter.flat_weights)


def _share(search: Search, searches: Sequence[Search]) -> None:
    """Give a search the other species' terms, those of the best fits first."""
    others = sorted((other for other in searches if other is not search), key=lambda other: other.best.misfit)
    pool: dict[tuple, Term] = {}
    for other in others:
        for term in other.best.terms:
            pool.setdefault((term.shape, *(round(3 * log) for factor in term.factors for log in factor.logs)), term)
    search.pool = list(pool.values())[:_MOST_COLUMNS]
    trusted = (other for other in others if other.best.misfit <= 10 * search.best.misfit)
    search.fitter.shared = {term.shape for other in trusted for term in other.best.terms if term.species}
    search.fitter.work.spend(6 * len(pool))
