import json
import shutil
import zipfile

import pytest
from support.hub import Hub
from support.needs import reference_data, slow
from support.project import Project, finish
from support.provider import BAD_KEY, Provider, Say
from support.replies import OBSERVE, SMALL, SUBMIT_UNCHANGED, script

NETWORKS = {"lab": "scigym", "source": "builtin", "limit": 2}
USERS_METHODS = """
import os, signal
from helper import NOTE

def solve(lab, context):
    if context.settings["mood"] == "raises" and NOTE == "broken":
        raise ValueError("my bug")
    if context.settings["mood"] == "segfaults" and NOTE == "broken":
        os.kill(os.getpid(), signal.SIGSEGV)
    return lab.do_nothing() if context.settings["mood"] != "wrong" else "not SBML"
"""


@pytest.fixture
def provider():
    with Provider(script(OBSERVE, SUBMIT_UNCHANGED)) as provider:
        yield provider


def chat(provider, **model):
    return {"method": "chat", "model": provider.model(**model)}


@slow
def test_nothing_is_bought_twice(tmp_path, provider):
    project = Project(tmp_path / "a folder", benchmarks={"pilot": NETWORKS}, agents={"first": chat(provider)})
    for process in [project.start("scores"), project.start("scores")]:
        process.communicate()
    project.snakemake("scores", "--forceall")
    assert len(provider.log) == 4
    assert project.table("episodes").cost_usd.sum() == pytest.approx(provider.bill_usd)
    assert "Nothing to be done" in project.snakemake("scores")

    project.snakemake("scores", "--delete-all-output")
    project.configure(
        benchmarks={"full": NETWORKS | {"limit": 3, "ste_floor": 0.5}},
        agents={"renamed": chat(provider)},
        episodes_per_job=1,
    )
    output = project.snakemake("scores")
    assert len(provider.log) == 6
    assert "renamed: 2 stored, 1 to run, about" in output
    assert "the cap is 20.00 USD" in output
    assert "renamed: 3/3 finished" in project.drybench("status")

    project.configure(agents={"renamed": chat(provider, temperature=0.5)})
    output = project.snakemake("scores", fails=True)
    assert len(provider.log) == 6
    assert "agent.models.main.temperature was the default, is 0.5" in output
    project.snakemake("scores", "--config", "confirm_rebuy=" + output.split("confirm_rebuy=")[1].split("'")[0])
    assert (len(provider.log), len(project.journals())) == (12, 6)


def test_one_agents_failure_is_no_score_and_stops_no_other(tmp_path, provider, monkeypatch):
    (tmp_path / "mine.py").write_text(USERS_METHODS)
    (tmp_path / "helper.py").write_text("NOTE = 'broken'")
    moods = {mood: {"method": "mine:solve", "settings": {"mood": mood}} for mood in ("raises", "segfaults", "wrong")}
    with Provider(lambda messages: BAD_KEY) as locked:
        agents = {"good": chat(provider), "locked": chat(locked, name="other", concurrency=1), **moods}
        project = Project(tmp_path, benchmarks={"b": NETWORKS}, agents=agents)
        output = project.snakemake("table1", fails=True)
        assert len(locked.log) == 1
        assert dict(project.table("episodes")[["agent", "status"]].values) == {
            "good": "submitted",
            "locked": "unfinished",
            "raises": "crashed",
            "segfaults": "unfinished",
            "wrong": "invalid_submission",
        }
        assert all(cause in output for cause in ("6 episodes are not finished", "ValueError: my bug", "SIGSEGV", "401"))
        ste = project.scores("ste")["b"]
        assert list(ste["wrong"]) == list(ste["good"])
        assert set(ste.index.get_level_values("agent")) == {"good", "wrong"}
        assert "0/2" in (project.results / "tables" / "table1.md").read_text()

        locked.reply = provider.reply
        assert "4 episodes are not finished" in project.snakemake("scores", fails=True)  # the very same command
        (tmp_path / "helper.py").write_text("NOTE = 'mended'")
        project.snakemake("scores")
    assert len(project.scores("ste")) == 10
    assert len(provider.log) == 4


