"""From journals to the episode and score tables."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from drybench.episodes.episode import episode_seed
from drybench.episodes.journal import FINISHED, SCORED, Totals, read_submission
from drybench.episodes.results import EPISODE, Benchmark, Results
from drybench.episodes.scoring import Answer, Scorer
from drybench.episodes.store import Stored
from drybench.errors import UserError
from drybench.files import read_json, replacing, write_json
from drybench.labs.bench import workers_for
from drybench.labs.contract import Scores
from drybench.report.summary import write_summary
from drybench.versions import versions
from drybench.workflow.job import Job
from drybench.workflow.made import own_benchmark
from drybench.workflow.state import journals_fingerprint, totals

Row = dict[str, Any]
_NAMES = [("benchmark", pa.string()), ("agent", pa.string()), ("task", pa.string()), ("repeat", pa.int64())]
_COUNTS = (
    "experiments",
    "calls",
    "input_tokens",
    "output_tokens",
    "refused_replies",
    "cut_replies",
    "empty_replies",
    "truncated_requests",
)
_PROVENANCE = (
    *("model", "key", "journal", "seed", "method", "method_version"),
    *("task_hash", "prompt_hash", "confinement", "versions"),
)
EPISODES = pa.schema(
    _NAMES
    + [("status", pa.string()), ("reason", pa.string()), ("submission", pa.large_string())]
    + [(name, pa.int64()) for name in _COUNTS]
    + [("cost_usd", pa.float64())]
    + [(name, pa.string()) for name in _PROVENANCE]
)
SCORES = pa.schema([*_NAMES, ("metric", pa.string()), ("value", pa.float64())])


def score(job: Job) -> None:
    layout = job.layout
    plan = read_json(layout.plan(job.plan_name))
    keys = [episode[-1] for episode in plan["episodes"]]
    fingerprint = journals_fingerprint(layout.store, keys)
    benchmarks = [own_benchmark(job, name) for name in plan["benchmarks"]]
    rows = _episode_rows(job, plan, {benchmark.name: benchmark for benchmark in benchmarks})
    scores: list[tuple[Row, Scores]] = []
    floors: list[tuple[Row, Scores]] = []
    with workers_for((benchmark.lab_name for benchmark in benchmarks), job.threads) as workers:
        for benchmark in benchmarks:
            scorer = Scorer(benchmark, workers, layout.work / "scores", job.run["code"])
            scores += _score_rows(scorer, [row for row in rows if row["benchmark"] == benchmark.name], benchmark.tasks)
            floors += [
                ({"benchmark": benchmark.name, "agent": name, "task": task, "repeat": 0}, values)
                for task in benchmark.tasks
                for name, values in scorer.floors(task).items()
            ]
    _write(layout.table("episodes.parquet"), pa.Table.from_pylist(rows, EPISODES))
    _write_scores(layout.table("scores.parquet"), scores)
    _write_scores(layout.table("floors.parquet"), floors)
    described = {part: plan[part] for part in ("config", "benchmarks", "agents", "imports")}
    write_json(layout.table("run.json"), described | {"versions": versions(), "source_hash": job.run["code"]})
    write_summary(Results(layout.root))
    for path in layout.table("").glob("scores-*.parquet"):
        path.unlink()  # they describe the episodes of an earlier run
    unfinished = Counter((r["agent"], r["status"], r["reason"]) for r in rows if r["status"] not in FINISHED)
    summary = [[*cause, count] for cause, count in unfinished.most_common()]
    write_json(layout.scored, {"plan": job.plan_name, "journals": fingerprint, "unfinished": summary})


def score_extra(job: Job) -> None:
    results, group = Results(job.layout.root), job.item
    rows = pq.ParquetFile(job.layout.table("episodes.parquet")).read().to_pylist()
    benchmarks = [benchmark for benchmark in results.benchmarks.values() if group in benchmark.lab.extra_scores]
    scores = []
    with workers_for((benchmark.lab_name for benchmark in benchmarks), job.threads) as workers:
        for benchmark in benchmarks:
            own = [row for row in rows if row["benchmark"] == benchmark.name and row["status"] in SCORED]
            scorer = Scorer(benchmark, workers, job.layout.work / "scores", job.run["code"], group)
            scores += _score_rows(scorer, own, [])
            for row in own:
                problem = f"{group} of {row['agent']} on {row['task']}: {row['reason']}"
                if row["status"] == "unfinished":
                    raise UserError(problem)
                if row["status"] == "crashed":
                    print(f"Left empty: {problem}")
    _write_scores(job.layout.table(f"scores-{group}.parquet"), scores)


def _score_rows(scorer: Scorer, rows: list[Row], tasks: Iterable[str]) -> list[tuple[Row, Scores]]:
    """Score the rows that count. Where scoring overrules a journal, the row's status is changed."""
    rows = [row for row in rows if row["status"] in SCORED]
    answers = [Answer(row["journal"], row["task"], row["submission"]) for row in rows if row["status"] == "submitted"]
    scorer.score(answers, dict.fromkeys([*tasks, *(row["task"] for row in rows)]))
    scored = []
    for row in rows:
        verdict = scorer.verdict(row["journal"] if row["status"] == "submitted" else None, row["task"])
        if verdict["status"]:
            row.update(status=verdict["status"], reason=_encodable(verdict["reason"]))
        scored.append((row, verdict["scores"]))
    return scored


