import json

import pytest

from drybench import UserError
from drybench.agents.registry import find_method
from drybench.config.config import load_config
from drybench.config.files import WORKFLOW
from drybench.config.public import public_config
from drybench.episodes.episode import Episode
from drybench.hashing import digest
from drybench.labs.bench import Bench
from drybench.labs.contract import Task
from drybench.labs.registry import LABS, lab_type
from drybench.labs.templates import templates_hash
from drybench.yaml_files import read_mapping

MODEL = {"provider": "openai", "name": "m", "base_url": "http://127.0.0.1:1/v1"}
VERSIONED = ("chat", "autoscilab")
NETWORKS = {"lab": "scigym", "source": "builtin"}


def config(benchmark=None, agent=None, **top):
    agents = {"a": {"method": "chat", "model": MODEL} | (agent or {})}
    return load_config({"benchmarks": {"b": NETWORKS | (benchmark or {})}, "agents": agents} | top)


def key(loaded, repeat=0, content="truth"):
    (name, benchmark), (agent,) = *loaded.benchmarks.items(), loaded.agents.values()
    bench = Bench(benchmark.lab, Task("id", {"x": content}), benchmark.protocol, benchmark.scoring, loaded.sandboxes)
    return Episode(name, agent.on[name], bench, repeat, loaded.settings.seed).key


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"repeets": 2}, "did you mean 'repeats'"),
        ({"repeats": 0}, "repeats: Input should be greater"),
        (
            {"benchmark": {"max_iteration": 2}},
            "benchmarks.b: unknown key 'max_iteration'; did you mean 'max_iterations'",
        ),
        ({"benchmark": {"lab": "SciGym"}}, "did you mean 'scigym'"),
        ({"benchmarks": {"../b": NETWORKS}}, "a benchmark's name is a file name"),
        ({"benchmarks": {"b": None}}, "benchmarks.b"),
        ({"agent": {"method": "chatt"}}, "did you mean 'chat'"),
        ({"agent": {"method": "no_such_module:solve"}}, "No module named 'no_such_module'"),
        ({"agent": {"thought": False}}, "did you mean 'thoughts'"),
        (
            {"agent": {"model": MODEL | {"base_ur": ""}}},
            "agents.a.model: unknown key 'base_ur'; did you mean 'base_url'",
        ),
        ({"agent": {"model": None}}, "needs a 'model'"),
        ({"agent": {"method": "do-nothing"}}, "calls no model"),
        ({"agent": {"benchmarks": ["bb"]}}, "did you mean 'b'"),
        ({"agent": {"prompts": "no/such/folder"}}, "agents.a.prompts"),
        ({"agent": {"sweep": {"code": False}}}, "a list of values"),
        ({"agents": {"a": {"metod": "chat"}}}, "did you mean 'method'"),
        ({"extra_scores": ["perturbed"]}, "did you mean 'perturbed_ste'"),
        (
            {"agents": {n: {"method": "chat", "model": MODEL | {"base_url": f"http://127.0.0.1:{n}"}} for n in "12"}},
            "differ only in base_url",
        ),
    ],
)
def test_a_mistake_is_named(mistake, message):
    with pytest.raises(UserError, match=message):
        config(**mistake)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("agents:\n\ta: {}", "line 2: YAML allows no tabs"),
        ("agents:\n  a: {}\n  a: {}", "line 3: the key 'a' occurs twice"),
        ("- a", "must consist of keys"),
        ("a: [", "line 1"),
    ],
)
def test_a_broken_file_is_named_with_its_line(tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        read_mapping(tmp_path / "c.yaml")


def test_a_file_as_people_type_it(tmp_path):
    text = "\ufeffmax_cost_usd: 1e-3\r\nconfinement: off\r\nagents:\r\n  no: {method: do-nothing}\r\n"
    (tmp_path / "c.yaml").write_bytes(text.encode())
    loaded = load_config(read_mapping(tmp_path / "c.yaml"))
    assert (loaded.settings.max_cost_usd, loaded.settings.confinement, list(loaded.agents)) == (0.001, "off", ["no"])


@pytest.mark.parametrize("path", sorted((WORKFLOW / "config").glob("*.yaml")), ids=lambda path: path.stem)
def test_every_preset_is_valid(path):
    loaded = load_config(read_mapping(path))
    assert loaded.agents or loaded.imports


def test_a_sweep_expands_to_entries():
    loaded = config({"sweep": {"max_iterations": [1, 5]}}, {"benchmarks": ["b"], "sweep": {"model.name": ["x", "y"]}})
    assert [one.protocol.max_iterations for one in loaded.benchmarks.values()] == [1, 5]
    assert list(loaded.agents["a@model.name=y"].on) == ["b@max_iterations=1", "b@max_iterations=5"]
    assert loaded.agents["a@model.name=y"].any.models["main"].name == "y"


def test_the_public_config_has_no_private_path_or_host(tmp_path):
    shown = json.dumps(public_config(config({"source": str(tmp_path / "mine.parquet")}, results_dir=str(tmp_path))))
    assert "mine.parquet" in shown
    assert str(tmp_path) not in shown
    assert "127.0.0.1" not in shown


def test_keys_and_prompts_never_change():
    """A change here makes users buy their episodes again. Changed prompts need a new version of the method."""
    assert key(config()) == "9a9dcd11e8a76b0fd7ad0f513a51d4e5"
    assert (
        key(config({"max_iterations": 5}, {"model": MODEL | {"temperature": 1}, "code": False}), 2)
        == "e8abfa99fe3263c22701e745a00fb4de"
    )
    folders = {name: lab_type(name).prompts for name in LABS} | {m: find_method(m, "chem").prompts for m in VERSIONED}
    assert (
        digest({name: templates_hash(folder) for name, folder in folders.items()}) == "6d9ef92024e49b027daa2b7d89e6694d"
    )
    assert [find_method(name, "chem").version for name in VERSIONED] == ["1", "1"]


def test_the_key_holds_what_determines_an_episode_and_nothing_else():
    elsewhere = {
        "base_url": "http://127.0.0.1:2",
        "api_key_env": "K",
        "concurrency": 2,
        "price": {"input": 1, "output": 1},
    }
    same = [
        config(
            {"max_iterations": 20, "code_timeout_s": 600.0, "limit": 3, "ste_floor": 0.5},
            {"model": MODEL | elsewhere, "code": True},
        ),
        config(repeats=3, max_cost_usd=1, episodes_per_job=1, agent={"max_tokens_per_episode": 5}),
        config(benchmarks={"c": NETWORKS}, agents={"d": {"method": "chat", "model": MODEL}}),
    ]
    assert {key(one) for one in same} == {key(config())}
    other = [config(seed=1), config({"max_iterations": 5}), config(agent={"thoughts": False})]
    other += [config(agent={"model": MODEL | change}) for change in ({"name": "n"}, {"temperature": 0})]
    assert len({*map(key, other), key(config()), key(config(), 1), key(config(), content="other")}) == 8
