"""Constraints and priors on single derived quantities. `expression` is as in `derived.quantity`."""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from lactea.inference import noise
from lactea.mass.derived import quantity
from lactea.result import Floats
from lactea.sky.dataset import Measurements, Term
from lactea.sky.view import View


def _value(expression: str, view: View) -> Array:
    return jnp.atleast_1d(quantity(expression, view.galaxy).compute(view))


class Gaussian(Measurements):
    """One measurement of a derived quantity."""

    expression: str = eqx.field(static=True)

    def positions(self) -> tuple[str, Floats]:
        return "", np.zeros(1)

    def predict(self, view: View) -> Array:
        return _value(self.expression, view)


class UpperLimit(Term):
    """1 below `limit`, and exp(-((x - limit) / width)^2) above it (McMillan 2011, eq. 12, with no 1/2)."""

    expression: str = eqx.field(static=True)
    limit: float
    width: float

    def log_likelihoods(self, view: View) -> Array:
        return -((jnp.maximum(_value(self.expression, view) - self.limit, 0) / self.width) ** 2)


class Tabulated(Term):
    """A tabulated density for a quantity, found at R0 = `sun_radius` and scaling as R0^`power`.

    Beyond the table the log density keeps falling, so that a search can find its way back.
    """

    expression: str = eqx.field(static=True)
    values: Floats
    log_density: Floats
    sun_radius: float = 1.0
    power: float = 0.0

    def log_likelihoods(self, view: View) -> Array:
        stretch = (view.sun.radius / self.sun_radius) ** self.power
        x = _value(self.expression, view) / stretch
        beyond = (x - jnp.clip(x, self.values[0], self.values[-1])) / (self.values[-1] - self.values[0])
        return jnp.interp(x, self.values, self.log_density) - jnp.log(stretch) - (20 * beyond) ** 2


class LogNormal(Term):
    """A joint log-normal density for several positive quantities."""

    expressions: tuple[str, ...] = eqx.field(static=True)
    mean: Floats
    covariance: Floats

    @classmethod
    def matching(cls, expressions: tuple[str, ...], draws: Floats, scatter: float) -> "LogNormal":
        """From (quantities, draws), widened by an independent fractional `scatter` in each quantity."""
        logs = np.log(draws)
        return cls(expressions, logs.mean(axis=1), np.cov(logs) + scatter**2 * np.eye(len(logs)))

    def log_likelihoods(self, view: View) -> Array:
        logs = jnp.log(jnp.concatenate([_value(expression, view) for expression in self.expressions]))
        return noise.correlated_normal(logs - self.mean, self.covariance, xp=jnp) - logs
