"""A learned change of variables that straightens curved ridges.

Each coordinate loses the part that a polynomial in the earlier ones predicts. Such a triangular map (Parno &
Marzouk 2018) has a constant Jacobian and an explicit inverse, and fitting it is one Cholesky factorisation.
"""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from lactea.inference.weights import effective_size, normalise
from lactea.result import Floats

CUBIC, QUADRATIC = 3, 12
"""How many leading coordinates enter at each degree. Put those that the model is nonlinear in first."""

SIGNIFICANCE = 2.5
"""Nonlinear terms shrink to zero when they are within this many standard errors of it."""


@dataclass(frozen=True)
class Warp:
    """With y = (x - centre) / scale, the straight coordinates are y - features(y) @ coefficients."""

    centre: Floats
    scale: Floats
    coefficients: Floats

    @classmethod
    def identity(cls, dimensions: int) -> Self:
        return cls(
            np.zeros(dimensions), np.ones(dimensions), np.zeros((_plan(dimensions)[0][-1], dimensions))
        )

    @classmethod
    def fit(cls, points: Floats, log_weights: Floats) -> Self:
        weights, size = normalise(log_weights), effective_size(log_weights)
        matter = weights > 1e-3 / len(weights)
        points, weights = points[matter], weights[matter]
        centre = weights @ points
        scale = np.sqrt(weights @ (points - centre) ** 2) + 1e-300
        features = _features((points - centre) / scale) * np.sqrt(weights)
        factor = np.linalg.cholesky(features @ features.T + 1e-9 * np.eye(len(features)))
        # A coordinate's row of the factor is its regression on the earlier features, made orthonormal.
        own = _plan(len(centre))[0][:-1]
        slopes = np.where(np.arange(len(factor)) < np.array(own)[:, None], factor[own], 0.0)
        noise = SIGNIFICANCE**2 * factor[own, own, None] ** 2 / size
        kept = np.clip(1 - noise / np.maximum(slopes**2, 1e-300), 0, 1)
        kept[:, [0, *own]] = 1
        return cls(centre, scale, np.linalg.solve(factor.T, (slopes * kept).T))

    @property
    def log_jacobian(self) -> float:
        """ln of a volume of points over that of their straightened images."""
        return float(np.log(self.scale).sum())

    def straighten(self, points: Floats) -> Floats:
        standard = (points - self.centre) / self.scale
        return standard - _features(standard).T @ self.coefficients

    def bend(self, straight: Floats) -> Floats:
        """The inverse of `straighten`."""
        return (
            self.centre
            + self.scale * _features(straight, self.coefficients)[_plan(len(self.centre))[0][:-1]].T
        )


@cache
def _plan(dimensions: int) -> tuple[list[int], list[list[int]]]:
    """The monomials, ordered by their last coordinate: 1, y0, y0 y0, y1, y1 y0, ...

    Returns each coordinate's own place followed by the total count, and for each coordinate the places of
    the monomials that it multiplies.
    """
    degrees, places, partners = [0], [], []
    for i in range(dimensions):
        highest = 3 if i < CUBIC else 2 if i < QUADRATIC else 1
        places.append(len(degrees))
        partners.append([])
        for place, degree in enumerate(degrees):  # grows as it goes, which yields the powers of y_i itself
            if degree < highest:
                partners[-1].append(place)
                degrees.append(degree + 1)
    return [*places, len(degrees)], partners


def _features(points: Floats, coefficients: Floats | None = None) -> Floats:
    """The monomials, (features, points). With coefficients, straight `points` are bent on the way."""
    places, partners = _plan(points.shape[1])
    features = np.ones((places[-1], len(points)))
    for i, value in enumerate(np.ascontiguousarray(points.T)):
        if coefficients is not None:
            value = value + coefficients[: places[i], i] @ features[: places[i]]
        # Polynomials run away outside the range that they were fitted on, so they see a softened value.
        features[places[i]], soft = value, value / np.sqrt(1 + (value / 6) ** 2)
        for place, partner in enumerate(partners[i][1:], places[i] + 1):
            features[place] = soft * (soft if partner == places[i] else features[partner])
    return features
