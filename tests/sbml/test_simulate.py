import itertools
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import libsbml
import numpy as np
import pytest
import roadrunner
from support.sbml_models import DECAY, LOCAL, MATH, edited, real_systems, without

from drybench.sbml import simulate as simulation
from drybench.sbml.read import SbmlError, normalise
from drybench.sbml.simulate import SimulationError, simulate
from drybench.sbml.time_course import TimeCourse, read_sedml

COURSE = TimeCourse(end=4, steps=8)
TIME = '<csymbol encoding="text" definitionURL="http://www.sbml.org/sbml/symbols/time">t</csymbol>'
EXPLOSIVE = edited(DECAY, "<ci>A</ci>", "<ci>A</ci><ci>A</ci>")


def with_rule(kind, variable, formula):
    rule = f'<listOfRules><{kind} variable="{variable}">{MATH.format(formula)}</{kind}></listOfRules>'
    return edited(DECAY, "<!-- rules -->", rule)


EVENT = f"""<listOfEvents><event useValuesFromTriggerTime="true">
<trigger initialValue="false" persistent="true">{MATH.format(f"<apply><geq/>{TIME}<ci>B</ci></apply>")}</trigger>
<listOfEventAssignments><eventAssignment variable="k">{MATH.format("<ci>A</ci>")}</eventAssignment>
</listOfEventAssignments></event></listOfEvents></model>"""
HARD_CASES = {
    "plain": DECAY,
    "initial assignment": LOCAL,
    "local parameter": without(LOCAL, "listOfInitialAssignments"),
    "amounts in rate laws": edited(DECAY, 'hasOnlySubstanceUnits="false"', 'hasOnlySubstanceUnits="true"'),
    "no initial value": edited(DECAY, 'initialConcentration="1"', ""),
    "single quotes": edited(DECAY, 'value="0.25"', "value='0.25'"),
    "constant in a comment": edited(DECAY, "<!-- rules -->", '<!-- <parameter id="k" value="9"/> -->'),
    "assigned parameter": with_rule("assignmentRule", "k", "<ci>B</ci>"),
    "assigned species": with_rule("assignmentRule", "E", "<apply><times/><ci>k</ci><ci>B</ci></apply>"),
    "drifting parameter": with_rule("rateRule", "k", "<ci>A</ci>"),
    "drifting species": with_rule("rateRule", "E", "<ci>k</ci>"),
    "assigned volume": with_rule("assignmentRule", "cell", "<ci>k</ci>"),
    "event": edited(DECAY, "</model>", EVENT),
}


def fresh_load(text, course, initial):
    """What libRoadRunner gives by itself, with the initial values written into the text."""
    document = libsbml.readSBMLFromString(normalise(text))
    model = document.getModel()
    for name, value in initial.items():
        model.getSpecies(name).setInitialConcentration(value)
    species = sorted(model.getListOfSpecies(), key=lambda one: one.getBoundaryCondition())
    runner = roadrunner.RoadRunner(libsbml.writeSBMLToString(document))
    runner.timeCourseSelections = [f"[{one.getId()}]" for one in species]
    try:
        return np.array(runner.simulate(course.start, course.end, steps=course.steps))
    except RuntimeError:
        return None


def rescaled(text, rng):
    def rescale(match):
        return f'{match[1]}="{float(match[2]) * rng.uniform(0.5, 2)!r}"'

    return re.sub(r'\b(value|initialAmount|initialConcentration)="([^"]+)"', rescale, text)


def assert_reuse_is_exact(text, course, rng):
    first = simulate(text, course).columns[0]
    for initial in ({first: round(rng.uniform(0, 5), 6)}, {}):
        changed = rescaled(text, rng)
        expected = fresh_load(changed, course, initial)
        if expected is None:
            with pytest.raises(SimulationError):
                simulate(changed, course, initial)
        else:
            np.testing.assert_array_equal(simulate(changed, course, initial).to_numpy()[:, :-1], expected)


