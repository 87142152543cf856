"""The time grid and solver settings of a run, as SED-ML gives them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from xml.etree import ElementTree

from drybench.sbml.xml_text import SbmlError, safe_xml

TIME = "Time"
"""The name of the last column of every simulation."""
MAX_STEPS = 1_000_000


def _whole(text: str) -> int:
    return int(float(text))


# Keyed by KiSAO term.
STIFF = {288: True, 280: False}
SOLVER_SETTINGS: dict[int, tuple[str, Callable[[str], float]]] = {
    209: ("relative_tolerance", float),
    211: ("absolute_tolerance", float),
    219: ("maximum_adams_order", _whole),
    220: ("maximum_bdf_order", _whole),
    332: ("initial_time_step", float),
    415: ("maximum_num_steps", _whole),
    467: ("maximum_time_step", float),
    485: ("minimum_time_step", float),
    559: ("initial_time_step", float),
}


@dataclass(frozen=True)
class TimeCourse:
    """A run from `start` that reports `steps + 1` evenly spaced rows, from `output_start` to `end`."""

    start: float = 0.0
    output_start: float = 0.0
    end: float = 10.0
    steps: int = 51
    solver: tuple[tuple[str, float], ...] = ()
    """CVODE settings that differ from libRoadRunner's defaults, as (name, value)."""

    def __post_init__(self) -> None:
        if not -math.inf < self.start <= self.output_start < self.end < math.inf:
            raise SbmlError(
                f"a time course needs start <= output start < end, not {self.start}, {self.output_start}, {self.end}"
            )
        if not 1 <= self.steps <= MAX_STEPS:
            raise SbmlError(f"a time course needs 1 to {MAX_STEPS:,} steps, not {self.steps}")


def read_sedml(text: str) -> TimeCourse:
    """The uniform time course that ends last, or the default one if there is none."""
    try:
        root = ElementTree.fromstring(safe_xml(text))
    except ElementTree.ParseError as error:
        raise SbmlError(f"the XML is malformed: {error}") from None
    if root.tag.rpartition("}")[2] != "sedML":
        raise SbmlError("the XML is not SED-ML")
    courses = root.findall("{*}listOfSimulations/{*}uniformTimeCourse")
    if not courses:
        return TimeCourse()
    course = max(courses, key=lambda course: _number(course, "outputEndTime"))
    # The older name counts steps too.
    steps = "numberOfSteps" if "numberOfSteps" in course.attrib else "numberOfPoints"
    return TimeCourse(
        start=_number(course, "initialTime"),
        output_start=_number(course, "outputStartTime"),
        end=_number(course, "outputEndTime"),
        steps=int(_number(course, steps)),
        solver=_solver(course),
    )


def _number(course: ElementTree.Element, name: str) -> float:
    try:
        value = float(course.get(name, ""))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise SbmlError(f"the SED-ML time course needs a number for '{name}'")
    return value


def _solver(course: ElementTree.Element) -> tuple[tuple[str, float], ...]:
    settings: dict[str, float] = {}
    for algorithm in course.findall("{*}algorithm"):
        if _term(algorithm) in STIFF:
            settings["stiff"] = STIFF[_term(algorithm)]
        for parameter in algorithm.findall("{*}listOfAlgorithmParameters/{*}algorithmParameter"):
            if _term(parameter) in SOLVER_SETTINGS:
                name, kind = SOLVER_SETTINGS[_term(parameter)]
                try:
                    settings[name] = kind(parameter.get("value", ""))
                except (ValueError, OverflowError):
                    raise SbmlError(f"the SED-ML solver setting '{name}' needs a number") from None
    return tuple(sorted(settings.items()))


def _term(element: ElementTree.Element) -> int:
    digits = element.get("kisaoID", "")[len("KISAO:") :]
    return int(digits) if digits.isdecimal() else 0
