"""What a config may say of the `autoscilab` agent. docs/autoscilab.md explains each setting."""

from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveInt

from drybench.agents.autoscilab.engines import EngineSettings
from drybench.agents.prompts import PromptSettings

PROMPTS = Path(__file__).parent / "prompts"

Ablation = Literal["none", "no-regions", "no-ensemble", "no-memory", "no-confidence", "no-refinement", "random-queries"]


class AutoSciLabSettings(PromptSettings, EngineSettings):
    ablation: Ablation = "none"
    engine: Literal["pysr", "operon", "none"] = "pysr"
    """What searches for laws. Graphs and reaction networks need none."""
    search_every: PositiveInt = 20
    """The queries between two of the engine's searches."""
    queries_per_round: PositiveInt | None = None
    """Default: the protocol's batch size, or 4 in `scigym`, but at most half the budget."""
    ensemble_batch: int = Field(default=5, ge=1, le=32)
    ensemble_size: int = Field(default=20, ge=1, le=200)
    entropy_tolerance: float = Field(default=0.1, ge=0)
    """Sampling stops once a batch moves the entropy of the forms by fewer bits."""
    confidence_threshold: float = Field(default=0.9, ge=0, le=1)
    bootstraps: int = Field(default=5, ge=2, le=200)
    shown_rows: PositiveInt = 100
    """The most rows of data in a prompt."""
    primer: bool = False
    """Whether prompts in `chem` list the ten textbook mechanisms."""
