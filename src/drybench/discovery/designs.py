"""Where to query next. Points lie in the unit cube, with a row for each point and a column for each input."""

from collections.abc import Callable

import numpy as np

SPREAD = 0.3
"""The weight of distance from other points, against a score that runs from 0 to 1."""


def latin_hypercube(count: int, dimensions: int, rng: np.random.Generator) -> np.ndarray:
    """Points of which exactly one falls in each of `count` equal slices of every input."""
    slices = rng.permuted(np.tile(np.arange(count), (dimensions, 1)), axis=1).T
    return (slices + rng.random((count, dimensions))) / max(count, 1)


def disagreement(predictions: np.ndarray) -> np.ndarray:
    """The standard deviation over hypotheses (axis 0) at each point (axis 1), averaged over any further axes.

    Predictions that are not finite are left out. Pass logarithms to compare ratios.
    """
    spread = np.ma.masked_invalid(predictions).std(axis=0).filled(0.0)
    return spread.reshape(len(spread), -1).mean(axis=1)


def spread_batch(
    candidates: np.ndarray, scores: np.ndarray, count: int, taken: np.ndarray | None = None, spread: float = SPREAD
) -> np.ndarray:
    """Up to `count` candidates that score high and lie far from each other and from the points `taken`.

    With equal scores the batch fills the largest gaps.
    """
    worth = _from_zero_to_one(scores)
    distances = np.full(len(candidates), np.sqrt(candidates.shape[1]))
    for point in [] if taken is None else taken:
        distances = np.minimum(distances, np.linalg.norm(candidates - point, axis=1))
    chosen: list[int] = []
    for _ in range(min(count, len(candidates))):
        merit = (1 - spread) * worth + spread * distances / (distances.max() or 1)
        merit[chosen] = -np.inf
        chosen.append(int(merit.argmax()))
        distances = np.minimum(distances, np.linalg.norm(candidates - candidates[chosen[-1]], axis=1))
    return candidates[chosen]


def _from_zero_to_one(scores: np.ndarray) -> np.ndarray:
    finite = np.ma.masked_invalid(scores)
    return np.ma.filled((finite - finite.min()) / (finite.max() - finite.min()), 0.0)


class GaussianProcess:
    """A Matérn 5/2 process with a length scale for each input, fitted by marginal likelihood.

    `values` has a row for each point, and may have a column for each of several outputs.
    """

    def __init__(self, points: np.ndarray, values: np.ndarray) -> None:
        from scipy.optimize import minimize
        from sklearn.gaussian_process import GaussianProcessRegressor
        from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

        self._points = points
        self._values = (values - values.mean(axis=0)) / np.where(values.std(axis=0) > 0, values.std(axis=0), 1)
        shape = Matern(np.ones(points.shape[1]), (0.05, 100), nu=2.5)
        kernel = ConstantKernel(1.0, (1e-2, 1e3)) * shape + WhiteKernel(1e-2, (1e-6, 1))
        start = GaussianProcessRegressor(kernel, optimizer=None).fit(points, self._values)

        def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
            likelihood, gradient = start.log_marginal_likelihood(theta, eval_gradient=True, clone_kernel=False)
            return -likelihood, -gradient

        # Maximised here because scikit-learn warns of a length scale at its bound, which is an unused input.
        best = minimize(loss, kernel.theta, jac=True, bounds=kernel.bounds, options={"maxiter": 40, "ftol": 1e-5})
        self._regressor = GaussianProcessRegressor(kernel.clone_with_theta(best.x), optimizer=None)
        self.length_scales = np.atleast_1d(self._regressor.kernel.k1.k2.length_scale)
        """Short for an input that matters, and up to 100 for one that does not."""

    def least_certain(self, candidates: np.ndarray, count: int) -> np.ndarray:
        """The candidates at which the process is least sure."""
        return self._batch(candidates, count, lambda mean, deviation: deviation)

    def most_promising(self, candidates: np.ndarray, count: int) -> np.ndarray:
        """The candidates with the highest expected improvement on the largest value of the first output."""
        from scipy.special import ndtr

        best = _first_output(self._values).max()

        def improvement(mean: np.ndarray, deviation: np.ndarray) -> np.ndarray:
            z = (mean - best) / deviation
            return deviation * (z * ndtr(z) + np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi))

        return self._batch(candidates, count, improvement)

    def _batch(
        self, candidates: np.ndarray, count: int, score: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """Each choice counts as measured at its predicted value, which keeps the next one away from it."""
        points, values = self._points, _first_output(self._values)
        chosen: list[int] = []
        for _ in range(min(count, len(candidates))):
            mean, deviation = self._regressor.fit(points, values).predict(candidates, return_std=True)
            scores = score(mean, deviation)
            scores[chosen] = -np.inf
            chosen.append(int(scores.argmax()))
            points, values = np.vstack([points, candidates[chosen[-1]]]), np.append(values, mean[chosen[-1]])
        return candidates[chosen]


def _first_output(values: np.ndarray) -> np.ndarray:
    return values.reshape(len(values), -1)[:, 0]
