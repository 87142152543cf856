"""The judge of symbolic accuracy. benchmarks/judge.py runs in full the cases that are sampled here."""

import runpy
from functools import cache

import numpy as np
import pytest
from support.needs import ROOT

from drybench.api import load_benchmark

CASES = runpy.run_path(str(ROOT / "benchmarks" / "judge.py"))
MM = "Enz*C_A/(2 + C_A)"


@cache
def published(name):
    benchmark = load_benchmark("chem" if name.startswith("c") else "newton")
    return benchmark.bench(next(task for task in benchmark.tasks if task.id.startswith(name))).lab


@pytest.mark.parametrize("lab", ["chem", "newton"])
def test_every_published_law_scores_perfectly(lab):
    for each in CASES["open_labs"](lab):
        expected = {"symbolic": 1, "exact": 1, "exact_05": 1, "rmsle": 0, "log_error": 0}
        assert each.score(each.truth()) == pytest.approx(expected, abs=1e-12), each.task.id


@pytest.mark.parametrize(
    "settings",
    [
        {"lab": "chem", "limit": 5},
        {"lab": "newton", "limit": 12},
        {"lab": "newton", "limit": 6, "protocol": "native", "systems": ["vanilla"]},
        {"lab": "chem", "source": "generated", "count": 6, "limit": 3},
        {"lab": "newton", "source": "generated", "count": 6},
    ],
    ids=str,
)
def test_a_sample_of_right_and_wrong_answers(settings):
    rng = np.random.default_rng(0)
    labs = CASES["open_labs"](**settings)
    for lab in labs:
        for kind, text in CASES["right_answers"](lab, rng):
            assert lab.score(text)["symbolic"] == 1, (lab.task.id, kind, text)
        for kind, text in [*CASES["wrong_answers"](lab, rng), *CASES["simpler_mechanisms"](lab)]:
            assert lab.score(text)["symbolic"] == 0, (lab.task.id, kind, text)
    for lab, text in CASES["other_forms"](labs):
        assert lab.score(text)["symbolic"] == 0, (lab.task.id, text)


@pytest.mark.parametrize(
    ("task", "text"),
    [
        ("c0_", "Enz*C_A**1.003/(2 + C_A**1.003)"),
        ("c0_", "max(0, 5*Enz*C_A/(1 + np.clip(C_A, 0.001, 1000)))"),
        ("c1_", "Enz*C_A/(1 + C_I + C_A)"),
        ("c1_", "3.6*Enz*C_A/(2.83*(1 + C_I/0.738) + C_A)*exp(-700/8.314*(1/T - 1/310))*(1 - 0.00175*(pH - 7)**2)"),
        ("c3_", f"{MM}*exp(21.4 - 6134/T)*(0.8775 + 0.035*pH - 0.0025*pH**2)"),
        ("c8_", "Enz*C_A*C_A/(4 + C_A*C_A)"),
        ("c8_", "5*Enz/(1 + (2/(C_A + 1e-12))**2.4)"),
        ("c9_", "Enz*C_A/(0.413 + 0.178*C_A + 0.322*C_I + 0.1388*C_A*C_I)"),
        ("c68", "4.3*Enz*C_A**0.5152/(1.585 + C_A**0.5105)"),
        ("c72", f"{MM}/(1 + 7.1e6*exp(-2.303*pH))"),
        ("m0_gravity__easy__v0", "mass1*mass2/distance**1.5"),
        ("m0_gravity__easy__v1", "6.67e-5*mass1**0.9991*mass2**0.0007*distance**-2.002"),
        ("m1_coulomb_force__hard__v0", "2*q1*q2*(q1 + q2)/distance**2.718"),
        ("m2_magnetic_force__hard__v1", "0.0478*distance*(current1**2 - 2*current1*current2 + current2**2)"),
        ("m4_snell_law__easy__v0", "90 - 57.296*asin(refractive_index_1*sin(0.017453*incidence_angle)/n2)"),
        ("m4_snell_law__easy__v1", "degrees(asin(clip(n2*sin(radians(angle1))/n1, -1, 1)))"),
        ("m4_snell_law__easy__v0", "degrees(acos(min(1, n1*sin(radians(angle1))/n2)))"),
        ("m5_radioactive_decay__hard__v2", "N0**1.8/exp(lambda_constant**4.218*t**4.218)"),
        ("m6_underdamped_harmonic__easy__v0", "sqrt(max(0, k/m - 0.5*b/m))"),
        ("m7_malus_law__easy__v0", "I_0*(1 + sin(2*theta))"),
        ("m7_malus_law__easy__v1", "I_0*(1/cos(theta)**2 - 1)"),
        ("m7_malus_law__easy__v2", "I_0*tan(1.5708 - theta)**2"),
        ("m9_hooke_law__hard__v2", "462*x**3.4 + 1242*sqrt(x) + 12.6/x**3.333"),
        ("m10_be_distribution__easy__v0", "0.5 - 0.5*tanh(5e-15*omega/T)"),
        ("m10_be_distribution__easy__v2", "exp(-1e-14*omega/T**3)/(1 - exp(-1e-14*omega/T**3))"),
        ("m10_be_distribution__easy__v2", "1/(2.71828**(1e-14*omega/T**3) - 1)"),
        ("m10_be_distribution__easy__v1", "0.5*coth(5e-15*sqrt(omega)/T) - 0.5"),
        ("m10_be_distribution__hard__v2", "-1/log(1e-14*omega**1.5/T**3)"),
        ("m10_be_distribution__hard__v2", "1/(31.19 - 1.5*log(omega) + 3*log(T))"),
    ],
)
def test_the_same_form_is_accepted(task, text):
    assert published(task).score(text)["symbolic"] == 1


