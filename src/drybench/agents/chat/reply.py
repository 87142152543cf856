"""What a reply asks for."""

import json
import re
import textwrap
from dataclasses import dataclass
from typing import Any

_PART = re.compile(
    r"```[ \t]*(?P<tag>[a-z][\w+-]{0,20})?[ \t]*(?:\r?\n|(?=[{\[]))(?P<body>.*?)```"
    r"|^[ \t]{0,8}\#{1,6}[ \t*]{0,8}(?P<heading>thoughts?|actions?|experiment|code|submit|submission)[ \t*:\r]{0,8}"
    r"(?=$|```)",
    re.DOTALL | re.IGNORECASE | re.MULTILINE,
)
_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*+"?)|//[^\n]*')
_PYTHON_TAGS = ("python", "python3", "py")
_SECTIONS = {"thought": "thoughts", "actions": "action", "submission": "submit"}


class ReplyError(Exception):
    """The reply asks for nothing that can be run. The model reads the message."""


@dataclass(frozen=True)
class Block:
    section: str
    tag: str
    text: str

    @property
    def is_python(self) -> bool:
        return self.tag in _PYTHON_TAGS or (not self.tag and self.section == "code")

    @property
    def is_json(self) -> bool:
        return self.tag in ("json", "jsonc") or (not self.tag and self.section == "experiment")


@dataclass(frozen=True)
class Action:
    experiment: Any = None
    code: str | None = None
    ignored_blocks: int = 0


def read_blocks(reply: str) -> list[Block]:
    """The fenced blocks that count. Those among the thoughts count only if the reply has no heading for an action."""
    blocks = []
    section, has_action = "", False
    for part in _PART.finditer(reply):
        if heading := (part["heading"] or "").lower():
            section = _SECTIONS.get(heading, heading)
            has_action |= section != "thoughts"
        else:
            blocks.append(Block(section, (part["tag"] or "").lower(), textwrap.dedent(part["body"]).strip("\r\n")))
    return [block for block in blocks if not has_action or block.section not in ("", "thoughts")]


def submitted_block(blocks: list[Block]) -> Block | None:
    return next((block for block in blocks if block.section == "submit"), None)


def read_action(blocks: list[Block]) -> Action:
    experiment = next((block for block in blocks if block.is_json), None)
    code = next((block for block in blocks if block.is_python), None)
    if experiment is None and code is None:
        raise ReplyError("The reply holds no complete fenced block under Experiment, Code or Submit.")
    return Action(
        _read_request(experiment.text) if experiment else None,
        code.text if code else None,
        len(blocks) - (experiment is not None) - (code is not None),
    )


def _read_request(text: str) -> dict[str, Any]:
    try:
        request = json.loads(_STRING_OR_COMMENT.sub(lambda match: match[1] or "", text))
    except (ValueError, RecursionError) as error:
        raise ReplyError(f"The experiment is not valid JSON: {error}") from None
    if not isinstance(request, dict):
        raise ReplyError("The experiment must be one JSON object.")
    return request
