"""A user's folder, in which tests run the real commands."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import yaml

from drybench.config.files import WORKFLOW

BIN = Path(sys.executable).parent


class Project:
    def __init__(self, folder, **config):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.results = self.folder / "results"
        self.environment = {}
        self.config = {}
        self.configure(**config)

    def configure(self, **changes):
        self.config |= changes
        (self.folder / "drybench.yaml").write_text(yaml.safe_dump(self.config, sort_keys=False))

    def start(self, *arguments, cores=2):
        """Start Snakemake as the leader of its own process group."""
        command = [BIN / "snakemake", *arguments, "--snakefile", WORKFLOW / "Snakefile", "--cores", str(cores)]
        return self._open([*command, "--configfile", "drybench.yaml"], start_new_session=True)

    def snakemake(self, *arguments, fails=False, cores=2):
        return finish(self.start(*arguments, cores=cores), fails)

    def drybench(self, *arguments, fails=False, typed=""):
        return finish(self._open([BIN / "drybench", *arguments], stdin=subprocess.PIPE), fails, typed)

    def table(self, name):
        return pd.read_parquet(self.results / "tables" / f"{name}.parquet")

    def scores(self, metric):
        """By benchmark, agent, task and repeat."""
        scores = self.table("scores")
        return scores[scores.metric == metric].set_index(["benchmark", "agent", "task", "repeat"]).value.sort_index()

    def journals(self):
        return sorted((self.results / "journals").glob("??/*.jsonl"))

    def _open(self, command, **options):
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(command, cwd=self.folder, env=os.environ | self.environment, **output, **options)


def finish(process, fails=False, typed=None):
    output, _ = process.communicate(typed, timeout=1500)
    assert (process.returncode != 0) == fails, output
    assert "Traceback" not in output, output
    return output
