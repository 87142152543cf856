"""The reference scientists on Chem and NewtonBench."""

import pytest

from drybench.api import load_benchmark, run_episode


def episode(lab, task, effort=1, **keys):
    benchmark = load_benchmark(lab, source="published", tasks=[task], **keys)
    outcome = run_episode(benchmark, task, {"method": "reference", "effort": effort})
    assert outcome.status == "submitted", outcome.reason
    return outcome


@pytest.mark.parametrize(
    ("lab", "task", "keys"),
    [
        ("chem", "c39_hill_competitive_arrhenius", {}),
        ("chem", "c89_ordered_bi_bi_competitive", {"batch_size": 1}),
        ("chem", "c75_two_substrate_inhibition", {"budget": 15, "noise": 0.05}),
        ("newton", "m4_snell_law__hard__v0", {}),
        ("newton", "m5_radioactive_decay__hard__v2", {}),
        ("newton", "m6_underdamped_harmonic__hard__v0", {"protocol": "native"}),
        ("newton", "m10_be_distribution__easy__v0", {}),
        ("newton", "m1_coulomb_force__easy__v2", {"noise": 0.01}),
        ("newton", "m9_hooke_law__medium__v0__complex", {"protocol": "native"}),
    ],
)
def test_a_published_law_is_recovered(lab, task, keys):
    assert episode(lab, task, **keys).scores["symbolic"] == 1


def test_the_drift_of_the_assay_is_left_out_of_the_law():
    assert episode("chem", "c0_michaelis_menten").scores["rmsle"] < 1e-3


def test_an_apparatus_that_only_prose_describes_gets_no_answer():
    assert episode("newton", "m0_gravity__easy__v0__simple", protocol="native").submission == "0"


@pytest.mark.parametrize(
    ("lab", "task"), [("chem", "c72_monotonic_ph"), ("newton", "m6_underdamped_harmonic__easy__v0")]
)
@pytest.mark.parametrize(("budget", "noise"), [(0, 0), (1, 0), (2, 0.1), (7, 3)])
def test_any_protocol_gives_the_same_valid_submission_twice(lab, task, budget, noise):
    first, second = (episode(lab, task, 0.02, budget=budget, noise=noise).submission for _ in range(2))
    assert first == second