def _episode_rows(job: Job, plan: dict[str, Any], benchmarks: Mapping[str, Benchmark]) -> list[Row]:
    stored = job.layout.store.find_all(episode[-1] for episode in plan["episodes"])
    manifests = [job.layout.manifest(batch) for batch in plan["batches"]]
    reasons = {key: reason for path in manifests if path.exists() for key, reason in read_json(path).items()}
    rows = []
    for benchmark, agent, task, repeat, key in plan["episodes"]:
        task_hash, described = benchmarks[benchmark].tasks[task].hash, plan["agents"][agent]
        rows.append(
            dict(zip(EPISODE, (benchmark, agent, task, repeat), strict=True))
            | _from_journal(stored.get(key), reasons.get(key))
            | {"key": key, "seed": str(episode_seed(plan["config"]["seed"], task_hash, repeat)), "task_hash": task_hash}
            | {"method": described["method"], "method_version": described["versions"].get(benchmark)}
        )
    return rows


def _from_journal(stored: Stored | None, reason_in_manifest: str | None) -> Row:
    used = totals(stored) if stored else Totals()
    end = (stored and stored.end) or {"status": "unfinished", "reason": "interrupted" if stored else "not begun"}
    if reason_in_manifest and end["status"] not in FINISHED:
        end = end | {"status": "unfinished", "reason": reason_in_manifest}
    submission = read_submission(stored.path) if stored and stored.finished else None
    if end["status"] == "submitted" and submission is None:
        end = end | {"status": "crashed", "reason": "the journal is damaged: it holds no submission"}
    return asdict(used) | {
        "status": end["status"],
        "reason": _encodable(end["reason"]),
        "submission": _encodable(submission),
        "model": _encodable(", ".join(dict.fromkeys(name for _, name in sorted(used.models.items()))) or None),
        "journal": stored and f"{stored.path.parent.name}/{stored.path.name}",
        "prompt_hash": end.get("prompt_hash"),
        "confinement": end.get("confinement"),
        "versions": json.dumps(end["versions"]) if end.get("versions") else None,
    }


def _encodable(text: str | None) -> str | None:
    """A model can reply with half a surrogate pair, which Parquet cannot hold."""
    return text if text is None or text.isascii() else text.encode(errors="replace").decode()


def _write_scores(path: Path, scored: list[tuple[Row, Scores]]) -> None:
    columns = {name: [row[name] for row, values in scored for _ in values] for name in EPISODE}
    columns["metric"] = [metric for _, values in scored for metric in values]
    columns["value"] = [value for _, values in scored for value in values.values()]
    _write(path, pa.table(columns, SCORES))


def _write(path: Path, table: pa.Table) -> None:
    with replacing(path) as temporary:
        pq.write_table(table, temporary, compression="zstd")
