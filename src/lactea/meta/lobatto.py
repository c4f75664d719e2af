"""The eight-point Gauss-Lobatto rule on [0, 1]: integration, error estimation and interpolation.

It includes both ends, so a posterior that is pressed against a prior's edge cannot hide between nodes.
"""

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import NDArray

from lactea.result import Floats

SIZE = 8

_LAST = legendre.Legendre.basis(SIZE - 1)
_ROOTS = np.concatenate([[-1], _LAST.deriv().roots().real, [1]])
_TO_COEFFICIENTS = np.linalg.inv(legendre.legvander(_ROOTS, SIZE - 1))

NODES = (_ROOTS + 1) / 2
WEIGHTS = 1 / (SIZE * (SIZE - 1) * _LAST(_ROOTS) ** 2)
WIDEST_GAP = float(np.diff(NODES).max())
TAIL = _TO_COEFFICIENTS[-2:]
"""Takes values at the nodes to the two highest Legendre coefficients, which are small once resolved."""
_TO_POWERS = np.linalg.inv(np.vander(_ROOTS))


def interpolate_logarithm(values: Floats, which: NDArray[np.intp], x: Floats) -> Floats:
    """The columns `which` of a log density at the nodes, each at its own `x` in [0, 1].

    Cells without mass are left coarse and their polynomials may ring, so each stays near the broken line.
    """
    first, *rest = _TO_POWERS @ values
    polynomial, centred = first[which], 2 * x - 1
    for coefficient in rest:
        polynomial *= centred
        polynomial += coefficient[which]
    place = np.interp(x, NODES, np.arange(SIZE))
    left = np.minimum(place.astype(np.intp), SIZE - 2)
    line = values[left, which] + (place - left) * (values[left + 1, which] - values[left, which])
    return line + np.clip(polynomial - line, -1, 1)
