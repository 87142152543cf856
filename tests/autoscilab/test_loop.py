import itertools
import json

import pytest
from autoscilab.helpers import FREE, benchmark, events, notes, play, queries
from support.proposer import LAWS, MOTIFS, Proposer, proposal, role_of
from support.provider import CONTEXT_FULL, EMPTY, NO_CREDIT, REFUSAL, Provider

from drybench.api import run_episode

COMPETITIVE = "c1_competitive_inhibition"
PLAIN, _, TRUE, _, UNCOMPETITIVE = LAWS[:5]
SHORT = benchmark("chem", budget=15)


def always(main, small=PLAIN, choice='{"choice": 1}'):
    return lambda messages: {"main": main, "small": small, "choice": choice}[role_of(messages)]


def prompts(log, role):
    return [request.messages[-1]["content"] for request in log if role_of(request.messages) == role]


def test_a_law_is_recovered_from_a_pool_and_nothing_names_the_task():
    outcome, log = play(Proposer(LAWS[:10]), benchmark("chem", budget=20), COMPETITIVE)
    assert outcome.scores["symbolic"] == 1 and len(queries(outcome)) == 20
    rounds = notes(outcome, "Round")
    assert [(one["mode"], one["experiments"]) for one in rounds[::2]] == [("disambiguate", 5), ("refine", 15)]
    assert rounds[-1]["confidence"] > 0.9 and rounds[-1]["hypotheses"][0]["verdict"] == "validated"
    assert "competitive" not in json.dumps([request.messages for request in log])


def test_a_graph_one_edit_from_the_hypotheses_is_recovered_by_refinement():
    task = "g2_incoherent_feedforward__medium__v0"
    outcome, _ = play(
        always(proposal(MOTIFS[0], "A -> R"), MOTIFS[0]), benchmark("grn"), task, ablation="no-confidence"
    )
    assert outcome.scores["exact_graph"] == 1
    assert notes(outcome, "Answer")[0]["finalists"][0]["from"] == "edit"


def test_an_exponent_that_the_model_got_wrong_is_set_free():
    newton = benchmark("newton")
    outcome, _ = play(always(proposal("G*mass1*mass2/distance**2"), ""), newton, "m0_gravity__easy__v0")
    assert outcome.scores["symbolic"] == 1


def test_the_engine_searches_midway_and_at_the_end_and_is_recorded():
    settings = {"engine": "operon", "iterations": 120, "search_every": 8}
    outcome, _ = play(always("", ""), benchmark("newton"), "m0_gravity__easy__v0", **settings)
    assert sum(step["name"] == "operon" for step in events(outcome, "step")) == 3
    assert outcome.scores["symbolic"] == 1 and "pyoperon" in outcome.events[-1]["versions"]


def test_queries_go_where_the_hypotheses_differ():
    """The two laws agree unless T is above 366, where no first query falls."""
    hot = f"{TRUE}*where(T > 366, 3, 1)"
    outcome, _ = play(always(proposal(TRUE, hot), TRUE), benchmark("chem", budget=10), COMPETITIVE)
    assert [query["T"] > 366 for query in queries(outcome)] == [False] * 5 + [True] * 5


REGIONS = [
    {"bounds": {"pH": [4, 5]}, "queries": 99, "priority": 1},
    {"bounds": {"c_a": [1e6, 50], "T": 300, "salt": [0, 1], "C_I": ["low", None]}, "queries": 2, "priority": 5},
    "everywhere",
]


def test_regions_are_repaired_and_served_by_priority():
    outcome, log = play(always(proposal(TRUE, PLAIN, regions=REGIONS)), SHORT, COMPETITIVE)
    first, second = queries(outcome)[5:7], queries(outcome)[7:10]
    assert all(50 <= query["C_A"] <= 100 and query["T"] == 300 for query in first)
    assert all(query["pH"] <= 5 for query in second)
    repairs = notes(outcome, "Round")[0]["repairs"]
    assert len(repairs) == 4 and "region 2: C_A now runs from 50 to 100" in repairs
    assert repairs[0] in prompts(log, "main")[1]


def test_bad_hypotheses_are_dropped_with_their_reasons():
    bad = ["k*Enz*(", "sqrt(-1 - k**2 - C_A)", "a + b", "", "__import__('os')", "V*C_A*Enz/(C_A + K*(1 + C_I/b))"]
    outcome, _ = play(always(proposal(TRUE, *bad), EMPTY), SHORT, COMPETITIVE)
    repairs = "\n".join(notes(outcome, "Round")[0]["repairs"])
    for reason in (
        "cannot read",
        "not finite",
        "none of the variables",
        "is empty",
        "cannot be part",
        "more than once",
    ):
        assert reason in repairs
    assert notes(outcome, "Dropped samples") and outcome.scores["symbolic"] == 1


@pytest.mark.parametrize("lab", ["chem", "grn"])
def test_a_model_that_says_nothing_still_ends_its_episode(lab):
    loaded = benchmark(lab, budget=6)
    outcome, _ = play(lambda messages: EMPTY, loaded, loaded.tasks[0])
    assert outcome.status == "submitted" and len(queries(outcome)) == 6


@pytest.mark.parametrize("budget", [0, 1, 2])
def test_tiny_budgets(budget):
    outcome, _ = play(always(proposal(TRUE)), benchmark("chem", budget=budget), COMPETITIVE)
    assert outcome.status == "submitted" and len(queries(outcome)) == budget


