"""How a new sandbox process limits and confines itself, before it sees any model-written code."""

import os
import posix
import resource
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from drybench.sandbox import kernel
from drybench.sandbox.guards import landlock, namespaces, seatbelt, seccomp
from drybench.sandbox.guards.access import Access
from drybench.sandbox.scratch import MAX_FILE_MB

_MAX_OPEN_FILES = 1024
_LINUX_GUARDS = {"landlock": landlock.restrict_files, "namespaces": namespaces.restrict_files}
GUARDS = tuple(_LINUX_GUARDS) if kernel.LINUX else ("seatbelt",)
"""In order of preference."""


@dataclass(frozen=True)
class Setup:
    guard: str
    access: Access
    scratch: str
    memory_mb: int
    output_chars: int
    helpers: list[tuple[str, dict[str, Any]]]
    seed: int | None

    def confine(self) -> None:
        self._limit_resources()
        if self.guard in _LINUX_GUARDS:
            if len(list(Path("/proc/self/task").iterdir())) > 1:
                raise OSError("a library has started a thread, which would stay unconfined")
            _LINUX_GUARDS[self.guard](self.access, self.scratch)
            seccomp.restrict_calls()
        elif self.guard != "off":
            seatbelt.restrict(self.access, self.scratch)
        os.chdir(self.scratch)
        os.environ.update(HOME=self.scratch, TMPDIR=self.scratch, MPLBACKEND="Agg", JOBLIB_MULTIPROCESSING="0")
        tempfile.tempdir = self.scratch
        sys.argv[:], sys.orig_argv[:] = [""], []
        sys.dont_write_bytecode = True
        if self.guard != "off":
            sys.path[:] = self.access.import_path
            self._list_split_folders()
            _hide_kernel_folders()

    def forbid_forks(self) -> None:
        if self.guard in _LINUX_GUARDS:
            seccomp.forbid_forks()

    def _limit_resources(self) -> None:
        limits = {
            resource.RLIMIT_CORE: 0,
            resource.RLIMIT_FSIZE: MAX_FILE_MB << 20,
            resource.RLIMIT_NOFILE: _MAX_OPEN_FILES,
        }
        if kernel.LINUX:  # macOS refuses this limit; there the owner's watch on memory must do
            in_use = int(Path("/proc/self/statm").read_bytes().split()[0]) * resource.getpagesize()
            limits[resource.RLIMIT_AS] = in_use + (self.memory_mb << 20)
        for kind, wanted in limits.items():
            hard = resource.getrlimit(kind)[1]
            limit = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            resource.setrlimit(kind, (limit, limit))

    def _list_split_folders(self) -> None:
        """Imports list site-packages, but Landlock cannot allow that without showing a hidden folder inside it."""
        listings, aliases, list_folder = self.access.listings, self.access.aliases, os.listdir

        def listdir(path: Any = ".") -> list[Any]:
            listing = listings.get(aliases.get(path, path))
            return list_folder(path) if listing is None else list(listing)

        os.listdir = posix.listdir = listdir


def _hide_kernel_folders() -> None:
    """Under Landlock these exist but cannot be opened, which scikit-learn's dependencies do not expect."""
    exists = os.path.exists
    os.path.exists = lambda path: not str(path).startswith(("/proc", "/sys/fs")) and exists(path)
