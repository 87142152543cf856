"""YAML files that users write."""

from pathlib import Path
from typing import Any

import yaml

from drybench.errors import UserError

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


def read_mapping(path: Path) -> dict[str, Any]:
    """The keys of a YAML or JSON file, as they were typed."""
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise UserError(f"{path}: a YAML file may have at most {_MAX_BYTES:,} bytes")
        content = yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = "YAML allows no tabs here; use spaces" if "'\\t'" in str(error.problem) else error.problem
        raise UserError(f"{path}{line}: {problem}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UserError(f"{path} is not readable as YAML in UTF-8: {error}") from None
    if not isinstance(content, dict | None):
        raise UserError(f"{path}: the file must consist of keys, as in 'name: value'")
    return content or {}
