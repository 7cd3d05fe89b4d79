"""The parts of an SBML document that change its flux space, but that cobra passes over."""

from collections import defaultdict
from collections.abc import Iterator
from xml.etree.ElementTree import Element

# Elements that give a value to a symbol, with the attribute that names it.
_SETTERS = {
    "initialAssignment": "symbol",
    "assignmentRule": "variable",
    "rateRule": "variable",
    "eventAssignment": "variable",
}
# The sides that a bound of fbc version 1 sets, by its operation.
_SIDES = {"less": "u", "lessEqual": "u", "greater": "l", "greaterEqual": "l", "equal": "lu"}


def unread_by_cobra(root: Element) -> Iterator[str]:
    """A description of each such part."""
    for key, value in root.attrib.items():
        # A package says by this attribute that it can change what the model means.
        if key.endswith("}required") and value in ("true", "1") and "/fbc/" not in key:
            yield f"the model requires the package {key[1:].removesuffix('}required')}"
    found = _by_tag(root)
    if found["userDefinedConstraint"]:
        yield "the model has an fbc userDefinedConstraint"
    if found["stoichiometryMath"]:
        yield "a stoichiometryMath sets a stoichiometry"
    if any(each.get("denominator", "1") != "1" for each in found["speciesReference"]):
        yield "a stoichiometry has a denominator"

    roles = _roles(found)
    for tag, attribute in _SETTERS.items():
        for element in found[tag]:
            if (symbol := element.get(attribute)) in roles:
                yield f"the {roles[symbol]} {symbol!r} is set by an SBML {tag}"
    for tag in ("algebraicRule", "constraint"):
        for element in found[tag]:
            for name in element.iterfind(".//{*}ci"):
                if (symbol := (name.text or "").strip()) in roles:
                    yield f"the {roles[symbol]} {symbol!r} is restricted by an SBML {tag}"

    bounded = set()
    for bound in map(_attributes, found["fluxBound"]):
        for side in _SIDES.get(bound.get("operation", ""), ""):
            if (bound.get("reaction"), side) in bounded:
                yield f"the reaction {bound.get('reaction')!r} has a second fluxBound on one side"
            bounded.add((bound.get("reaction"), side))


def _by_tag(root: Element) -> dict[str, list[Element]]:
    """Every element of the model proper, by its tag without the namespace."""
    found = defaultdict(list)
    waiting = [root]
    for element in waiting:
        tag = element.tag.rpartition("}")[2]
        if tag not in ("annotation", "notes"):
            found[tag].append(element)
            waiting.extend(element)
    return found


def _attributes(element: Element) -> dict[str, str]:
    return {key.rpartition("}")[2]: value for key, value in element.attrib.items()}


def _roles(found: dict[str, list[Element]]) -> dict[str | None, str]:
    """The symbols that the flux space depends on, and what each is."""
    roles = {reference.get("id"): "stoichiometry" for reference in found["speciesReference"]}
    for reaction in map(_attributes, found["reaction"]):
        roles[reaction.get("id")] = "flux"
        roles[reaction.get("lowerFluxBound")] = roles[reaction.get("upperFluxBound")] = "flux bound"
    roles.pop(None, None)
    return roles
