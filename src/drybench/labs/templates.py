"""Prompt templates, which a user's folder can replace file by file."""

from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from drybench.hashing import digest


class Templates:
    """Templates from the first of some folders that has them. An undefined variable is an error."""

    def __init__(self, *folders: Path | None, **shared: Any) -> None:
        self._environment = _environment(folders)
        self._shared = shared

    def render(self, name: str, **values: Any) -> str:
        return self._environment.get_template(f"{name}.md.j2").render(self._shared | values).strip()


def templates_hash(*folders: Path | None) -> str:
    """A hash of the templates that `Templates` would use."""
    files = {path.name: path for folder in reversed(folders) if folder for path in folder.glob("*.md.j2")}
    return digest({name: path.read_text(encoding="utf-8-sig") for name, path in files.items()})


@cache
def _environment(folders: tuple[Path | None, ...]) -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder for folder in folders if folder], encoding="utf-8-sig"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
