"""SciGym's Figures S2 and S3 (Duan et al. 2025), which describe the tasks themselves."""

import math
import time
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from drybench.errors import ExperimentError
from drybench.labs.bench import Bench
from drybench.report.charts import COLOURS, Chart, legend, looks, panels
from drybench.report.papers.run import Run
from drybench.sandbox.workers import WorkerKilled, Workers

_BINS = 30
_SHORT_COURSE = 10_000
_SMALLEST_RATE = 1e-16
_AXES = {"species": "Species", "reactions": "Reactions", "seconds": "Simulation time (CPU s)"}
_STAGES = {"original": COLOURS[0], "chosen": COLOURS[1]}
_END_TIMES = ["original_end_time", "end_time"]
_FINAL_RATES = ["original_final_rate", "final_rate"]


def _systems(run: Run, columns: Sequence[str]) -> pd.DataFrame:
    """Each distinct task once, under the first benchmark that has it."""
    records: dict[str, tuple] = {}
    for board in run.of_lab("scigym"):
        for task in board.tasks.values():
            records.setdefault(task.hash, (board.name, task.id, *(task.info.get(name) for name in columns)))
    return pd.DataFrame(records.values(), columns=["benchmark", "task", *columns]).astype(dict.fromkeys(columns, float))


def system_charts(run: Run) -> Iterator[Chart]:
    data = _systems(run, ["species", "reactions"]).dropna()
    if data.empty:
        return
    caption = f"The sizes of the {len(data)} SciGym systems."
    if run.settings.time_simulations:
        benches = [run.results.benchmarks[row.benchmark].bench(row.task) for row in data.itertuples()]
        with Workers() as workers:
            times = workers.map(simulation_seconds, benches)
            data["seconds"] = [math.nan if isinstance(seconds, WorkerKilled) else seconds for seconds in times]
        caption += " The time is that of loading and simulating each once, on the machine that drew this figure."
    else:
        caption += " Simulation time is left out, as it depends on the machine; report.time_simulations adds it."
    yield Chart("", list(data["benchmark"].unique()), caption, data, partial(_draw_systems, data=data))


def simulation_seconds(bench: Bench) -> float:
    import drybench.labs.scigym.system  # noqa: F401 (so that the first system is not charged for loading the solver)

    start = time.process_time()
    try:
        bench.experiment({"action": "observe"}, np.random.default_rng(0))
    except ExperimentError:
        return math.nan
    return time.process_time() - start


def _draw_systems(figure: Figure, data: pd.DataFrame) -> None:
    colours = {name: look["color"] for name, look in looks(data["benchmark"].unique()).items()}
    columns = [name for name in _AXES if name in data]
    for axes, column in zip(panels(figure, len(columns), 1.9), columns, strict=True):
        whole = column != "seconds" and np.ptp(data[column]) <= _BINS
        bins = {"discrete": True} if whole else {"bins": _BINS}
        style = {"palette": colours, "element": "step", "linewidth": 0.8, "alpha": 0.3}
        sns.histplot(data, x=column, hue="benchmark", legend=False, ax=axes, **bins, **style)
        axes.locator_params(axis="x", nbins=5, integer=column != "seconds")
        _count_axis(axes, _AXES[column])
    if len(colours) > 1:
        legend(figure, {name: {"color": colour, "marker": "s"} for name, colour in colours.items()})


def _count_axis(axes: Axes, x_label: str) -> None:
    top = axes.get_ylim()[1]
    axes.set(yscale="log", xlabel=x_label, ylabel="Systems", ylim=(0.7, max(12, top * 1.3)))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.yaxis.set_minor_formatter(NullFormatter())


def time_course_charts(run: Run) -> Iterator[Chart]:
    data = _systems(run, _END_TIMES + _FINAL_RATES)
    data = data[(data["original_end_time"] < _SHORT_COURSE) & data["end_time"].notna()]
    if not data.empty:
        caption = (
            f"End times, and each system's largest rate of change at its end, before and after the search for a time "
            f"course, for the {len(data)} systems whose own course ends before {_SHORT_COURSE:,}. "
            f"Rates below {_SMALLEST_RATE:g} are drawn there."
        )
        yield Chart("", list(data["benchmark"].unique()), caption, data, partial(_draw_time_courses, data=data))


def _draw_time_courses(figure: Figure, data: pd.DataFrame) -> None:
    left, right = panels(figure, 2, 2.0)
    ends = data[_END_TIMES].set_axis(list(_STAGES), axis="columns")
    sns.histplot(ends, bins=_BINS, palette=_STAGES, linewidth=0.3, legend=False, ax=left)
    _count_axis(left, "End time")
    for place, (column, colour) in enumerate(zip(_FINAL_RATES, _STAGES.values(), strict=True)):
        powers = np.log10(data[column].dropna().clip(lower=_SMALLEST_RATE))
        lines: dict = {f"{part}props": {"color": colour} for part in ("box", "whisker", "cap", "median")}
        right.boxplot(powers, positions=[place], widths=0.5, flierprops={"markersize": 2, "mec": colour}, **lines)
    right.set_xticks(range(len(_STAGES)), list(_STAGES))
    right.set(xlabel="Time course", ylabel="Largest final rate (log₁₀)")
    legend(figure, {stage: {"color": colour, "marker": "s"} for stage, colour in _STAGES.items()})
