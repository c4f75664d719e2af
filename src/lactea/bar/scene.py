"""The forward model: from parameters and a field on the grid to the magnitudes of pixels and clumps.

    density = parametric model x exp(freedom x v)

`freedom` is fixed, and plays the part of the paper's weights per cell. Outside the box the parametric
model stands alone, so its light needs no correction.
"""

from dataclasses import replace
from typing import NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from lactea.bar.data import MAG_PER_E_FOLD, SkyMap
from lactea.bar.densities import bulge_share
from lactea.bar.fan import Fan, ground_distances
from lactea.bar.foreground import Foreground
from lactea.bar.parametric import PRIORS, Family
from lactea.galaxy.gridded import Grid, Gridded
from lactea.galaxy.model import Galaxy
from lactea.galaxy.sun import Sun
from lactea.result import Floats
from lactea.sky.clump import ClumpDistances, blurring_matrix, peak_of
from lactea.sky.sightlines import Nodes, positions

ZERO_POINT_WIDTH = 1.0
"""The prior on the clump's zero point, in magnitudes: free, for any real data."""


class State(NamedTuple):
    """The family's parameters, then the foreground's and the clump's zero point; and the field v."""

    parameters: Floats
    field: Floats

    def moved(self, change: "State", length: float = 1.0) -> "State":
        return State(self.parameters + length * change.parameters, self.field + length * change.field)


class ClumpLines(eqx.Module):
    """The clump's sight lines: the points along each, and their weights in its magnitude distribution."""

    points: tuple[Array, Array, Array]
    blur: Array

    @staticmethod
    @jax.jit
    def build(sun: Sun, l: Floats, b: Floats, rule: Nodes, clump_width: float) -> "ClumpLines":
        return ClumpLines(positions(sun, l, b, rule.distance), blurring_matrix(rule, clump_width))


class Scene(eqx.Module):
    """One map, seen from one Sun, on one grid."""

    grid: Grid = eqx.field(static=True)
    family: Family
    fan: Fan
    foreground: Foreground
    lines: ClumpLines
    freedom: Floats

    @classmethod
    def build(
        cls, sky: SkyMap, clump: ClumpDistances, clump_width: float, family: Family, grid: Grid
    ) -> Self:
        coarseness = float(np.clip(min(grid.steps / Grid().steps), 0.4, 2.0))
        rule = Nodes(*ground_distances(family.sun, 2.0))
        lines = ClumpLines.build(family.sun, clump.l, clump.b, rule, clump_width)
        fan = Fan.build(sky, family.sun, grid, coarseness)
        return cls(grid, family, fan, Foreground.build(sky), lines, np.zeros(grid.shape))

    def freed(self, parametric: Galaxy, disc_stiffness: float) -> Self:
        """With the freedom that suits this parametric fit.

        It is greatest where the bulge outshines the disc, and grows with height there, as the effect on
        ln(density) of any change in the bulge's thickness does.
        """
        share = bulge_share(parametric, self.grid)
        return replace(self, freedom=disc_stiffness**-0.5 + 2 * share * np.hypot(0.2, self.grid.axes[2]))

    def light(self, state: State) -> Gridded:
        return Gridded(self.grid, np.exp(self.freedom * state.field), self.family.galaxy(state.parameters))

    def origin(self) -> State:
        """The prior's median."""
        return State(np.zeros(len(PRIORS) + self.foreground.size + 1), np.zeros(self.grid.shape))

    def at(self, parameters: Array) -> "Projection":
        return self._at(*jnp.split(parameters, [len(PRIORS)]))

    def _at(self, of_family: Array, rest: Array) -> "Projection":
        galaxy = self.family.galaxy(of_family, jnp)
        zodiacal, emission, transmission = self.foreground.parts(rest[:-1], jnp)
        along_lines = galaxy.density_xyz(*self.lines.points)
        zero_point = ZERO_POINT_WIDTH * rest[-1]
        return Projection(
            self, self.fan.light(galaxy), transmission, zodiacal + emission, along_lines, zero_point
        )

    @jax.jit
    def predict(self, state: State) -> Array:
        return self.at(state.parameters).predict(state.field)

    @jax.jit
    def columns(self, state: State) -> Array:
        """The derivatives of the predictions with respect to the parameters."""

        def predict(galaxy: Array, rest: Array) -> Array:
            return self._at(galaxy, rest).predict(state.field)

        # Apart, so that the foreground's derivatives do not pass through the fan.
        groups = jnp.split(state.parameters, [len(PRIORS)])
        return jnp.hstack([jax.jacfwd(predict, which)(*groups) for which in (0, 1)])


class Projection(eqx.Module):
    """A scene with its parameters set."""

    scene: Scene
    light: Array
    transmission: Array
    glow: Array
    along_lines: Array
    zero_point: Array

    def predict(self, field: Array) -> Array:
        """The pixels' magnitudes, followed by the clump's distance moduli."""
        excess = jnp.expm1(self.scene.freedom * field)
        moduli = self._moduli(self.scene.grid.interpolate(excess, *self.scene.lines.points))
        return jnp.concatenate([-MAG_PER_E_FOLD * jnp.log(self._brightness(excess)), moduli])

    def tangent(self, field: Array) -> "Tangent":
        scene = self.scene
        excess = jnp.expm1(scene.freedom * field)
        on_lines = scene.grid.interpolate(excess, *scene.lines.points)
        pull = jax.grad(lambda values: self._moduli(values).sum())(on_lines)
        index, weight = map(jnp.stack, zip(*scene.grid.corners(*scene.lines.points), strict=True))
        gain = -MAG_PER_E_FOLD * self.transmission / self._brightness(excess)
        return Tangent(scene.fan, scene.freedom * (1 + excess), self.light, gain, index, weight * pull)

    def _brightness(self, excess: Array) -> Array:
        fan = self.scene.fan
        stars = self.transmission * fan.observe(self.light * (1 + fan.sample(excess)))
        return jnp.maximum(stars + self.glow, 1e-3 * jnp.abs(stars))

    def _moduli(self, excess: Array) -> Array:
        return peak_of((self.along_lines * (1 + excess)) @ self.scene.lines.blur).modulus + self.zero_point


class Tangent(eqx.Module):
    """The linear response of the predictions to a small change in the field."""

    fan: Fan
    cell_gain: Array
    light: Array
    pixel_gain: Array
    clump_index: Array
    clump_gain: Array

    def __call__(self, change: Array) -> Array:
        excess = self.cell_gain * change
        pixels = self.pixel_gain * self.fan.observe(self.light * self.fan.sample(excess))
        on_lines = excess.ravel().at[self.clump_index].get(mode="promise_in_bounds")
        return jnp.concatenate([pixels, (on_lines * self.clump_gain).sum(axis=(0, 2))])