@slow
def test_a_changed_model_name_stops_the_agent_until_it_is_accepted(tmp_path, provider):
    project = Project(tmp_path, benchmarks={"b": NETWORKS}, agents={"a": chat(provider)})
    project.snakemake("scores")
    shutil.rmtree(tmp_path / ".snakemake")  # as in a copied results folder
    project.journals()[0].unlink()
    provider.reply = lambda messages: Say(SUBMIT_UNCHANGED, model="scripted-2")
    assert "scripted-2" in project.snakemake("scores", fails=True)
    project.configure(agents={"a": chat(provider) | {"expect_models": {"main": "scripted-2"}}})
    assert "Mixed models" in project.snakemake("table1")


@pytest.mark.parametrize(
    ("benchmark", "model", "cause"),
    [
        ({"tasks": ["no-such-task"]}, {}, "unknown task 'no-such-task'"),
        ({"limt": 1}, {}, "did you mean 'limit'"),
        ({}, {"api_key_env": "DRYBENCH_UNSET_KEY"}, "DRYBENCH_UNSET_KEY"),
    ],
)
def test_bad_input_stops_the_run_before_any_call(tmp_path, provider, benchmark, model, cause):
    agents = {"good": chat(provider), "other": chat(provider, name="other", **model)}
    project = Project(tmp_path, benchmarks={"good": NETWORKS, "other": NETWORKS | benchmark}, agents=agents)
    assert cause in project.drybench("run", fails=True)
    assert provider.log == []


@slow
def test_the_small_split_goes_from_the_hub_to_table_1(tmp_path):
    file = ("h4duan/scigym-sbml", "data/small-00000-of-00001.parquet")
    with Hub({file: reference_data(SMALL)}) as hub:
        small = {"lab": "scigym", "source": "published", "split": "small", "sha256": hub.sha256(*file)}
        project = Project(tmp_path, benchmarks={"small": small}, agents={"nothing": {"method": "do-nothing"}})
        project.environment = hub.environment
        project.snakemake("fetch")
    output = project.snakemake("table1")
    (ste,) = project.table("summary").query("metric == 'ste'").itertuples()
    assert (round(ste.mean, 4), ste.finished, ste.planned) == (0.5725, 137, 137)
    assert "0.5725" in output
    assert "0.3212" in output


@slow
def test_an_export_rebuilds_the_same_tables_and_holds_nothing_private(tmp_path, provider):
    (tmp_path / "prompts").mkdir()
    (tmp_path / "prompts" / "chat_system.md.j2").write_text("My own words.")
    agent = chat(provider, api_key_env="MY_KEY") | {"prompts": str(tmp_path / "prompts")}
    project = Project(tmp_path, benchmarks={"b": NETWORKS | {"sweep": {"max_iterations": [2]}}}, agents={"a": agent})
    project.environment = {"MY_KEY": "dummy-key-123456"}
    assert "answers as 'scripted'" in project.drybench("check")
    project.drybench("run", "--", "table1")
    project.drybench("export")
    calls = len(provider.log)
    with zipfile.ZipFile(tmp_path / "drybench-export.zip") as archive:
        content = b"".join(archive.read(name) for name in archive.namelist()).decode(errors="replace")
        stranger = Project(tmp_path / "stranger")
        archive.extractall(stranger.folder)
    assert "My own words." in content
    assert not any(private in content for private in (str(tmp_path), "127.0.0.1", "dummy-key-123456"))
    shutil.rmtree(tmp_path / "prompts")
    finish(stranger.start("table1"))
    assert len(provider.log) == calls
    for name in ("episodes", "scores", "summary"):
        assert stranger.table(name).equals(project.table(name))
    tables = [one.results / "tables" for one in (project, stranger)]
    assert len({(folder / "table1.md").read_text() for folder in tables}) == 1
    assert len({json.dumps(json.loads((folder / "run.json").read_text())["benchmarks"]) for folder in tables}) == 1
