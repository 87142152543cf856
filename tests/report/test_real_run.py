import re

import pandas as pd
from support.project import Project
from support.provider import Provider
from support.replies import OBSERVE, SUBMIT_UNCHANGED, code, script

from drybench.episodes.results import Results
from drybench.report.paper import write_paper
from drybench.report.settings import ReportSettings
from drybench.report.site import write_report
from drybench.sandbox.workers import Workers


def test_a_conversation_on_a_real_system_reaches_its_page_and_the_figures(tmp_path):
    with Provider(script(OBSERVE, code("print('<b>' + str(6 * 7))"), SUBMIT_UNCHANGED)) as provider:
        chat = {"method": "chat", "model": provider.model()}
        benchmarks = {"networks": {"lab": "scigym", "source": "builtin", "tasks": ["epidemic"]}}
        project = Project(tmp_path, benchmarks=benchmarks, agents={"scripted": chat})
        project.snakemake("scores")
    results = Results(project.results)
    settings = ReportSettings(figure_formats=("png",), figure_dpi=50, time_simulations=True)
    write_paper(results, settings)
    with Workers() as workers:
        write_report(results, settings, workers)

    (path,) = project.results.glob("report/episodes/*/*.html")
    page = path.read_text()
    assert re.findall('<figure class="(.*?)"', page) == ["plot", "graph", "plot"]
    assert "&lt;b&gt;42" in page
    assert '"miss"' in page
    assert path.stem in (project.results / "report" / "index.html").read_text()
    assert pd.read_csv(project.results / "figures" / "cost--networks.csv")["cost_usd"].max() > 0
    assert pd.read_csv(project.results / "figures" / "figureS2-systems.csv")["seconds"].item() > 0
