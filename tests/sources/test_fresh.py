"""Generated networks and counterfactual twins."""

import libsbml
import numpy as np
import pytest
from support.needs import reference_data
from support.sbml_models import DECAY, edited
from support.scigym import lab_of

from drybench.sbml.network import read_network
from drybench.sbml.read import read_document


def test_more_tasks_keep_the_first_ones_and_another_seed_shares_none(load):
    few, more, other = (load("generated", count=count, seed=seed).tasks for count, seed in ((2, 7), (4, 7), (2, 8)))
    assert more[:2] == few
    assert len({task.hash for task in (*more, *other)}) == 6


@pytest.mark.parametrize(("species", "count"), [(3, 5), ([4, 12], 8), (50, 1)])
def test_generated_tasks_are_valid_bounded_and_lively(load, species, count):
    found = load("generated", species=species, count=count)
    assert len(found.tasks) == count
    for task in found.tasks:
        assert np.min(species) <= task.info["species"] <= np.max(species)
        document = read_document(task.content["truth_xml"])
        document.setConsistencyChecks(libsbml.LIBSBML_CAT_UNITS_CONSISTENCY, False)
        document.checkConsistency()
        assert document.getNumErrors(libsbml.LIBSBML_SEV_ERROR) == 0
        reactions = read_network(task.content["truth_xml"]).reactions
        assert len({(reaction.reactants, reaction.products) for reaction in reactions}) == task.info["reactions"]
        lab = lab_of(task.content)
        run = lab.experiment({"action": "observe"}, None).to_numpy()[:, :-1]
        assert run.min() >= -1e-9 and run.max() <= 60 * run[0].max()
        assert lab.score(lab.do_nothing())["ste"] > 0.05


def test_each_generated_reaction_shows_in_some_experiment(load):
    rng = np.random.default_rng(0)
    for task in load("generated", count=3, seed=1).tasks:
        lab = lab_of(task.content)
        peaks = lab.experiment({"action": "observe"}, rng).max().drop("Time")
        request = {"action": "change_initial_concentration", "meta_data": peaks.to_dict()}
        for index in range(task.info["reactions"]):
            document = read_document(task.content["truth_xml"])
            document.getModel().removeReaction(index)
            lacking = lab_of(task.content | {"truth_xml": libsbml.writeSBMLToString(document)})
            assert ((lacking.experiment(request, rng) - lab.experiment(request, rng)).abs() / peaks).max().max() > 0.02


@pytest.mark.parametrize("real", [False, True])
def test_recalling_the_original_does_not_solve_its_twin(load, real):
    source = reference_data("scigym-sbml/data/small-00000-of-00001.parquet") if real else "builtin"
    tasks = load(source, twins=True, limit=12).tasks
    assert len(tasks) == 12
    for original, twin in zip(tasks[::2], tasks[1::2], strict=True):
        assert (twin.id, twin.info["twin_of"]) == (f"{original.id}-twin", original.id)
        lab = lab_of(twin.content)
        assert lab.brief() == lab_of(original.content).brief()
        assert lab.score(lab.truth())["rpm_f1"] == 1 > lab.score(original.content["truth_xml"])["rpm_f1"]


def test_a_twin_depends_only_on_its_original_and_the_seed(load):
    alone = load("builtin", twins=True, tasks=["epidemic"]).tasks
    assert [task.id for task in alone] == ["epidemic", "epidemic-twin"]
    assert alone == load("builtin", twins=True, tasks=["enzyme", "epidemic"]).tasks[2:]
    assert alone[1].hash != load("builtin", twins=True, tasks=["epidemic"], seed=1).tasks[1].hash


def test_a_task_without_a_twin_stays_and_the_reason_is_given(load, folder):
    only_a = edited(DECAY, '"1" boundaryCondition="false"', '"1" boundaryCondition="true"')
    found = load(folder({"m.xml": only_a}), twins=True)
    assert [task.id for task in found.tasks] == ["m"]
    assert "no exchange" in found.rejected["m-twin"]


def test_a_seed_gives_the_same_tasks_in_every_release(load):
    """Episode keys hash them."""
    assert [task.hash[:12] for task in load("generated", count=3).tasks] == [
        "58a94369b160",
        "4c7541e91080",
        "3cabb3e67c96",
    ]
