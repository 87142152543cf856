"""Episodes that were run elsewhere, before they become journals."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Recorded:
    where: str
    """Its row or folder, for messages."""
    task: str
    submission: str
    model: str = ""
    repeat: str | None = None
    """Any label. None: count the episodes of this model and task in order."""
    benchmark: str | None = None
    status: str | None = None
    transcript: Any = None
    input_tokens: int = 0
    output_tokens: int = 0


@dataclass
class Found:
    episodes: list[Recorded] = field(default_factory=list)
    not_imported: list[dict[str, str]] = field(default_factory=list)

    def leave_out(self, where: str, reason: str) -> None:
        self.not_imported.append({"where": where, "reason": reason})