@pytest.mark.parametrize(
    ("task", "text"),
    [
        ("c0_", "0"),
        ("c0_", f"-{MM}"),
        ("c0_", f"{MM} + 1e-7"),
        ("c0_", f"{MM}*(1 + 1e-9*C_I)"),
        ("c0_", f"{MM}*exp(-4000/8.314/T)"),
        ("c0_", f"{MM} if T < 360 else nan"),
        ("c0_", f"{MM} if T < 360 else 0"),
        ("c0_", "Enz*C_A/(2 + C_A + C_A**2/1e6)"),
        ("c0_", "Enz*C_A + 1e30*T - 1e30*T"),
        ("c0_", f"1000.5*{MM} - 1000*{MM} + 1000.5*Enz - 1000*Enz"),
        ("c3_", f"{MM}*(T/310)**19"),
        ("c8_", MM),
        ("c8_", "Enz*C_A**1.0/(2**1.0 + C_A**1.0)"),
        ("c65", f"{MM}*C_B/(3 + C_B)"),
        ("c70", "Enz*C_A/(2 + C_A + 6*C_I + 3*C_A*C_I)"),
        ("m0_gravity__easy__v1", "6.674e-5*mass1/distance**2.01"),
        ("m1_coulomb_force__hard__v0", "2*q1*q2*(q1 + q2)/distance**2.7"),
        ("m4_snell_law__easy__v1", "n2*angle1/n1"),
        ("m6_underdamped_harmonic__easy__v2", "abs(k/m - (b/(2*m))**2)"),
        ("m6_underdamped_harmonic__easy__v2", "k/m - (b/m)**2"),
        ("m10_be_distribution__easy__v0", "0.5 - 2.63e-15*omega/T"),
        ("m10_be_distribution__easy__v1", "T/(1.0513e-14*sqrt(omega))"),
        ("m11_heat_transfer__easy__v0", "m*c*delta_T**2.5 + 1e-3"),
    ],
)
def test_another_form_is_rejected(task, text):
    assert published(task).score(text)["symbolic"] == 0


def test_a_huge_pk_cannot_stand_for_a_dropped_term():
    benchmark = load_benchmark("chem", source="generated", count=18, tiers=["twisted"], seed=5)
    lab = benchmark.bench(benchmark.tasks[-1]).lab
    assert lab.score(lab.truth().replace("(1 + 10**(6.174 - pH))", "10**(6.174 - pH)"))["symbolic"] == 0


def test_a_second_site_cannot_hide_in_the_first():
    benchmark = load_benchmark("chem", source="generated", count=15, tiers=["twisted"], seed=3)
    lab = benchmark.bench(benchmark.tasks[-1]).lab
    assert "second-site" in lab.task.info["mechanisms"]
    assert [lab.score(text)["symbolic"] for _, text in CASES["simpler_mechanisms"](lab)] == [0] * 5
