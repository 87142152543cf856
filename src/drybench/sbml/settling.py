"""Choose a time course that lasts until a model has shown what it does."""

import math
from dataclasses import dataclass, replace

import numpy as np

from drybench.sbml.simulate import SimulationError, integrate
from drybench.sbml.template import Template
from drybench.sbml.time_course import TimeCourse

PLACEHOLDER = TimeCourse(end=10.0, steps=1000)
"""What BioModels gives a model whose authors chose no time course."""
LATEST_END = 10_000.0
_HORIZONS = (0.001, 0.1, 10.0, 100.0, 1000.0, LATEST_END)
_SEARCH_STEPS = 1000
_SETTLED_RATE = 1e-5
_SOLVER_NOISE = 1e-7
_CYCLES = 10
_STEP = 0.02
_MOST_STEPS = 10_000
_HALVINGS = 10


@dataclass(frozen=True)
class Choice:
    course: TimeCourse
    final_rate: float
    """The largest absolute rate of change over the last step."""
    original_final_rate: float | None
    """The same at the end of the given time course, if the search got that far."""


@dataclass(frozen=True)
class _Search:
    times: np.ndarray
    rates: np.ndarray
    """The largest absolute rate of change in the step that ends at each time."""
    change: float
    """The widest range that a species covered."""
    cycles_end: float | None


def choose_time_course(model: Template, given: TimeCourse | None, search: bool = True) -> Choice:
    """A time course on which the model runs. Raises `SimulationError` if there is none."""
    course = given or PLACEHOLDER
    if not search or course.end >= LATEST_END:
        rate = _final_rate(finite_run(model, course))
        return Choice(course, rate, rate)
    found = _search(model, course)
    reached = found.times[-1] >= course.end
    original_rate = rounded(float(np.interp(course.end, found.times, found.rates))) if reached else None
    end = _end(found, given)
    if end != course.end:
        course = replace(course, end=end, steps=max(course.steps, min(_MOST_STEPS, round(end / _STEP))))
    troubled = found.times[-1] < course.start + LATEST_END and not found.cycles_end
    for _ in range(_HALVINGS):
        try:
            if troubled and (given is None or course.end > given.end):
                # A run that only just succeeds here may fail with another order of species, or on another machine.
                finite_run(model, replace(course, end=2 * course.end - course.start))
            return Choice(course, _final_rate(finite_run(model, course)), original_rate)
        except SimulationError as error:
            failure, troubled = error, True
            course = replace(course, end=(course.output_start + course.end) / 2)
    raise failure


def finite_run(model: Template, course: TimeCourse, initial: dict[str, float] | None = None) -> np.ndarray:
    """Concentrations, then time, as columns."""
    values = integrate(model, course, initial)
    if not np.isfinite(values).all():
        raise SimulationError("a concentration becomes infinite or undefined")
    return values


def _search(model: Template, course: TimeCourse) -> _Search:
    """Ever longer runs, until one oscillates or fails. Each adds the times that those before did not reach."""
    times, rates, change, cycles_end = np.empty(0), np.empty(0), 0.0, None
    for horizon in _HORIZONS:
        try:
            run = finite_run(
                model, replace(course, output_start=course.start, end=course.start + horizon, steps=_SEARCH_STEPS)
            )
        except SimulationError:
            if not len(times):
                raise
            break
        new = run[1:, -1] > times.max(initial=-math.inf)
        times, rates = np.append(times, run[1:, -1][new]), np.append(rates, _rates(run)[new])
        change = max(change, float(np.ptp(run[:, :-1], axis=0).max()))
        if cycles_end := _end_of_cycles(run):
            break
    return _Search(times, rates, change, cycles_end)


def _end(found: _Search, given: TimeCourse | None) -> float:
    least = given.end if given else -math.inf
    # Scaled down for small changes, or a model in mol/L would count as settled from the start.
    moving = found.rates > _SETTLED_RATE * min(1.0, found.change)
    if not moving.any():
        return (given or PLACEHOLDER).end
    if not moving[-1] and not found.cycles_end:
        return max(least, _rounded_up(found.times[moving][-1]))
    if given and given.end != PLACEHOLDER.end:
        return given.end
    if found.cycles_end:
        return max(least, _rounded_up(found.cycles_end))
    started = np.argmax(moving)
    slowest = found.times[started:][found.rates[started:] <= 1.01 * found.rates[started:].min()][0]
    return max(PLACEHOLDER.end, _rounded_up(slowest))


def _rates(run: np.ndarray) -> np.ndarray:
    steps = np.abs(np.diff(run[:, :-1], axis=0))
    steps[steps < _SOLVER_NOISE * np.abs(run[1:, :-1])] = 0
    return steps.max(axis=1) / np.diff(run[:, -1])


def _end_of_cycles(run: np.ndarray) -> float | None:
    """When the first species has risen through the middle of its range `_CYCLES` times."""
    values = run[:, :-1]
    low, high = values.min(axis=0), values.max(axis=0)
    swings = (high - low > 1e-3 * np.abs(high)) & (high - low > 1e-9 * np.abs(values).max()) & (high - low > 1e-10)
    rises = np.diff((values > (low + high) / 2).astype(int), axis=0) > 0
    done = (rises[:, swings].cumsum(axis=0) >= _CYCLES).any(axis=1)
    return float(run[1:, -1][done][0]) if done.any() else None


def _final_rate(run: np.ndarray) -> float:
    return rounded(float(np.abs(run[-1, :-1] - run[-2, :-1]).max() / (run[-1, -1] - run[-2, -1])))


def rounded(value: float) -> float:
    return float(f"{value:.3g}")


def _rounded_up(time: float) -> float:
    """To two digits, which solvers on different machines agree on."""
    if time <= 0:
        return time
    unit = 10.0 ** (math.floor(math.log10(time)) - 1)
    return rounded(math.ceil(time / unit - 1e-6) * unit)
