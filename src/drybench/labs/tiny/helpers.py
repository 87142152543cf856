"""The names that code starts with in the sandbox. Nothing here may be called outside it."""

import json
import math
import os
import random
import traceback
from collections.abc import Callable
from typing import Any

import numpy as np

_FILE = "<submitted code>"
_SEED_GENERATOR = random.Random.seed


def namespace(definitions: str = "", harness: bool = False) -> dict[str, Any]:
    """The measurables as functions and, for the lab's own use, the functions that run submitted code."""
    names: dict[str, Any] = {}
    exec(definitions, names)
    if harness:
        return {"_run": lambda job, **arguments: _run(dict(names), job, **arguments)}
    return {name: function for name, function in names.items() if name != "__builtins__"}


def _run(names: dict[str, Any], job: str, code: str, seed: int, **arguments: Any) -> dict[str, Any]:
    _seed_everything(seed)
    names["__name__"] = "submission"
    try:
        exec(compile(code, _FILE, "exec"), names)
        return {"value": _JOBS[job](names, **arguments)}
    except BaseException as error:
        return {"error": _describe(error)}


def _seed_everything(seed: int) -> None:
    """Seed the shared generators, and the sources from which new ones take their seeds."""
    entropy = random.Random(seed)

    def seed_reproducibly(self: random.Random, a: Any = None, version: int = 2) -> None:
        _SEED_GENERATOR(self, entropy.getrandbits(64) if a is None else a, version)

    random.Random.seed = seed_reproducibly  # type: ignore[method-assign]
    vars(random).update(seed=seed_reproducibly.__get__(vars(random)["_inst"]), _urandom=entropy.randbytes)
    vars(os).update(urandom=entropy.randbytes)
    random.seed()
    np.random.seed(entropy.getrandbits(32))


def _function(names: dict[str, Any], name: str) -> Callable[[str], Any]:
    if not callable(names.get(name)):
        raise NameError(f"the code must define a function {name}(sequence)")
    return names[name]


def _values(names: dict[str, Any], name: str, sequences: list[str], strict: bool) -> list[float | None]:
    rule = _function(names, name)
    values: list[float | None] = []
    for sequence in sequences:
        try:
            value = rule(sequence)
            if isinstance(value, str | None) or not math.isfinite(value):
                raise ValueError(f"{name}({sequence!r}) returned {value!r:.80}, which is not a finite number")
            values.append(float(value))
        except Exception:
            if strict:
                raise
            values.append(None)
    return values


def _steps(names: dict[str, Any], sequences: list[str]) -> list[str]:
    step = _function(names, "step")
    return ["".join(step(sequence)) for sequence in sequences]


def _variables(names: dict[str, Any], wanted: list[str]) -> dict[str, Any]:
    found = {name: names[name] for name in wanted if name in names} | {"has_step": callable(names.get("step"))}
    return json.loads(json.dumps(found, default=_as_list, allow_nan=False))


def _as_list(value: Any) -> Any:
    if not isinstance(value, np.ndarray | np.generic):
        raise TypeError(f"use only text, numbers, lists and dicts, not a {type(value).__name__}")
    return value.tolist()


def _describe(error: BaseException) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == _FILE]
    return f"{type(error).__name__}: {error!s:.500}" + (f" (line {lines[-1]})" if lines else "")


_JOBS: dict[str, Callable[..., Any]] = {"values": _values, "steps": _steps, "variables": _variables}
