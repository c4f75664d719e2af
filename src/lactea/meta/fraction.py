"""The mixture likelihood as a function of f_good, in which it is a polynomial."""

from collections.abc import Iterable
from functools import cache

import numpy as np
from numpy.polynomial import legendre

from lactea.result import Floats

ROWS_PER_PASS = 48
"""How many factors f_good or 1 - f_good can be multiplied before the product could underflow."""

_DEGREE = 8
_MAX_LN_RATIO = 80.0  # eight such ratios multiply without overflow, and e^-80 is nothing beside one


@cache
def nodes(n_groups: int, *, fine: bool = False) -> tuple[Floats, Floats]:
    """Gauss-Legendre nodes and weights for f_good in [0, 1].

    The rule is exact for up to 19 groups. Beyond that, no peak is narrower than a binomial's, and the
    nodes crowd towards the ends just as binomials narrow, so 2.2 sqrt(n) of them err by about 1e-4.
    `fine` nodes are close enough to draw the posterior.
    """
    count = min((n_groups + 1) // 2 + 1, int(np.ceil(2.2 * np.sqrt(n_groups))))
    x, weights = legendre.leggauss(max(48, 3 * count) if fine else count)
    return (x + 1) / 2, weights / 2


def good_over_bad(good: Floats, bad: Floats) -> Floats:
    """L_good / L_bad from their logarithms, kept within a range where it cannot overflow or underflow."""
    ratio = good - bad
    return np.exp(ratio.clip(-_MAX_LN_RATIO, _MAX_LN_RATIO, out=ratio), out=ratio)


def floored(good: Floats, bad: Floats) -> Floats:
    """ln L_bad, raised where `good_over_bad` was capped, so that their product is still L_good."""
    return np.maximum(bad, good - _MAX_LN_RATIO)


def ln_mixture(passes: Iterable[tuple[Floats, Floats]], f_good: Floats) -> Floats:
    """ln prod(f L_good + (1 - f) L_bad) for every f, along a new first axis.

    Each pass holds ln L_good and ln L_bad for at most `ROWS_PER_PASS` groups, on its first axis.
    """
    total: Floats | float = 0.0
    common = 0.0
    for good, bad in passes:
        ratio = good_over_bad(good, bad)
        coefficients = _expand(ratio.reshape(len(ratio), -1))
        norm = coefficients.sum(axis=0)
        coefficients /= norm
        power = np.arange(len(coefficients))
        basis = f_good[:, None] ** power * (1 - f_good[:, None]) ** power[::-1]
        product = basis @ coefficients[:, 0]
        for index in range(1, len(norm)):
            product *= basis @ coefficients[:, index]
        total = total + np.log(product, out=product)
        common = common + floored(good, bad).sum(axis=0).ravel() + np.log(norm).sum(axis=0)
    return np.reshape(total + common, (len(f_good), *ratio.shape[1:]))


def _expand(ratio: Floats) -> Floats:
    """Multiply out prod(f r + 1 - f), a few rows at a time, into coefficients of f^j (1 - f)^(k - j).

    They are all positive, so nothing cancels, and one matrix product then serves every f.
    The result has axes (j, set of rows, point).
    """
    sets = -(-len(ratio) // _DEGREE)
    degree = -(-len(ratio) // sets)
    if missing := sets * degree - len(ratio):
        ratio = np.concatenate([ratio, np.ones((missing, ratio.shape[1]))])
    coefficients = np.zeros((degree + 1, sets, ratio.shape[1]))
    coefficients[0] = 1
    for j, factor in enumerate(ratio.reshape(degree, sets, -1), start=1):
        coefficients[1 : j + 1] += factor * coefficients[:j]
    return coefficients
