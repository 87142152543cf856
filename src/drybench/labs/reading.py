"""What the labs share in reading requests and submissions."""

from drybench.formulas.notation import unfenced


def is_number(value: object, low: float, high: float) -> bool:
    """Whether a JSON value is a number in this range."""
    return isinstance(value, int | float) and not isinstance(value, bool) and low <= value <= high


def without_fence(text: str) -> str:
    """Code or XML that was copied with its Markdown fence. Backticks further in belong to the text."""
    return unfenced(text) if text.lstrip("\ufeff \t\r\n").startswith("```") else text
