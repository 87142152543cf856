"""What the reference scientists of the labs that answer queries share."""

import numpy as np
import pandas as pd
from pydantic import Field

from drybench.labs.laws.public import as_request
from drybench.labs.open_lab import OpenLab
from drybench.settings import Settings

_MOST_QUERIES = 200


class SearchSettings(Settings):
    effort: float = Field(default=1.0, gt=0, le=100)
    """Scales the number of forms that are fitted."""


def round_sizes(lab: OpenLab, first_share: float, later_rounds: int) -> list[int]:
    """How many queries to make between one search and the next. A very large budget is not used up."""
    total = min(lab.remaining, _MOST_QUERIES)
    first = int(np.ceil(total * first_share))
    sizes = [first, *map(len, np.array_split(range(total - first), later_rounds))]
    return [size for size in sizes if size]


def measure(lab: OpenLab, points: pd.DataFrame, earlier: pd.DataFrame | None = None) -> pd.DataFrame:
    """The earlier observations and those at these points, asked for in batches that the lab allows."""
    size = lab.protocol.batch_size
    batches = [lab.experiment(as_request(points.iloc[start : start + size])) for start in range(0, len(points), size)]
    return pd.concat([earlier, *batches], ignore_index=True)


def candidate_shares(count: int, dimensions: int, rng: np.random.Generator) -> np.ndarray:
    """Random points of the unit cube, many of them on its faces, where a law shows most."""
    return np.clip(rng.uniform(-0.15, 1.15, (count, dimensions)), 0, 1)
