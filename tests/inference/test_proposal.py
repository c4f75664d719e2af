import numpy as np
import pytest
from scipy import stats

from lactea.inference.proposal import StudentMixture

MIXTURE = StudentMixture(
    np.array([0.3, 0.7]),
    np.array([[-4.0, 0.0], [3.0, 1.0]]),
    np.array([[[1.0, 0.8], [0.8, 1.0]], [[0.5, 0.0], [0.0, 2.0]]]),
)


def test_density_agrees_with_scipy():
    points = np.random.default_rng(0).normal(0, 4, (50, 2))
    parts = zip(MIXTURE.shares, MIXTURE.centres, MIXTURE.scales, strict=True)
    expected = sum(
        share * stats.multivariate_t(centre, scale, 6).pdf(points) for share, centre, scale in parts
    )
    assert MIXTURE.log_density(points) == pytest.approx(np.log(expected))


def test_fit_recovers_a_mixture_from_weighted_points():
    rng = np.random.default_rng(1)
    wide = MIXTURE.widen(2)
    points = wide.sample(rng, 20_000)
    log_weights = MIXTURE.log_density(points) - wide.log_density(points)
    fitted = StudentMixture.fit(points, log_weights, rng, components=2, steps=40)
    order = np.argsort(fitted.shares)
    assert fitted.shares[order] == pytest.approx(MIXTURE.shares, abs=0.02)
    assert fitted.centres[order] == pytest.approx(MIXTURE.centres, abs=0.06)
    assert fitted.scales[order] == pytest.approx(MIXTURE.scales, abs=0.1)


def test_fit_survives_one_dominant_weight():
    rng = np.random.default_rng(2)
    points = rng.normal(size=(500, 30))
    fitted = StudentMixture.fit(points, -1000.0 * np.arange(500), rng, components=4)
    assert np.isfinite(fitted.log_density(points)).all()


def test_steps_leave_the_mixture_unchanged():
    rng = np.random.default_rng(3)
    points = MIXTURE.sample(rng, 20_000)
    for _ in range(10):
        points = MIXTURE.step(points, np.full(len(points), 0.6), rng)
    fresh = MIXTURE.sample(rng, 20_000)
    assert stats.ks_2samp(MIXTURE.log_density(points), MIXTURE.log_density(fresh)).pvalue > 0.01
    assert stats.ks_2samp(points[:, 0], fresh[:, 0]).pvalue > 0.01
