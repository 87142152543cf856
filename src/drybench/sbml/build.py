"""SBML and SED-ML written without libSBML, so that their bytes do not depend on its version."""

import ast
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from drybench.sbml.time_course import SOLVER_SETTINGS, STIFF, TimeCourse

_CVODE = 19
MATHML = "http://www.w3.org/1998/Math/MathML"
_OPERATORS = {ast.Add: "plus", ast.Sub: "minus", ast.Mult: "times", ast.Div: "divide", ast.Pow: "power"}


@dataclass(frozen=True)
class Step:
    """A reaction. Species that only its rate names are its modifiers."""

    reactants: tuple[str, ...]
    products: tuple[str, ...]
    rate: str
    """Arithmetic in Python's syntax, over species, parameters and numbers."""
    reversible: bool = False

    @classmethod
    def parse(cls, text: str) -> "Step":
        """From text such as `E + S <-> C: on * E * S - off * C`."""
        equation, rate = text.split(":")
        left, right = (tuple(side.replace("+", " ").split()) for side in equation.replace("<", "").split("->"))
        return cls(left, right, rate.strip(), reversible="<->" in equation)


def write_model(species: Mapping[str, float], parameters: Mapping[str, float], steps: Sequence[Step]) -> str:
    """A Level 3 model in one compartment of size 1, from initial concentrations, constants and reactions."""
    root = Element("sbml", xmlns="http://www.sbml.org/sbml/level3/version2/core", level="3", version="2")
    model = SubElement(root, "model", id="model")
    compartments = SubElement(model, "listOfCompartments")
    SubElement(compartments, "compartment", id="cell", spatialDimensions="3", size="1", constant="true")
    flags = dict.fromkeys(("hasOnlySubstanceUnits", "boundaryCondition", "constant"), "false")
    listed = SubElement(model, "listOfSpecies")
    for name, value in species.items():
        SubElement(listed, "species", {"id": name, "compartment": "cell", "initialConcentration": str(value)} | flags)
    listed = SubElement(model, "listOfParameters")
    for name, value in parameters.items():
        SubElement(listed, "parameter", id=name, value=str(value), constant="true")
    listed = SubElement(model, "listOfReactions")
    listed.extend(_reaction(f"reaction_{number}", step, species) for number, step in enumerate(steps, 1))
    return write_xml(root)


def write_sedml(course: TimeCourse) -> str:
    """A time course and its solver settings. The text names no model and no species."""
    root = Element("sedML", xmlns="http://sed-ml.org/sed-ml/level1/version4", level="1", version="4")
    grid = {
        "initialTime": course.start,
        "outputStartTime": course.output_start,
        "outputEndTime": course.end,
        "numberOfSteps": course.steps,
    }
    attributes = {"id": "time_course"} | {name: f"{value:.15g}" for name, value in grid.items()}
    simulation = SubElement(SubElement(root, "listOfSimulations"), "uniformTimeCourse", attributes)
    settings = dict(course.solver)
    stiff = settings.pop("stiff", None)
    algorithm = next((term for term in STIFF if STIFF[term] == stiff), _CVODE)
    solver = SubElement(simulation, "algorithm", kisaoID=f"KISAO:{algorithm:07}")
    if settings:
        terms = {name: term for term, (name, _) in SOLVER_SETTINGS.items()}
        SubElement(solver, "listOfAlgorithmParameters").extend(
            Element("algorithmParameter", kisaoID=f"KISAO:{terms[name]:07}", value=str(value))
            for name, value in settings.items()
        )
    return write_xml(root)


def write_xml(root: Element) -> str:
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _reaction(name: str, step: Step, species: Mapping[str, float]) -> Element:
    reaction = Element("reaction", id=name, reversible=str(step.reversible).lower())
    for tag, side in (("listOfReactants", step.reactants), ("listOfProducts", step.products)):
        if side:
            SubElement(reaction, tag).extend(
                Element("speciesReference", species=member, stoichiometry=str(count), constant="true")
                for member, count in Counter(side).items()
            )
    rate = _mathml(ast.parse(step.rate, mode="eval").body)
    named = {symbol.text for symbol in rate.iter("ci")}.difference(step.reactants, step.products)
    if modifiers := [Element("modifierSpeciesReference", species=member) for member in species if member in named]:
        SubElement(reaction, "listOfModifiers").extend(modifiers)
    SubElement(SubElement(reaction, "kineticLaw"), "math", xmlns=MATHML).append(rate)
    return reaction


def _mathml(node: ast.expr) -> Element:
    if isinstance(node, ast.BinOp):
        applied = Element("apply")
        applied.extend([Element(_OPERATORS[type(node.op)]), _mathml(node.left), _mathml(node.right)])
        return applied
    leaf = Element("ci" if isinstance(node, ast.Name) else "cn")
    leaf.text = ast.unparse(node)
    return leaf
