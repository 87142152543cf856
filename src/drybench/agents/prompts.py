"""The setting through which a user replaces a method's prompt templates."""

from pathlib import Path
from typing import Any

import jinja2
from pydantic import DirectoryPath, field_validator

from drybench.labs.templates import templates_hash
from drybench.settings import Settings


class PromptSettings(Settings):
    """The base for the settings of a method that has prompt templates."""

    prompts: DirectoryPath | None = None
    """A folder whose templates replace ours of the same name. Its content is part of the episode's key."""

    @field_validator("prompts")
    @classmethod
    def _holds_templates(cls, folder: Path | None) -> Path | None:
        paths = sorted(folder.glob("*.md.j2")) if folder else []
        if folder and not paths:
            raise ValueError(f"{folder} holds no templates (*.md.j2)")
        for path in paths:
            try:
                jinja2.Environment().parse(path.read_text(encoding="utf-8-sig"))
            except jinja2.TemplateSyntaxError as error:
                raise ValueError(f"{path}, line {error.lineno}: {error.message}") from None
        return folder

    def identity(self) -> dict[str, Any]:
        return super().identity() | ({"prompts": templates_hash(self.prompts)} if self.prompts else {})
