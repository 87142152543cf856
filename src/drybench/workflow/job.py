"""What every job shares: its config, its error report, and ending with Snakemake."""

import gc
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from drybench.errors import Unfinished, UserError
from drybench.files import read_json
from drybench.locks import is_held
from drybench.workflow.layout import Layout

if TYPE_CHECKING:
    from drybench.config.config import Config

RUN_VARIABLE = "DRYBENCH_RUN"
"""The path of a lock that Snakemake's main process holds while it lives."""
_WATCH_INTERVAL_S = 0.25


@dataclass(frozen=True)
class Job:
    config_file: Path
    threads: int
    item: str = ""
    """The benchmark, batch, group or target that the job is for."""

    @cached_property
    def run(self) -> dict[str, Any]:
        """`config` as given, `cores`, `cluster`, and `code`, a hash of the source."""
        return read_json(self.config_file)

    @cached_property
    def config(self) -> "Config":
        from drybench.config.config import load_config

        return load_config(self.run["config"])

    @property
    def layout(self) -> Layout:
        return Layout(self.config_file.parents[2])

    @property
    def plan_name(self) -> str:
        return self.config_file.stem


def run_job(work: Callable[[Job], None]) -> None:
    """Run a script's work on its arguments: the config file, the number of threads and perhaps an item."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # journals are safe at any moment, so there is nothing to tidy
    end_with_snakemake()
    try:
        work(Job(Path(sys.argv[1]), int(sys.argv[2]), *sys.argv[3:]))
    except (UserError, Unfinished, OSError) as error:
        _fail(str(error))
    except Exception:
        _fail(traceback.format_exc())
    gc.freeze()  # or else the interpreter spends a tenth of a second collecting the libraries at exit


def end_with_snakemake() -> None:
    """End this process, and so its workers, when its parent or Snakemake's main process is gone."""
    parent, lock = os.getppid(), os.environ.get(RUN_VARIABLE)

    def watch() -> None:
        while os.getppid() == parent and (lock is None or is_held(Path(lock))):
            time.sleep(_WATCH_INTERVAL_S)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def errors_file(run_lock: Path) -> Path:
    """Jobs leave their errors here, and Snakemake's main process shows them last, where a user looks."""
    return run_lock.with_suffix(".errors")


def _fail(message: str) -> None:
    print(message, file=sys.stderr)
    if lock := os.environ.get(RUN_VARIABLE):
        with errors_file(Path(lock)).open("a", encoding="utf-8", errors="replace") as errors:
            errors.write(f"{message}\n\0")
    sys.exit(1)
