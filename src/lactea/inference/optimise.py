"""Find the peak of a log density that is cheap in batches.

Derivatives are finite differences, taken in one batch. For a few dozen parameters that costs less than
compiling a gradient would, and the batch also makes a thorough line search free.
"""

from typing import NamedTuple

import numpy as np

from lactea.inference.smc import LogDensity
from lactea.result import Floats

_STEP_LENGTHS = 2.0 ** np.arange(2, -14, -1)
_WIDEST = 3.0
"""No direction is taken to be wider than this, in the unbounded space."""


class Peak(NamedTuple):
    point: Floats
    height: float
    covariance: Floats


def climb(
    log_density: LogDensity, start: Floats, covariance: Floats | None = None, tolerance: float = 1e-3
) -> Peak:
    """Maximise by BFGS, until the height expected to remain is below `tolerance`.

    `covariance` is a guess at the peak's shape; the one returned is BFGS's rough update of it.
    """
    point, height = start, float(log_density(start[None])[0])
    gradient, curvature = _slopes(log_density, point, height)
    fresh = covariance is None
    inverse = np.diag(1 / curvature) if covariance is None else covariance
    for _ in range(100 + 10 * len(start)):
        direction = inverse @ gradient
        steps = _STEP_LENGTHS[:, None] * direction / max(1.0, np.abs(direction).max())
        heights = log_density(point + steps)
        best = int(np.argmax(heights))
        if heights[best] <= height:
            if fresh:
                break
            inverse, fresh = np.diag(1 / curvature), True
            continue
        gain, step, previous = heights[best] - height, steps[best], gradient
        point, height, fresh = point + step, float(heights[best]), False
        gradient, curvature = _slopes(log_density, point, height)
        change = previous - gradient
        if (bend := step @ change) > 1e-14:
            mixer = np.eye(len(point)) - np.outer(step, change) / bend
            inverse = mixer @ inverse @ mixer.T + np.outer(step, step) / bend
        if max(gain, gradient @ inverse @ gradient) < tolerance:
            break
    return Peak(point, height, inverse)


def measure_shape(log_density: LogDensity, peak: Peak) -> Peak:
    """The peak with its inverse Hessian, measured over much of its width so that kinks do not matter."""
    axes = 0.5 * _principal_axes(peak.covariance).T
    first, second = np.triu_indices(len(axes))
    offsets = (axes[first] + axes[second]) / 2
    heights = log_density(peak.point + np.concatenate([offsets, -offsets])).reshape(2, -1)
    drops = np.zeros((len(axes), len(axes)))
    drops[first, second] = drops[second, first] = np.minimum(2 * peak.height - heights.sum(axis=0), 1e3)
    own = np.diag(drops)
    curvatures, turns = np.linalg.eigh(2 * drops - (own[:, None] + own) / 2)
    covariance = (axes.T @ turns / np.maximum(np.abs(curvatures), 1e-4)) @ turns.T @ axes
    capped = _principal_axes(covariance)
    return peak._replace(covariance=capped @ capped.T)


def _principal_axes(covariance: Floats) -> Floats:
    variances, directions = np.linalg.eigh(covariance)
    return directions * np.sqrt(np.clip(variances, 1e-14, _WIDEST**2))


def _slopes(log_density: LogDensity, point: Floats, height: float) -> tuple[Floats, Floats]:
    """The gradient, and the size of the curvature along each coordinate."""
    step = 1e-5
    offsets = step * np.eye(len(point))
    around = log_density(point + np.concatenate([offsets, -offsets])).reshape(2, -1)
    above, below = np.where(np.isfinite(around), around, height)
    curvature = np.abs(above + below - 2 * height) / step**2
    return (above - below) / (2 * step), np.maximum(curvature, _WIDEST**-2)
