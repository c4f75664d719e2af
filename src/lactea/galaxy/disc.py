"""Discs whose density is a surface density times a vertical profile."""

import abc
import math
from functools import cache
from typing import ClassVar, Literal, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from lactea.constants import G
from lactea.galaxy import hankel
from lactea.galaxy.component import Component, Field, parameter
from lactea.galaxy.quadrature import INWARD
from lactea.galaxy.rings import AXIS_RADIUS
from lactea.result import Floats


class _Filter(NamedTuple):
    """Hankel weights for a set of radii, all in units of one reference length."""

    wavenumbers: Floats
    order_zero: Floats
    order_one: Floats


class SeparableDisc(Component):
    """rho = Sigma(R) exp(-|z| / h) / 2h, or Sigma(R) sech^2(z / 2h) / 4h. A subclass defines `surface`.

    The potential is -2 pi G times the integral over k of J0(k R) S(k) Z(k, z), where S is the Hankel
    transform of Sigma and Z the vertical profile convolved with exp(-k |z|) (Kuijken & Gilmore 1989).
    """

    scale_height: eqx.AbstractVar[float]
    vertical: Literal["exp", "sech2"] = eqx.field(default="exp", static=True, kw_only=True)

    points_at_once: ClassVar[int] = 64

    @abc.abstractmethod
    def surface(self, R: ArrayLike) -> Array:
        """Msun/kpc^2."""

    @property
    def log_step(self) -> float:
        """The spacing in ln R that resolves the surface density. Keep it below half a ring's width."""
        return 0.15 if self.is_smooth else 0.025

    def density(self, R: ArrayLike, z: ArrayLike) -> Array:
        decay = jnp.exp(-jnp.abs(z) / self.scale_height)
        shape = decay / 2 if self.vertical == "exp" else decay / (1 + decay) ** 2
        return self.surface(R) * shape / self.scale_height

    def field_along(self, radii: Floats, height: float) -> Field:
        # One set of wavenumbers serves every radius, so the transform is a single small matrix product.
        return self._integrate(_filter(tuple(radii), self.log_step, smallest=-13), 1.0, height)

    def _field_at(self, R: Array, z: Array) -> Field:
        off_axis = jnp.maximum(R, AXIS_RADIUS)
        field = self._integrate(_filter((1.0,), self.log_step, smallest=-29), off_axis, z)
        return Field(field.potential[0], field.radial[0] * R / off_axis, field.vertical[0])

    def _integrate(self, rule: _Filter, unit: ArrayLike, z: ArrayLike) -> Field:
        k = rule.wavenumbers / unit
        strength = -2 * np.pi * G / unit * self._transform(rule.wavenumbers, unit)
        level, slope = self._vertical_factors(k, z)
        return Field(
            rule.order_zero @ (strength * level),
            rule.order_one @ (strength * k * level),
            rule.order_zero @ (strength * k * slope),
        )

    def _transform(self, wavenumbers: Floats, unit: ArrayLike) -> Array:
        """S(k), the integral of Sigma(R) J0(k R) R dR, at k = wavenumbers / unit."""
        radii, matrix = _surface_filter(tuple(wavenumbers), self.log_step)
        return unit**2 * (matrix @ self.surface(unit * radii))

    def _vertical_factors(self, k: Array, z: ArrayLike) -> tuple[Array, Array]:
        """Z(k, z), and its derivative in z divided by -k."""
        shares, rates = _EXPONENTIAL_LAYERS[self.vertical]
        x = k[:, None] * self.scale_height / rates
        if isinstance(z, float) and z == 0:
            return jnp.sum(shares / (1 + x), axis=1), jnp.zeros_like(k)
        side = jnp.where(z < 0, -1.0, 1.0)
        depth = side * z * rates / self.scale_height
        # (exp(-x depth) - exp(-depth)) / (1 - x). Since x depth = k |z|, no exponential needs both axes.
        of_layer, of_wave, gap = jnp.exp(-depth), jnp.exp(-k[:, None] * side * z), depth * (1 - x)
        near = jnp.abs(gap) < 1e-3
        small = jnp.where(near, gap, 0.0)
        series = depth * of_layer * (1 + small * (1 / 2 + small * (1 / 6 + small / 24)))
        lag = jnp.where(near, series, (of_wave - of_layer) / jnp.where(near, 1.0, 1 - x))
        scale = shares / (1 + x)
        lagged = jnp.sum(scale * lag, axis=1)
        return scale @ of_layer + lagged, side * lagged

    def _mass_within(self, radius: Array) -> Array:
        x, weights = INWARD
        decay = jnp.exp(-radius * np.sqrt(1 - x**2) / self.scale_height)
        inside = 1 - decay if self.vertical == "exp" else (1 - decay) / (1 + decay)
        return 2 * np.pi * radius**2 * jnp.sum(weights * x * self.surface(radius * x) * inside)


