import libsbml
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.sbml_models import DECAY, LOCAL, edited

from drybench.sbml.network import Species, read_network
from drybench.sbml.read import SbmlError, normalise
from drybench.sbml.time_course import TimeCourse, read_sedml

COMP = 'xmlns:comp="http://www.sbml.org/sbml/level3/version1/comp/version1" comp:required="true" level='
EXTERNAL = """<comp:listOfExternalModelDefinitions>
<comp:externalModelDefinition comp:id="other" comp:source="other.xml"/></comp:listOfExternalModelDefinitions></sbml>"""
QUAL = 'xmlns:qual="http://www.sbml.org/sbml/level3/version1/qual/version1" qual:required="true" level='


def test_normalising_resolves_local_parameters_functions_assignments_and_fast_flags():
    document = libsbml.readSBMLFromString(normalise(LOCAL))
    model = document.getModel()
    law = model.getReaction(0).getKineticLaw()
    assert (law.getNumParameters(), model.getNumFunctionDefinitions(), model.getNumInitialAssignments()) == (0, 0, 0)
    assert {one.getId(): one.getValue() for one in model.getListOfParameters()} == {"k": 7, "unset": 0, "r_k": 0.5}
    assert model.getSpecies("B").getInitialConcentration() == 14
    assert not model.getReaction(0).getFast()
    assert normalise(normalise(LOCAL)) == normalise(LOCAL)


@pytest.mark.parametrize(
    "start", ["\ufeff", "\n  ", '\n<?xml version="1.0" encoding="ISO-8859-1"?>\n', "<?xml version='1.0'?>"]
)
def test_how_a_text_starts_changes_nothing(start):
    assert normalise(start + DECAY) == normalise(DECAY)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "XML text itself"),
        (None, "not NoneType"),
        (DECAY[:-20], "malformed"),
        (edited(DECAY, 'id="m"', 'name="\ud800"'), "malformed"),
        (DECAY + "\0", "malformed"),
        ("<html/>", "cannot be read"),
        ('<!DOCTYPE sbml [<!ENTITY a "b">]>' + DECAY, "DOCTYPE"),
        ("<a>" * 100_000 + "</a>" * 100_000, "nested"),
        (edited(DECAY, 'reversible="false"', 'speed="1"'), "line 14.*'speed'"),
        (edited(DECAY, "level=", QUAL), "'qual'"),
        (edited(edited(DECAY, "level=", COMP), "</sbml>", EXTERNAL), "'comp'"),
    ],
    ids=range(11),
)
def test_bad_text_is_refused_with_its_cause(text, cause):
    with pytest.raises(SbmlError, match=cause):
        normalise(text)


def test_a_path_is_not_opened(tmp_path):
    (tmp_path / "model.xml").write_text(DECAY)
    with pytest.raises(SbmlError, match="XML text itself"):
        normalise(str(tmp_path / "model.xml"))


@given(st.integers(0, len(LOCAL)), st.integers(0, 30), st.text(max_size=5))
def test_damaged_text_is_read_or_refused(start, length, patch):
    try:
        text = normalise(LOCAL[:start] + patch + LOCAL[start + length :])
    except SbmlError as error:
        assert str(error)
    else:
        assert normalise(text) == text


def test_network_gives_concentrations_and_puts_boundary_species_last():
    network = read_network(DECAY)
    assert [one.id for one in network.species] == ["A", "B", "E"]
    assert network.species[0] == Species("A", 3.0, False, False, "cell", 2.0)
    assert [(one.reactants, one.products, one.modifiers) for one in network.reactions] == [({"A"}, {"B"}, {"E"})]


def sedml(simulations):
    return f'<sedML xmlns="http://sed-ml.org/"><listOfSimulations>{simulations}</listOfSimulations></sedML>'


def test_sedml_gives_the_latest_time_course_with_its_solver():
    text = sedml("""
        <uniformTimeCourse initialTime="0" outputStartTime="0" outputEndTime="9" numberOfSteps="3"/>
        <uniformTimeCourse initialTime="1" outputStartTime="2" outputEndTime="50" numberOfPoints="100">
          <algorithm kisaoID="KISAO:0000280"><listOfAlgorithmParameters>
            <algorithmParameter kisaoID="KISAO:0000209" value="1e-9"/>
            <algorithmParameter kisaoID="KISAO:0000415" value="1e5"/>
            <algorithmParameter kisaoID="KISAO:0000488" value="a seed"/>
          </listOfAlgorithmParameters></algorithm>
        </uniformTimeCourse>""")
    solver = (("maximum_num_steps", 100_000), ("relative_tolerance", 1e-9), ("stiff", False))
    assert read_sedml(text) == TimeCourse(1, 2, 50, 100, solver)
    assert read_sedml(sedml("<steadyState/>")) == TimeCourse(0, 0, 10, 51)


@pytest.mark.parametrize(("end", "steps"), [("0", "5"), ("NaN", "5"), ("soon", "5"), ("1", "0"), ("1", "1e12")])
def test_an_impossible_time_course_is_refused(end, steps):
    course = f'<uniformTimeCourse initialTime="0" outputStartTime="0" outputEndTime="{end}" numberOfSteps="{steps}"/>'
    with pytest.raises(SbmlError, match="time course"):
        read_sedml(sedml(course))
