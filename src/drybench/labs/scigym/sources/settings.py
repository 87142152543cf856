"""The settings that choose a benchmark's SciGym tasks."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, model_validator

from drybench.labs.contract import Source

Split = Literal["small", "large"]
Size = Annotated[int, Field(ge=3, le=50)]
BioModelsId = Annotated[
    str, Field(pattern=r"^(BIOMD|MODEL)[0-9]{10}(\.[0-9]+)?$"), BeforeValidator(lambda name: str(name).strip().upper())
]

# As recorded by SpectrAI-Initiative/bio-benchmark-atlas.
PINNED_SHA256: dict[str, str] = {
    "small": "7e7e33afd953a6eedb8a43548c4a41ab1b9077b5c7f729484aae6a9aa41e5b76",
    "large": "ef4a0f53a23d40579f4b23308f8def7164ae6a20ea05acb80fad4afdc8673fe9",
}
TWIN_SUFFIX = "-twin"
NAMED_SOURCES = ("published", "builtin", "generated", "biomodels")

_PATH = "a path"
_ONLY_FOR = {
    ("split",): ("published", _PATH),
    ("repository", "revision", "sha256"): ("published",),
    ("reidentify",): ("published", "builtin", _PATH),
    ("models", "biomodels_url"): ("biomodels",),
    ("id_column", "sbml_column", "sedml_column"): (_PATH,),
    ("keep_species_names",): ("builtin", "biomodels", _PATH),
    ("events_and_rules", "time_search"): ("biomodels", _PATH),
    ("count", "species"): ("generated",),
}


class SciGymSource(Source):
    """`source` is one of `NAMED_SOURCES`, or a path."""

    split: Split | None = None
    """Of `published` (small unless set), of a folder that holds both, or of a table with a `split` column."""
    repository: str = "h4duan/scigym-sbml"
    revision: str = "dbb10c12a33427e8e05ebbac66de690c65b6acae"
    sha256: str | None = Field(default=None, pattern=r"^[0-9a-fA-F]{64}$")
    """Of the split's file; by default that of the pinned revision."""
    reidentify: bool = False
    """Give tasks that are prepared already new ids and a new order, from `seed`."""

    models: list[BioModelsId] = []
    biomodels_url: str = Field(default="https://www.biomodels.org", pattern=r"^https?://")
    id_column: str = "id"
    sbml_column: str = "sbml"
    sedml_column: str = "sedml"
    keep_species_names: bool = False
    events_and_rules: bool = True
    """Accept models with events or rules where they make a fair task."""
    time_search: bool = True
    """Extend each time course until the model settles."""
    prepare_timeout_s: PositiveFloat = 120
    """CPU seconds for making one task."""

    count: int = Field(default=50, ge=1, le=100_000)
    species: Size | tuple[Size, Size] = (3, 8)
    """Of a generated network: a number, or the least and the most."""
    twins: bool = False
    """Add each task's counterfactual twin beside it."""

    @property
    def downloads(self) -> bool:
        return self.source in ("published", "biomodels")

    @model_validator(mode="before")
    @classmethod
    def _choose_twins_with_their_originals(cls, given: Any) -> Any:
        if not (isinstance(given, dict) and given.get("twins") is True and isinstance(given.get("tasks"), list)):
            return given
        originals = dict.fromkeys(str(name).removesuffix(TWIN_SUFFIX) for name in given["tasks"])
        return given | {"tasks": [name + suffix for name in originals for suffix in ("", TWIN_SUFFIX)]}

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        kind = self.source if self.source in NAMED_SOURCES else _PATH
        for names, kinds in _ONLY_FOR.items():
            for name in names:
                if kind not in kinds and getattr(self, name) != type(self).model_fields[name].default:
                    raise ValueError(f"'{name}' has no effect unless the source is {' or '.join(kinds)}")
        if self.source == "biomodels" and not self.models:
            raise ValueError("the source biomodels needs 'models', a list of ids such as BIOMD0000000027")
        if isinstance(self.species, tuple) and self.species[0] > self.species[1]:
            raise ValueError("'species' must be [least, most]")
        return self
