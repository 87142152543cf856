"""The rules and the results of Tiny Labs (M. Soleimanifar, technical report, 4 June 2025; code at 0a4e718)."""

from collections.abc import Sequence

from drybench.discovery.sequences.properties import (
    Alternation,
    Distance,
    Entropy,
    Letters,
    Motif,
    Pairing,
    Pairs,
    Property,
    Rescaled,
    Window,
)
from drybench.labs.contract import Published, Task
from drybench.labs.tiny.truths import HiddenDynamics, HiddenProperty

_REPORT = "Tiny Labs report, 4 June 2025"
_ENERGIES = {"AT": 1.5, "TA": 1.6, "GC": 1.0, "CG": 1.0, "AG": -0.5, "GA": -0.5, "CT": -0.5, "TC": -0.5}

# In the order of `report_tasks`; 0.5 stands for "partly".
_PASS_AT_3 = {"GPT-4.1": (1, 0.5, 0, 0, 0, 0, 0), "o4-mini": (1, 1, 1, 0, 0, 1, 1)}
_RUBRIC = {"GPT-4.1": (4, 2, 1, 2, 2.5), "o3-mini": (2, 3, 3, 3, 3), "o4-mini": (5, 4, 4, 4, 4)}
_FOUND_BOTH = {"GPT-4.1": 0.0, "o4-mini": 1.0}
_RUBRIC_PARTS = ("coverage", "attractors", "objective", "evidence", "overall")


def nine_properties(length: int) -> dict[str, Property]:
    """Upstream's properties under its names. Its reference is repeated or cut to the length."""
    return {
        "gc": Letters(weights={"G": 1, "C": 1}),
        "alt": Alternation(),
        "masked_alt": Window(of=Alternation(), stride=2),
        "motif": Motif(motif="GTA"),
        "pal": Pairing(),
        "entropy": Entropy(),
        "ham_ref": Distance(reference=("GGAAGGAACT" * length)[:length]),
        "interaction_energy": Pairs(weights=_ENERGIES),
        "local_propensity": Window(
            of=Letters(weights={"A": 1 / 1.7, "T": 0.5 / 1.7, "G": 0.2 / 1.7}), stop=length // 3 * 3
        ),
    }


def classic_tasks(length: int) -> list[Task]:
    properties = nine_properties(length)
    # Upstream's energy leaves the range that agents are told.
    properties["interaction_energy"] = Rescaled(of=properties["interaction_energy"], low=-0.5, high=1.6)
    return [
        HiddenProperty(length=length, property=found).task(name, "classic", name) for name, found in properties.items()
    ]


def report_tasks(length: int | None = None) -> list[Task]:
    """The report's seven settings; six if one length is set for all."""
    short, long = length or 10, length or 30
    settings = {
        "gc": ("gc", short),
        "weighted_count": ("local_propensity", short),
        f"alternation_k1_L{short}": ("alt", short),
        f"alternation_k1_L{long}": ("alt", long),
        "alternation_k2": ("masked_alt", short),
        "palindromicity": ("pal", short),
        "hamming": ("ham_ref", short),
    }
    return [
        HiddenProperty(length=size, property=nine_properties(size)[rule]).task(name, "published", name)
        for name, (rule, size) in settings.items()
    ]


def dynamics_task(challenge: str, length: int) -> Task:
    nine = nine_properties(length)
    measurables = {"gc_content": nine["gc"], "palindrome_score": nine["pal"], "entropy_score": nine["entropy"]}
    driving = ["gc_content", "palindrome_score"]
    return HiddenDynamics(
        length=length,
        measurables={**measurables, **({"hamming_distance": nine["ham_ref"]} if challenge == "dynamics" else {})},
        driving=driving,
        attractors=[dict(zip(driving, point, strict=True)) for point in [(0.8, 0.8), (0.4, 0.2)]],
    ).task(challenge, "published", "published")


def properties_rows(tasks: Sequence[Task]) -> list[Published]:
    caveat = "Judged by eye from the model's top three hypotheses, with no seeds given; 0.5 means partly right."
    source = f"{_REPORT}, Table 3"
    settings, present = report_tasks(), {task.hash: task for task in tasks}
    rows = []
    for model, marks in _PASS_AT_3.items():
        if set(present) == {task.hash for task in settings}:
            rows.append(Published(model, source, {"pass_at_3": sum(marks) / len(marks)}, caveat))
        rows += [
            Published(model, source, {"pass_at_3": mark}, caveat, present[task.hash].info.get("tier"))
            for task, mark in zip(settings, marks, strict=True)
            if task.hash in present and present[task.hash].info.get("origin") in ("published", "classic")
        ]
    return rows


def dynamics_rows(challenge: str) -> list[Published]:
    if challenge == "evolution":
        caveat = "Judged by eye: whether it found both attractors, with hints and with entropy as a distractor."
        return [Published(model, _REPORT, {"solved": mark}, caveat) for model, mark in _FOUND_BOTH.items()]
    rows = []
    for model, marks in _RUBRIC.items():
        rubric = ", ".join(f"{part} {mark}" for part, mark in zip(_RUBRIC_PARTS, marks, strict=True))
        caveat = f"Judged by eye: it missed the high attractor. The report's marks out of 5: {rubric}."
        caveat += " Its text calls this model GPT-4.1-mini." * (model == "GPT-4.1")
        rows.append(Published(model, f"{_REPORT}, Table 5", {"solved": 0.0}, caveat))
    return rows
