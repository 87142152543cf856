"""Strip, rename and shuffle a model. Only what is listed here survives, so unforeseen markup cannot name it."""

import string
from collections import Counter
from dataclasses import dataclass
from itertools import count
from xml.etree.ElementTree import Element, fromstring

from drybench.hashing import derive_seed, digest
from drybench.sbml.build import MATHML, write_xml
from drybench.sbml.read import SbmlError

_ATTRIBUTES = {
    "sbml": "level version",
    "model": "id conversionFactor",
    "compartment": "id spatialDimensions size constant",
    "species": "id compartment initialAmount initialConcentration hasOnlySubstanceUnits boundaryCondition constant "
    "conversionFactor",
    "parameter": "id value constant",
    "initialAssignment": "symbol",
    "assignmentRule": "variable",
    "rateRule": "variable",
    "reaction": "id reversible fast",
    "speciesReference": "id species stoichiometry constant",
    "modifierSpeciesReference": "species",
    "event": "id useValuesFromTriggerTime",
    "trigger": "initialValue persistent",
    "eventAssignment": "variable",
} | dict.fromkeys(("algebraicRule", "kineticLaw", "stoichiometryMath", "delay", "priority"), "")
_MATH_ATTRIBUTES = ("type", "encoding", "definitionURL")
_REFERENCES = ("compartment", "species", "variable", "symbol", "conversionFactor")
"""The attributes that hold another element's id."""
_ALPHABET = string.ascii_lowercase + string.digits


@dataclass(frozen=True)
class Deidentified:
    model: Element
    """The `sbml` element."""
    original_ids: dict[str, str]
    names: dict[str, str]
    """By new id: the element's name, or else its original id."""


def deidentify(text: str, seed: int, keep_species_names: bool = False) -> Deidentified:
    """For normalised SBML of Level 2 or 3. The result depends on the seed and the mathematics, not on the metadata."""
    original = fromstring(text)
    root = strip(original)
    root[0].set("id", "model of the task")  # Its own may be missing, or repeat that of a species.
    # Salted with the whole model, so that no one can test a guess at a name against its new id.
    new_ids = _new_ids(root, salt=digest([seed, write_xml(root)]))
    labels = {
        element.attrib["id"]: element.get("name", "").strip()
        for kind in ("compartment", "species", "parameter", "reaction")
        for element in original.iterfind(f"{{*}}model/*/{{*}}{kind}")
    }
    names = {new_ids[old]: label or old for old, label in labels.items()}
    _rename(root, new_ids)
    _sort(root)
    if keep_species_names:
        for species in root.iter("species"):
            species.set("name", names[species.attrib["id"]])
    return Deidentified(root, {new: old for old, new in new_ids.items()}, names)


def strip(original: Element) -> Element:
    """A copy of a parsed document with only what determines its dynamics, and tags without namespaces."""
    namespace = original.tag.removeprefix("{").partition("}")[0]
    root = _strip_core(original, f"{{{namespace}}}")
    root.attrib = {"xmlns": namespace} | root.attrib
    return root


def mentioned(element: Element) -> set[str]:
    """The ids that an element and its descendants refer to."""
    in_math = {symbol.text or "" for symbol in element.iter("ci")}
    return in_math | {part.attrib[name] for part in element.iter() for name in _REFERENCES if name in part.attrib}


def _strip_core(element: Element, prefix: str) -> Element:
    tag = element.tag.removeprefix(prefix)
    kept = [name for name in _ATTRIBUTES.get(tag, "").split() if name in element.attrib]
    copy = Element(tag, {name: element.attrib[name] for name in kept})
    for child in element:
        name = child.tag.removeprefix(prefix)
        if name == f"{{{MATHML}}}math":
            copy.append(_strip_math(child))
            copy[-1].set("xmlns", MATHML)
        elif name in _ATTRIBUTES or (name.startswith("listOf") and any(_is_kept(item, prefix) for item in child)):
            copy.append(_strip_core(child, prefix))
    return copy


def _is_kept(element: Element, prefix: str) -> bool:
    return element.tag.removeprefix(prefix) in _ATTRIBUTES


def _strip_math(element: Element) -> Element:
    tag = element.tag.rpartition("}")[2]
    if tag == "semantics":
        return _strip_math(element[0])
    copy = Element(tag, {name: element.attrib[name] for name in _MATH_ATTRIBUTES if name in element.attrib})
    copy.extend(_strip_math(child) for child in element)
    copy.text = (element.text or "").strip() or None
    copy.tail = (element.tail or "").strip() or None
    if tag == "csymbol":  # its text is a label of the author's choice
        copy.text = element.attrib["definitionURL"].rpartition("/")[2]
    return copy


def _new_ids(root: Element, salt: str) -> dict[str, str]:
    old_ids = [element.attrib["id"] for element in root.iter() if "id" in element.attrib]
    if repeated := [name for name, uses in Counter(old_ids).items() if uses > 1]:
        raise SbmlError(f"the id '{repeated[0]}' is defined more than once")
    if undefined := mentioned(root).difference(old_ids):
        raise SbmlError(f"the id '{min(undefined)}' is used but not defined")
    new_ids, taken = {}, set(old_ids)
    for old in old_ids:
        candidates = (_random_id(derive_seed(salt, old, attempt)) for attempt in count())
        new_ids[old] = next(candidate for candidate in candidates if candidate not in taken)
        taken.add(new_ids[old])
    return new_ids


def _random_id(number: int) -> str:
    return "id_" + "".join(_ALPHABET[number // len(_ALPHABET) ** place % len(_ALPHABET)] for place in range(4))


def _rename(root: Element, new_ids: dict[str, str]) -> None:
    for element in root.iter():
        if element.tag == "ci":
            element.text = new_ids[element.text or ""]
        for name in ("id", *_REFERENCES):
            if name in element.attrib:
                element.set(name, new_ids[element.attrib[name]])


def _sort(root: Element) -> None:
    """The new ids are random, so their order keeps nothing of the author's."""
    for element in root.iter():
        if element.tag.startswith("listOf"):
            element[:] = sorted(element, key=_sort_key)


def _sort_key(element: Element) -> list[str]:
    return [text for part in element.iter() for text in (*part.attrib.values(), (part.text or "").strip())]
