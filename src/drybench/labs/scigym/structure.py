"""Scores of a reaction network against the true one."""

from collections.abc import Callable, Hashable, Iterable, Set
from itertools import combinations, product

import numpy as np

from drybench.labs.contract import Scores
from drybench.sbml.network import Network, Reaction

Keys = Callable[[Reaction], Iterable[Hashable]]

_REACTION_KEYS: dict[str, Keys] = {
    "rpm": lambda reaction: [(reaction.reactants, reaction.products, reaction.modifiers)],
    "rp": lambda reaction: [(reaction.reactants, reaction.products)],
}
_EDGE_KEYS: dict[str, Keys] = {
    "species_edges_undirected": lambda reaction: combinations(
        sorted(reaction.reactants | reaction.products | reaction.modifiers), 2
    ),
    "reactant_product": lambda reaction: product(reaction.reactants, reaction.products),
    "reactant_modifier": lambda reaction: product(reaction.reactants, reaction.modifiers),
    "modifier_product": lambda reaction: product(reaction.modifiers, reaction.products),
}


def structure_scores(truth: Network, submitted: Network, partial: Network) -> Scores:
    """RMS, on the reactions that the partial model lacks, and NTS, on the edges of the whole models."""
    scores: Scores = {}
    for name, keys in _REACTION_KEYS.items():
        given = _collect(partial, keys)
        scores |= _agreement(name, _collect(truth, keys) - given, _collect(submitted, keys) - given)
    for name, keys in _EDGE_KEYS.items():
        true_edges = _collect(truth, keys)
        agreement = _agreement(name, true_edges, _collect(submitted, keys))
        scores |= agreement if true_edges else dict.fromkeys(agreement)
    return scores


def graph_edit_distance(truth: Network, submitted: Network) -> int:
    """The fewest insertions and deletions of species, reactions and (role, species) links between two networks.

    Species are matched by id, so only the reactions need pairing, and the best pairing is an assignment problem.
    """
    from scipy.optimize import linear_sum_assignment

    ours, theirs = ([links(reaction) for reaction in network.reactions] for network in (truth, submitted))
    shared = np.array([[len(one & other) for other in theirs] for one in ours]).reshape(len(ours), len(theirs))
    rows, columns = linear_sum_assignment(shared, maximize=True)
    kept = len(rows) + int(shared[rows, columns].sum())
    species = {one.id for one in truth.species} ^ {one.id for one in submitted.species}
    return len(species) + sum(1 + len(one) for one in ours + theirs) - 2 * kept


def links(reaction: Reaction) -> set[tuple[str, str]]:
    roles = {"reactant": reaction.reactants, "product": reaction.products, "modifier": reaction.modifiers}
    return {(role, name) for role, names in roles.items() for name in names}


def _collect(network: Network, keys: Keys) -> set[Hashable]:
    return {key for reaction in network.reactions for key in keys(reaction)}


def _agreement(name: str, true: Set[Hashable], found: Set[Hashable]) -> Scores:
    hits = len(true & found)
    return {
        f"{name}_precision": hits / max(len(found), 1),
        f"{name}_recall": hits / max(len(true), 1),
        f"{name}_f1": 2 * hits / max(len(true) + len(found), 1),
    }
