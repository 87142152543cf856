"""From a user's own SBML to tasks."""

import io
import math
import zipfile
from random import Random
from xml.etree import ElementTree

import libsbml
import numpy as np
import pandas as pd
import pytest
from support.biomodels import BioModels
from support.sbml_models import DECAY, LOCAL, MATH, edited, without

from drybench.errors import UserError
from drybench.labs.scigym.lab import SciGym
from drybench.labs.scigym.sources.settings import SciGymSource
from drybench.sbml.build import Step, write_model, write_sedml
from drybench.sbml.simulate import simulate
from drybench.sbml.time_course import TimeCourse, read_sedml

OWN_COURSE = TimeCourse(0, 1, 500, 40, (("absolute_tolerance", 1e-10), ("stiff", False)))
SEDML = write_sedml(OWN_COURSE)
TIME = '<csymbol encoding="text" definitionURL="http://www.sbml.org/sbml/symbols/time">days_after_dosing</csymbol>'
LEVEL_1 = """<sbml xmlns="http://www.sbml.org/sbml/level1" level="1" version="2"><model name="m">
<listOfCompartments><compartment name="cell"/></listOfCompartments>
<listOfSpecies><species name="A" compartment="cell" initialAmount="3"/></listOfSpecies>
<listOfReactions><reaction name="r"><listOfReactants><speciesReference species="A"/></listOfReactants>
<kineticLaw formula="k * A"><listOfParameters><parameter name="k" value="0.5"/></listOfParameters></kineticLaw>
</reaction></listOfReactions></model></sbml>"""


def model(species, *reactions):
    return write_model(species, {"k": 1}, [Step.parse(text) for text in reactions])


def with_parameter(text, name):
    return edited(
        text, "</listOfParameters>", f'<parameter id="{name}" value="3" constant="false"/></listOfParameters>'
    )


def with_rule(text, kind, variable, formula):
    math = libsbml.writeMathMLToString(libsbml.parseL3Formula(formula)).partition("?>")[2]
    target = f' variable="{variable}"' if variable else ""
    return edited(text, "<!-- rules -->", f"<listOfRules><{kind}{target}>{math}</{kind}></listOfRules>")


def with_events(text, *assignments):
    trigger = MATH.format(f"<apply><gt/>{TIME}<cn>2</cn></apply>")
    events = "".join(
        f'<event useValuesFromTriggerTime="true"><trigger initialValue="true" persistent="true">{trigger}</trigger>'
        f'<listOfEventAssignments><eventAssignment variable="{name}">{MATH.format(value)}</eventAssignment>'
        "</listOfEventAssignments></event>"
        for name, value in assignments
    )
    return edited(text, "</model>", f"<listOfEvents>{events}</listOfEvents></model>")


def with_package(name, content=""):
    declared = f'xmlns:{name}="http://www.sbml.org/sbml/level3/version1/{name}/version1" {name}:required="false"'
    return edited(edited(DECAY, 'level="3"', f'{declared} level="3"'), "</model>", f"{content}</model>")


