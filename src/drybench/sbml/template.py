"""A model taken apart into what must be compiled and the constants that can be set afterwards."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache

import libsbml

from drybench.sbml.network import ordered_species
from drybench.sbml.read import SbmlError, normalised_document

_LONGEST_KEPT_TEXT = 2_000_000
_FIRST_MARK = 7_310_000_000.5
# Only numbers that Python and libSBML are sure to read alike.
_CONSTANT = re.compile(
    r"""(<(?:parameter|localParameter|species)\s[^<>]*?\b(?:value|initialAmount|initialConcentration)=")"""
    r"""(-?[0-9]{1,30}(?:\.[0-9]{0,30})?(?:[eE][-+]?[0-9]{1,2})?)(?=")"""
)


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
    """A text that differs from a recent one only in its constants is not parsed again."""
    if isinstance(text, str) and len(text) <= _LONGEST_KEPT_TEXT and "initialAssignment" not in text:
        parts = _CONSTANT.split(text)
        marks = [_FIRST_MARK + index for index in range(len(parts) // 3)]
        values = {mark: _as_written(float(number)) for mark, number in zip(marks, parts[2::3], strict=True)}
        parts[2::3] = map(str, marks)
        if marked := _marked_template("".join(parts), len(marks)):
            return replace(
                marked,
                parameters=_filled(marked.parameters, values),
                amounts=_filled(marked.amounts, values),
                concentrations=_filled(marked.concentrations, values),
            )
    return take_apart(normalised_document(text))


@lru_cache(maxsize=16)
def _marked_template(text: str, marks: int) -> Template | None:
    """The template of a text whose constants are marks, if libSBML finds each mark as exactly one constant."""
    try:
        template = take_apart(normalised_document(text))
    except SbmlError:
        return None  # The message should quote the real text.
    constants = [*template.parameters.values(), *template.amounts.values(), *template.concentrations.values()]
    found = sorted(value - _FIRST_MARK for value in constants if 0 <= value - _FIRST_MARK < marks)
    return template if found == list(range(marks)) else None


def _filled(constants: dict[str, float], values: dict[float, float]) -> dict[str, float]:
    return {name: values.get(mark, mark) for name, mark in constants.items()}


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
