import re

import pandas as pd
from support.provider import Provider
from support.replies import OBSERVE, SUBMIT_UNCHANGED, code, script

from drybench.api import load_benchmark, run_episode
from drybench.report.paper import write_paper
from drybench.report.settings import ReportSettings
from drybench.report.site import write_report
from drybench.sandbox.workers import Workers


def test_a_conversation_on_a_real_system_reaches_its_page_and_the_figures(run):
    benchmark = load_benchmark("scigym", run.folder, source="builtin", tasks=["epidemic"])
    with Provider(script(OBSERVE, code("print('<b>' + str(6 * 7))"), SUBMIT_UNCHANGED)) as provider:
        chat = {"method": "chat", "model": provider.model()}
        played = run_episode(benchmark, "epidemic", chat, results_dir=run.folder)
    columns = {"events": played.events, "submission": played.submission, "cost_usd": provider.bill_usd}
    run.benchmark("networks", benchmark.tasks, "scigym")
    results = run.episode("scripted", "epidemic", played.scores, "networks", **columns).write()
    settings = ReportSettings(figure_formats=("png",), figure_dpi=50, time_simulations=True)
    write_paper(results, settings)
    with Workers() as workers:
        write_report(results, settings, workers)

    (path,) = run.folder.glob("report/episodes/*/*.html")
    page = path.read_text()
    assert re.findall('<figure class="(.*?)"', page) == ["plot", "graph", "plot"]
    assert "&lt;b&gt;42" in page
    assert '"miss"' in page
    assert path.stem in (run.folder / "report" / "index.html").read_text()
    assert pd.read_csv(run.folder / "figures" / "cost--networks.csv")["cost_usd"].max() > 0
    assert pd.read_csv(run.folder / "figures" / "figureS2-systems.csv")["seconds"].item() > 0