def archive(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as zipped:
        for name, text in files.items():
            zipped.writestr(name, text)
    return data.getvalue()


def course_of(task):
    return read_sedml(task.content["truth_sedml"])


def run_of(task, part="truth_xml"):
    return simulate(task.content[part], course_of(task)).rename(columns=task.info["original_ids"])


@pytest.mark.parametrize(("text", "rate"), [(DECAY, 0.5), (LOCAL, 1), (LEVEL_1, 0.5)], ids=["L3", "L2", "L1"])
def test_each_level_gives_a_truth_that_follows_the_closed_form(load, folder, text, rate):
    (task,) = load(folder({"My decay.xml": text})).tasks
    run = run_of(task)
    assert task.id == "My decay"
    np.testing.assert_allclose(run["A"], 3 * np.exp(-rate * run["Time"]), atol=1e-4)
    assert course_of(task).end == pytest.approx(math.log(3 * rate / 1e-5) / rate, rel=0.1)
    assert task.info["final_rate"] <= 1.1e-5 < task.info["original_final_rate"]
    assert "eaction" not in task.content["partial"] and "arameter" not in task.content["partial"]


def test_a_task_depends_on_the_model_and_the_seed_alone(load, folder):
    notes = '<notes><p xmlns="http://www.w3.org/1999/xhtml">Caf\xe9</p></notes>'
    dressed = edited(DECAY, '<model id="m">', f'<model id="other" name="Name" metaid="x"><!-- a comment -->{notes}')
    path = folder(
        {
            "clean.xml": DECAY,
            "windows.SBML": ("\ufeff\n" + DECAY).replace("\n", "\r\n"),
            "deep/er/notes.xml": dressed.encode("cp1252"),
            "layout.xml": with_package("layout", "<layout:listOfLayouts><layout:junk/></layout:listOfLayouts>"),
            "flattened.xml": with_package("comp"),
            "packed.omex": archive({"manifest.xml": "<omexManifest/>", "a/model.xml": DECAY, "data.xml": "<data/>"}),
            "._clean.xml": b"\0\5\26\7",
            "README.md": "not a model",
        }
    )
    found = load(path)
    assert len(found.tasks) == 6 and not found.rejected
    assert {task.hash for task in found.tasks} == {load(path / "clean.xml").tasks[0].hash}
    other = load(path / "clean.xml", seed=1).tasks[0]
    assert other.info["names"].keys().isdisjoint(found.tasks[0].info["names"])


def test_order_carries_nothing_over(load, folder):
    path = folder({"m.xml": DECAY})
    tasks = [load(path, seed=seed).tasks[0] for seed in range(8)]
    assert len({tuple(run_of(task, "partial").columns) for task in tasks}) > 1


def test_species_names_are_kept_on_request(load, folder):
    path = folder({"m.xml": edited(edited(DECAY, 'id="A"', 'id="A" name="ATP &lt;3"'), 'id="k"', 'id="k" name="kcat"')})
    hidden, named = (load(path, keep_species_names=keep).tasks[0] for keep in (False, True))
    assert {"ATP <3", "B", "kcat"} <= set(hidden.info["names"].values())
    assert "name=" not in hidden.content["truth_xml"]
    assert 'name="ATP &lt;3"' in named.content["partial"] and named.content["truth_xml"].count("name=") == 3


def test_a_sedml_file_is_found_by_stem_or_by_the_model_it_names(load, folder):
    naming = edited(SEDML, "<listOfSim", '<listOfModels><model source="./b%20c.xml"/></listOfModels><listOfSim')
    files = {"a.xml": DECAY, "a.sedml": SEDML, "b c.xml": DECAY, "figure1.xml": naming, "alone.xml": DECAY}
    files["packed.omex"] = archive({"model.xml": DECAY, "runs/any.sedml": SEDML})
    courses = {task.id: course_of(task) for task in load(folder(files)).tasks}
    assert courses.pop("alone") != OWN_COURSE
    assert courses == dict.fromkeys(["a", "b c", "packed"], OWN_COURSE)


def test_repeated_stems_and_archives_of_several_models_keep_distinct_ids(load, folder):
    files = {"x/m.xml": DECAY, "y/m.xml": DECAY, "both.zip": archive({"a.xml": DECAY, "b.xml": LOCAL})}
    assert [task.id for task in load(folder(files)).tasks] == ["both/a", "both/b", "x/m", "y/m"]


@pytest.mark.parametrize(
    ("text", "least", "most"),
    [
        (model({"A": 1e-9}, "A -> : 0.01 * A"), 600, 1000),
        (model({"A": 1}, "A -> : 5000 * A"), 0.002, 0.006),
        (model({"A": 0}, "A -> : A"), 10, 10),
        (model({"A": 1}, " -> A: A"), 10, 10),
        (model({"A": 1}, " -> A: A * A"), 0.25, 0.5),
        (model({"x": 1, "y": 1.2}, " -> x: x", "x -> y: x * y", "y -> : y"), 55, 70),
    ],
    ids=["nanomolar", "fast", "at rest", "growing", "blows up at 1", "ten cycles of 6.3"],
)
def test_the_time_course_fits_the_model(load, folder, text, least, most):
    (task,) = load(folder({"m.xml": text})).tasks
    assert least <= course_of(task).end <= most
    assert np.isfinite(run_of(task).to_numpy()).all()


def test_the_search_extends_a_time_course_unless_it_is_off(load, folder):
    short = TimeCourse(end=2, steps=20)
    path = folder({"m.xml": DECAY, "m.sedml": write_sedml(short)})
    assert course_of(load(path).tasks[0]).end > 20
    assert course_of(load(path, time_search=False).tasks[0]) == short


def test_an_agent_sees_events_but_not_the_rules_inside_rate_laws(load, folder):
    text = with_rule(with_parameter(with_parameter(DECAY, "q"), "dose"), "assignmentRule", "k", "q / (1 + B)")
    path = folder({"m.xml": with_events(text, ("A", "<ci>dose</ci>")), "plain.xml": DECAY})
    task = load(path).tasks[0]
    partial = task.content["partial"]
    assert {old for new, old in task.info["original_ids"].items() if new in partial} == {"cell", "A", "B", "E", "dose"}
    assert "<event " in partial and "Rule" not in partial and "dosing" not in partial
    assert "events and rules, and events_and_rules is false" in load(path, events_and_rules=False).rejected["m"]


def test_each_bad_input_is_a_row_with_its_reason(load, folder):
    secret = folder({"secret.txt": "hidden"}) / "secret.txt"
    nested = "<apply><minus/>" * 990 + "<ci>k</ci>" + "</apply>" * 990
    submodel = '<comp:listOfSubmodels><comp:submodel comp:id="s" comp:modelRef="x"/></comp:listOfSubmodels>'
    many = "".join(f'<species id="s{number}" compartment="cell"/>' for number in range(5001))
    cases = {
        "empty.xml": ("", "expected the XML text"),
        "cut.xml": (DECAY[:400], "malformed"),
        "page.xml": ("<html><body/></html>", "root element is <html>"),
        "wide.xml": (DECAY.encode("utf-16"), "not UTF-8"),
        "entities.xml": ('<!DOCTYPE s [<!ENTITY a "b"><!ENTITY c "&a;&a;">]>' + DECAY, "DOCTYPE"),
        "external.xml": (f'<!DOCTYPE s [<!ENTITY a SYSTEM "{secret.as_uri()}">]>' + DECAY, "DOCTYPE"),
        "deep.xml": (edited(DECAY, "<ci>k</ci>", nested), "nested"),
        "many.xml": (edited(DECAY, "</listOfSpecies>", f"{many}</listOfSpecies>"), "more than 5,000 species"),
        "fbc.xml": (with_package("fbc"), "'fbc' is not supported"),
        "qual.xml": (with_package("qual"), "'qual' is not supported"),
        "comp.xml": (with_package("comp", submodel), "'comp' is not supported"),
        "bare.xml": (without(DECAY, "listOfReactions"), "no reactions"),
        "lawless.xml": (without(DECAY, "kineticLaw"), "'r' has no rate law"),
        "typo.xml": (edited(DECAY, "<ci>k</ci>", "<ci>kk</ci>"), "'kk' is used but not defined"),
        "twice.xml": (with_parameter(DECAY, "A"), "'A' is defined more than once"),
        "clamped.xml": (edited(DECAY, 'boundaryCondition="false"', 'boundaryCondition="true"'), "no reaction changes"),
        "undefined.xml": (model({"A": 0}, "A -> : A / A"), "does not simulate"),
        "algebraic.xml": (with_rule(DECAY, "algebraicRule", None, "k - 1"), "algebraic rule"),
        "flux.xml": (with_rule(DECAY, "assignmentRule", "E", "r"), "uses 'r', which belongs to a reaction"),
        "telling.xml": (with_rule(DECAY, "assignmentRule", "E", "k * A"), "shares 'k' with a rate law"),
        "race.xml": (with_events(DECAY, ("A", "<cn>1</cn>"), ("A", "<cn>2</cn>")), "two events set 'A'"),
        "course.xml": (DECAY, "its SED-ML is unusable"),
        "torn.omex": (archive({"m.xml": DECAY})[:-30], "archive cannot be read"),
        "hollow.omex": (archive({"notes.txt": ""}), "holds no SBML"),
        "climbing.omex": (archive({"../m.xml": DECAY}), "leaves the archive"),
        "rooted.omex": (archive({"m.xml": DECAY, "manifest.xml": f'<c location="{secret}"/>'}), "leaves the archive"),
        "swelling.omex": (archive({"m.xml": DECAY + " " * 50_000_000}), "more than 50,000,000 bytes"),
    }
    found = load(folder({name: text for name, (text, _) in cases.items()} | {"course.sedml": "<", "good.xml": DECAY}))
    assert [task.id for task in found.tasks] == ["good"]
    for name, (_, reason) in cases.items():
        assert reason in found.rejected[name.partition(".")[0]], name


def test_a_model_that_integrates_without_end_is_a_row(load, folder):
    spinning = model({"x": 1, "y": 2}, " -> x: 1e4 * x", "x -> y: 1e4 * x * y", "y -> : 1e4 * y")
    endless = write_sedml(TimeCourse(end=10_000, steps=100_000))
    found = load(folder({"a.xml": spinning, "a.sedml": endless, "b.xml": DECAY}), prepare_timeout_s=1)
    assert [task.id for task in found.tasks] == ["b"]
    assert "time limit" in found.rejected["a"]


def test_a_limit_prepares_only_until_it_is_filled(load, folder):
    path = folder({f"bad{number}.xml": "" for number in range(10)} | {f"m{number}.xml": DECAY for number in range(10)})
    few, more = load(path, limit=2), load(path, limit=4)
    assert (len(few.tasks), len(more.tasks)) == (2, 4) and len(few.rejected) < 10
    assert all(task in more.tasks for task in few.tasks)


def test_a_table_gives_models_by_column(load, tmp_path):
    path = tmp_path / "models.parquet"
    pd.DataFrame({"name": [1, 2, 3], "xml": [DECAY, DECAY, None], "sedml": [SEDML, None, None]}).to_parquet(path)
    found = load(path, id_column="name", sbml_column="xml")
    assert [(task.id, course_of(task) == OWN_COURSE) for task in found.tasks] == [("1", True), ("2", False)]
    assert found.rejected == {"3": "its 'xml' is empty"}
    with pytest.raises(UserError, match="models.parquet: unknown column 'id'"):
        load(path)


def test_biomodels_are_downloaded_once_and_a_missing_one_is_a_row(load, tmp_path):
    ids = ["BIOMD0000000001", "MODEL0000000002", "BIOMD0000000003"]
    files = {ids[0]: {"A & b.xml": DECAY, "paper.pdf": "", "run.sedml": SEDML}, ids[1]: {"m.xml": LOCAL}}
    with BioModels(files) as service:
        settings = {"models": [ids[0].lower(), *ids[1:]], "biomodels_url": service.url}
        service.failures = [503]
        SciGym.fetch(SciGymSource(source="biomodels", **settings), tmp_path / "downloads")
        service.requests.clear()
        found = load("biomodels", **settings)
        assert not service.requests
    assert [task.id for task in found.tasks] == ids[:2] and course_of(found.tasks[0]) == OWN_COURSE
    assert "no public model" in found.rejected[ids[2]]


def test_an_error_page_from_biomodels_stops_the_run_and_is_not_kept(load):
    name = "BIOMD0000000001"
    with BioModels({name: {"m.xml": "<!DOCTYPE html><html>Down for maintenance</html>"}}) as service:
        with pytest.raises(UserError, match=f"cannot download {name}"):
            load("biomodels", models=[name], biomodels_url=service.url)
        service.models[name]["m.xml"] = DECAY
        assert load("biomodels", models=[name], biomodels_url=service.url).tasks


def test_units_that_do_not_add_up_cost_no_model(load, folder):
    """They are an error in Level 2 Version 3, where COPASI writes them all the same."""
    old = edited(edited(LOCAL, "version4", "version3"), 'version="4"', 'version="3"')
    found = load(
        folder({"old.xml": edited(old, '<parameter id="k" value="7"', '<parameter id="k" value="7" units="s"')})
    )
    assert run_of(found.tasks[0])["B"][0] == 14


def test_no_damage_to_a_model_ends_the_run(load, folder):
    random = Random(0)
    rich = with_events(with_rule(with_parameter(DECAY, "q"), "assignmentRule", "k", "q^2 / 9"), ("A", "<cn>1</cn>"))
    files = {}
    for number in range(50):
        root = ElementTree.fromstring(random.choice([rich, LOCAL, LEVEL_1]))
        element = random.choice(list(root.iter()))
        if element.attrib and random.random() < 0.6:
            name = random.choice(sorted(element.attrib))
            element.set(name, random.choice(["", "A", "k", "0", "-1", "NaN", "true", "1e999"]))
            if random.random() < 0.4:
                del element.attrib[name]
        elif len(element):
            child = random.choice(list(element))
            random.choice([element.remove, element.append])(child)
        else:
            element.text = random.choice(["", "A", "r", "twice", "0"])
        files[f"m{number}.xml"] = ElementTree.tostring(root)
    found = load(folder(files))
    assert len(found.tasks) + len(found.rejected) == len(files) and found.rejected
    for task in found.tasks:
        assert np.isfinite(run_of(task).to_numpy()).all()
        assert list(run_of(task, "partial")) == list(run_of(task))
