"""Awkward tables, and a brute-force integration of the paper's equations that shares no code with lactea."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm

AWKWARD = {
    "two rows": ([1.0, 2.5], [0.2, 0.3]),
    "gross outlier": ([10.1, 9.8, 10.0, 10.3, 9.9, 500.0], [0.2, 0.3, 0.1, 0.25, 0.2, 0.2]),
    "two clusters": ([0.0, 0.1, -0.1, 100.0, 100.15, 99.9], [0.1, 0.1, 0.15, 0.1, 0.1, 0.15]),
    "around zero": ([-0.3, 0.2, 0.0, 0.05, -0.1, 0.6, -0.02], [0.2, 0.1, 0.15, 0.3, 0.1, 0.15, 0.05]),
    "four decades": ([5.0, 5.004, 4.93, 5.3, 3.0, 11.0], [0.001, 0.002, 0.01, 0.1, 1.0, 10.0]),
}


def panels(edges, order):
    """A composite Gauss-Legendre rule."""
    edges = np.unique(edges)
    x, w = np.polynomial.legendre.leggauss(order)
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (x + 1)).ravel(), (half * w).ravel()


@dataclass
class Exact:
    ln_evidence: float
    mean: float
    sd: float
    probability_bad: np.ndarray
    f_good: float
    parameter: float
    mu: np.ndarray
    mass: np.ndarray


def brute_force(name, value, error, priors, minus=None):
    """Sum eqs. 2 to 5 over a fixed grid, dense around every row and their weighted mean."""
    value, error = np.array(value, dtype=float), np.array(error, dtype=float)
    minus = error if minus is None else np.array(minus, dtype=float)
    (low, high), scale, rule = priors["range"], priors["scale"], name.split("-")[-1]
    mixture, weight = name.startswith(("free", "flat")), error**-2
    ladder = 2.0 ** np.arange(-4, 30)
    steps = np.concatenate([-ladder, [0], ladder])
    centre = weight @ value / weight.sum()
    for _ in range(20):
        weight = np.where(centre > value, error, minus) ** -2
        centre = weight @ value / weight.sum()
    centre = np.clip(centre, low, high)
    edges = [
        *(value[:, None] + error[:, None] * steps[np.abs(steps) < 20]).ravel(),
        *np.linspace(low, high, 20),
    ]
    mu, mu_weights = panels(np.clip([*edges, *(centre + steps * weight.sum() ** -0.5)], low, high), 5)

    parameters, parameter_weights = np.zeros(1), np.ones(1)
    if rule in "nQF":
        least = min(minus.min() / scale, error.min() / scale, 0.999)
        first, last = {"n": (1, priors["max_inflation"]), "Q": (0, 1), "F": (least, 1)}[rule]
        edges = [
            first,
            *np.geomspace(first or least / 4, last, 12),
            *(last - (last - first) * 0.3 ** np.arange(1, 16)),
        ]
        parameters, parameter_weights = panels(
            np.clip([*edges, *(error / scale), *(minus / scale)], first, last), 4
        )
        parameter_weights /= last - first
    f_good, f_weights = panels([0, 1], len(value) // 2 + 2) if mixture else (np.zeros(1), np.ones(1))

    def ln_bell(below, above):
        side = np.where(mu > value[:, None], above[:, None], below[:, None])
        return norm.logpdf((mu - value[:, None]) / side) - np.log((below + above) / 2)[:, None]

    good, ln_mass, bad_given = ln_bell(minus, error), [], []
    for p, p_weight in zip(parameters, parameter_weights, strict=True):
        widened = [
            {"n": e * p, "Q": np.hypot(e, p * scale), "F": np.maximum(e, p * scale)}.get(rule, e)
            for e in (minus, error)
        ]
        bad = np.full_like(good, -np.log(high - low)) if rule == "flat" else ln_bell(*widened)
        bad = bad + np.log1p(-f_good)[:, None, None]
        each = np.logaddexp(good + np.log(f_good)[:, None, None], bad) if mixture else bad
        ln_mass.append(each.sum(axis=1) + np.log(p_weight * np.outer(f_weights, mu_weights) / (high - low)))
        bad_given.append(np.exp(bad - each))
    ln_evidence = logsumexp(ln_mass)
    mass = np.exp(np.array(ln_mass) - ln_evidence)
    mass /= mass.sum()
    along_mu = mass.sum(axis=(0, 1))
    mean = along_mu @ mu
    return Exact(
        ln_evidence,
        mean,
        np.sqrt(along_mu @ (mu - mean) ** 2),
        np.einsum("pfm,pfrm->r", mass, bad_given),
        mass.sum(axis=(0, 2)) @ f_good,
        mass.sum(axis=(1, 2)) @ parameters,
        mu,
        along_mu,
    )


@pytest.fixture(scope="session", name="brute_force")
def _brute_force():
    return brute_force


@pytest.fixture(params=AWKWARD)
def awkward(request):
    value, error = AWKWARD[request.param]
    return {"value": np.array(value), "error": np.array(error)}
