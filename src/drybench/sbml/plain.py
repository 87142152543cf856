"""A model as its author's tool wrote it, reduced to normalised core SBML."""

import re
from xml.etree.ElementTree import Element, ParseError, fromstring, tostring

import libsbml

from drybench.sbml.build import MATHML
from drybench.sbml.read import SbmlError, normalise, read_document
from drybench.sbml.xml_text import safe_xml

MAX_ELEMENTS = 5000
"""Of species, and of reactions. The largest model in SciGym has 786 species."""
_PACKAGE = re.compile(r"\{http://www\.sbml\.org/sbml/level3/version\d/(\w+)/version\d+\}")
_HARMLESS_PACKAGES = {"layout", "render", "groups", "comp"}
_DECORATION = {"notes", "annotation", "annotations", "listOfUnitDefinitions", "listOfConstraints"}
_DECORATING_ATTRIBUTE = re.compile(r"\{.*|metaid|sboTerm|units|(?!hasOnly).*Units")


def plain_model(text: str) -> str:
    """Normalised SBML of Level 2 or 3. Diagrams and notes go first, as libSBML refuses many that tools write."""
    try:
        root = fromstring(safe_xml(text))
    except ParseError as error:
        raise SbmlError(f"the XML is malformed: {error}") from None
    namespace, _, tag = root.tag.removeprefix("{").rpartition("}")
    if tag != "sbml":
        raise SbmlError(f"the XML is not SBML: its root element is <{tag[:50]}>")
    _refuse_unsupported(root)
    core = _undecorated(root, namespace)
    core.set("xmlns", namespace)
    _inline_functions(core)
    try:
        return _normalised(tostring(core, encoding="unicode"))
    except SbmlError as error:  # Its line numbers are not those of the user's file.
        raise SbmlError(re.sub(r"line \d+: ", "", str(error))) from None


def _refuse_unsupported(root: Element) -> None:
    names = [*root.attrib, *(element.tag for element in root.iterfind("{*}model/*"))]
    if packages := {match[1] for name in names if (match := _PACKAGE.match(name))} - _HARMLESS_PACKAGES:
        raise SbmlError(f"the SBML package '{min(packages)}' is not supported")
    if root.findall("{*}model/{*}listOfSubmodels/*") or root.findall("{*}listOfExternalModelDefinitions/*"):
        raise SbmlError("the SBML package 'comp' is not supported; flatten the model first")
    for kind in ("Species", "Reactions"):
        if len(root.findall(f"{{*}}model/{{*}}listOf{kind}/*")) > MAX_ELEMENTS:
            raise SbmlError(f"the model has more than {MAX_ELEMENTS:,} {kind.lower()}")


def _undecorated(element: Element, core: str) -> Element:
    kept = {name: value for name, value in element.attrib.items() if not _DECORATING_ATTRIBUTE.fullmatch(name)}
    copy = Element(element.tag.rpartition("}")[2], kept)
    copy.text, copy.tail = element.text, element.tail
    if copy.tag == "math":
        copy.set("xmlns", MATHML)
    for child in element:
        namespace, _, tag = child.tag.removeprefix("{").rpartition("}")
        if namespace in (core, MATHML) and tag not in _DECORATION:
            part = _undecorated(child, core)
            if len(part) or not tag.startswith("listOf"):
                copy.append(part)
    return copy


def _inline_functions(root: Element) -> None:
    functions = {one.get("id"): one.find(".//lambda") for one in root.iter("functionDefinition")}
    for model in root.findall("model"):
        model[:] = [part for part in model if part.tag != "listOfFunctionDefinitions"]
    for math in root.findall(".//math") if functions else ():
        math[:] = [_inlined(node, functions, {}) for node in math]


def _inlined(node: Element, functions: dict[str | None, Element | None], arguments: dict[str, Element]) -> Element:
    if node.tag == "ci":
        return arguments.get(_name(node), node)
    parts = [_inlined(child, functions, arguments) for child in node]
    function = functions.get(_name(node[0])) if node.tag == "apply" and parts and node[0].tag == "ci" else None
    if function is None:
        copy = Element(node.tag, node.attrib)
        copy.text, copy.tail, copy[:] = node.text, node.tail, parts
        return copy
    variables = [_name(variable) for variable in function.findall("bvar/ci")]
    if len(parts) != len(function) or len(variables) != len(parts) - 1:
        raise SbmlError(f"the function '{_name(node[0])}' is called with the wrong number of arguments")
    return _inlined(function[-1], functions, dict(zip(variables, parts[1:], strict=True)))


def _name(symbol: Element) -> str:
    return (symbol.text or "").strip()


def _normalised(text: str) -> str:
    """`normalise` would validate the whole model before it expands anything, which is slow and refuses sloppy ones."""
    if "initialAssignment" not in text and 'level="1"' not in text:
        return normalise(text)
    document = read_document(text)
    if document.getLevel() == 1 and not document.setLevelAndVersion(2, 4, False):
        raise SbmlError("the Level 1 model cannot be converted to Level 2")
    if document.getModel().getNumInitialAssignments():
        libsbml.SBMLTransforms.expandInitialAssignments(document.getModel())
    return normalise(libsbml.writeSBMLToString(document))
