"""Fluxes grouped into reactions as modellers usually write them. No choice here changes a trajectory."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from drybench.discovery.networks.compiled import term_values
from drybench.discovery.networks.laws import Term
from drybench.discovery.networks.model import Network, Reaction
from drybench.discovery.networks.slopes import Run, moving_rows


def as_written(network: Network, run: Run, reservoirs: Mapping[str, float]) -> Network:
    """`run` tells which way a reversible reaction goes; `reservoirs` gives the fixed species' concentrations."""
    fluxes = network.reactions
    steps = {flux[:2] for flux in fluxes if flux.reactants and flux.products}
    binds_reversibly = any(len(left) > len(right) and (right, left) in steps for left, right in steps)
    waiting, reactions = list(zip(fluxes, _totals(network, run), strict=True)), []
    while waiting:
        one, total = waiting.pop(0)
        for other, other_total in waiting:
            if _is_reverse(one, other, binds_reversibly):
                waiting.remove((other, other_total))
                one = _joined(one, other) if _is_forward(one, total, other_total) else _joined(other, one)
                break
        reactions.append(one)
    if any(len(left) > len(right) for left, right in steps) and not any(term.factors for term in network.terms):
        reactions = [_with_catalyst(reaction) for reaction in reactions]
    return replace(network, reactions=_with_reservoirs(reactions, reservoirs))


def _totals(network: Network, run: Run) -> np.ndarray:
    """The amount that each flux carries in the run, corrected so that together they give the change observed."""
    rows = moving_rows(run, 100)
    rates = np.abs(term_values(network.terms, run.values[rows].T) * network.constants[:, None])
    totals = np.nan_to_num(rates[:, 1:] @ np.diff(run.times[rows]), posinf=0)
    sizes = np.abs(run.values).max(axis=0) + 1e-7 * np.abs(network.effects) @ totals + 1e-100
    design = network.effects * totals / sizes[:, None]
    gaps = (run.values[-1] - run.values[0]) / sizes - design.sum(axis=1)
    shares = np.linalg.lstsq(np.vstack([design, 0.01 * np.eye(len(totals))]), np.r_[gaps, 0 * totals], rcond=None)[0]
    return totals * (1 + shares)


def _is_reverse(one: Reaction, other: Reaction, binds_reversibly: bool) -> bool:
    if (one.reactants, one.products) != (other.products, other.reactants):
        return False
    first, second = sorted((one, other), key=lambda flux: len(flux.reactants))
    made, lost = first.terms[0], second.terms[0]
    if not first.reactants:  # Logistic growth is one reaction.
        return bool(set(first.products) & set(made.order)) and lost == made.times(Term(first.products))
    if made.factors or lost.factors:  # So are both directions of one enzyme.
        return made.shape[1] == lost.shape[1]
    return one.modifiers == other.modifiers and (len(second.reactants) > 1 or bool(one.modifiers) or binds_reversibly)


def _is_forward(flux: Reaction, total: float, reverse_total: float) -> bool:
    """Growth is written forwards, and other steps the way that they run or, at rest, as binding."""
    if not (flux.reactants and flux.products):
        return not flux.reactants
    if abs(total - reverse_total) <= 1e-7 * abs(total):
        return len(flux.reactants) >= len(flux.products)
    return total > reverse_total


def _joined(forward: Reaction, backward: Reaction) -> Reaction:
    return forward._replace(
        constants=(*forward.constants, -backward.constants[0]), terms=forward.terms + backward.terms
    )


def _with_catalyst(reaction: Reaction) -> Reaction:
    """In a network of elementary steps, the enzyme of a conversion stands on both sides."""
    if len(reaction.reactants) == len(reaction.modifiers) == len(reaction.terms) == 1 and reaction.products:
        return reaction._replace(
            reactants=(*reaction.reactants, *reaction.modifiers), products=(*reaction.products, *reaction.modifiers)
        )
    return reaction


def _with_reservoirs(reactions: list[Reaction], reservoirs: Mapping[str, float]) -> tuple[Reaction, ...]:
    """No experiment can move a fixed species. By custom a sink is set to 0 and a source to 1."""
    zeros, ones = ([name for name, value in reservoirs.items() if value == wanted] for wanted in (0, 1))
    source, sink = None, zeros[0] if len(zeros) == 1 else None
    if len(reservoirs) == 1:
        if zeros or len({reaction.products for reaction in reactions if not reaction.reactants}) == 1:
            source = next(iter(reservoirs))
    elif len(ones) == 1 and sink:
        source = ones[0]
    elif len(ones) == len(reservoirs) == 2:
        source, sink = ones
    return tuple(
        reaction._replace(reservoirs=(None if reaction.reactants else source, None if reaction.products else sink))
        for reaction in reactions
    )
