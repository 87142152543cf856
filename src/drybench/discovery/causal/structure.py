"""Standard ways to learn a graph from levels alone. Each gives signed edges, with the signal as node 0."""

from collections.abc import Callable

import numpy as np

from drybench.discovery.causal.sigmoid import Graph

_TREES = 400
_TOP_PARENTS = 3
_L1 = 0.02
_LEAST_WEIGHT = 0.08


def learn(name: str, levels: np.ndarray, seed: int) -> Graph:
    """`levels` has a row for each query, and a column for the signal and then each gene."""
    deviations = levels.std(axis=0)
    standard = (levels - levels.mean(axis=0)) / np.where(deviations > 0, deviations, 1)
    weights = LEARNERS[name](standard, seed)
    return frozenset((int(s), int(t), 1 if weights[s, t] > 0 else -1) for s, t in np.argwhere(weights) if t)


def _genie3(levels: np.ndarray, seed: int) -> np.ndarray:
    """Each gene's most important predictors in an ensemble of extra trees (Huynh-Thu et al. 2010)."""
    from sklearn.ensemble import ExtraTreesRegressor

    count = levels.shape[1]
    links = np.zeros((count, count), dtype=bool)
    for gene in range(1, count):
        others = np.delete(np.arange(count), gene)
        trees = ExtraTreesRegressor(_TREES, max_features="sqrt", random_state=seed)
        importances = trees.fit(levels[:, others], levels[:, gene]).feature_importances_
        links[others[np.argsort(-importances)[:_TOP_PARENTS]], gene] = True
    return _ridge_weights(levels, links)


def _gies(levels: np.ndarray, seed: int) -> np.ndarray:
    """Hauser and Bühlmann 2012. No query cuts a gene off from its parents, so all rows are one environment."""
    import gies

    # The jitter keeps the covariance regular where a level is constant or there are few rows.
    rows = np.vstack([levels, 1e-3 * np.eye(levels.shape[1]), -1e-3 * np.eye(levels.shape[1])])
    pattern, _ = gies.fit_bic([rows if np.linalg.matrix_rank(levels) < levels.shape[1] else levels], [[]])
    pattern[pattern[0] != 0, 0] = 0  # Undirected edges leave the signal, which orients others in turn.
    links = gies.utils.pdag_to_dag(pattern) != 0
    links[0] |= links[:, 0]
    return _ridge_weights(levels, links)


def _notears(levels: np.ndarray, seed: int) -> np.ndarray:
    """Least squares with an L1 penalty, held acyclic by an augmented Lagrangian (Zheng et al. 2018)."""
    from scipy.linalg import expm
    from scipy.optimize import minimize

    count = levels.shape[1]
    covariance, identity = levels.T @ levels / len(levels), np.eye(count)
    bounds = [(0, 5 * (target not in (0, source))) for source in range(count) for target in range(count)] * 2

    def weights_of(parts: np.ndarray) -> np.ndarray:
        return np.subtract(*parts.reshape(2, count, count))

    def loss(parts: np.ndarray, penalty: float, multiplier: float) -> tuple[float, np.ndarray]:
        weights = weights_of(parts)
        walks, pull = expm(weights**2), covariance @ (weights - identity)
        cycles = np.trace(walks) - count
        value = np.sum((weights - identity) * pull) / 2 + (penalty * cycles / 2 + multiplier) * cycles
        slopes = (pull + (penalty * cycles + multiplier) * 2 * walks.T * weights).ravel()
        return value + _L1 * parts.sum(), np.concatenate([slopes, -slopes]) + _L1

    parts, multiplier = np.zeros(2 * count**2), 0.0
    for penalty in 10.0 ** np.arange(1, 13):
        parts = minimize(loss, parts, (penalty, multiplier), jac=True, bounds=bounds).x
        if (cycles := np.trace(expm(weights_of(parts) ** 2)) - count) < 1e-6:
            break
        multiplier += penalty * cycles
    return np.where(np.abs(weights_of(parts)) > _LEAST_WEIGHT, weights_of(parts), 0)


def _ridge_weights(levels: np.ndarray, links: np.ndarray) -> np.ndarray:
    weights = np.zeros(links.shape)
    for gene in range(1, len(links)):
        parents = levels[:, links[:, gene]]
        curvature = parents.T @ parents + np.eye(parents.shape[1])
        weights[links[:, gene], gene] = np.linalg.solve(curvature, parents.T @ levels[:, gene])
    return weights


LEARNERS: dict[str, Callable[[np.ndarray, int], np.ndarray]] = {"genie3": _genie3, "gies": _gies, "notears": _notears}
