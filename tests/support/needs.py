"""What tests need from outside the project. Without it they skip, except in CI, where they fail."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

slow = pytest.mark.skipif(not (os.environ.get("CI") or os.environ.get("SLOW")), reason="slow; set SLOW=1 to run it")


def missing(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def reference_data(name=""):
    folder = Path(os.environ.get("DRYBENCH_REFERENCE_DATA", ROOT.parent / "shared" / "data"))
    if not (folder / name).exists():
        missing(f"no reference data at {folder / name}; set DRYBENCH_REFERENCE_DATA")
    return folder / name


def program(name):
    return shutil.which(name) or missing(f"{name} is not installed")
