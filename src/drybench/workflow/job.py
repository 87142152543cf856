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
from drybench.files import read_json, write_text
from drybench.hashing import digest
from drybench.locks import is_held
from drybench.workflow.layout import Layout

if TYPE_CHECKING:
    from drybench.config.config import Config

RUN_VARIABLE = "DRYBENCH_RUN"
"""The path of a lock that Snakemake's main process holds while it lives."""
CONFIG_VARIABLE = "DRYBENCH_CONFIG"
"""The path of the run's config. As a rule's parameter it would make every job rerun after any edit."""
_WATCH_INTERVAL_S = 0.25


@dataclass(frozen=True)
class Job:
    config_file: Path
    threads: int
    item: str = ""
    """The benchmark, batch, group or target that the job is for."""

    @cached_property
    def run(self) -> dict[str, Any]:
        """`config` as given, `cores`, `cluster`, the `stamps`, and `code`, a hash of the source."""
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
    """Run a script's work on its arguments: the number of threads, and perhaps an item."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # journals are safe at any moment, so there is nothing to tidy
    end_with_snakemake()
    try:
        work(Job(Path(os.environ[CONFIG_VARIABLE]), int(sys.argv[1]), *sys.argv[2:]))
    except (UserError, Unfinished, OSError) as error:
        _fail(str(error))
    except Exception:
        _fail(traceback.format_exc())
    gc.freeze()  # or else the interpreter spends a tenth of a second collecting the libraries at exit


def end_with_snakemake() -> None:
    """End this process, and so its workers, when its parent or Snakemake's main process is gone."""
    parent, lock = os.getppid(), Path(os.environ[RUN_VARIABLE])

    def watch() -> None:
        while os.getppid() == parent and is_held(lock):
            time.sleep(_WATCH_INTERVAL_S)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def notices_folder() -> Path:
    """Where the jobs of this run leave word for each other, and for Snakemake's main process."""
    return Path(os.environ[RUN_VARIABLE]).with_suffix("")


def _fail(message: str) -> None:
    """The main process shows the errors last, where a user looks."""
    print(message, file=sys.stderr)
    write_text(notices_folder() / f"{digest(message)}.error", message)
    sys.exit(1)
