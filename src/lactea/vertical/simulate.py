"""Simulated counts per slice."""

import numpy as np

from lactea.result import Floats
from lactea.vertical.profiles import SUN_RADIUS, StellarDisc
from lactea.vertical.slices import Response, Slices


def expected_counts(disc: StellarDisc, slices: Slices, distance_error: float = 0.0) -> Floats:
    response = Response.of(slices, distance_error=distance_error)
    weights = response.weights * response.radial_factor(np.array(1 / disc.scale_length))
    return (weights * disc.density(SUN_RADIUS, response.z + disc.z_sun)).sum(axis=0)


def draw_counts(expected: Floats, rng: np.random.Generator, scatter: float = 0.0) -> Floats:
    """Poisson counts about means that themselves scatter, independently, by this fraction."""
    factors = rng.gamma(scatter**-2, scatter**2, len(expected)) if scatter else 1.0
    return rng.poisson(expected * factors).astype(float)