def test_sampling_stops_when_the_diversity_settles():
    settings = {"ensemble_batch": 2, "ensemble_size": 7}
    one_round = benchmark("chem", budget=10)
    _, log = play(always(proposal(TRUE)), one_round, COMPETITIVE, **settings)
    assert len(prompts(log, "small")) == 4 and "4 of its answers had the form" in prompts(log, "main")[0]
    powers = (f"k*Enz*C_A**{power}" for power in itertools.count(1))
    _, log = play(lambda messages: always(proposal(TRUE), next(powers))(messages), one_round, COMPETITIVE, **settings)
    assert len(prompts(log, "small")) == 7


def test_a_form_that_fails_twice_is_suppressed_unless_memory_is_off():
    reply = always(proposal(TRUE, "k/(Enz*C_A)"))
    outcome, log = play(reply, benchmark("chem", budget=20), COMPETITIVE, ablation="no-confidence")
    assert "failed twice" in notes(outcome, "Round")[-1]["repairs"][0] and "# Failed twice" in prompts(log, "main")[-1]
    assert "onfidence" not in prompts(log, "main")[-1]
    outcome, log = play(reply, SHORT, COMPETITIVE, ablation="no-memory")
    assert "repairs" not in notes(outcome, "Round")[-1] and "earlier rounds" not in prompts(log, "main")[-1]


def test_each_other_ablation_removes_its_part():
    reply, short = always(proposal(TRUE, PLAIN, regions=REGIONS[:1])), benchmark("chem", budget=10)
    runs = {
        ablation: play(reply, short, COMPETITIVE, ablation=ablation)
        for ablation in ("none", "no-regions", "no-ensemble", "no-refinement", "random-queries")
    }

    def without(has_part):
        return {ablation for ablation, (outcome, log) in runs.items() if not has_part(outcome, log)}

    assert without(lambda _, log: prompts(log, "small")) == {"no-ensemble"}
    assert without(lambda run, _: all(q["pH"] <= 5 for q in queries(run)[5:])) == {"no-regions", "random-queries"}
    assert without(lambda run, _: notes(run, "Round")[0]["mode"] == "disambiguate") == {"random-queries"}
    assert without(lambda run, _: sum(step["name"] == "edit" for step in events(run, "step")) > 1) == {"no-refinement"}


@pytest.mark.parametrize(("choice", "chooser"), [('{"choice": 2}', "main model"), ('{"choice": 9}', "fit")])
def test_the_main_model_chooses_the_answer(choice, chooser):
    outcome, _ = play(always(proposal(TRUE, PLAIN), choice=choice), benchmark("chem", budget=10), COMPETITIVE)
    assert notes(outcome, "Answer")[0]["chosen_by"] == chooser
    assert ("C_I" in outcome.submission) == (chooser == "fit")


def test_a_refusal_or_a_full_context_costs_only_its_call():
    mains = iter([CONTEXT_FULL, proposal(TRUE, PLAIN)])
    outcome, log = play(
        lambda messages: next(mains) if role_of(messages) == "main" else REFUSAL, SHORT, COMPETITIVE, primer=True
    )
    assert outcome.scores["symbolic"] == 1 and len(notes(outcome, "No reply")) == 4
    assert "the last 2 of 10 rows" in prompts(log, "main")[1] and "ping-pong" in log[0].messages[0]["content"]


def test_an_episode_whose_main_model_never_answers_is_scored_as_refused():
    outcome, _ = play(always(REFUSAL, TRUE), benchmark("chem", budget=10), COMPETITIVE)
    assert outcome.status == "refused" and outcome.scores["symbolic"] == 0


def test_the_two_models_are_configured_apart():
    with Provider(always(proposal(TRUE))) as provider:
        models = {role: provider.model(name=role, price=FREE) for role in ("main", "small")}
        agent = {"method": "autoscilab", "engine": "none", "models": models}
        run_episode(benchmark("chem", budget=10), COMPETITIVE, agent)
    asked = {(role_of(request.messages), request.parameters["model"]) for request in provider.log}
    assert asked == {("main", "main"), ("small", "small"), ("choice", "main")}


def test_a_stopped_episode_goes_on_to_the_same_end_and_buys_no_reply_twice(tmp_path):
    reply = always(proposal(TRUE, UNCOMPETITIVE, regions=REGIONS))
    whole, whole_log = play(reply, SHORT, COMPETITIVE)
    calls = itertools.count()
    stopped, first = play(lambda m: reply(m) if next(calls) < 3 else NO_CREDIT, SHORT, COMPETITIVE, tmp_path)
    resumed, second = play(reply, SHORT, COMPETITIVE, tmp_path)
    assert stopped.status == "unfinished"
    assert [request.messages for request in first[:3] + second] == [request.messages for request in whole_log]
    assert (resumed.submission, queries(resumed)) == (whole.submission, queries(whole))
    assert notes(resumed, "") == notes(whole, "")


def test_a_law_behind_an_apparatus_is_turned_down_before_any_call():
    loaded = benchmark("newton", systems=("simple",), limit=1)
    outcome, log = play(always(""), loaded, loaded.tasks[0])
    assert outcome.status == "crashed" and "systems: [vanilla]" in outcome.reason and not log
