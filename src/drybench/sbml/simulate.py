"""Time courses of SBML models, with compiled models kept for reuse."""

import itertools
import re
import threading
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import roadrunner
from roadrunner import Config

from drybench.sbml.read import SbmlError
from drybench.sbml.template import Template, read_template
from drybench.sbml.time_course import TIME, TimeCourse

_KEPT_MODELS = 16
_KEPT_CHARS = 4_000_000
# libRoadRunner's fast compiler never frees a model's machine code, 15 kB or more. After this many models a process
# turns to the slower one, which does. That the two give the same bits is known from version 2.12 on.
_FAST_COMPILATIONS = 10_000
_COMPILERS_AGREE = [int(part) for part in roadrunner.__version__.split(".")[:2]] >= [2, 12]

_kept: OrderedDict[tuple, "_Compiled"] = OrderedDict()
_compilations = itertools.count()
_solver_lock = threading.Lock()

roadrunner.Logger.disableLogging()


class SimulationError(SbmlError):
    """The solver cannot compile or integrate a model. Its message may quote the model."""


def simulate(text: str, time_course: TimeCourse, initial: Mapping[str, float] | None = None) -> pd.DataFrame:
    """The concentration of each species, then `Time`. `initial` replaces initial concentrations.

    Raises `SbmlError` if the text is not usable SBML, and its subclass `SimulationError` if the solver fails.
    """
    template = read_template(text)
    return as_table(template.species, integrate(template, time_course, initial))


def as_table(species: tuple[str, ...], values: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(values, columns=_columns(species).view(), copy=False)


@lru_cache(maxsize=_KEPT_MODELS)
def _columns(species: tuple[str, ...]) -> pd.Index:
    """Building an index of strings costs a tenth of a small model's run."""
    return pd.Index([*species, TIME])


def integrate(template: Template, time_course: TimeCourse, initial: Mapping[str, float] | None = None) -> np.ndarray:
    """The values of `simulate`, for a model that has been read already."""
    initial = initial or {}
    if unknown := initial.keys() - template.species:
        raise SimulationError(f"the model has no species '{min(unknown)}'")
    key = (template.text, time_course.solver)
    with _solver_lock:
        try:
            compiled = _kept.pop(key, None) or _Compiled(template, time_course)
            if template.reusable:
                _keep(key, compiled)
            compiled.start(template, initial)
            return compiled.run(time_course)
        except (RuntimeError, ValueError, IndexError) as error:
            raise SimulationError(_without_source_location(str(error))) from None


class _Compiled:
    def __init__(self, template: Template, time_course: TimeCourse) -> None:
        # Old versions add a property to the class for each id of each model.
        settings: dict[int, Any] = {Config.ROADRUNNER_DISABLE_PYTHON_DYNAMIC_PROPERTIES: True}
        if next(_compilations) >= _FAST_COMPILATIONS and _COMPILERS_AGREE:
            settings[Config.LLVM_BACKEND] = Config.MCJIT
        with _configured(settings):
            self._runner = roadrunner.RoadRunner(template.text)
        for name, value in time_course.solver:
            self._runner.getIntegrator().setValue(name, value)
        self._runner.timeCourseSelections = [f"[{name}]" for name in template.species] or ["time"]
        self._species = len(template.species)
        self._last_set: dict[str, tuple[str, str]] = {}

    def start(self, template: Template, initial: Mapping[str, float]) -> None:
        """The solver scales its tolerances by the initial values, so setting current ones would change the result."""
        wanted = {name: (f"init({name})", value) for name, value in (template.amounts | template.parameters).items()}
        wanted |= {name: (f"init([{name}])", value) for name, value in {**template.concentrations, **initial}.items()}
        model: Any = self._runner.getModel()
        for name, (selector, value) in wanted.items():
            # Setting one value takes time in proportion to the whole model, so those that stay are skipped.
            setting = (selector, float(value).hex())
            if self._last_set.get(name) != setting:
                model[selector] = float(value)
                self._last_set[name] = setting
        self._runner.resetAll()

    def run(self, course: TimeCourse) -> np.ndarray:
        if course.output_start - course.start > 1e-6:
            self._runner.simulate(course.start, course.output_start, 2)
        result = self._runner.simulate(course.output_start, course.end, steps=course.steps)
        values = np.empty((course.steps + 1, self._species + 1), order="F")
        values[:, :-1] = np.asarray(result)[:, : self._species]
        # Not asked of the solver, which would report a species or parameter called "time" instead.
        values[:, -1] = np.linspace(course.output_start, course.end, course.steps + 1)
        return values


@contextmanager
def _configured(settings: dict[int, Any]) -> Iterator[None]:
    """These settings are global, and the caller may use libRoadRunner too."""
    before = {key: Config.getValue(key) for key in settings}
    for key, value in settings.items():
        Config.setValue(key, value)
    try:
        yield
    finally:
        for key, value in before.items():
            Config.setValue(key, value)


def _keep(key: tuple, compiled: _Compiled) -> None:
    _kept[key] = compiled
    while len(_kept) > _KEPT_MODELS or (len(_kept) > 1 and sum(len(text) for text, _ in _kept) > _KEPT_CHARS):
        _kept.popitem(last=False)


def _without_source_location(message: str) -> str:
    return re.sub(r"(, at |; In )[^\n]*::[^\n]*", "", message).strip()[:2000]
