import re
import shlex
import sys
from pathlib import Path

from snakemake.settings.types import DeploymentMethod

from drybench.files import read_json
from drybench.workflow.start import Run

RUN = Run(workflow.overwrite_configfiles, workflow.config_settings.config, workflow.is_main_process)
LAYOUT = RUN.layout
SETTINGS = RUN.config.settings
USES_CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
ENVIRONMENT = str(Path(workflow.basedir) / "envs" / "drybench.yaml")

LOGS = LAYOUT.root / "logs"
FINISHED = str(LAYOUT.work / "finished" / "{target}")
TASKS = [LAYOUT.tasks(name) for name in RUN.config.benchmarks]
TABLES = [LAYOUT.table(f"{name}.parquet") for name in ("episodes", "scores", "floors", "summary")] + [
    LAYOUT.table("run.json")
]
TABLE1 = [LAYOUT.table(f"table1.{suffix}") for suffix in ("md", "tex", "csv")]
EXTRA_SCORES = [LAYOUT.table(f"scores-{group}.parquet") for group in SETTINGS.extra_scores]
FIGURES = LAYOUT.root / "figures"
REPORT = LAYOUT.root / "report" / "index.html"
MADE_FOR = {
    "scores": [*TASKS, *TABLES],
    "table1": [*TASKS, *TABLES, *TABLE1],
    "all": [*TASKS, *TABLES, *TABLE1, *EXTRA_SCORES, FIGURES, REPORT],
}
MODEL_PARTITION = (
    {} if SETTINGS.model_calls_on in (None, "submit-host") else {"slurm_partition": SETTINGS.model_calls_on}
)
ALL_CORES = 1024  # Snakemake lowers this to --cores, and the Slurm profile to what fits a node


wildcard_constraints:
    benchmark="|".join(map(re.escape, RUN.config.benchmarks)),
    target="|".join(MADE_FOR),


def script(name):
    """The start of a job's command. Snakemake's own `script:` fails if Python's path has a space."""
    python = ["env", f"PYTHONPATH={RUN.package_folder}", "python"] if USES_CONDA else [sys.executable]
    return shlex.join([*python, "-P", str(Path(workflow.basedir) / "scripts" / f"{name}.py")])


def source_of(item):
    return [LAYOUT.stamp(item), *[LAYOUT.fetched(item)] * (item in RUN.downloads)]


def imported_from(wildcards):
    benchmarks = RUN.config.imports[RUN.imports[wildcards.item]].benchmarks
    return [*source_of(wildcards.item), *map(LAYOUT.tasks, benchmarks)]


def planned_batches(wildcards):
    plan = checkpoints.plan.get().output[0]
    return [plan, *map(LAYOUT.manifest, read_json(Path(plan))["batches"])]


def batch_threads(wildcards):
    return read_json(LAYOUT.batch(wildcards.batch))["threads"]
