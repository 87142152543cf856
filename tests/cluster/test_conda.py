import pytest
from support.needs import ROOT, program
from support.project import Project
from support.provider import Provider
from support.replies import OBSERVE, SUBMIT_UNCHANGED, script


@pytest.mark.external
def test_jobs_run_in_the_conda_environment(tmp_path):
    program("conda")
    (tmp_path / "where.py").write_text("import sys\n\ndef solve(lab, context):\n    return sys.prefix\n")
    with Provider(script(OBSERVE, SUBMIT_UNCHANGED)) as provider:
        agents = {"chat": {"method": "chat", "model": provider.model()}, "where": {"method": "where:solve"}}
        project = Project(tmp_path, benchmarks={"b": {"lab": "scigym", "source": "builtin", "limit": 1}}, agents=agents)
        project.snakemake("table1", "--sdm", "conda")
    chat, where = project.table("episodes").itertuples()
    assert chat.status == "submitted"
    assert ".snakemake/conda" in where.submission


def test_the_conda_environment_has_the_same_pins_as_pip():
    lines = (ROOT / "envs" / "drybench.yaml").read_text().splitlines()
    pins = {line.strip(" -") for line in lines if "==" in line}
    assert {pin for pin in pins if pin.startswith("libroadrunner")}
    assert pins <= set((ROOT / "envs" / "requirements.txt").read_text().splitlines())
