"""The config's `report` key."""

from typing import Literal

from pydantic import Field, PositiveInt

from drybench.settings import Settings


class ReportSettings(Settings):
    figure_width: float = Field(default=5.5, ge=3, le=20)
    """Inches. Text is set for this width, so place figures without scaling them."""
    figure_formats: tuple[Literal["pdf", "png", "svg"], ...] = Field(default=("pdf", "png"), min_length=1)
    figure_dpi: int = Field(default=200, ge=50, le=1200)
    episode_pages: bool = True
    """Whether to build a page for each episode. Without them the report is its first page alone."""
    plot_points: int = Field(default=300, ge=10, le=5000)
    """The most points that a curve keeps on an episode's page."""
    time_simulations: bool = False
    """Whether Figure S2 also times one simulation of every system on this machine."""
    match_agent: str | None = None
    """The agent that others must match in a sweep over budget. By default `autoscilab`, or else the best agent."""
    match_budget: PositiveInt | None = None
    """The budget at which its score is the target. By default the middle one of those that it ran at."""
