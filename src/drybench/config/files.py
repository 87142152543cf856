"""Config files, and where the workflow's own files lie. Imports stay light: `drybench status` reads these."""

from pathlib import Path
from typing import Any

from drybench.yaml_files import read_mapping

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the workflow inside the package; a clone has it at its root.
WORKFLOW = _PACKAGE / "pipeline" if (_PACKAGE / "pipeline").is_dir() else _PACKAGE.parents[1]
DEFAULT_CONFIG = WORKFLOW / "config" / "config.yaml"


def with_defaults(given: dict[str, Any]) -> dict[str, Any]:
    """Top-level keys replace the default's, so that its agents never join a user's."""
    return read_mapping(DEFAULT_CONFIG) | given


def find_config(name: Path | None) -> Path:
    """The file that a command means: a path, the name of a preset, or else `drybench.yaml` or the default."""
    if name is None:
        return Path("drybench.yaml") if Path("drybench.yaml").exists() else DEFAULT_CONFIG
    preset = WORKFLOW / "config" / f"{name.name.removesuffix('.yaml')}.yaml"
    return preset if not name.is_file() and name.parent.name in ("", "config") and preset.is_file() else name
