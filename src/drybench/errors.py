"""The failures that drybench tells apart."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """Bad input from the person running drybench. It is shown as a message, without a traceback."""


class ExperimentError(Exception):
    """An experiment was refused or failed. The agent reads the message, so it must hold nothing of the truth."""


class InvalidSubmission(Exception):
    """A submission cannot be scored. The agent reads the message, so it must hold nothing of the truth."""


class Unfinished(BaseException):
    """The infrastructure stopped an episode; the same command continues it.

    Not an `Exception`, so that a method's own `except Exception` cannot turn it into a wrong answer.
    """


def unknown_name(kind: str, name: object, known: Iterable[str]) -> str:
    """A message that names the nearest known name."""
    by_lower_case = {option.lower(): option for option in known}
    nearest = difflib.get_close_matches(str(name).lower(), by_lower_case, n=1, cutoff=0.5)
    if nearest:
        return f"unknown {kind} '{name}'; did you mean '{by_lower_case[nearest[0]]}'?"
    options = list(by_lower_case.values())
    return f"unknown {kind} '{name}'; known: {', '.join(options[:20]) or 'none'}{', ...' * (len(options) > 20)}"
