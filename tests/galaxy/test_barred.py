"""The triaxial bulge, the two-layer disc with its arms, and gridded densities."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from scipy.interpolate import RegularGridInterpolator
from scipy.signal import find_peaks

from lactea.constants import G
from lactea.galaxy.component import Component
from lactea.galaxy.disc import Disc
from lactea.galaxy.gridded import Grid, Gridded
from lactea.galaxy.model import Galaxy
from lactea.galaxy.spheroid import Spheroid
from lactea.galaxy.spiral import ARM_PATTERNS, SpiralDisc, TwoLayerDisc
from lactea.galaxy.sun import Sun
from lactea.galaxy.triaxial import TriaxialBulge

BULGE = TriaxialBulge(1.8e11, 0.1, 2.8, 0.31, 0.38)
DISC = TwoLayerDisc(1.5e9, 2.2, 0.19, 0.042, 0.65)
BAR_ANGLE = np.radians(20)
R, Z = np.array([0.05, 0.5, 2.0, 3.5, 8.0]), np.array([0.0, 0.3, -1.0, 0.0, 0.1])


@jax.jit
def field(component):
    return jax.numpy.stack(component.field(R, Z))


@jax.jit
def field_from_rings(component):
    return jax.numpy.stack(jax.vmap(lambda R, z: Component._field_at(component, R, z))(R, Z))


def test_a_round_bulge_is_the_spheroid():
    spheroid = Spheroid(1.8e11, 0.1, 0.0, 1.8, cutoff_radius=2.8, axis_ratio=0.38)
    np.testing.assert_allclose(field(replace(BULGE, axis_ratio_y=1.0)), field(spheroid), rtol=1e-6)


def test_the_bulge_pulls_as_its_azimuthal_average_does():
    np.testing.assert_allclose(BULGE.density(R, Z), Component.density(BULGE, R, Z), rtol=1e-10)
    np.testing.assert_allclose(field(BULGE), field_from_rings(BULGE), rtol=1e-5, atol=1e-6)


def test_two_layers_are_two_discs():
    main, thin = Disc(1.5e9 / 1.65, 2.2, 0.19), Disc(1.5e9 * 0.65 / 1.65, 2.2, 0.042)
    both = Galaxy({"main": main, "thin": thin}, Sun(8.0))
    np.testing.assert_allclose(DISC.density(R, Z), both.density(R, Z), rtol=1e-12)
    np.testing.assert_allclose(field(DISC), field(both), rtol=1e-6)
    assert float(DISC.enclosed_mass(1.0)) == pytest.approx(float(both.enclosed_mass(1.0)), rel=1e-10)


def test_the_spiral_disc_pulls_as_its_azimuthal_average_does():
    spiral = DISC.with_arms("four", BAR_ANGLE)
    azimuth = np.linspace(0, 2 * np.pi, 2000, endpoint=False)
    ring = spiral.density_xyz(R[:, None] * np.cos(azimuth), R[:, None] * np.sin(azimuth), Z[:, None])
    np.testing.assert_allclose(spiral.density(R, Z), ring.mean(axis=1), rtol=1e-4)
    # On the axis the potential is a plain sum over rings.
    radius, height = np.arange(0.005, 40, 0.01), 3 * np.linspace(-1, 1, 801) ** 3
    rings = jax.jit(SpiralDisc.density)(spiral, radius[:, None], height) * radius[:, None]
    summed = np.trapezoid(rings / np.hypot(radius[:, None], height - 4), height).sum() * 0.01
    potential = jax.jit(SpiralDisc.potential)(spiral, 0.0, 4.0)
    assert float(potential) == pytest.approx(-2 * np.pi * G * summed, rel=2e-4)


@pytest.mark.parametrize("pattern", ARM_PATTERNS)
@pytest.mark.parametrize("width", [0.1, 0.3])
def test_arms_have_the_stated_height_and_width(pattern, width):
    disc = DISC.with_arms(pattern, BAR_ANGLE, 0.9, width)
    azimuth = disc.arm_azimuth + np.log(6 / 3.5) / np.tan(disc.pitch_angle)
    # The arm's normal leans from the radial direction by the pitch angle.
    normal = azimuth - disc.pitch_angle
    offset = np.array([-width / 2, 0, width / 2])
    x, y = 6 * np.cos(azimuth) + offset * np.cos(normal), 6 * np.sin(azimuth) + offset * np.sin(normal)
    excess = disc.density_xyz(x, y, 0.1) / DISC.density_xyz(x, y, 0.1) - 1
    np.testing.assert_allclose(excess, [0.45, 0.9, 0.45], rtol=0.03)


def test_arms_end_at_their_inner_and_outer_radius():
    disc, azimuth = DISC.with_arms("four", BAR_ANGLE), np.linspace(0, 7, 500)
    np.testing.assert_allclose(disc.arm_factor(np.array([[0.0], [2.7], [11.0]]), azimuth), 1, atol=1e-6)


@pytest.mark.parametrize("bar_angle", [10.0, 44.0])
def test_four_arms_have_the_observed_tangents_at_any_bar_angle(bar_angle):
    sun = Sun(8.0, bar_angle=np.radians(bar_angle))
    disc = DISC.with_arms("four", sun.bar_angle)
    l, distance = np.arange(-60, 60, 0.25), np.arange(0, 12, 0.01)[:, None]
    (x0, y0, _), (dx, dy, _) = sun.bar_position(), sun.bar_direction(np.radians(l), 0 * l)
    x, y = x0 + distance * dx, y0 + distance * dy
    path_in_arms = (
        np.sum(jax.jit(SpiralDisc.arm_factor)(disc, np.hypot(x, y), np.arctan2(y, x)) - 1, axis=0) * 0.01
    )
    tangents = l[find_peaks(path_in_arms, prominence=0.2)[0]]
    np.testing.assert_allclose(tangents, [-49.5, -33.5, -22, 29, 54], atol=1)


def test_a_grid_is_interpolated_trilinearly_and_fades_outside():
    rng = np.random.default_rng(0)
    grid = Grid((5, 6, 7), (2.0, 3.0, 1.0))
    values, points = rng.uniform(1, 2, grid.shape), rng.uniform(-1, 1, (200, 3)) * grid.half_size
    expected = RegularGridInterpolator(grid.axes, values)(points)
    np.testing.assert_allclose(Gridded(grid, values, scale=2.0).density_xyz(*points.T), 2 * expected)
    np.testing.assert_allclose(sum(w * values.flat[i] for i, w in grid.corners(*points.T, xp=np)), expected)
    outside = np.array([-3.0, 3.0, 1e20]), 0.0, 0.0
    np.testing.assert_array_equal(Gridded(grid, values).density_xyz(*outside), 0)
    corrected = Gridded(grid, values, BULGE)
    np.testing.assert_allclose(corrected.density_xyz(*outside), BULGE.density_xyz(*outside))
    np.testing.assert_allclose(corrected.density_xyz(*points.T), BULGE.density_xyz(*points.T) * expected)


@pytest.mark.parametrize("base", [None, TriaxialBulge(1e9, 1.0, 1.7, 0.8, 0.35)], ids=["plain", "correction"])
def test_a_gridded_bulge_has_the_bulges_gravity(base):
    bulge, grid = TriaxialBulge(1e9, 1.0, 1.5, 0.6, 0.4), Grid()
    points = np.meshgrid(*grid.axes, indexing="ij")
    values = bulge.density_xyz(*points) / (1 if base is None else base.density_xyz(*points))
    gridded = Gridded(grid, values, base)
    np.testing.assert_allclose(field(gridded)[:, 2:], field(bulge)[:, 2:], rtol=5e-3, atol=1e-6)
    assert float(jax.jit(Gridded.total_mass)(gridded)) == pytest.approx(float(bulge.total_mass()), rel=5e-3)
