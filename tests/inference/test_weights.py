import numpy as np
import pytest
from scipy import special, stats

from lactea.inference import weights


def test_log_sum_exp_agrees_with_scipy_and_survives_empty_rows():
    values = np.array([[1000.0, 999.0, -np.inf], [-np.inf] * 3])
    assert weights.log_sum_exp(values) == pytest.approx([special.logsumexp(values[0]), -np.inf])


def test_effective_size_counts_equal_weights():
    assert weights.effective_size(np.array([5.0, 5.0, 5.0, -np.inf])) == pytest.approx(3)
    assert weights.effective_size(np.full(3, -np.inf)) == 0


def test_evidence_error_matches_the_scatter():
    rng = np.random.default_rng(0)
    estimates, errors = np.transpose([weights.ln_evidence(rng.normal(-0.5, 1, 2000)) for _ in range(300)])
    assert abs(estimates.mean()) < 0.006
    assert estimates.std() == pytest.approx(errors.mean(), rel=0.12)


@pytest.mark.parametrize("shape", [-0.3, 0.3, 0.9])
def test_pareto_k_recovers_a_known_tail(shape):
    draws = stats.genpareto(shape).rvs((20, 50_000), random_state=1)
    assert np.mean([weights.pareto_k(row) for row in np.log(draws)]) == pytest.approx(shape, abs=0.05)


def test_pareto_k_of_degenerate_weights():
    assert weights.pareto_k(np.zeros(1000)) < 0
    assert weights.pareto_k(-50.0 * np.arange(1000)) > weights.PARETO_LIMIT


def test_resampling_is_within_one_of_the_expected_number():
    shares = np.array([0.5, 0.25, 0.125, 0.125])
    rows = weights.resample(np.r_[-np.inf, np.log(shares), -np.inf], 1001, np.random.default_rng(0))
    assert np.abs(np.bincount(rows, minlength=6) - 1001 * np.r_[0, shares, 0]).max() < 1


def test_next_power_keeps_the_wanted_fraction():
    log_weights = np.random.default_rng(0).normal(0, 1e4, 5000)
    power = weights.next_power(log_weights, 0.5)
    assert weights.effective_size(power * log_weights) == pytest.approx(2500, rel=0.05)
