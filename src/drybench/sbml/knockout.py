"""Models with species taken out."""

from collections.abc import Set

import libsbml

from drybench.sbml.network import network_of


def knock_out(model: libsbml.Model, species_ids: Set[str]) -> None:
    """Hold these species at 0. Reactions that consume or produce them go; those that they only modify stay."""
    for index, reaction in reversed(list(enumerate(network_of(model).reactions))):
        if (reaction.reactants | reaction.products) & species_ids:
            model.removeReaction(index)
    for name in species_ids:
        model.removeRuleByVariable(name)
        for event in model.getListOfEvents():
            event.removeEventAssignment(name)
        species = model.getSpecies(name)
        species.setConstant(True)
        species.setInitialAmount(0.0)
