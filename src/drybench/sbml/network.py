"""The species and reactions of a model, without its rate laws."""

import math
from dataclasses import dataclass

import libsbml

from drybench.sbml.read import normalised_document
from drybench.sbml.species import Species


@dataclass(frozen=True)
class Reaction:
    id: str
    reactants: frozenset[str]
    products: frozenset[str]
    modifiers: frozenset[str]


@dataclass(frozen=True)
class Network:
    species: tuple[Species, ...]
    """In the order of a simulation's columns."""
    reactions: tuple[Reaction, ...]


def read_network(text: str) -> Network:
    document = normalised_document(text)
    return network_of(document.getModel())


def network_of(model: libsbml.Model) -> Network:
    reactions = (
        Reaction(
            reaction.getId(),
            _ids(reaction.getListOfReactants()),
            _ids(reaction.getListOfProducts()),
            _ids(reaction.getListOfModifiers()),
        )
        for reaction in model.getListOfReactions()
    )
    return Network(tuple(_species(model, species) for species in ordered_species(model)), tuple(reactions))


def ordered_species(model: libsbml.Model) -> list[libsbml.Species]:
    """File order, but with boundary species last."""
    return sorted(model.getListOfSpecies(), key=libsbml.Species.getBoundaryCondition)


def _species(model: libsbml.Model, species: libsbml.Species) -> Species:
    compartment = model.getCompartment(species.getCompartment())
    volume = compartment.getSize() if compartment is not None and compartment.isSetSize() else 1.0
    if species.isSetInitialAmount():
        concentration = species.getInitialAmount() / volume if volume else math.nan
    else:
        concentration = species.getInitialConcentration() if species.isSetInitialConcentration() else 0.0
    boundary, constant = species.getBoundaryCondition(), species.getConstant()
    return Species(species.getId(), concentration, boundary, constant, species.getCompartment(), volume)


def _ids(references: libsbml.ListOfSpeciesReferences) -> frozenset[str]:
    return frozenset(reference.getSpecies() for reference in references)
