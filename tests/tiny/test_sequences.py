import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.needs import reference_data

from drybench.discovery.sequences import objects, operators
from drybench.discovery.sequences.objects import decode, encode
from drybench.discovery.sequences.properties import Distance, Letters, Pairing, per_sequence, space
from drybench.discovery.sequences.sampling import Sampler
from drybench.labs.tiny.published import nine_properties

ATTRACTORS = np.array([(0.8, 0.8), (0.4, 0.2)])
GC = Letters(weights={"G": 1, "C": 1})
PLANE = space([GC, Pairing()])


@pytest.fixture(scope="module", params=[10, 30])
def rows(request):
    table = pd.read_csv(reference_data("tinylabs/reference.csv"))
    assert table["length"].value_counts().to_dict() == {10: 200, 30: 50}
    return table[table["length"] == request.param]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_the_nine_properties_match_upstream(rows):
    sequences = encode(rows["sequence"])
    (reference,) = rows["ham_reference"].unique()
    properties = nine_properties(sequences.shape[1])
    if len(reference) == 30:
        properties["ham_ref"] = Distance(reference=reference)
    for name, found in properties.items():
        np.testing.assert_allclose(found(sequences), rows[name], rtol=0, atol=1e-12, err_msg=name)
    assert decode(objects.reverse_complement(sequences)) == rows["reverse_complement"].tolist()


def test_kernels_and_directions_match_upstream(rows):
    points = PLANE(encode(rows["sequence"]))
    anisotropic = operators.Anisotropic(precisions=[[[100, 0], [0, 25]], [[25, 10], [10, 100]]])
    for kernel in (anisotropic, operators.InverseSquare(), operators.Gaussian()):
        weights, directions = operators.attraction(points, ATTRACTORS, kernel)
        np.testing.assert_allclose(weights[:, 0], rows[f"w0_{kernel.kind}"], rtol=1e-9)
    np.testing.assert_allclose(directions, rows[["dir_gc", "dir_pal"]], rtol=0, atol=1e-12)


def test_directed_evolution_matches_every_reference_step(rows, rng):
    operator = operators.DirectedEvolution(PLANE, ATTRACTORS, operators.Gaussian())
    paths = operators.evolve(operator, encode(rows["sequence"]), 15, rng)
    assert decode(paths[1]) == rows["step1_spec"].tolist()
    assert decode(paths[15]) == rows["step15_spec"].tolist()


def test_attractors_weigh_the_same_where_every_strength_vanishes():
    weights, _ = operators.attraction(np.zeros((1, 2)), ATTRACTORS, operators.Gaussian(width=0.001))
    assert weights.tolist() == [[0.5, 0.5]]


def test_the_logistic_kernel_is_a_half_at_its_radius():
    assert operators.Logistic()(np.array([[0.3, 0], [0, 0.4]])) == pytest.approx([0.5, 1 / (1 + np.e)])


@given(st.text("AGCT", min_size=6, max_size=40))
def test_a_property_and_its_python_agree(text):
    assert decode(encode([text])) == [text]
    for found in nine_properties(len(text)).values():
        names = {}
        exec(found.definition("rule"), names)
        assert names["rule"](text) == pytest.approx(found(encode([text]))[0], abs=1e-12)


@pytest.mark.parametrize(
    ("name", "length", "target"),
    [("masked_alt", 10, 0.33), ("motif", 10, 0.3), ("pal", 10, 0), ("alt", 30, 0), ("pal", 30, 1), ("motif", 30, 0.4)],
)
def test_sampling_hits_rare_targets(name, length, target, rng):
    found = nine_properties(length)[name]
    sample = Sampler(found, length).sample(target, 0.1, 10, rng)
    assert sample.on_target
    assert len(set(decode(sample.sequences))) == 10
    assert np.abs(found(sample.sequences) - target).max() <= 0.1 + 1e-9


@pytest.mark.parametrize("length", [10, 30])
def test_sampling_says_what_is_reachable(length, rng):
    found = nine_properties(length)["local_propensity"]
    sampler = Sampler(found, length)
    sample = sampler.sample(1, 0.1, 10, rng)
    assert not sample.on_target
    assert found(sample.sequences) == pytest.approx([1 / 1.7] * 10)
    assert sampler.reachable() == pytest.approx((0, 1 / 1.7))


def test_a_function_of_text_can_be_sampled(rng):
    sample = Sampler(per_sequence(lambda s: s.startswith("GATT")), 6).sample(1, 0, 10, rng)
    assert {text[:4] for text in decode(sample.sequences)} == {"GATT"}


def test_spread_gives_rare_values_their_share(rng):
    motif = nine_properties(10)["motif"]
    counts = np.unique(motif(Sampler(motif, 10).spread(100, rng)), return_counts=True)[1]
    assert counts.tolist() == [28, 28, 28, 16]  # only 16 sequences hold the motif three times


def test_mutation_operators(rng):
    assert decode(operators.Majority()(encode(["AGATTCTG"]), rng)) == ["AAATTTTG"]
    assert decode(operators.PalindromePull(rate=1)(encode(["AAGCCCC"]), rng)) == ["AAGCCTT"]
    mutated = operators.GcMutation(rate=0.5, bias=0.8)(encode(["A" * 50] * 200), rng)
    assert GC(mutated).mean() == pytest.approx(0.4, abs=0.02)
    both = operators.chain([operators.Majority(), operators.PalindromePull(rate=1)])
    assert decode(both(encode(["AGACCC"]), rng)) == ["AAATTT"]


def test_composition_operators(rng):
    first, second = encode(["AAGG"] * 50), encode(["ACGT"] * 50)
    assert set(decode(operators.alternating_merge(first, encode(["CCTT"] * 50)))) == {"ACGT"}
    assert set(decode(operators.palindrome_sandwich(first, second))) == {"AAGGACGTCCTT"}
    merged = decode(operators.consensus_merge(first, second, rng))
    assert [len(set(letters)) for letters in zip(*merged, strict=True)] == [1, 4, 1, 4]
