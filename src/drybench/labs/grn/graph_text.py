"""Read a signed graph as models write one. It holds nothing of any truth, so agents may use it."""

import ast
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from drybench.errors import InvalidSubmission, unknown_name
from drybench.formulas.notation import unfenced

SIGNAL = "signal"
MAX_CHARS = 100_000

_FORM = 'write {"edges": [{"source": "signal", "target": "A", "sign": 1}, ...]}, with sign 1 or -1'
_KEYS = (
    ("source", "src", "from", "regulator", "parent"),
    ("target", "dst", "tgt", "dest", "to", "child"),
    ("sign", "type", "effect", "interaction", "regulation", "relation", "weight"),
)
_POSITIVE = re.compile(r"\+|\+?1(\.0*)?|pos(itive)?|act(ivat\w+)?|promot\w+|induc\w+|up(regulat\w+)?")
_NEGATIVE = re.compile(r"-|-1(\.0*)?|neg(ative)?|rep(ress\w*)?|inh(ibit\w*)?|suppress\w*|down(regulat\w+)?")
# A verb that no target follows is a sign, as in `A -> B (inhibits)`.
_LINKS = r"-{1,3}[>|]|=>|[→⟶⊣]|\b(?:activates|represses|inhibits)(?= +\w)"
_LINK = re.compile(f"({_LINKS})", re.IGNORECASE)
_NEXT_CHAIN = re.compile(rf";|,(?=\s*\w+\s*(?:{_LINKS}))", re.IGNORECASE)
_BARE_TRIPLE = re.compile(r"\( *(\w+) *, *(\w+) *, *([-+\w.]+) *\)")
_DECORATION = re.compile(r"^\s*(?:[-*•]|\d+[.)])\s")
_REMARK = re.compile(r"(\w+)[\s:,(\[]*(?:sign\s*[=:]\s*)?([-+\w.]*)[)\].\s]*")

Triple = tuple[Any, Any, Any]


class Edge(NamedTuple):
    source: str
    target: str
    sign: int
    """1 if the source activates the target, -1 if it represses it."""


def read_graph(text: str, nodes: Sequence[str]) -> frozenset[Edge]:
    """From JSON, a Python literal, or lines such as `A -> B` and `B -| C`. Raises `InvalidSubmission`."""
    if len(text) > MAX_CHARS:
        raise InvalidSubmission(f"a graph may have at most {MAX_CHARS:,} characters")
    text = re.sub(r"\A\w+\s*=\s*(?=[\[{])", "", unfenced(text).replace("−", "-"))
    is_literal = text.startswith(("[", "{", "(")) and not _BARE_TRIPLE.match(text.lstrip("[ \n"))
    triples = _from_value(_literal(text)) if is_literal else _from_lines(text)
    edges = {Edge(_node(source, nodes), _node(target, nodes), _sign(sign)) for source, target, sign in triples}
    for source, target, sign in sorted(edges):
        if target in (SIGNAL, source):
            raise InvalidSubmission(f"{source} cannot regulate {target}: the signal has no parents, nor a gene itself")
        if Edge(source, target, -sign) in edges:
            raise InvalidSubmission(f"the edge from {source} to {target} is given with both signs")
    return frozenset(edges)


def _literal(text: str) -> Any:
    for read in (json.loads, ast.literal_eval):
        try:
            return read(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    raise InvalidSubmission(f"the graph is not valid JSON; {_FORM}")


def _from_value(value: Any) -> Iterator[Triple]:
    while isinstance(value, dict) and (keys := [key for key in value if str(key).lower() in ("edges", "graph")]):
        value = value[keys[0]]
    if isinstance(value, dict) and value and all(isinstance(targets, dict) for targets in value.values()):
        yield from ((source, target, sign) for source in value for target, sign in value[source].items() if sign != 0)
    elif isinstance(value, list | tuple | set):
        for entry in value:
            yield from _from_entry(entry)
    else:
        raise InvalidSubmission(f"found no list of edges; {_FORM}")


def _from_entry(entry: Any) -> Iterator[Triple]:
    if isinstance(entry, str):
        yield from _from_lines(entry)
        return
    parts = entry
    if isinstance(entry, dict):
        given = {str(key).lower(): value for key, value in entry.items()}
        parts = [given[found[0]] for names in _KEYS if (found := [name for name in names if name in given])]
    if not isinstance(parts, list | tuple) or len(parts) != 3:
        raise InvalidSubmission(f"the edge {entry!s:.80} needs a source, a target and a sign; {_FORM}")
    yield parts[0], parts[1], parts[2]


def _from_lines(text: str) -> Iterator[Triple]:
    lines = [_DECORATION.sub("", line.partition("#")[0]).strip() for line in text.splitlines()]
    lines = [line.rstrip(".") for line in lines if line.strip("|-:[], ") and not line.endswith(":")]
    if not lines:
        raise InvalidSubmission(f"found no edges; {_FORM}")
    for line in lines:
        if _LINK.search(line):
            for chain in _NEXT_CHAIN.split(line.rstrip("; ")):
                yield from _from_chain(chain.strip(" ,"))
        elif (triples := _BARE_TRIPLE.findall(line)) and not _BARE_TRIPLE.sub("", line).strip("[], "):
            yield from triples
        elif len(cells := re.findall(r"[^\s,;|\"']+", line)) == 3:
            if cells[0].lower() not in _KEYS[0]:
                yield cells[0], cells[1], cells[2]
        else:
            raise InvalidSubmission(f"cannot read the edge {line[:80]!r}; {_FORM}")


def _from_chain(chain: str) -> Iterator[Triple]:
    """`A -> B -| C`, or one edge with its sign after it, as in `B -> C (-)`."""
    parts = [part.strip() for part in _LINK.split(chain)]
    ending = _REMARK.fullmatch(parts[-1]) if len(parts[-1]) < 80 else None
    if not ending or len(parts) == 1 or (ending[2] and len(parts) > 3):
        raise InvalidSubmission(f"cannot read the edge {chain[:80]!r}; {_FORM}")
    parts[-1], remark = ending.groups()
    for source, link, target in zip(parts[::2], parts[1::2], parts[2::2], strict=False):
        sign = 1 if link.lower().endswith((">", "→", "⟶", "activates")) else -1
        if remark and sign < _sign(remark):
            raise InvalidSubmission(f"the edge {chain[:80]!r} is given with both signs")
        yield source, target, remark or sign


def _node(name: Any, nodes: Sequence[str]) -> str:
    for node in nodes:
        if str(name).strip().lower() == node.lower():
            return node
    raise InvalidSubmission(unknown_name("node", f"{name!s:.50}", nodes))


def _sign(sign: Any) -> int:
    if isinstance(sign, int | float) and not isinstance(sign, bool) and abs(sign) > 0:
        return 1 if sign > 0 else -1
    for value, words in ((1, _POSITIVE), (-1, _NEGATIVE)):
        if words.fullmatch(str(sign).strip().lower()):
            return value
    raise InvalidSubmission(f"a sign must be 1 (activation) or -1 (repression), not {sign!r:.40}")
