"""Pictures of SciGym's experiments and submissions."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
import pandas as pd

from drybench.labs.contract import Request
from drybench.labs.views import Edge, Graph, Node, Plot, Trace
from drybench.sbml.network import Network, Reaction

_MOST_SPECIES = 24
_Verdict = Literal["hit", "miss", "false"]


def experiment_plot(request: Request, observation: pd.DataFrame, names: Mapping[str, str]) -> Plot:
    given = {} if request["action"] == "observe" else request["meta_data"]
    changes = {names.get(name, name): value for name, value in given.items()}
    if request["action"] == "knockout_species":
        title = "Knockout of " + ", ".join(name for name, value in changes.items() if value)
    else:
        title = "Start with " + ", ".join(f"{name} = {value:g}" for name, value in changes.items())
    return _plot(title if changes else "Observation", {"observed": observation}, names)


def trajectories_plot(truth: pd.DataFrame, submitted: pd.DataFrame, names: Mapping[str, str]) -> Plot:
    return _plot("Truth and submission", {"truth": truth, "submission": submitted}, names)


def network_graph(truth: Network, submitted: Network, names: Mapping[str, str]) -> Graph:
    """A reaction is a hit if its reactants and products match. Each of its modifiers has a verdict of its own."""
    true, found = _modifiers_by_reaction(truth.reactions), _modifiers_by_reaction(submitted.reactions)
    species = dict.fromkeys(one.id for one in truth.species + submitted.species)
    nodes, edges = [], []
    for number, key in enumerate(true | found, start=1):
        node, verdict = f"reaction {number}", _verdict(key in true, key in found)
        nodes.append(Node(node, "", "square"))
        edges += [Edge(name, node, verdict) for name in sorted(key[0])]
        edges += [Edge(node, name, verdict) for name in sorted(key[1])]
        ours, theirs = true.get(key, set()), found.get(key, set())
        edges += [Edge(name, node, _verdict(name in ours, name in theirs), "dot") for name in sorted(ours | theirs)]
        species |= dict.fromkeys(sorted(key[0] | key[1] | ours | theirs))
    return Graph("Reaction network", [Node(name, names.get(name, name)) for name in species] + nodes, edges)


def _modifiers_by_reaction(reactions: Sequence[Reaction]) -> dict[tuple[frozenset[str], frozenset[str]], set[str]]:
    modifiers: dict[tuple[frozenset[str], frozenset[str]], set[str]] = {}
    for reaction in reactions:
        modifiers.setdefault((reaction.reactants, reaction.products), set()).update(reaction.modifiers)
    return modifiers


def _verdict(true: bool, found: bool) -> _Verdict:
    return "hit" if true and found else "miss" if true else "false"


def _plot(
    title: str, tables: dict[Literal["observed", "truth", "submission"], pd.DataFrame], names: Mapping[str, str]
) -> Plot:
    """Of a large system, only the species that move most in the first table."""
    first = next(iter(tables.values())).iloc[:, :-1]
    shown = set(first.columns)
    if len(shown) > _MOST_SPECIES:
        title += f" (the {_MOST_SPECIES} of {len(shown)} species that change most)"
        shown = set((first.max() - first.min()).nlargest(_MOST_SPECIES).index)
    labels = _distinct_labels([name for name in first.columns if name in shown], names)
    traces = []
    for role, table in tables.items():
        values = table.to_numpy()
        for column, name in enumerate(table.columns[:-1]):
            if name in labels:
                finite = np.isfinite(values[:, column])
                traces.append(Trace(labels[name], values[finite, -1].tolist(), values[finite, column].tolist(), role))
    return Plot(title, "Time", "Concentration", traces)


def _distinct_labels(species: list[str], names: Mapping[str, str]) -> dict[str, str]:
    """Real names, with the id where two species share one: traces of one name would share a colour."""
    labels = [names.get(name, name) for name in species]
    return {
        name: label if labels.count(label) == 1 else f"{label} ({name})"
        for name, label in zip(species, labels, strict=True)
    }
