"""The part of a de-identified model that an agent may see."""

import copy
from collections import Counter
from xml.etree.ElementTree import Element, SubElement, canonicalize, tostring

from drybench.sbml.deidentify import mentioned

_DEFINITIONS = ("compartment", "parameter", "assignmentRule", "initialAssignment")


def remove_reactions(root: Element) -> Element:
    """Keep the species, rate rules and events, and only those definitions that they need."""
    partial = Element(root.tag, root.attrib)
    model = SubElement(partial, "model", root[0].attrib)
    model.extend(copy.deepcopy(listed) for listed in root[0] if listed.tag != "listOfReactions")
    needed = _needed(model)
    for listed in list(model):
        listed[:] = [item for item in listed if item.tag not in _DEFINITIONS or _subject(item) in needed]
        if len(listed) == 0:
            model.remove(listed)
    return partial


def unfairness(truth: Element) -> str | None:
    """Why the model cannot be a task, if it cannot. The text holds the model's own ids."""
    if not truth.findall("model/listOfSpecies/*"):
        return "the model has no species"
    reactions = truth.findall("model/listOfReactions/*")
    if not reactions:
        return "the model has no reactions"
    for reaction in reactions:
        if not reaction.findall("kineticLaw/math/*"):
            return f"the reaction '{reaction.get('id')}' has no rate law"
    if truth.findall("model/listOfRules/algebraicRule"):
        return "the model has an algebraic rule, which the solver does not support"
    if changeable(truth).keys().isdisjoint(name for reaction in reactions for name in participants(reaction)):
        return "no reaction changes a species: all that take part are constant or boundary species"
    if contested := _set_by_simultaneous_events(truth):
        return f"two events set '{contested[0]}' at the same moment, in no defined order"
    return _giveaway(truth, remove_reactions(truth))


def changeable(root: Element) -> dict[str, Element]:
    """The species that reactions can change, by id."""
    return {
        species.attrib["id"]: species
        for species in root.iter("species")
        if "true" not in (species.get("boundaryCondition"), species.get("constant"))
    }


def participants(reaction: Element, role: str = "*") -> frozenset[str]:
    """The reactants and products, or those of one list such as `listOfProducts`."""
    return frozenset(reference.attrib["species"] for reference in reaction.iterfind(f"{role}/speciesReference"))


def defined(root: Element) -> set[str]:
    return {element.attrib["id"] for element in root.iter() if "id" in element.attrib}


def _set_by_simultaneous_events(root: Element) -> list[str]:
    writes = Counter(
        (
            tuple(
                canonicalize(tostring(part), strip_text=True) for part in event if part.tag != "listOfEventAssignments"
            ),
            name,
        )
        for event in root.iter("event")
        for name in {assignment.attrib["variable"] for assignment in event.iter("eventAssignment")}
    )
    return sorted(name for (_, name), count in writes.items() if count > 1)


def _giveaway(truth: Element, partial: Element) -> str | None:
    if of_reactions := mentioned(partial) - defined(partial):
        return f"a rule or event that the agent must see uses '{min(of_reactions)}', which belongs to a reaction"
    inputs = {item.get("variable") for tag in ("eventAssignment", "rateRule") for item in partial.iter(tag)}
    in_view = {parameter.attrib["id"] for parameter in partial.iter("parameter")} - inputs
    shown = defined(partial)
    hidden_rules = {
        _subject(rule): mentioned(rule) for rule in truth.iter("assignmentRule") if _subject(rule) not in shown
    }
    in_rate_laws = _closure([name for reaction in truth.iter("reaction") for name in mentioned(reaction)], hidden_rules)
    if shared := in_view & in_rate_laws:
        return f"a rule or event that the agent must see shares '{min(shared)}' with a rate law"
    return None


def _needed(model: Element) -> set[str]:
    uses: dict[str, set[str]] = {}
    pending = [model.get("conversionFactor", "")]
    for item in model.iterfind("*/*"):
        if item.tag in _DEFINITIONS:
            uses.setdefault(_subject(item), set()).update(mentioned(item))
        else:
            pending += [_subject(item), *mentioned(item)]
    return _closure(pending, uses)


def _closure(pending: list[str], uses: dict[str, set[str]]) -> set[str]:
    reached = set()
    while pending:
        if (name := pending.pop()) not in reached:
            reached.add(name)
            pending += uses.get(name, ())
    return reached


def _subject(item: Element) -> str:
    return item.get("id") or item.get("variable") or item.get("symbol", "")
