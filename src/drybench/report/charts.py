"""One style for every figure, and the drawings that several of them share."""

import re
import textwrap
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from drybench.files import replacing
from drybench.hashing import digest
from drybench.labs.contract import Metric
from drybench.report.settings import ReportSettings
from drybench.report.tables import heading
from drybench.report.text import one_line, write_csv

# Okabe and Ito's colour-blind safe colours, with Tol's wine for their yellow, which is faint on white.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#882255")
GREY = "#777777"
MARKERS = "osD^vPX<>p*h"
_FONT_SIZE = 8
_STYLE: dict[Any, Any] = {
    **dict.fromkeys(["font.size", "axes.labelsize", "axes.titlesize", "figure.labelsize"], _FONT_SIZE),
    **dict.fromkeys(["xtick.labelsize", "ytick.labelsize", "legend.fontsize"], _FONT_SIZE - 1),
    **dict.fromkeys(["axes.spines.top", "axes.spines.right", "legend.frameon"], False),
    **dict.fromkeys(["axes.linewidth", "grid.linewidth", "xtick.major.width", "ytick.major.width"], 0.6),
    **{"font.family": "DejaVu Sans", "axes.grid": True, "grid.color": "#ececec", "lines.markersize": 4},
    **{"text.hinting": "no_hinting", "figure.constrained_layout.w_pad": 0.06},
    **{"lines.linewidth": 1.1, "pdf.fonttype": 42, "svg.hashsalt": "drybench", "legend.columnspacing": 1.2},
}
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
_CHARS_PER_INCH = 17

Look = dict[str, Any]
"""The `color` and `marker` of one series."""
_NO_LINE: Look = {"linestyle": "none"}


@dataclass(frozen=True)
class Chart:
    subject: str
    """What tells it from others of its kind, such as a benchmark's name."""
    benchmarks: Sequence[str]
    caption: str
    data: pd.DataFrame
    draw: Callable[[Figure], None]


def save(chart: Chart, stem: Path, settings: ReportSettings) -> list[Path]:
    """Write the figure in each format and its data as CSV. The same data gives the same bytes."""
    paths = {suffix: stem.with_name(f"{stem.name}.{suffix}") for suffix in (*settings.figure_formats, "csv")}
    with mpl.rc_context({**sns.axes_style("ticks"), **_STYLE}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(figsize=(settings.figure_width, 2.4), layout="constrained")
        chart.draw(figure)
        for suffix in settings.figure_formats:
            with replacing(paths[suffix]) as temporary:
                figure.savefig(temporary, dpi=settings.figure_dpi, metadata=_UNDATED.get(suffix))
            figure.set_layout_engine("none")
    write_csv(chart.data, paths["csv"])
    return list(paths.values())


def file_name(text: str) -> str:
    """Safe on every file system, and different for different texts."""
    plain = re.sub(r"[^a-z0-9_]+", "-", text.lower()).strip("-")[:60]
    return plain if plain == text else f"{plain}-{digest(text)[:6]}".lstrip("-")


def label(text: str, width: int = 34) -> str:
    """Wrapped, and never read as mathematics."""
    return "\n".join(textwrap.wrap(one_line(text), width, max_lines=3, placeholder="…")).replace("$", r"\$")


def row_labels(figure: Figure, names: Iterable[str]) -> list[str]:
    return [label(name, int(12 + 5 * figure.get_figwidth())) for name in names]


def looks(names: Iterable[str], grey: Iterable[str] = ()) -> dict[str, Look]:
    """No two of the first 84 share both colour and marker."""
    plain = set(grey)
    coloured = [name for name in names if name not in plain]
    return {name: {"color": GREY, "marker": "x"} for name in plain} | {
        name: {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}
        for index, name in enumerate(coloured)
    }


def panels(figure: Figure, count: int, height: float = 2.2, **shared: bool) -> list[Axes]:
    """Side by side, in more rows where the figure is narrow."""
    most = max(1, int(figure.get_figwidth() / 1.7))
    rows = -(-count // most)
    figure.set_figheight(height * rows)
    axes = list(figure.subplots(rows, -(-count // rows), squeeze=False, **shared).flat)  # type: ignore[call-overload]
    for unused in axes[count:]:
        unused.remove()
    return axes[:count]


def legend(figure: Figure, entries: Mapping[str, Look]) -> None:
    """Under the panels, in as many columns as fit. The figure grows to make room."""
    room = int(figure.get_figwidth() * _CHARS_PER_INCH)
    labels = [label(name, room - 10) for name in entries]
    longest = max(len(line) for text in labels for line in text.split("\n"))
    columns = max(1, min(len(labels), room // (longest + 7)))
    lines = sum(text.count("\n") + 1 for text in labels)
    figure.set_figheight(figure.get_figheight() + 0.1 + 0.15 * -(-lines // columns))
    handles = [Line2D([], [], **_NO_LINE | look) for look in entries.values()]
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, handletextpad=0.4)


def error_bars(rows: pd.DataFrame) -> np.ndarray:
    lengths = np.array([rows["mean"] - rows["ci_low"], rows["ci_high"] - rows["mean"]], dtype=float)
    return np.where(np.isfinite(lengths), lengths.clip(min=0), np.nan)


def draw_curves(axes: Axes, data: pd.DataFrame, x: str, styles: Mapping[str, Look], metric: Metric) -> None:
    """A line per agent. Agents stand a little apart, so that their intervals can be told from each other."""
    agents = list(data["agent"].unique())
    gaps = np.diff(np.sort(data[x].unique()))
    apart = (gaps.min() if gaps.size else 1) * min(0.05, 0.4 / max(1, len(agents)))
    for position, agent in enumerate(agents):
        rows = data[data["agent"] == agent].sort_values(x)
        places = rows[x] + apart * (position - (len(agents) - 1) / 2)
        axes.errorbar(places, rows["mean"], error_bars(rows), fmt="none", color=styles[agent]["color"], alpha=0.3)
        axes.plot(places, rows["mean"], **styles[agent])
    axes.set_ylabel(label(heading(metric), 28))


def draw_intervals(figure: Figure, data: pd.DataFrame, metrics: Sequence[Metric]) -> None:
    """A panel per metric and a line per `label`. Rows that are not `complete` are hollow, and floors are grey."""
    names = list(data["label"].unique())
    labels = row_labels(figure, names)
    figure.set_figheight(0.75 + len(names) * (0.07 + 0.11 * max(text.count("\n") + 1 for text in labels)))
    metrics = metrics[: max(1, int(figure.get_figwidth() / 1.8))]
    for axes, metric in zip(figure.subplots(1, len(metrics), sharey=True, squeeze=False)[0], metrics, strict=True):
        for (kind, complete), rows in data[data["metric"] == metric.name].groupby(["kind", "complete"]):
            colour = COLOURS[0] if kind == "agent" else GREY
            fill = colour if complete or kind == "floor" else "white"
            places = [names.index(name) for name in rows["label"]]
            marker = "D" if kind == "quoted" else "o"
            axes.errorbar(rows["mean"], places, xerr=error_bars(rows), fmt=marker, color=colour, mfc=fill)
        axes.set_xlabel(label(heading(metric), 18))
        axes.set_yticks(range(len(names)), labels)
        axes.set_ylim(len(names) - 0.4, -0.6)
        axes.tick_params(axis="y", length=0)
        axes.locator_params(axis="x", nbins=4)
