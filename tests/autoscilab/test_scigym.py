import pytest
from autoscilab.helpers import benchmark, events, notes, play
from support.proposer import proposal, role_of


def guesses(loaded):
    """A model that knows the `enzyme` task's species by their initial concentrations, but leaves out unbinding."""
    species = sorted(loaded.open("enzyme").brief.species, key=lambda one: one.initial_concentration)
    first, second, enzyme, substrate = (one.id for one in species)
    networks = [
        f"{enzyme} + {substrate} -> {bound}; {bound} -> {enzyme} + {product}"
        for bound, product in ((first, second), (second, first))
    ]
    regions = [{"bounds": {enzyme: [0.5, 1e9]}, "queries": 9}]
    reply = proposal(*networks, f"{substrate} -> gold", f"{enzyme} -> {enzyme}", regions=regions)
    return lambda messages: (
        reply if role_of(messages) == "main" else f"1. {substrate} -> {first}: saturate({substrate})"
    )


def test_a_reaction_network_is_fitted_refined_and_submitted_as_sbml():
    loaded = benchmark("scigym", source="builtin", max_iterations=5)
    outcome, _ = play(guesses(loaded), loaded, "enzyme")
    assert outcome.scores["rp_f1"] == 1 and outcome.scores["ste"] < 0.01
    assert "<->" in notes(outcome, "Answer")[0]["finalists"][0]["hypothesis"]
    assert len(notes(outcome, "Round")[0]["repairs"]) == 3
    actions = [event["request"]["action"] for event in events(outcome, "experiment")]
    assert actions == ["observe", *["change_initial_concentration"] * 4]


@pytest.mark.parametrize("protocol", [{"actions": ("observe",)}, {"max_iterations": 1, "time_points": 2, "noise": 0.1}])
def test_one_observation_is_enough_for_an_answer(protocol):
    loaded = benchmark("scigym", source="builtin", **protocol)
    outcome, _ = play(guesses(loaded), loaded, "enzyme")
    assert outcome.status == "submitted" and "<reaction" in outcome.submission
    assert [one["mode"] for one in notes(outcome, "Round")] == ["no experiment"]
