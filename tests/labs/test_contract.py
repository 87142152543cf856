import sys

import pytest
from support.needs import ROOT

from drybench import check_lab

GENERATED = {"source": "generated", "count": 1}


@pytest.mark.parametrize(
    ("lab", "settings"),
    [
        ("scigym", {"source": "builtin", "limit": 1}),
        ("scigym", GENERATED | {"noise": 0.05, "time_points": 20, "hidden_species": 0.3}),
        ("chem", {"limit": 2, "noise": 0.05}),
        ("chem", GENERATED),
        ("grn", {"limit": 2, "noise": 0.05}),
        ("grn", GENERATED),
        ("newton", {"limit": 2, "noise": 0.05}),
        ("newton", GENERATED),
        ("tiny-properties", {"limit": 1}),
        ("tiny-properties", GENERATED),
        ("tiny-dynamics", {}),
        ("tiny-evolution", GENERATED),
    ],
)
def test_every_lab_keeps_the_contract(lab, settings):
    check_lab(lab, **settings)


@pytest.mark.parametrize(
    ("fault", "problem"),
    [
        ("def brief(self): return decay.Brief(self.task.id)", "depends on the task's id"),
        (
            "def experiment(self, request, rng): return super().experiment(request, decay.np.random)",
            "other observations",
        ),
        ("def check(self, submission): float(submission)", "raised ValueError"),
        ("def truth(self): return '1'", "the truth scores"),
    ],
)
def test_a_broken_lab_is_caught(tmp_path, monkeypatch, fault, problem):
    (tmp_path / f"{tmp_path.name}.py").write_text(f"import decay\nclass Broken(decay.Decay):\n    {fault}\n")
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path), str(ROOT / "examples" / "lab")])
    with pytest.raises(AssertionError, match=problem):
        check_lab(f"{tmp_path.name}:Broken", count=1)
