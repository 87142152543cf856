import numpy as np
import pandas as pd
import pytest
from report.made_up import MadeUp

from drybench.files import read_json
from drybench.labs.scigym.metrics import METRICS
from drybench.report.paper import FIGURES, TABLES, write_paper
from drybench.report.settings import ReportSettings

QUICK = ReportSettings(figure_formats=("png",), figure_dpi=50)
ODD = "../_a/$\\frac$ <b>@=漢"
STE = np.linspace(0.1, 0.45, 8)


def scigym_scores(ste):
    return {metric.name: ste if metric.name == "ste" else 1 - ste for metric in METRICS}


def system(index):
    course = {"end_time": 500, "original_end_time": 10 * 4**index, "final_rate": 0, "original_final_rate": 0.1}
    twin = {"twin_of": f"t{index - 4}"} if index >= 4 else {}
    return {"species": 3, "reactions": 2 if index < 4 else 9, **course, **twin}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A run with the input of every table and figure."""
    run = MadeUp(tmp_path_factory.mktemp("results"))
    knockouts = ["observe", "change_initial_concentration", "knockout_species"]
    run.benchmark("small", 8, "scigym", info=system).benchmark("ko", 8, "scigym", actions=knockouts)
    run.agent(ODD, model="m").agent("guess", model="m", one_shot=True).agent("other", model="n")
    run.play(ODD, scigym_scores(STE), "small", cost_usd=0.5).play("guess", scigym_scores(STE + 0.5), "small")
    run.play("other", scigym_scores(STE), "small", cost_usd=None).play(ODD, scigym_scores(STE - 0.05), "ko")
    run.extra["perturbed_ste"] = [
        ("small", ODD, f"t{task}", 0, f"perturbed_ste@{level}", 0.2 + level) for task in range(8) for level in (0, 0.5)
    ]
    run.benchmark(tasks=8, info=lambda index: {"tier": "hard" if index < 2 else "easy"})
    for ablation, error in (("none", STE), ("memory", STE + 0.1)):
        name = f"loop@ablation={ablation}"
        run.agent(name, sweep={"of": "loop", "values": {"ablation": ablation}}).play(name, {"error": error})
    run.play("loop@ablation=none", {"error": STE - 0.1}, repeat=1)
    for budget, errors in {10: (0.5, 0.9, 1), 20: (0.4, 0.6, 0.9), 40: (0.1, 0.2, 0.8)}.items():
        run.benchmark(f"s@budget={budget}", 3, sweep={"of": "s", "values": {"budget": budget}})
        for agent, error in zip(("fast", "slow", "never"), errors, strict=True):
            run.play(agent, {"error": error}, f"s@budget={budget}")
    (run.folder / "tasks" / "small.rejected.csv").write_text("task,reason\nNA,has events\n")
    write_paper(run.write(), QUICK)
    return run.folder


def data(folder, name):
    return pd.read_csv(folder / f"{name}.csv")


def test_everything_is_made_and_listed(folder):
    index = read_json(folder / "figures" / "index.json")
    assert {entry["name"].partition("--")[0] for entry in index} == {kind.name for kind in (*FIGURES, *TABLES)}
    assert all(entry["caption"] and not entry["left_out"] for entry in index)
    assert all((folder / name).stat().st_size for entry in index for name in entry["files"])


def test_paired_differences(folder):
    rows = data(folder, "tables/paired").query("benchmark == 'small' and metric == 'ste'")
    assert list(rows["mean"]) == pytest.approx([-0.5, 0, 0.5])
    assert list(rows["p_holm"]) == pytest.approx([3 / 128, 1, 3 / 128])
    assert list(rows["better"].fillna("")) == [ODD, "", "other"]


def test_spread_between_repeats(folder):
    (row,) = data(folder, "tables/repeats").to_dict("records")
    assert [row["repeat_0"], row["repeat_1"], row["sd_between_repeats"]] == pytest.approx([0.275, 0.175, 0.1 / 2**0.5])


def test_tiers_have_their_own_tasks_and_published_rows(folder):
    errors = data(folder, "tables/tiers").set_index(["tier", "agent"])["error"]
    assert errors["hard", "loop@ablation=memory"] == pytest.approx(0.225)
    assert errors["easy", "Model-X"] == 0.125
    assert ("hard", "Model-X") not in errors


def test_per_task_scores_are_means_over_repeats(folder):
    row = data(folder, "tables/per-task").query("agent == 'loop@ablation=none' and task == 't7'").iloc[0]
    assert (row["error"], row["finished"]) == (pytest.approx(0.4), 2)


def test_contrasts_of_an_agent_with_itself(folder):
    knockouts = data(folder, "tables/knockouts").query("metric == 'ste'").iloc[0]
    assert list(knockouts[["with", "without", "difference"]]) == pytest.approx([0.225, 0.275, -0.05])
    twins = data(folder, "tables/twins").query("metric == 'ste'").iloc[0]
    assert list(twins[["original", "twin", "difference", "tasks"]]) == pytest.approx([0.175, 0.375, -0.2, 4])
    ablations = data(folder, "tables/agent-sweeps")
    assert list(ablations["difference_mean"].dropna()) == pytest.approx([0.15])


def test_scigym_figures(folder):
    assert set(data(folder, "figures/figure5-one-shot--small")["agent"]) == {ODD, "guess"}
    sizes = data(folder, "figures/figure6-size--small").query("agent == 'other' and size == 'reactions'")
    assert dict(zip(sizes["group"], sizes["mean"], strict=True)) == pytest.approx({2: 0.175, 9: 0.375})
    assert list(data(folder, "figures/figure7-perturbed--small")["mean"]) == pytest.approx([0.2, 0.7])
    assert len(data(folder, "figures/figureS2-systems")) == 8
    assert len(data(folder, "figures/figureS3-time-course")) == 5


def test_an_unmetered_agent_is_not_drawn_as_free(folder):
    assert "other" not in set(data(folder, "figures/cost--small")["agent"])
    assert "Not metered, so not shown: other" in (folder / "figures" / "index.json").read_text()


def test_the_budget_needed_to_match(folder):
    rows = data(folder, "figures/queries-to-match--s")[["agent", "multiple", "relation"]].to_numpy().tolist()
    assert rows == [["slow", pytest.approx(1.5), "about"], ["never", 2, "more than"]]


def test_what_loses_its_input_is_removed_with_a_reason(run):
    run.benchmark().play("a", {"error": 0.5}, cost_usd=1.0).play("b", {"error": 0.4})
    write_paper(run.write(), QUICK)
    made = [run.folder / "figures" / "cost--lines.png", run.folder / "tables" / "paired.tex"]
    assert all(path.exists() for path in made)

    later = MadeUp(run.folder).benchmark("lines", 3, "scigym").play("a", {}, status="unfinished")
    write_paper(later.write(), QUICK)
    assert not any(path.exists() for path in made)
    reasons = {entry["name"]: entry["left_out"] for entry in read_json(run.folder / "figures" / "index.json")}
    assert "cost above zero" in reasons["cost"]
    assert "extra_scores" in reasons["figure7-perturbed"]


def test_the_same_results_give_the_same_bytes(run):
    results, versions = run.benchmark().play("a", {"error": 0.5}).write(), []
    for _ in range(2):
        write_paper(results, ReportSettings(figure_dpi=50))
        versions.append([(run.folder / "figures" / f"scores--lines.{kind}").read_bytes() for kind in ("pdf", "png")])
    assert versions[0] == versions[1]
