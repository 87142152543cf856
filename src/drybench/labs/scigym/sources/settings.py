"""The settings that choose a benchmark's SciGym tasks."""

from typing import Literal

from pydantic import Field

from drybench.labs.contract import Source

Split = Literal["small", "large"]

# As recorded by SpectrAI-Initiative/bio-benchmark-atlas.
PINNED_SHA256: dict[str, str] = {
    "small": "7e7e33afd953a6eedb8a43548c4a41ab1b9077b5c7f729484aae6a9aa41e5b76",
    "large": "ef4a0f53a23d40579f4b23308f8def7164ae6a20ea05acb80fad4afdc8673fe9",
}


class SciGymSource(Source):
    """`source` is `published`, `builtin`, `generated`, `biomodels` or a path."""

    split: Split | None = None
    """Of `published` (small unless set), of a folder that holds both, or of a table with a `split` column."""
    repository: str = "h4duan/scigym-sbml"
    revision: str = "dbb10c12a33427e8e05ebbac66de690c65b6acae"
    sha256: str | None = Field(default=None, pattern=r"^[0-9a-fA-F]{64}$")
    """Of the split's file; by default that of the pinned revision."""

    @property
    def downloads(self) -> bool:
        return self.source in ("published", "biomodels")
