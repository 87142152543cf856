"""The part of a de-identified model that an agent may see."""

import copy
from xml.etree.ElementTree import Element

from drybench.sbml.deidentify import REFERENCES

_DEFINITIONS = ("compartment", "parameter", "assignmentRule", "initialAssignment")


def remove_reactions(root: Element) -> Element:
    """Keep the species, rate rules and events, and only those definitions that they need."""
    partial = copy.deepcopy(root)
    model = partial[0]
    for reactions in model.findall("listOfReactions"):
        model.remove(reactions)
    needed = _needed(model)
    for listed in list(model):
        listed[:] = [item for item in listed if item.tag not in _DEFINITIONS or _subject(item) in needed]
        if len(listed) == 0:
            model.remove(listed)
    return partial


def mentioned(element: Element) -> set[str]:
    """The ids that an element and its descendants refer to."""
    in_math = {symbol.text or "" for symbol in element.iter("ci")}
    return in_math | {part.attrib[name] for part in element.iter() for name in REFERENCES if name in part.attrib}


def _needed(model: Element) -> set[str]:
    uses: dict[str, set[str]] = {}
    pending = [model.get("conversionFactor", "")]
    for item in model.iterfind("*/*"):
        if item.tag in _DEFINITIONS:
            uses.setdefault(_subject(item), set()).update(mentioned(item))
        else:
            pending += [_subject(item), *mentioned(item)]
    needed = set()
    while pending:
        if (name := pending.pop()) not in needed:
            needed.add(name)
            pending += uses.get(name, ())
    return needed


def _subject(item: Element) -> str:
    return item.get("id") or item.get("variable") or item.get("symbol", "")
