"""Networks that someone proposes in words, and their constants."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import nnls

from drybench.discovery.networks.calibration import calibrate_to_runs
from drybench.discovery.networks.compiled import term_values
from drybench.discovery.networks.equations import Fitter, Work
from drybench.discovery.networks.laws import ACTIVATION, BINDING, MAX_FACTORS, MAX_ORDER, REPRESSION, Factor, Term
from drybench.discovery.networks.model import Network, Reaction
from drybench.discovery.networks.slopes import Run, Slopes, estimate_slopes
from drybench.errors import UserError, unknown_name

_CURVES = {"saturate": BINDING, "inhibit": BINDING, "activate": ACTIVATION, "repress": REPRESSION}
_LINE = re.compile(r"([^:<>]*?)(<?->)([^:<>]*)(?::(.*))?")


@np.errstate(all="ignore")
def fit_hypothesis(blank: Network, lines: Sequence[str], runs: Sequence[Run], effort: float = 1.0) -> Network:
    """The reactions of `read_reactions`, with their constants fitted to the slopes and then to all the runs."""
    slopes = estimate_slopes(runs, 500)
    network = _start_from_slopes(read_reactions(blank, lines, slopes.scales), slopes)
    return calibrate_to_runs(network, runs, slopes, Work(3e6 * effort))


def read_reactions(blank: Network, lines: Sequence[str], scales: np.ndarray) -> Network:
    """Unfitted reactions from lines such as `A + 2 B <-> C` or `S -> P: E * saturate(S) * inhibit(I)`."""

    def position(name: str) -> int:
        if name not in blank.species:
            raise UserError(f"reaction '{line}': {unknown_name('species', name, blank.species)}")
        return blank.species.index(name)

    def side(text: str) -> tuple[int, ...]:
        members = (
            re.fullmatch(r"([1-9]?)\s*(.*)", part.strip(), re.DOTALL) for part in text.split("+") if part.strip()
        )
        return tuple(sorted(position(one[2]) for one in members if one for _ in range(int(one[1] or 1))))

    def part(text: str) -> Term:
        if not (call := re.fullmatch(r"(\w+)\s*\(\s*(\w+)\s*\)", text)):
            return Term(() if text == "1" else (position(text),))
        if call[1] not in _CURVES:
            raise UserError(f"reaction '{line}': {unknown_name('function', call[1], _CURVES)}")
        kind, species = _CURVES[call[1]], position(call[2])
        level = 0.3 * scales[species] * (1 + 0.1 * len(reactions))  # Equal factors would share their constants.
        factor = Factor.of(kind, species, *([level] if kind == BINDING else [level, 2.0]))
        return Term((species,) * (call[1] == "saturate"), (factor,))

    reactions: list[Reaction] = []
    for line in filter(None, map(str.strip, lines)):
        found = _LINE.fullmatch(line)
        if not found or (found[2] == "<->" and found[4]):
            raise UserError(f"reaction '{line}': write 'A + B -> C', 'A + B <-> C' or 'A -> B: law'")
        left, right = side(found[1]), side(found[3])
        law = Term(() if found[4] else left)
        for text in found[4].split("*") if found[4] else ():
            law = law.times(part(text.strip()))
        terms = (law, Term(right)) if found[2] == "<->" else (law,)
        if not all(term.in_grammar for term in terms):
            raise UserError(f"reaction '{line}': a law has at most {MAX_ORDER} species and {MAX_FACTORS} functions")
        reactions.append(Reaction(left, right, (1.0, -1.0)[: len(terms)], terms))
    if not reactions:
        raise UserError("there are no reactions to fit")
    return replace(blank, reactions=tuple(reactions))


def _start_from_slopes(network: Network, slopes: Slopes) -> Network:
    """Each term's curve comes from the species that it fits best, and its rate constant from all of them."""
    fitted = []
    for species, effects in enumerate(network.effects):
        fitter, used = Fitter(slopes, species, Work(0)), np.flatnonzero(effects)
        fitted.append((fitter.fit([network.terms[index] for index in used], fitter.flat_weights), used))
    terms = list(network.terms)
    for equation, used in sorted(fitted, key=lambda pair: -pair[0].misfit):
        for index, term in zip(used, equation.terms, strict=True):
            terms[index] = term
    weights = np.array([equation.weights for equation, _ in fitted])
    fluxes = term_values(terms, slopes.x).T * network.constants
    design = np.nan_to_num(network.effects[:, None] * weights[:, :, None] * fluxes).reshape(-1, len(terms))
    norms, target = np.linalg.norm(design, axis=0) + 1e-100, (slopes.rates * weights).ravel()
    sizes = np.maximum(nnls(design / norms, target, maxiter=100 * len(terms))[0], 0.01) / norms
    return network.with_terms(sizes * network.constants, terms)
