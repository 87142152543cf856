"""Numerical kernels, compiled by numba."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    """Compile on first use. Numba renames its cache into place, so parallel jobs may share it."""
    options: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp"}, "nogil": True}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # Neither the package nor the user's cache folder can be written.
        return numba.njit(**options)(function)
