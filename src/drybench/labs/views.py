"""Pictures as data. A lab describes them and the report draws them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Trace:
    """Points with a name. Traces of one name share a colour; the role sets the line or marker style."""

    name: str
    x: Sequence[float]
    y: Sequence[float]
    role: Literal["observed", "truth", "submission"] = "observed"
    joined: bool = True


@dataclass(frozen=True)
class Plot:
    """Series (joined traces), a scatter (unjoined ones), or both. The report thins long traces."""

    title: str
    x_label: str
    y_label: str
    traces: Sequence[Trace]
    log_x: bool = False
    log_y: bool = False
    diagonal: bool = False


@dataclass(frozen=True)
class Node:
    id: str
    label: str
    shape: Literal["circle", "square"] = "circle"


@dataclass(frozen=True)
class Edge:
    source: str
    target: str
    verdict: Literal["hit", "miss", "false", "plain"] = "plain"
    head: Literal["arrow", "bar", "dot"] = "arrow"


@dataclass(frozen=True)
class Graph:
    title: str
    nodes: Sequence[Node]
    edges: Sequence[Edge]


@dataclass(frozen=True)
class Text:
    """Plain text in a fixed-width font, such as a formula."""

    title: str
    text: str


View = Plot | Graph | Text