class Disc(SeparableDisc):
    """Sigma = surface_density exp(-hole_radius / R - R / scale_length + ripple cos(pi R / scale_length)).

    The family of Dehnen & Binney (1998). `hole_radius` and `ripple` are None where absent.
    """

    surface_density: float = parameter("Msun/kpc2", amplitude=True)
    scale_length: float = parameter("kpc")
    scale_height: float = parameter("kpc")
    hole_radius: float | None = parameter("kpc", None)
    ripple: float | None = parameter("", None, lower=-math.inf)

    @property
    def is_smooth(self) -> bool:  # type: ignore[override]
        return self.ripple is None

    def surface(self, R: ArrayLike) -> Array:
        exponent = -jnp.asarray(R) / self.scale_length
        if self.ripple is not None:
            exponent += self.ripple * jnp.cos(np.pi * exponent)
        if self.hole_radius is not None:
            exponent -= self.hole_radius / jnp.maximum(R, 1e-30)
        return self.surface_density * jnp.exp(exponent)

    @property
    def _is_exponential(self) -> bool:
        return self.hole_radius is None and self.ripple is None

    def total_mass(self) -> Array:
        if self._is_exponential:
            return jnp.asarray(2 * np.pi * self.surface_density * self.scale_length**2)
        return super().total_mass()

    def _transform(self, wavenumbers: Floats, unit: ArrayLike) -> Array:
        if not self._is_exponential:
            return super()._transform(wavenumbers, unit)
        spread = 1 + (wavenumbers * (self.scale_length / unit)) ** 2
        return self.surface_density * self.scale_length**2 / (spread * jnp.sqrt(spread))


@cache
def _filter(radii: tuple[float, ...], step: float, smallest: float) -> _Filter:
    """Weights for wavenumbers from exp(smallest) upward."""
    log_radii, per_radius = np.log(radii), 1 / np.array(radii)[:, None]
    log_k = np.arange(smallest, hankel.last_weight(step) - log_radii.min(), step)
    order_zero, order_one = (hankel.weights(order, log_radii, log_k, step) for order in (0, 1))
    # Below the first wavenumber the integrand is constant and the weights form a geometric series.
    order_zero[:, 0] /= -np.expm1(-step)
    return _Filter(np.exp(log_k), order_zero * per_radius, order_one * per_radius)


@cache
def _surface_filter(wavenumbers: tuple[float, ...], step: float) -> tuple[Floats, Floats]:
    """Radii at which to sample a surface density, and the matrix that turns the samples into S(k)."""
    log_radii = np.arange(-20, 19, step)
    radii, k = np.exp(log_radii), np.array(wavenumbers)[:, None]
    return radii, hankel.weights(0, np.log(wavenumbers), log_radii, step) * radii / k


def _sech_squared_layers(count: int = 14) -> tuple[Floats, Floats]:
    """sech^2 as a sum of exponential layers, good to 1e-9: y / (1 + y)^2 as a polynomial in y."""
    fit = np.polynomial.Chebyshev.interpolate(lambda y: 1 / (1 + y) ** 2, count - 1, domain=(0, 1))
    rates = np.arange(1.0, count + 1)
    return 2 * fit.convert(kind=np.polynomial.Polynomial).coef.astype(float) / rates, rates


# Each layer's share of the mass, and how many times thinner it is than the scale height.
_EXPONENTIAL_LAYERS = {"exp": (np.ones(1), np.ones(1)), "sech2": _sech_squared_layers()}
