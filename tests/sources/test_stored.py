"""The Hub, its Parquet files, unpacked task folders and the built-in set."""

import pandas as pd
import pytest
from support.hub import Hub
from support.needs import reference_data
from support.sbml_models import real_systems
from support.scigym import lab_of

from drybench.errors import UserError
from drybench.labs.scigym.lab import SciGym
from drybench.labs.scigym.sources.settings import PINNED_SHA256, SciGymSource
from drybench.labs.scigym.sources.stored import FILES

SMALL = ("h4duan/scigym-sbml", "data/small-00000-of-00001.parquet")
FIRST, SECOND = "BIOMD0000000027", "BIOMD0000000927"
GOLDEN = {
    "enzyme": "22c6625921be",
    "competitive-inhibition": "4bd45ef341bf",
    "two-compartment-drug": "f22ec90edc06",
    "epidemic": "0deadca7f574",
    "viral-infection": "7fd541b40983",
    "predator-prey": "89726f7fd3e5",
    "brusselator": "85880ad86534",
    "repressilator": "d85548b870db",
    "toggle-switch": "b0e5cdaf742a",
    "signalling-cascade": "8e6f32504cd9",
    "gene-expression": "78072c8a5688",
    "receptor-trafficking": "731dc8da30e6",
}


@pytest.fixture
def hub(monkeypatch):
    with Hub({SMALL: reference_data(f"scigym-sbml/{SMALL[1]}")}) as hub:
        for name, value in hub.environment.items():
            monkeypatch.setenv(name, value)
        yield hub


def unpacked(prefix, *names):
    return {f"{prefix}{name}/{file}": real_systems()[name][part] for name in names for part, file in FILES.items()}


def test_the_published_split_is_fetched_once_and_keeps_its_texts(hub, load, tmp_path):
    SciGym.fetch(SciGymSource(sha256=hub.sha256(*SMALL)), tmp_path / "downloads")
    url = f"/datasets/{SMALL[0]}/resolve/dbb10c12a33427e8e05ebbac66de690c65b6acae/{SMALL[1]}"
    assert hub.requests == [("HEAD", url), ("GET", url)]
    tasks = load("published", sha256=hub.sha256(*SMALL).upper()).tasks
    assert len(hub.requests) == 2
    assert {task.id: task.content for task in tasks} == real_systems()
    facts = {"origin": "published", "split": "small", "hub_files": False, "species": 5, "reactions": 4}
    assert facts.items() <= tasks[0].info.items()


def test_a_wrong_hash_names_both_and_leaves_nothing_behind(hub, load, tmp_path):
    with pytest.raises(UserError, match=f"{SMALL[1]}.*{hub.sha256(*SMALL)}.*{PINNED_SHA256['small']}"):
        load("published")
    assert not list((tmp_path / "downloads").iterdir())


def test_a_damaged_download_is_replaced(hub, load, tmp_path):
    first = load("published", sha256=hub.sha256(*SMALL), limit=1)
    (cached,) = (tmp_path / "downloads").rglob("*.parquet")
    cached.write_bytes(b"damaged")
    assert load("published", sha256=hub.sha256(*SMALL), limit=1) == first


def test_a_file_that_the_hub_lacks_is_named(hub, load):
    with pytest.raises(UserError, match="cannot download data/large-00000-of-00001.parquet"):
        load("published", split="large")


@pytest.mark.parametrize(
    ("inner", "settings", "ids"),
    [
        ("", {}, {FIRST: "small", SECOND: "large"}),
        ("", {"split": "large"}, {SECOND: "large"}),
        ("small", {}, {FIRST: "small"}),
        (f"small/{FIRST}", {}, {FIRST: "small"}),
    ],
)
def test_task_folders_load_from_any_level(load, folder, inner, settings, ids):
    tasks = load(folder(unpacked("small/", FIRST) | unpacked("large/", SECOND)) / inner, **settings).tasks
    assert {task.id: task.info["split"] for task in tasks} == ids
    assert all(task.content == real_systems()[task.id] for task in tasks)


@pytest.mark.parametrize("file", FILES.values())
def test_an_unreadable_or_missing_file_of_a_task_stops_the_run(load, folder, file):
    path = folder(unpacked("", FIRST, SECOND) | {f"{SECOND}/{file}": "<sbml"})
    with pytest.raises(UserError, match=f"{SECOND}/{file}: the XML is malformed"):
        load(path)
    assert len(load(path, tasks=[FIRST]).tasks) == 1
    (path / SECOND / file).unlink()
    with pytest.raises(UserError, match=f"{SECOND}/{file}: the file cannot be read"):
        load(path)


def test_a_faulty_table_names_the_file_and_the_cause(load, tmp_path):
    path = tmp_path / "tasks.parquet"
    row = {"folder_name": "mine", **real_systems()[FIRST]}
    for rows, cause in [
        ([row | {"partial": "nothing"}], "partial of mine: expected the XML"),
        ([row | {"partial": None}], "partial of mine: expected XML text"),
        ([row, row], "the task id 'mine' occurs more than once"),
        ([row | {"folder_name": None}], "row 1 has no folder_name"),
        ([{name.replace("sedml", "sed"): text for name, text in row.items()}], "did you mean 'truth_sed'"),
    ]:
        pd.DataFrame(rows).to_parquet(path)
        with pytest.raises(UserError, match=f"tasks.parquet: .*{cause}"):
            load(path)


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        ("publishd", {}, "did you mean 'published'"),
        ("builtin", {"tasks": ["enzym"]}, "did you mean 'enzyme'"),
        ("builtin", {"count": 3}, "'count' has no effect"),
        ("published", {"keep_species_names": True}, "'keep_species_names' has no effect"),
        ("generated", {"species": 51}, "species"),
        ("generated", {"species": [9, 4]}, r"\[least, most\]"),
        ("biomodels", {}, "needs 'models'"),
        ("biomodels", {"models": ["../27"]}, "models.0"),
    ],
)
def test_mistaken_settings_are_explained(load, source, settings, message):
    with pytest.raises(UserError, match=message):
        load(source, **settings)


def test_the_builtin_tasks_never_change(load):
    """Episode keys hash them, so a change would buy every stored episode again."""
    assert {task.id: task.hash[:12] for task in load("builtin", seed=5).tasks} == GOLDEN


def test_each_builtin_task_has_something_to_discover(load):
    for task in load("builtin").tasks:
        lab = lab_of(task.content)
        assert lab.score(lab.do_nothing())["ste"] > 0.2
        assert lab.score(lab.truth())["rpm_f1"] == 1
