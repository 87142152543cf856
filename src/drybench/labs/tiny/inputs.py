"""Reading what agents send. Each error names what is wrong, and nothing is replaced by a guess."""

import json
from collections.abc import Sequence
from typing import Any

from drybench.discovery.sequences.objects import parse
from drybench.errors import ExperimentError, InvalidSubmission, unknown_name
from drybench.labs.contract import Request


def check_keys(request: Request, known: Sequence[str]) -> None:
    for key in request:
        if key not in known:
            raise ExperimentError(unknown_name("key", key[:50], known))


def read_sequence(text: object, length: int, name: str) -> str:
    try:
        return parse(text, length)
    except ValueError as error:
        raise ExperimentError(f"{name} ({text!r:.120}): {error}") from None


def read_json(submission: str) -> Any:
    try:
        return json.loads(submission.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise InvalidSubmission(f"the submission is not valid JSON: {error}") from None
