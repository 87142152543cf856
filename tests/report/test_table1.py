import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from drybench.labs.contract import Published
from drybench.report.leaderboard import quotations
from drybench.report.table1 import print_table1, write_table1


def table1(results, suffix="md"):
    write_table1(results)
    return (results.folder / "tables" / f"table1.{suffix}").read_text()


def line_of(text, start):
    return next(line for line in text.splitlines() if line.startswith(start))


def test_summary_averages_repeats_within_a_task(run):
    run.benchmark(tasks=2).play("a", {"error": [0.0, 1.0]})
    for repeat in (1, 2):
        run.episode("a", "t0", {"error": 0.0}, repeat=repeat)
        run.episode("a", "t1", {}, repeat=repeat, status="unfinished")
    row = run.write().summary.set_index("metric").loc["error"]
    assert (row["mean"], row["finished"], row["planned"]) == (0.5, 4, 6)


def test_repeats_of_the_same_scores_do_not_narrow_the_interval(run):
    scores = {"error": np.linspace(0, 1, 12)}
    run.benchmark().play("once", scores)
    for repeat in range(5):
        run.play("often", scores, repeat=repeat)
    once, often = run.write().summary.query("metric == 'error'")["ci_high"]
    assert once == pytest.approx(often)


def test_an_undefined_score_is_in_no_mean(run):
    summary = run.benchmark(tasks=3).play("a", {"error": [0.2, None, 0.4]}).write().summary
    assert summary["mean"][0] == pytest.approx(0.3)


def test_a_run_where_nothing_finished_still_has_its_rows(run):
    results = run.benchmark().play("a", {}, status="unfinished").write()
    assert list(results.summary["metric"]) == ["error", "solved", "distance"]
    assert results.summary["mean"].isna().all()
    assert line_of(table1(results), "| a ") == "| a | – | – | 0/12 |"


def test_only_a_complete_row_is_bold(run):
    run.benchmark(tasks=2).play("good", {"error": 0.3, "solved": 0}).play("poor", {"error": 0.6, "solved": 0.5})
    run.episode("stopped", "t0", {"error": 0, "solved": 1}).episode("stopped", "t1", {}, status="crashed")
    run.episode("few", "t0", {"error": 0, "solved": 1})
    text = table1(run.write())
    assert "**0.3000**" in line_of(text, "| good")
    assert "**0.5000**" in line_of(text, "| poor")
    assert text.count("**") == 4
    assert "stopped has 1 of 2 episodes scored" in text
    assert "few has 1 of 1 episodes scored, on 1 of 2 tasks" in text


def test_an_import_that_lacks_repeats_is_incomplete(run):
    run.benchmark(tasks=2).agent("paper", "recorded").play("paper", {"error": 0}).episode("paper", "t0", {}, repeat=1)
    run.agents["paper"]["planned"] = {"lines": 4}
    results = run.write()
    assert set(results.summary["planned"]) == {4}
    assert "paper has 3 of 4 episodes scored" in table1(results)


def test_floor_and_quoted_rows_are_marked(run):
    text = table1(run.benchmark().play("a", {"error": 0.5}).write())
    assert line_of(text, "| do-nothing (floor)").startswith("| do-nothing (floor) | 1.0000 [")
    assert line_of(text, "| Model-X") == "| Model-X (quoted) | 0.2500 | 0.9900 |  |"
    assert "Quoted from Table 9, not measured here. Other slopes." in text
    assert "0.1250" not in text


def test_a_do_nothing_agent_stands_for_the_floor(run):
    run.benchmark().agent("nothing", "do-nothing").play("nothing", {"error": 1})
    assert "(floor)" not in table1(run.write())


def test_outcomes_and_mixed_versions_are_shown(run):
    run.benchmark(tasks=2).episode("a", "t0", {"error": 1}, status="refused", refused_replies=1, cut_replies=3)
    assert "Mixed" not in table1(run.write())
    text = table1(run.episode("a", "t1", {"error": 0}, versions=json.dumps({"libroadrunner": "2.7.0"})).write())
    assert "Outcomes of a: 1 refused, 1 refused replies, 3 cut replies." in text
    assert "libroadrunner 2.7.0, 2.9.0" in text


def test_recorded_episodes_stand_beside_the_paper(run):
    agent = "paper/model-x-2025-04-14"
    run.benchmark().agent(agent, "recorded", entry="paper")
    run.play(agent, {"error": 0.25}).play(agent, {"error": 0.45}, repeat=1).play("Model-X", {"error": 0})
    results = run.write()
    assert "|  | repeat 1 | 12 | 0.4500 (+0.2000) |" in table1(results)
    data = pd.read_csv(results.folder / "tables" / "table1-reproduction.csv").query("metric == 'error'")
    assert dict(zip(data["repeat"], data["difference"], strict=True)) == pytest.approx({"all": 0.1, "0": 0, "1": 0.2})

    run.agents[agent]["method"] = "chat"
    write_table1(run.write())
    assert not (results.folder / "tables" / "table1-reproduction.csv").exists()


def test_names_stay_text(run):
    results = run.benchmark().play("=1+1|<b>\\input{x}\n", {"error": 0.5}).write()
    assert r"| =1+1\|&lt;b&gt;\\input{x} |" in table1(results)
    assert r"\textbackslash{}input\{x\}" in table1(results, "tex")
    assert "\"'=1+1" in table1(results, "csv")


@pytest.mark.parametrize("width", [60, 80, 120])
def test_the_printed_table_fits_and_loses_no_number(run, capsys, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    print_table1(run.benchmark().play("long name " * 9 + "\x1b[2J", {"error": 0.1234, "solved": 0.4321}).write())
    printed = capsys.readouterr().out
    assert max(map(len, printed.splitlines())) <= width
    assert all(part in printed for part in ("0.1234*", "0.4321*", "12/12"))
    assert "\x1b" not in printed


def test_table1_needs_no_heavy_library():
    code = "import sys, drybench.report.table1; print({'scipy.stats', 'matplotlib', 'networkx'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_each_sentence_of_a_caveat_is_said_once_with_its_rows():
    rows = [Published("A", "Table 1", {}, "Judged by eye."), Published("B", "Table 2", {}, "Judged by eye. It cheats.")]
    assert quotations(rows) == [
        "Quoted from Table 1 (A) and Table 2 (B), not measured here. Judged by eye.",
        "B: It cheats.",
    ]
