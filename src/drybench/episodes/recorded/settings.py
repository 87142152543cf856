"""The keys of an agent with `method: recorded`."""

from typing import Literal, Self

from pydantic import Field, model_validator

from drybench.settings import Settings


class Columns(Settings):
    """A table's own name for each of ours."""

    task: str | None = None
    submission: str | None = None
    model: str | None = None
    repeat: str | None = None
    benchmark: str | None = None
    status: str | None = None
    transcript: str | None = None


class RecordedSettings(Settings):
    method: Literal["recorded"]
    benchmarks: list[str] | None = None
    path: str = Field(min_length=1)
    """A table or a folder of upstream's output; with `repository`, the file's name on the Hub."""
    columns: Columns = Columns()
    repository: str | None = None
    revision: str | None = None
    sha256: str | None = None

    @model_validator(mode="after")
    def _pinned(self) -> Self:
        if self.repository and not (self.revision and self.sha256):
            raise ValueError("a file from the Hub needs 'revision' and 'sha256' beside 'repository'")
        return self
