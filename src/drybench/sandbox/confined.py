"""Confined processes for model-written Python."""

import importlib.util
import os
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal, Self

from drybench.errors import Unfinished, UserError
from drybench.sandbox import scratch
from drybench.sandbox.execution import MAX_ERROR_CHARS, output_bytes
from drybench.sandbox.guards.access import PACKAGE, Access, library_access
from drybench.sandbox.launch import Template, allow_many_open_files, machine_faults, shared_template
from drybench.sandbox.process import Stopped
from drybench.sandbox.self_test import find_fault
from drybench.sandbox.session import CannotStart, Reply, Session
from drybench.sandbox.spool import Spool
from drybench.sandbox.startup import GUARDS, Setup
from drybench.sandbox.variables import entries
from drybench.sandbox.workers import Workers

Helpers = Sequence[tuple[str, dict[str, Any]]]

_SERVER = "drybench.sandbox.interpreter"
_LIBRARIES = ("numpy", "pandas", "scipy.integrate", "scipy.optimize")
_self_test_lock = threading.Lock()


@dataclass(frozen=True)
class Limits:
    cpu_seconds: float = 600
    memory_mb: int = 4096
    output_chars: int = 10_000


@dataclass(frozen=True)
class CodeResult:
    output: str = ""
    """What the code printed, cut at the limit and marked if so; kept after an exception."""
    error: str | None = None
    """The exception with its type and the lines of the agent's code, or why the process was killed."""
    killed: bool = False
    value: Any = None
    """The JSON value of the variable that `run` asked for."""
    variables: list[str] = field(default_factory=list)
    """The names in `shared_variables`."""


