"""SBML from text that nobody has vouched for, and the one form in which we use it."""

import re

import libsbml

from drybench.sbml.xml_text import MAX_CHARS, SbmlError, safe_xml

__all__ = ["MAX_CHARS", "SbmlError", "normalise", "normalised_document", "read_document"]

_SHOWN_ERRORS = 3
_UNSUPPORTED_PACKAGES = ("arrays", "distrib", "fbc", "multi", "qual", "spatial")


def read_document(text: str) -> libsbml.SBMLDocument:
    """A document that has a model. Keep it alive for as long as you use any part of it."""
    document = libsbml.readSBMLFromString(safe_xml(text))
    _refuse_errors(document, "the SBML cannot be read")
    if document.getModel() is None:
        raise SbmlError("the SBML holds no model")
    return document


def normalise(text: str) -> str:
    """The same model with global parameters only, no function definitions and no initial assignments."""
    return libsbml.writeSBMLToString(normalised_document(text))


def normalised_document(text: str) -> libsbml.SBMLDocument:
    document = read_document(text)
    _refuse_packages(document)
    converter = libsbml.SBMLLocalParameterConverter()
    converter.setDocument(document)
    _require(converter.convert() == libsbml.LIBSBML_OPERATION_SUCCESS, document, "local parameters")
    if document.getModel().getNumInitialAssignments():
        _require(document.expandInitialAssignments(), document, "initial assignments")
    if document.getModel().getNumFunctionDefinitions():
        _require(document.expandFunctionDefinitions(), document, "function definitions")
    model = document.getModel()
    for parameter in model.getListOfParameters():
        if not parameter.isSetValue():
            parameter.setValue(0.0)
    for reaction in model.getListOfReactions():
        if reaction.getFast():  # Older solvers ignore the flag, and newer ones refuse it.
            reaction.setFast(False)
    return document


def _refuse_packages(document: libsbml.SBMLDocument) -> None:
    if document.getLevel() < 3:
        return
    for package in _UNSUPPORTED_PACKAGES:
        if document.isPackageEnabled(package):
            raise SbmlError(f"the SBML package '{package}' is not supported")
    # The solver would flatten such a model, and open any file that it names.
    comp = document.getPlugin("comp")
    if comp is not None and (comp.getNumExternalModelDefinitions() or comp.getNumModelDefinitions()):
        raise SbmlError("the SBML package 'comp' is not supported; flatten the model first")


def _require(converted: bool, document: libsbml.SBMLDocument, parts: str) -> None:
    if not converted:
        problem = f"the model's {parts} cannot be resolved"
        _refuse_errors(document, problem)
        raise SbmlError(problem)


def _refuse_errors(document: libsbml.SBMLDocument, problem: str) -> None:
    logged = map(document.getError, range(document.getNumErrors()))
    errors = [error for error in logged if error.isError() or error.isFatal()]
    if errors:
        more = f"\n... and {len(errors) - _SHOWN_ERRORS} more" if len(errors) > _SHOWN_ERRORS else ""
        raise SbmlError(f"{problem}: " + "\n".join(map(_describe, errors[:_SHOWN_ERRORS])) + more)


def _describe(error: libsbml.SBMLError) -> str:
    # libSBML quotes the standard's rule, then a reference to it, then what is wrong in this file.
    detail = re.split(r"\nReference:[^\n]*\n", error.getMessage().strip())[-1]
    return f"line {error.getLine()}: {error.getShortMessage()}. {' '.join(detail.split())[:500]}"
