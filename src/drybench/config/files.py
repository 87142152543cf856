"""Config files, and where the workflow's own files lie. Imports stay light: `drybench status` reads these."""

from pathlib import Path
from typing import Any

import yaml

from drybench.errors import UserError

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the workflow inside the package; a clone has it at its root.
WORKFLOW = _PACKAGE / "pipeline" if (_PACKAGE / "pipeline").is_dir() else _PACKAGE.parents[1]
DEFAULT_CONFIG = WORKFLOW / "config" / "config.yaml"
_MAX_BYTES = 10_000_000


class _Loader(yaml.SafeLoader):
    """YAML would let the last of two equal keys win, and so drop an agent without a word."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"the key '{key.value}' occurs twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
                key.tag = "tag:yaml.org,2002:str"  # an agent named `no` or `4.10` keeps its name
        return super().construct_mapping(node, deep)


def read_config_file(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise UserError(f"{path}: a config may have at most {_MAX_BYTES:,} bytes")
        content = yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise UserError(f"cannot read the config {path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = "YAML allows no tabs here; use spaces" if "'\\t'" in str(error.problem) else error.problem
        raise UserError(f"{path}{line}: {problem}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UserError(f"{path} is not readable as YAML in UTF-8: {error}") from None
    if not isinstance(content, dict | None):
        raise UserError(f"{path}: a config must consist of keys, such as 'benchmarks:' and 'agents:'")
    return content or {}


def with_defaults(given: dict[str, Any]) -> dict[str, Any]:
    """Top-level keys replace the default's, so that its agents never join a user's."""
    return read_config_file(DEFAULT_CONFIG) | given


def find_config(name: Path | None) -> Path:
    """The file that a command means: a path, the name of a preset, or else `drybench.yaml` or the default."""
    if name is None:
        return Path("drybench.yaml") if Path("drybench.yaml").exists() else DEFAULT_CONFIG
    preset = WORKFLOW / "config" / f"{name.name.removesuffix('.yaml')}.yaml"
    return preset if not name.is_file() and name.parent.name in ("", "config") and preset.is_file() else name
