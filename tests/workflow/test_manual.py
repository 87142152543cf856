"""The manual's examples, run as a reader would."""

import json
import re
import shutil
import subprocess
import sys

import pytest
import yaml
from support.needs import ROOT
from support.project import Project
from support.provider import Provider
from support.replies import code, experiment, script, submit

from drybench import load_benchmark
from drybench.config.config import load_config
from drybench.labs.contract_check import example_request
from drybench.labs.registry import LABS

PAGES = [ROOT / "README.md", ROOT / "config" / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# The examples of the reference scientists and of Tiny Labs run beside their other tests.
PYTHON_PAGES = ("python.md", "add-a-lab.md", "sandbox.md", "labs/formulas.md")
SMALL = {lab: {"lab": lab, "limit": 1} for lab in LABS} | {"scigym": {"lab": "scigym", "source": "builtin", "limit": 1}}


def blocks(page, tag):
    return re.findall(rf"^```{tag}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def with_examples(folder):
    for example in ("agent", "lab"):
        shutil.copytree(ROOT / "examples" / example, folder, dirs_exist_ok=True)
    return folder


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """One run in which a scripted model plays every lab, beside the manual's own agent and lab."""
    folder = with_examples(tmp_path_factory.mktemp("manual"))

    def reply(messages):
        if "one formula and nothing else" in messages[0]["content"]:
            return "Enz * C_A / (1 + C_A)" if len(messages) > 2 else "I cannot tell."
        told = messages[0]["content"] + messages[1]["content"]
        request = json.loads(re.search(r"```json\s(.*?)```", told, re.DOTALL)[1])
        answer = answers.get(json.dumps(request, sort_keys=True), "50")
        look = code("print('rows:', len(experiment_history['iteration_0']))")
        return script(experiment(request), look, submit(answer, "text"))(messages)

    answers = {}
    for keys in SMALL.values():
        benchmark = load_benchmark(**keys)
        lab = benchmark.open(benchmark.tasks[0])
        answers[json.dumps(example_request(lab), sort_keys=True)] = lab.do_nothing()
    with Provider(reply) as provider:
        agents = {
            "scripted": {"method": "chat", "model": provider.model()},
            "guesser": {"method": "guesser:solve", "benchmarks": ["chem"], "model": provider.model()},
        }
        benchmarks = SMALL | {"samples": {"lab": "decay:Decay", "count": 2}}
        project = Project(folder, benchmarks=benchmarks, agents=agents, report={"figure_formats": ["png"]})
        project.drybench("run")
    return project


def test_chat_plays_every_lab_and_the_examples_reach_the_report(project):
    episodes = project.table("episodes")
    assert (len(episodes), set(episodes.status)) == (len(LABS) + 3, {"submitted"})
    assert episodes.experiments.min() >= 1
    outputs = [path.read_text().count('"output": "rows: ') for path in project.journals()]
    assert sum(outputs) == len(LABS) + 2
    report = "".join(path.read_text() for path in (project.results / "report").rglob("*.html"))
    assert all(text in report for text in ("guesser", "Within 5%", "Atoms left"))
    lengths = [len((project.folder / name).read_text().splitlines()) for name in ("guesser.py", "decay.py")]
    assert lengths[0] < 30
    assert lengths[1] < 120

    project.snakemake("--report", "snakemake.html")
    assert "table1.md" in (project.folder / "snakemake.html").read_text()


def test_the_python_examples_run(project):
    programs = ["".join(blocks(ROOT / "docs" / page, "python")) for page in PYTHON_PAGES]
    run = subprocess.run([sys.executable, "-c", "".join(programs)], cwd=project.folder, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "'rmsle'" in run.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_pages_configs_are_valid_and_its_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(with_examples(tmp_path))
    for text in blocks(page, "yaml"):
        if {"benchmarks", "agents"} & set(config := yaml.safe_load(text)):
            assert load_config(config).benchmarks
    for target, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_a_person_plays_a_task_by_hand(tmp_path):
    project = Project(tmp_path, benchmarks={"dna": {"lab": "tiny-properties"}})
    benchmark = load_benchmark("tiny-properties")
    task = benchmark.tasks[0]
    (tmp_path / "answer.py").write_text(benchmark.bench(task).call("truth"))
    request = json.dumps(example_request(benchmark.open(task)), indent=1)
    typed = f'{{"oops": 1}}\n{request}\nsave data.csv\nsubmit nonsense(\nsubmit @answer.py\n'
    output = project.drybench("play", "dna", task.id, typed=typed)
    assert output.count("> Error: ") == 2
    assert "solved: 1\n" in output
    assert len((tmp_path / "data.csv").read_text().splitlines()) == 11


def test_an_installed_package_names_its_lab_and_method_by_entry_points(tmp_path):
    metadata = with_examples(tmp_path / "site") / "plugin-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: plugin\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(
        "[drybench.labs]\ndecay = decay:Decay\n[drybench.methods]\nfifty = fifty:solve"
    )
    (tmp_path / "site" / "fifty.py").write_text("def solve(lab, context):\n    return '50'\n")
    program = (
        "import drybench as d; b = d.load_benchmark('decay'); print(d.run_episode(b, 'sample-0', {'method': 'fifty'}))"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", program], cwd=tmp_path, env={"PYTHONPATH": "site"}, text=True
    )
    assert "status='submitted', reason=None, submission='50'" in output
