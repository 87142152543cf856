"""The values of terms, in compiled code."""

from collections.abc import Sequence

import numpy as np

from drybench.discovery.jit import compiled
from drybench.discovery.networks import laws
from drybench.discovery.networks.laws import NONE, Term, lay_out


@compiled
def factor_values(
    factors: np.ndarray, which: int, atoms: np.ndarray, logs: np.ndarray, x: np.ndarray, out: np.ndarray, row: int
) -> None:
    """Write one factor's value at each state (a column of `x`) into a row of `out`."""
    kind, start, stop = factors[which, 0], factors[which, 1], factors[which, 2]
    count = x.shape[1]
    if kind == laws.BINDING:
        for r in range(count):
            out[row, r] = 1.0
        for p in range(start, stop):
            a, b, affinity = atoms[p, 0], atoms[p, 1], np.exp(-logs[p])
            if b == NONE:
                for r in range(count):
                    out[row, r] += affinity * x[a, r]
            else:
                for r in range(count):
                    out[row, r] += affinity * x[a, r] * x[b, r]
        for r in range(count):
            out[row, r] = 1.0 / out[row, r]
        return
    a, log_first = atoms[start, 0], logs[start]
    first, last = np.exp(log_first), np.exp(logs[stop - 1])
    for r in range(count):
        value = x[a, r]
        if kind == laws.REMAINDER:
            out[row, r] = (last - value) / (first + last - value)
        elif kind == laws.PLATEAU:
            out[row, r] = -np.expm1(min(-value / first, 50.0))
        elif kind == laws.DECAY:
            out[row, r] = np.exp(min(-value / first, 50.0))
        elif kind == laws.GOMPERTZ:
            out[row, r] = log_first - np.log(abs(value) + 1e-300)
        elif kind == laws.POWER:
            out[row, r] = np.exp(min(last * np.log(abs(value)), 150.0))
        else:
            excess = last * (np.log(abs(value)) - log_first)
            out[row, r] = 1.0 / (1.0 + np.exp(-excess if kind == laws.ACTIVATION else excess))


@compiled
def term_products(orders: np.ndarray, links: np.ndarray, x: np.ndarray, values: np.ndarray, out: np.ndarray) -> None:
    """Write each term's value at each state into `out`, given the values of the factors."""
    for t in range(len(orders)):
        for r in range(x.shape[1]):
            out[t, r] = 1.0
        for slot in range(orders.shape[1]):
            a = orders[t, slot]
            if a != NONE:
                for r in range(x.shape[1]):
                    out[t, r] *= x[a, r]
        for slot in range(links.shape[1]):
            f = links[t, slot]
            if f != NONE:
                for r in range(x.shape[1]):
                    out[t, r] *= values[f, r]


def term_values(terms: Sequence[Term], x: np.ndarray) -> np.ndarray:
    """Terms by states, for concentrations given as species by states."""
    layout, x = lay_out(terms), np.require(x, float, ["C", "W"])
    values, out = np.empty((len(layout.factors), x.shape[1])), np.empty((len(terms), x.shape[1]))
    for which in range(len(values)):
        factor_values(layout.factors, which, layout.atoms, layout.logs, x, values, which)
    term_products(layout.orders, layout.links, x, values, out)
    return out
