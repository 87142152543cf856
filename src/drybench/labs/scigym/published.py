"""Published SciGym results: Duan et al. 2025, and the strongest reruns by others on whole splits."""

from collections.abc import Sequence

from drybench.labs.contract import Published, Task
from drybench.labs.scigym.public import SciGymProtocol

Table = dict[str, dict[str, float]]

PAPER = "Duan et al. 2025 (arXiv 2507.02083)"
RERUN = "github.com/auto-res2/scigym-frontier-models"
SPLIT_SIZES = {"small": 137, "large": 213}

_PROMPTS = "The quoted run used the paper's prompts, which are worded differently from ours."
_MAIN = ("ste", "rpm_precision", "rpm_recall", "rpm_f1", "rp_precision", "rp_recall", "rp_f1")
_TYPED = (
    "reactant_product_precision",
    "reactant_modifier_precision",
    "modifier_product_precision",
    "reactant_product_recall",
    "reactant_modifier_recall",
    "modifier_product_recall",
)
_NTS_F1 = ("species_edges_undirected_f1", "reactant_product_f1", "reactant_modifier_f1", "modifier_product_f1")


def _table(metrics: Sequence[str], rows: dict[str, tuple[float, ...]]) -> Table:
    return {model: dict(zip(metrics, values, strict=True)) for model, values in rows.items()}


PAPER_TABLE_1 = _table(
    _MAIN,
    {
        "gemini-2.5-flash-preview-04-17": (0.4181, 0.1527, 0.1071, 0.1217, 0.2399, 0.1839, 0.2005),
        "gpt-4.1-mini-2025-04-14": (0.6007, 0.1516, 0.1253, 0.1320, 0.2530, 0.2313, 0.2322),
        "claude-3-5-haiku-20241022": (0.6281, 0.0858, 0.0421, 0.0530, 0.1454, 0.0805, 0.0987),
        "gemini-2.5-pro-preview-03-25": (0.3212, 0.2138, 0.1664, 0.1817, 0.3781, 0.3219, 0.3383),
        "gpt-4.1-2025-04-14": (0.4611, 0.2067, 0.1597, 0.1740, 0.3517, 0.2888, 0.3038),
        "claude-3-7-sonnet-20250219": (0.3615, 0.1780, 0.1698, 0.1688, 0.3160, 0.3170, 0.3047),
    },
)
PAPER_TABLE_2 = _table(
    _TYPED,
    {
        "gemini-2.5-flash-preview-04-17": (0.453, 0.005, 0.000, 0.362, 0.001, 0.000),
        "gemini-2.5-pro-preview-03-25": (0.448, 0.075, 0.106, 0.346, 0.032, 0.055),
        "gpt-4.1-mini-2025-04-14": (0.415, 0.010, 0.014, 0.340, 0.002, 0.007),
        "gpt-4.1-2025-04-14": (0.371, 0.000, 0.000, 0.305, 0.000, 0.000),
        "claude-3-5-haiku-20241022": (0.385, 0.037, 0.054, 0.214, 0.016, 0.021),
        "claude-3-7-sonnet-20250219": (0.442, 0.068, 0.119, 0.435, 0.042, 0.088),
    },
)
PAPER_KNOCKOUTS = _table(
    ("ste", "rpm_f1", "rp_f1"),
    {
        "gemini-2.5-flash-preview-04-17": (0.4276, 0.1417, 0.2454),
        "gemini-2.5-pro-preview-03-25": (0.3003, 0.1923, 0.3527),
    },
)
"""Table S2: the small split with `knockout_species` allowed."""

_RERUNS = {
    "small": _table(
        (*_MAIN, *_NTS_F1),
        {
            "gpt-6-sol": (0.047, 0.385, 0.392, 0.382, 0.584, 0.625, 0.593, 0.663, 0.591, 0.117, 0.121),
            "claude-opus-5.5": (0.066, 0.461, 0.455, 0.451, 0.674, 0.666, 0.659, 0.832, 0.585, 0.354, 0.403),
        },
    )
    | _table(_MAIN, {"gemini-3.8-flash": (0.218, 0.507, 0.487, 0.488, 0.746, 0.724, 0.723)}),
    "large": _table(
        (*_MAIN, *_NTS_F1),
        {
            "gpt-6-sol": (0.218, 0.260, 0.218, 0.225, 0.443, 0.383, 0.391, 0.379, 0.362, 0.038, 0.047),
            "claude-opus-5.5": (0.162, 0.317, 0.266, 0.272, 0.516, 0.436, 0.449, 0.521, 0.406, 0.176, 0.223),
            "gemini-3.8-flash": (0.369, 0.352, 0.284, 0.294, 0.531, 0.432, 0.446, 0.411, 0.400, 0.190, 0.164),
        },
    ),
}


def published_rows(tasks: Sequence[Task], protocol: SciGymProtocol) -> list[Published]:
    """Rows for tasks that all come from one published split."""
    splits = {task.info.get("split") if task.info.get("origin") == "published" else None for task in tasks}
    if len(splits) != 1 or (split := splits.pop()) not in SPLIT_SIZES:
        return []

    def rows(table: Table, source: str, theirs: SciGymProtocol) -> list[Published]:
        caveat = " ".join(filter(None, [*_task_caveats(tasks, split), _protocol_caveat(protocol, theirs), _PROMPTS]))
        return [Published(model, source, scores, caveat) for model, scores in table.items()]

    standard = SciGymProtocol()
    paper = []
    if split == "small":
        both = {model: scores | PAPER_TABLE_2[model] for model, scores in PAPER_TABLE_1.items()}
        paper = rows(both, f"{PAPER}, Tables 1 and 2", standard)
        if "knockout_species" in protocol.actions:
            knockouts = {f"{model} with knockouts": scores for model, scores in PAPER_KNOCKOUTS.items()}
            allowed = SciGymProtocol(actions=(*standard.actions, "knockout_species"))
            paper += rows(knockouts, f"{PAPER}, Table S2", allowed)
    return paper + rows(_RERUNS[split], RERUN, standard)


def _task_caveats(tasks: Sequence[Task], split: str) -> list[str]:
    caveats = []
    if not all(task.info.get("hub_files") for task in tasks):
        caveats.append(
            "These tasks are not the Hub's own files, so their time grids may differ and the comparison is approximate."
        )
    if len(tasks) != SPLIT_SIZES[split]:
        caveats.append(f"The quoted figures cover all {SPLIT_SIZES[split]} tasks of the split, and ours {len(tasks)}.")
    return caveats


def _protocol_caveat(ours: SciGymProtocol, theirs: SciGymProtocol) -> str:
    here, there = ours.model_dump(mode="json"), theirs.model_dump(mode="json")
    differences = [f"{name} is {here[name]} here and {there[name]} there" for name in here if here[name] != there[name]]
    return f"The protocol differs: {'; '.join(differences)}." if differences else ""
