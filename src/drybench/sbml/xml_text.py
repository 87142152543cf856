"""XML from people and models, checked before a native parser sees it."""

import re
from xml.parsers import expat

MAX_CHARS = 50_000_000
MAX_DEPTH = 1000
_DECLARATION = re.compile(r"\A[\ufeff\s]*(<\?xml\s[^>]*\?>)?")


class SbmlError(ValueError):
    """A text is not usable SBML or SED-ML. The message says why."""


def safe_xml(text: str) -> str:
    """The text, declared as UTF-8. Refuses what could make an XML parser read files, swell or overflow its stack."""
    if not isinstance(text, str):
        raise SbmlError(f"expected XML text, not {type(text).__name__}")
    if len(text) > MAX_CHARS:
        raise SbmlError(f"the XML has more than {MAX_CHARS:,} characters")
    body = _DECLARATION.sub("", text)
    if not body.lstrip().startswith("<"):
        raise SbmlError("expected the XML text itself, which starts with '<'")
    if "<!DOCTYPE" in body or "<!ENTITY" in body:
        raise SbmlError("XML with a DOCTYPE or entity declaration is not accepted")
    _check_form(body)
    return '<?xml version="1.0" encoding="UTF-8"?>' + body


def _check_form(body: str) -> None:
    depth = 0

    def enter(name: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        depth += 1
        if depth > MAX_DEPTH:
            raise SbmlError(f"the XML is nested more than {MAX_DEPTH:,} levels deep")

    def leave(name: str) -> None:
        nonlocal depth
        depth -= 1

    parser = expat.ParserCreate()
    if body.count("<") > MAX_DEPTH:
        parser.StartElementHandler, parser.EndElementHandler = enter, leave
    try:
        parser.Parse(body, True)
    except (expat.ExpatError, UnicodeEncodeError) as error:
        raise SbmlError(f"the XML is malformed: {error}") from None
