"""Fluxes grouped into reactions as modellers usually write them. No choice here changes a trajectory."""

from collections.abc import Mapping, Sequence

import numpy as np

from drybench.discovery.networks.compiled import term_values
from drybench.discovery.networks.laws import Term
from drybench.discovery.networks.model import Reaction
from drybench.discovery.networks.slopes import Run, moving_rows


def as_written(fluxes: Sequence[Reaction], run: Run, reservoirs: Mapping[str, float]) -> tuple[Reaction, ...]:
    """`run` tells which way a reversible reaction goes; `reservoirs` gives the fixed species' concentrations."""
    rows = moving_rows(run, 100)
    values = term_values([flux.terms[0] for flux in fluxes], run.values[rows].T)
    totals = (values[:, 1:] @ np.diff(run.times[rows])) * [flux.constants[0] for flux in fluxes]
    waiting = [fluxes[index] for index in np.argsort(-np.nan_to_num(totals), kind="stable")]
    reactions = []
    while waiting:
        forward = waiting.pop(0)
        backward = next((other for other in waiting if _is_reverse(forward, other, fluxes)), None)
        if backward is not None:
            waiting.remove(backward)
            forward = _joined(*sorted((forward, backward), key=_direction_rank))
        reactions.append(forward)
    return _with_reservoirs(reactions, reservoirs)


def _is_reverse(one: Reaction, other: Reaction, fluxes: Sequence[Reaction]) -> bool:
    if (one.reactants, one.products) != (other.products, other.reactants):
        return False
    first, second = sorted((one, other), key=lambda flux: len(flux.reactants))
    made, lost = first.terms[0], second.terms[0]
    if not first.reactants:  # Logistic growth is one reaction.
        return bool(set(first.products) & set(made.order)) and lost == made.times(Term(first.products))
    if made.factors or lost.factors:  # So are both directions of one enzyme.
        return made.factors == lost.factors
    if one.modifiers != other.modifiers:
        return False
    return len(second.reactants) > 1 or bool(one.modifiers)


def _direction_rank(flux: Reaction) -> int:
    """Growth and binding are written forwards."""
    return -len(flux.reactants) if flux.reactants and flux.products else len(flux.reactants)


def _joined(forward: Reaction, backward: Reaction) -> Reaction:
    return forward._replace(
        constants=(*forward.constants, -backward.constants[0]), terms=forward.terms + backward.terms
    )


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
