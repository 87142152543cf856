"""A lab's views as the small JSON that the browser draws."""

import base64
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from drybench.labs.views import Graph, Plot, Text, Trace, View

MAX_NAMES = 30
MAX_NODES = 400
_EVEN_LAYOUT_NODES = 80
_CURVE_ERROR = 0.002
"""How far a thinned curve may stray from the full one, as a share of its own range."""


class Pictures:
    """The pictures of one page. Equal arrays, such as a shared time grid, are stored once."""

    def __init__(self, max_points: int) -> None:
        self._max_points = max_points
        self._pictures: list[dict[str, Any]] = []
        self._arrays: dict[str, int] = {}

    def add(self, views: Sequence[View]) -> list[dict[str, Any]]:
        """For each view, its `title` and either its `text` or the number of its `picture`, with its `kind`."""
        return [{"title": view.title} | self._place(view, views) for view in views]

    def as_json(self) -> dict[str, Any]:
        return {"pictures": self._pictures, "arrays": list(self._arrays)}

    def _place(self, view: View, beside: Sequence[View]) -> dict[str, Any]:
        if isinstance(view, Text):
            return {"kind": "text", "text": view.text}
        if isinstance(view, Graph) and len(view.nodes) > MAX_NODES:
            return {"kind": "text", "text": f"Not drawn: it has {len(view.nodes):,} nodes, over {MAX_NODES}."}
        self._pictures.append(self._plot(view) if isinstance(view, Plot) else _graph(view, beside))
        return {"kind": "plot" if isinstance(view, Plot) else "graph", "picture": len(self._pictures) - 1}

    def _plot(self, plot: Plot) -> dict[str, Any]:
        shown, left_out = _most_varied(plot.traces)
        traces = []
        for trace in shown:
            x, y = np.asarray(trace.x, dtype=float), np.asarray(trace.y, dtype=float)
            kept = self._kept(x, y, trace.joined, plot)
            traces.append([trace.name, trace.role, trace.joined, self._store(x[kept]), self._store(y[kept])])
        axes = {"x": plot.x_label, "y": plot.y_label, "logX": plot.log_x, "logY": plot.log_y}
        return axes | {"diagonal": plot.diagonal, "traces": traces, "leftOut": left_out}

    def _kept(self, x: np.ndarray, y: np.ndarray, joined: bool, plot: Plot) -> np.ndarray:
        if joined and x.size > 10:
            return thin_curve(_as_drawn(x, plot.log_x), _as_drawn(y, plot.log_y), self._max_points)
        return np.linspace(0, x.size - 1, min(x.size, self._max_points)).round().astype(int)

    def _store(self, values: np.ndarray) -> int:
        """Base64 of single floats after `f`, or of double ones after `d` where singles would spoil the picture."""
        finite = values[np.isfinite(values) & (values != 0)]
        sizes = np.abs(finite)
        fits = not finite.size or (
            sizes.min() > 1e-37 and sizes.max() < 1e37 and not 0 < np.ptp(finite) < 1e-4 * sizes.max()
        )
        code = "f" if fits else "d"
        text = code + base64.b64encode(values.astype(f"<{code}").tobytes()).decode()
        return self._arrays.setdefault(text, len(self._arrays))


def thin_curve(x: np.ndarray, y: np.ndarray, max_points: int) -> np.ndarray:
    """The positions to keep: the ends, the extremes, and points as dense as the curve bends."""
    points = np.stack([x, y]) / 2  # halved, so that no range overflows
    points[~np.isfinite(points)] = 0
    points /= np.maximum(np.ptp(points, axis=1, keepdims=True), 1e-300)
    bend = np.cumsum(np.sqrt(np.hypot(*np.diff(points, 2))))
    count = int(min(max_points - 4, bend[-1] / np.sqrt(8 * _CURVE_ERROR) * 1.5))
    inner = 1 + np.searchsorted(bend, np.arange(1, count + 1) * bend[-1] / (count + 1))
    return np.union1d(inner, [0, x.size - 1, points[1].argmin(), points[1].argmax()])


def _as_drawn(values: np.ndarray, log: bool) -> np.ndarray:
    return np.log10(values, out=np.full_like(values, np.nan), where=values > 0) if log else values


def _most_varied(traces: Sequence[Trace]) -> tuple[Sequence[Trace], int]:
    names = {trace.name for trace in traces}
    if len(names) <= MAX_NAMES:
        return traces, 0
    spans: dict[str, float] = defaultdict(float)
    for trace in traces:
        y = np.asarray(trace.y, dtype=float)
        y = y[np.isfinite(y)]
        spans[trace.name] = max(spans[trace.name], np.ptp(y) if y.size else 0)
    kept = set(sorted(spans, key=lambda name: -spans[name])[:MAX_NAMES])
    return [trace for trace in traces if trace.name in kept], len(names) - MAX_NAMES


def _graph(view: Graph, beside: Sequence[View]) -> dict[str, Any]:
    """Graphs of the same nodes get the same layout, so that they can be compared."""
    number = {node.id: position for position, node in enumerate(view.nodes)}
    edges = [(number[edge.source], number[edge.target], edge.verdict, edge.head) for edge in view.edges]
    alike = [other for other in beside if isinstance(other, Graph) and other.nodes == view.nodes]
    links = {(number[edge.source], number[edge.target]) for other in alike for edge in other.edges}
    places = _layout(len(view.nodes), tuple(sorted(links))).round(3).tolist()
    nodes = [(node.label, node.shape, *place) for node, place in zip(view.nodes, places, strict=True)]
    return {"nodes": nodes, "edges": edges}


@lru_cache(maxsize=64)
def _layout(count: int, links: tuple[tuple[int, int], ...]) -> np.ndarray:
    """Places in the unit square, with the graph's long side across the page."""
    import networkx as nx

    if count < 2:
        return np.full((count, 2), 0.5)
    graph = nx.empty_graph(count)
    graph.add_edges_from(links)
    if count > _EVEN_LAYOUT_NODES:
        found = nx.spring_layout(graph, seed=0)
    else:
        steps = nx.floyd_warshall_numpy(graph)
        steps[np.isinf(steps)] = steps[np.isfinite(steps)].max() * 0.7 + 1  # keeps separate parts near each other
        found = nx.kamada_kawai_layout(graph, dist={node: dict(enumerate(row)) for node, row in enumerate(steps)})
    places = np.array([found[node] for node in range(count)])
    places -= places.mean(axis=0)
    places = places @ np.linalg.svd(places, full_matrices=False).Vh.T
    middle, extent = (places.max(axis=0) + places.min(axis=0)) / 2, np.ptp(places, axis=0)
    return 0.5 + (places - middle) / np.maximum(extent, extent.max() / 3)