def test_output_is_concentrations_then_time():
    table = simulate(DECAY, TimeCourse(0, 1, 4, 6))
    assert list(table) == ["A", "B", "E", "Time"]
    np.testing.assert_array_equal(table["Time"], np.arange(1, 4.5, 0.5))
    np.testing.assert_allclose(table["A"], 3 * np.exp(-0.5 * table["Time"]), rtol=1e-4)
    assert simulate(DECAY, COURSE, {"A": 5}).iloc[0].tolist() == [5, 1, 2, 0]


def test_a_parameter_called_time_is_not_the_time():
    text = edited(edited(DECAY, 'id="k"', 'id="time"'), "<ci>k</ci>", "<ci>time</ci>")
    assert simulate(text, COURSE).equals(simulate(DECAY, COURSE))


def test_solver_settings_apply_to_their_own_run_only():
    def error(course):
        return abs(simulate(DECAY, course)["A"].iloc[-1] - 3 * np.exp(-2))

    usual = error(COURSE)
    assert error(replace(COURSE, solver=(("relative_tolerance", 1e-11),))) < usual / 100
    assert error(COURSE) == usual


@pytest.mark.parametrize("case", HARD_CASES)
def test_reuse_gives_what_a_fresh_load_gives(case):
    assert_reuse_is_exact(HARD_CASES[case], COURSE, np.random.default_rng(0))


@pytest.mark.parametrize(("split", "every"), [("small", 2), ("large", 25)])
def test_reuse_gives_what_a_fresh_load_gives_on_real_systems(split, every):
    rng = np.random.default_rng(1)
    for content in list(real_systems(split).values())[::every]:
        assert_reuse_is_exact(content["truth_xml"], read_sedml(content["truth_sedml"]), rng)


def test_changed_constants_are_not_compiled_again(monkeypatch):
    text = HARD_CASES["local parameter"]
    simulate(text, COURSE)
    monkeypatch.delattr(roadrunner, "RoadRunner")
    table = simulate(edited(edited(text, '"0.5"', '"0.25"'), '"3"', '"8"'), COURSE)
    np.testing.assert_allclose(table["A"], 8 * np.exp(-0.5 * table["Time"]), rtol=1e-4)


def test_the_compiler_of_a_long_lived_process_gives_the_same_bits(monkeypatch):
    for content in list(real_systems().values())[::20]:
        text, course = content["truth_xml"], read_sedml(content["truth_sedml"])
        with monkeypatch.context() as patch:
            patch.setattr(simulation, "_compilations", itertools.count(10**9))
            late = simulate(edited(text, "<model ", '<model name="late" '), course)
        assert late.equals(simulate(text, course))


def test_a_failed_run_is_silent_and_leaves_no_trace(capfd):
    before = simulate(EXPLOSIVE, COURSE)
    with pytest.raises(SimulationError, match="CVODE") as failure:
        simulate(edited(EXPLOSIVE, '"0.25"', '"-1"'), COURSE)
    assert "::" not in str(failure.value)
    assert simulate(EXPLOSIVE, COURSE).equals(before)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("text", "initial", "cause"),
    [
        (edited(DECAY, "<ci>k</ci>", "<ci>missing</ci>"), {}, "'missing'"),
        (edited(DECAY, '"0.25"', '"1e999"'), {}, "cannot be read"),
        (DECAY, {"k": 1}, "no species 'k'"),
        (DECAY, {"A": "much"}, "much"),
    ],
    ids=range(4),
)
def test_what_cannot_run_says_why(text, initial, cause):
    with pytest.raises(SbmlError, match=cause):
        simulate(text, COURSE, initial)


def test_threads_do_not_disturb_each_other():
    def run(number):
        return simulate(edited([DECAY, EXPLOSIVE][number % 2], '"0.25"', f'"{number / 100}"'), COURSE).to_numpy()

    with ThreadPoolExecutor(8) as pool:
        np.testing.assert_array_equal(list(pool.map(run, range(200))), [run(number) for number in range(200)])
