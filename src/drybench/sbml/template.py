"""A model taken apart into what must be compiled and the constants that can be set afterwards."""

from dataclasses import dataclass

import libsbml

from drybench.sbml.network import ordered_species
from drybench.sbml.read import normalised_document


@dataclass(frozen=True)
class Template:
    text: str
    """Normalised SBML, the same for all models that differ only in the constants below."""
    species: tuple[str, ...]
    parameters: dict[str, float]
    amounts: dict[str, float]
    concentrations: dict[str, float]
    reusable: bool
    """False if a run may leave state behind that a reset does not clear. The text then keeps its constants."""


def read_template(text: str) -> Template:
    return take_apart(normalised_document(text))


def take_apart(document: libsbml.SBMLDocument) -> Template:
    """The template of a normalised document. This overwrites the document's constants."""
    model = document.getModel()
    species = ordered_species(model)
    ids = tuple(one.getId() for one in species)
    if not _reusable(model):
        return Template(libsbml.writeSBMLToString(document), ids, {}, {}, {}, reusable=False)
    computed = {rule.getVariable() for rule in model.getListOfRules() if rule.isAssignment()}
    parameters, amounts, concentrations = {}, {}, {}
    for parameter in model.getListOfParameters():
        if (name := parameter.getId()) not in computed:
            parameters[name] = _as_written(parameter.getValue())
            parameter.setValue(1.0)
    for name, one in zip(ids, species, strict=True):
        if name in computed:
            continue
        if one.isSetInitialAmount():
            amounts[name] = _as_written(one.getInitialAmount())
            one.setInitialAmount(1.0)
        else:
            concentrations[name] = _as_written(one.getInitialConcentration()) if one.isSetInitialConcentration() else 0
            one.setInitialConcentration(1.0)
    return Template(libsbml.writeSBMLToString(document), ids, parameters, amounts, concentrations, reusable=True)


def _reusable(model: libsbml.Model) -> bool:
    """Whether every rule sets a species or a parameter, and nothing else depends on the constants at time 0."""
    if model.getNumEvents() or model.getNumInitialAssignments():
        return False
    variables = [rule.getVariable() for rule in model.getListOfRules()]
    return all(model.getSpecies(name) is not None or model.getParameter(name) is not None for name in variables)


def _as_written(value: float) -> float:
    """libSBML writes 15 digits, so a model gives the same results before and after `normalise`."""
    return float(f"{value:.15g}")
