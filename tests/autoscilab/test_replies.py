import json

import numpy as np
import pytest
from autoscilab.helpers import benchmark
from hypothesis import given
from hypothesis import strategies as st

from drybench.agents.autoscilab.replies import read_choice, read_hypothesis, read_proposal

CHEM = benchmark("chem")
AXES = CHEM.open(CHEM.tasks[0]).brief.inputs
OBJECT = '{"primary": "a*T", "alternatives": ["b*pH"], "regions": []}'
VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers(-(10**400), 10**400) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["T", "C_A", "law"]), inner),
    max_leaves=6,
)


@pytest.mark.parametrize(
    "reply",
    [
        OBJECT,
        f"I think {{so}}.\n{OBJECT}\nThat is all.",
        f'```json\n{{"primary": "draft"}}\n```\nOr better:\n```\n{OBJECT}\n```',
        '{"Primary": {"expression": "a*T"}, "Alternates": "b*pH"}',
        '```json\n{"primary": "a*T", "alternatives": ["b*pH", "c*C_',
    ],
)
def test_proposals_as_models_write_them(reply):
    assert read_proposal(reply, AXES).hypotheses == ["a*T", "b*pH"]


@pytest.mark.parametrize("reply", ["a*T", "So:\n```python\na*T\n```", '{"hypothesis": "a*T"}', OBJECT])
def test_single_hypotheses(reply):
    assert read_hypothesis(reply) == "a*T"


@pytest.mark.parametrize(
    ("reply", "place"),
    [('{"choice": 2}', 1), ('{"choice": "3"}', 2), ("1", 0), ('{"choice": 0}', None), ("1.5", None), ("", None)],
)
def test_choices(reply, place):
    assert read_choice(reply, 3) == place


@given(VALUES, VALUES, VALUES)
def test_any_json_gives_regions_inside_the_range(primary, bounds, number):
    regions = [{"bounds": bounds, "queries": number, "priority": number}, {"bounds": {"T": bounds}}, number]
    proposal = read_proposal(json.dumps({"primary": primary, "regions": regions}), AXES)
    assert all(isinstance(text, str) for text in proposal.hypotheses)
    for region in proposal.regions:
        low, high = np.array(region.corners(AXES))
        assert region.queries >= 1 and ((low >= 0) & (low <= high) & (high <= 1)).all()


@given(st.text('{}[]":,`\n\\primary\ud800', max_size=60))
def test_any_text_is_read(reply):
    assert len(read_proposal(reply, AXES).hypotheses) <= 1
