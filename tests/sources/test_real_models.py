"""Preparation and re-identification of BioModels' curated models. benchmarks/preparation.py runs them all."""

import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import roadrunner
from support.needs import reference_data
from support.sbml_models import real_systems
from support.scigym import lab_of

from drybench.sbml.build import write_xml
from drybench.sbml.deidentify import deidentify
from drybench.sbml.partial import remove_reactions
from drybench.sbml.plain import plain_model
from drybench.sbml.simulate import simulate
from drybench.sbml.time_course import read_sedml

VOCABULARY = re.compile(
    r"true|false|text|time|avogadro|integer|rational|e-notation|NaN|-?INF|-?[0-9.]+(e[-+]?[0-9]+)?"
    r"|http://www\.sbml\.org/sbml/(level[23](/version[1-5])?(/core)?|symbols/(time|avogadro))"
    r"|http://www\.w3\.org/1998/Math/MathML"
)


@pytest.fixture(scope="module")
def raw():
    return pd.read_parquet(reference_data("biomodels/raw.parquet")).set_index("id")


def test_nothing_that_an_agent_sees_comes_from_the_350_originals(raw):
    """Every value and text is SBML's own word, a number, or an id that the original does not contain."""
    originals = raw.sbml[raw.split != "other"]
    assert len(originals) == 350
    for name, text in originals.items():
        seen = write_xml(remove_reactions(deidentify(plain_model(text), seed=0).model)).partition("?>")[2]
        words = {word.strip() for pair in re.findall(r'="([^"]*)"|>([^<]+)<', seen) for word in pair} - {""}
        new_ids = {word for word in words if not VOCABULARY.fullmatch(word)}
        assert all(re.fullmatch("id_[a-z0-9]{4}", word) for word in new_ids), name
        assert new_ids.isdisjoint(re.findall("id_[a-z0-9]{4}", text)), name
        assert not re.search("<!--|xmlns:|<(notes|annotation|unit|function|reaction|constraint)", seen), name
        root = ElementTree.fromstring(seen)
        assert all(seen.count(one.get("id")) > 1 for one in root.findall(".//{*}parameter")), name
        order = [species.get("id") for species in root.findall(".//{*}species")]
        assert order == sorted(order), name


def test_truths_follow_their_originals(raw, load):
    sample = raw[(raw.split != "other") & (raw.sbml.str.len() < 40_000)].sample(8, random_state=0).index
    # 721 has events and rules, and 830 a diagram that libSBML refuses.
    ids = sorted({*sample, "BIOMD0000000721", "BIOMD0000000830"})
    for task in load(reference_data("biomodels/raw.parquet"), tasks=ids).tasks:
        course = read_sedml(task.content["truth_sedml"])
        tight = {"relative_tolerance": 1e-11, "absolute_tolerance": 1e-16}
        found = simulate(task.content["truth_xml"], type(course)(0, 0, course.end, course.steps, tuple(tight.items())))
        original = roadrunner.RoadRunner(raw.sbml[task.id])
        for setting in tight.items():
            original.integrator.setValue(*setting)
        original.timeCourseSelections = [f"[{task.info['original_ids'][name]}]" for name in found.columns[:-1]]
        expected = np.array(original.simulate(0, course.end, steps=course.steps))
        assert (np.abs(found.to_numpy()[:, :-1] - expected) <= 1e-6 * np.ptp(expected, axis=0) + 1e-12).all(), task.id


@pytest.mark.parametrize("seed", [1, 2])
def test_reidentifying_changes_no_score(load, seed):
    submissions = pd.read_parquet(reference_data("scigym-scores/reference.parquet")).query("success and ste_stable")
    submissions = submissions.sample(12, random_state=seed)
    path = reference_data("scigym-sbml/data/small-00000-of-00001.parquet")
    tasks = {task.id: task for task in load(path, reidentify=True, seed=seed, tasks=list(submissions.system)).tasks}
    for row in submissions.itertuples():
        task = tasks[row.system]
        new_ids = {old: new for new, old in task.info["original_ids"].items()}
        assert new_ids.keys().isdisjoint(new_ids.values())
        translated = re.sub(r"\bid_\w{4}\b", lambda match, ids=new_ids: ids.get(match[0], match[0]), row.final_model)
        before, after = (
            lab_of(real_systems()[row.system]).score(row.final_model),
            lab_of(task.content).score(translated),
        )
        for metric, value in before.items():
            assert after[metric] == (pytest.approx(value, abs=0.01) if "ste" in metric else value), (row.system, metric)