class Sandbox:
    """One episode's Python. Each run gets fresh globals, the helpers, `experiment_history` and `shared_variables`."""

    def __init__(
        self,
        template: Callable[[], Template],
        guard: str,
        access: Access,
        limits: Limits,
        helpers: Helpers = (),
        slots: AbstractContextManager | None = None,
        seed: int | None = None,
    ) -> None:
        self._template, self._guard, self._access, self._limits = template, guard, access, limits
        self._helpers, self._slots, self._seed = list(helpers), slots or nullcontext(), seed
        self._lock = threading.RLock()
        self._session: Session | None = None
        self._folder: Path | None = None
        self._variables: list[str] = []
        self._runs = 0
        with machine_faults():
            allow_many_open_files()
            self._spool = Spool()
            self._snapshot = tempfile.TemporaryFile()  # noqa: SIM115

    def add_experiment(self, name: str, observation: Any) -> None:
        """Put a DataFrame in `experiment_history`. This starts no process."""
        with self._lock, machine_faults():
            self._spool.add(name, observation)

    def run(self, code: str, result: str | None = None, inputs: Mapping[str, Any] | None = None) -> CodeResult:
        """Run code with the further globals `inputs`, and read the variable `result` afterwards."""
        with self._computing():
            session = self._live_session()
            self._runs += 1
            os.truncate(self._path("output"), 0)
            arguments = (code, self._runs, result, dict(inputs or {}), self._spool.places)
            try:
                reply = session.run(arguments, self._limits.cpu_seconds)
            except Stopped as stopped:
                return self._after_kill(session, str(stopped))
            self._keep(reply)
            error = reply.error and self._without_paths(reply.error[:MAX_ERROR_CHARS])
            return CodeResult(self._output(), error, False, reply.value, list(self._variables))

    def snapshot(self) -> bytes:
        """The stored variables after the last run, as bytes that only a sandbox may open."""
        with self._lock:
            self._snapshot.seek(0)
            return self._snapshot.read()

    def restore(self, snapshot: bytes) -> list[str]:
        """Replace the stored variables by a snapshot's, and return the names that could not be restored."""
        with self._computing():
            return self._restart(snapshot)

    def close(self) -> None:
        with self._lock:
            self._end_session()
            self._spool.close()
            self._snapshot.close()
            if self._folder:
                scratch.remove_folder(self._folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @contextmanager
    def _computing(self) -> Iterator[None]:
        with self._lock, self._slots, machine_faults():
            try:
                yield
            except BaseException:
                self._end_session()
                raise

    def _path(self, name: str) -> Path:
        assert self._folder
        return self._folder / name

    def _end_session(self) -> None:
        if self._session:
            self._session.close()
            self._session = None

    def _start_session(self) -> Session:
        template = self._template()
        if self._folder is None or self._folder.parent != template.folder:
            self._folder = Path(tempfile.mkdtemp(dir=template.folder))
        folder = self._path("scratch")
        folder.mkdir(exist_ok=True)
        seed = None if self._seed is None else self._seed + (self._runs << 128)  # a restart must not repeat the stream
        limits = self._limits
        setup = Setup(
            self._guard, self._access, str(folder), limits.memory_mb, limits.output_chars, self._helpers, seed
        )
        with self._path("output").open("ab") as output:
            self._session = Session(template, setup, [self._spool.reader.fileno(), output.fileno()])
        return self._session

    def _restart(self, snapshot: bytes) -> list[str]:
        """Leave the process for a new one with a snapshot's variables, and return the names that it lacks."""
        self._end_session()
        names = [name for name, _ in entries(snapshot)]
        if names:
            with suppress(Stopped):
                self._keep(self._start_session().restore(snapshot))
                restored = set(self._variables)
                return [name for name in names if name not in restored]
            self._end_session()
        self._variables = []
        self._snapshot.truncate(0)
        return names

    def _live_session(self) -> Session:
        if not (self._session and self._session.is_alive()) and self._restart(self.snapshot()):
            raise Unfinished("a sandbox was killed between runs, and held variables that cannot be restored")
        return self._session or self._start_session()

    def _keep(self, reply: Reply) -> None:
        self._variables = reply.variables
        if reply.snapshot:
            self._snapshot.seek(0)
            self._snapshot.write(reply.snapshot)
            self._snapshot.truncate()

    def _after_kill(self, session: Session, reason: str) -> CodeResult:
        session.kill()
        output = self._output()
        error = f"The code was stopped: {reason}."
        if scratch.empty_if_overfull(self._path("scratch")):
            error += " Its files were deleted."
        lost = [] if session.recover() else self._restart(self.snapshot())
        error += " The experiments and the shared variables of earlier runs are kept"
        error += f", except for: {', '.join(lost)}." if lost else "."
        return CodeResult(output, error[:MAX_ERROR_CHARS], True, None, list(self._variables))

    def _output(self) -> str:
        limit = self._limits.output_chars
        with self._path("output").open("rb") as file:
            text = file.read(output_bytes(limit)).decode(errors="replace")
        shown = self._without_paths(text)[:limit]
        return shown if len(text) <= limit else f"{shown}\n[output cut at {limit:,} characters]"

    def _without_paths(self, text: str) -> str:
        """This machine's folders say nothing useful, and would make the same run read differently elsewhere."""
        text = text.replace(str(self._path("scratch")), ".")
        for folder in sorted([*self._access.import_path, str(PACKAGE.parent)], key=len, reverse=True):
            text = text.replace(f"{folder}/", "")
        return text.encode(errors="backslashreplace").decode()


@dataclass(frozen=True)
class Sandboxes:
    """How to confine code on this machine. Picklable; each process starts its own templates on first use."""

    confinement: Literal["required", "off"] = "required"
    hidden: tuple[Path, ...] = ()
    """Paths that stay unreadable even if they lie inside a folder that Python needs."""

    def self_test(self) -> str:
        """Prove that confinement holds, once per process, and name its kind. Raises `UserError` if it does not."""
        if self.confinement == "off":
            return "off"
        chosen = os.environ.get("DRYBENCH_GUARD")
        if chosen and chosen not in GUARDS:
            raise UserError(f"DRYBENCH_GUARD is '{chosen}', but must be {' or '.join(GUARDS)}, or unset")
        with _self_test_lock, machine_faults():
            return _proven_guard((chosen,) if chosen else GUARDS, tuple(self.hidden))

    def open(
        self, limits: Limits, helpers: Helpers = (), workers: Workers | None = None, seed: int | None = None
    ) -> Sandbox:
        """A sandbox whose code starts with the names from `module.namespace(**arguments)` of each helper.

        With `workers`, a run takes one of that pool's compute slots, so that no more processes compute at once
        than the job has threads. `seed` starts the global generators of `random` and `numpy.random`.
        """
        guard = self.self_test()
        modules = tuple(sorted({module for module, _ in helpers}))
        template = partial(shared_template, _SERVER, (*_LIBRARIES, *modules))
        with _self_test_lock:
            access = _access(tuple(self.hidden), modules)
        return Sandbox(template, guard, access, limits, helpers, workers and workers.slots, seed)


@cache
def _access(hidden: tuple[Path, ...], helper_modules: tuple[str, ...] = ()) -> Access:
    """A helper's package is hidden too: a plug-in lab keeps its truths there."""
    specs = (importlib.util.find_spec(module.partition(".")[0]) for module in helper_modules)
    packages = [Path(folder) for spec in specs if spec for folder in spec.submodule_search_locations or ()]
    return library_access([*hidden, *packages])


@cache
def _proven_guard(guards: tuple[str, ...], hidden: tuple[Path, ...]) -> str:
    template = Template(_SERVER, ())  # without the libraries, it starts in a tenth of the time
    faults = []
    try:
        for guard in guards:
            try:
                with Sandbox(lambda: template, guard, _access(hidden), Limits(cpu_seconds=30)) as sandbox:
                    fault = find_fault(sandbox.run, hidden, _access(hidden))
            except CannotStart as failure:
                fault = str(failure)
            if fault is None:
                return guard
            faults.append(f"{guard}: {fault}")
    finally:
        template.close()
    raise UserError(
        f"model-written code cannot be confined on this machine ({'; '.join(faults)}). Linux needs Landlock "
        "(kernel 6.2 or later) or user namespaces. To run such code anyway, with access to the tasks, your files "
        "and the network, set `confinement: off` in the config."
    )
