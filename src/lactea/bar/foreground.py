"""What lies between the stars and the map: zodiacal light, and dust's extinction and emission."""

from types import ModuleType
from typing import Self

import equinox as eqx
import jax
import numpy as np
from jax import Array

from lactea.bar.data import SkyMap
from lactea.result import Floats

_ZODIACAL_SCALE = np.radians(25.0)
_ZODIACAL_CORE = np.radians(3.0)


class Foreground(eqx.Module):
    """brightness = stars x (1 - exp(-tau)) / tau + glow, for dust that is mixed with the stars.

    The glow is a sum of templates with free amplitudes: five smooth functions of ecliptic position, then
    each dust map. The optical depth tau is a sum of the dust maps with positive factors. Templates are
    scaled so that every parameter has a wide standard normal prior.
    """

    zodiacal: Array
    emission: Array
    opacity: Array

    @classmethod
    def build(cls, sky: SkyMap) -> Self:
        faint, bright = np.percentile(sky.brightness[sky.usable], [10, 99])
        nothing = np.empty((0, sky.l.size))
        zodiacal = nothing if sky.ecliptic is None else faint * _zodiacal_shapes(*sky.ecliptic)
        dust = nothing if sky.dust is None else np.maximum(np.nan_to_num(sky.dust), 0)
        dust = dust / np.percentile(dust, 99, axis=1, keepdims=True) if len(dust) else dust
        return cls(*map(jax.device_put, (zodiacal, 0.2 * bright * dust, 0.3 * dust)))

    @property
    def size(self) -> int:
        return len(self.zodiacal) + 2 * len(self.opacity)

    def parts(self, parameters: Array, xp: ModuleType) -> tuple[Array, Array, Array]:
        """Each pixel's zodiacal light, dust emission, and transmitted share of starlight."""
        zodiacal, emission, opacity = xp.split(
            parameters, np.cumsum([len(self.zodiacal), len(self.emission)])
        )
        tau = xp.exp(1.5 * opacity) @ xp.asarray(self.opacity) + 1e-9
        return (
            zodiacal @ xp.asarray(self.zodiacal),
            emission @ xp.asarray(self.emission),
            -xp.expm1(-tau) / tau,
        )


def _zodiacal_shapes(longitude: Floats, latitude: Floats) -> Floats:
    """A level, two profiles that peak on the ecliptic, and tilts across and along it."""
    profile = np.exp(-np.hypot(latitude, _ZODIACAL_CORE) / _ZODIACAL_SCALE)
    tilts = np.sin(latitude), -np.cos(longitude) * np.cos(latitude)  # the bulge is at longitude 267 degrees
    return np.stack([np.ones_like(profile), profile, profile**2, *tilts])
