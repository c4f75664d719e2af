import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import integrate, stats

from lactea.inference import noise

RESIDUAL = np.array([-1.5, 0.2, 40.0])
COVARIANCE = np.array([[1.0, 0.6, 0.1], [0.6, 4.0, -0.3], [0.1, -0.3, 9.0]])


def test_normal_matches_scipy():
    assert noise.normal(RESIDUAL, 0.7) == pytest.approx(stats.norm.logpdf(RESIDUAL, scale=0.7))


def test_split_normal_is_normalised_and_falls_by_half_at_the_error_bars():
    area, _ = integrate.quad(lambda r: np.exp(noise.split_normal(r, 0.5, 2.0)), -20, 20, points=[0])
    assert area == pytest.approx(1)
    below, peak, above = noise.split_normal(np.array([-0.5, 0, 2.0]), 0.5, 2.0)
    assert (peak - below, peak - above) == pytest.approx((0.5, 0.5))


def test_correlated_terms_accumulate_to_the_joint_density():
    joint = [stats.multivariate_normal.logpdf(RESIDUAL[:n], cov=COVARIANCE[:n, :n]) for n in (1, 2, 3)]
    assert np.cumsum(noise.correlated_normal(RESIDUAL, COVARIANCE)) == pytest.approx(joint)


@pytest.mark.parametrize("f_good", [0.0, 0.3, 1.0])
def test_mixture_matches_the_plain_formula(f_good):
    good, bad = np.array([0.4, 0.01]), np.array([0.1, 0.05])
    total = f_good * good + (1 - f_good) * bad
    assert noise.mixture(np.log(good), np.log(bad), f_good) == pytest.approx(np.log(total))
    assert noise.probability_bad(np.log(good), np.log(bad), f_good) == pytest.approx(
        (1 - f_good) * bad / total
    )


def test_jitted_gradient_matches_finite_differences_with_a_gross_outlier():
    def total(shift, xp):
        residual = RESIDUAL + shift
        good = noise.split_normal(residual, 0.5, 0.6, xp=xp)
        bad = noise.correlated_normal(residual, COVARIANCE, xp=xp)
        return (noise.mixture(good, bad, 0.8, xp=xp) + noise.probability_bad(good, bad, 0.8, xp=xp)).sum()

    gradient = jax.jit(jax.grad(lambda shift: total(shift, jnp)))(0.1)
    assert gradient == pytest.approx((total(0.1 + 1e-6, np) - total(0.1 - 1e-6, np)) / 2e-6, rel=1e-4)
