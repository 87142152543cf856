"""The last job: show what was made, and fail if episodes are unfinished."""

from drybench.errors import UserError
from drybench.files import read_json, write_text
from drybench.workflow.job import Job

_SHOWN_CAUSES = 12


def finish(job: Job) -> None:
    layout = job.layout
    if job.item != "scores":
        from drybench.episodes.results import Results
        from drybench.report.table1 import print_table1

        print_table1(Results(layout.root))
    for entry, rows in read_json(layout.table("run.json"))["imports"].items():
        if rows:
            print(f"\n{entry}: {len(rows):,} not imported; tables/run.json lists them all.")
            print(*(f"  {row['where']}: {row['reason']}" for row in rows[:5]), sep="\n")
    print(f"\nTables: {layout.table('')}")
    if job.item == "all":
        print(f"Figures: {layout.root / 'figures'}\nReport: {layout.root / 'report' / 'index.html'}")
    if causes := read_json(layout.scored)["unfinished"]:
        lines = [f"{agent}, {count:,} {status}: {reason}" for agent, status, reason, count in causes[:_SHOWN_CAUSES]]
        lines += ["... tables/episodes.parquet has every reason"] * (len(causes) > _SHOWN_CAUSES)
        raise UserError(
            f"{sum(cause[-1] for cause in causes):,} episodes are not finished, and are in no mean:\n  "
            + "\n  ".join(lines)
            + "\nThe tables were written without them. The same command continues them."
        )
    write_text(layout.work / "finished" / job.item, job.plan_name)
