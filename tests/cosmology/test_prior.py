import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import ndtr

from hpcosmo import UserError
from hpcosmo.cosmology.distributions import Normal, Uniform, quantile
from hpcosmo.cosmology.draws import SharedSpectra
from hpcosmo.cosmology.parameters import PARAMETERS
from hpcosmo.cosmology.prior import Prior, merged_prior
from hpcosmo.cosmology.spectra import FixedParameters


def columns(count, rows=None, **entries):
    draws = Prior.checked(entries, "prior").draw(count, [1], rows)
    return {name: np.array([one.parameters[name] for one in draws]) for name in draws[0].parameters}


@pytest.mark.parametrize("design", ["latin", "sobol"])
def test_designs_put_one_point_in_each_stratum(design):
    found = columns(16, design=design, w_0=[-1.3, -0.7])
    amplitude = ndtr((found["ln_1e10_a_s"] - 3.089) / 0.036)
    for fractions in ((found["omega_m"] - 0.25) / 0.1, amplitude, (found["w_0"] + 1.3) / 0.6):
        assert sorted((16 * fractions).astype(int)) == list(range(16))


def test_prior_has_the_papers_spread():
    table = SharedSpectra(FixedParameters(), (0.25, 0.35), 0.0).table()
    cosmologies = [draw.solved(table).cosmology for draw in Prior().draw(3000, [1])]
    assert np.std([one.omega_m for one in cosmologies]) == pytest.approx(0.029, abs=0.001)
    assert np.std([one.sigma_8 for one in cosmologies]) == pytest.approx(0.039, abs=0.003)


def test_a_seed_keeps_its_draws():
    """Begun suites depend on this order of the random numbers."""
    found = columns(3, n_s=[0.9, 1.0], omega_b=[0.04, 0.06], m_nu=0.1)
    rng = np.random.default_rng([1, 2])
    assert found["omega_m"][2] == pytest.approx(0.25 + 0.1 * rng.random(), rel=1e-13)
    assert found["ln_1e10_a_s"][2] == pytest.approx(3.089 + 0.036 * rng.standard_normal(), 1e-13)
    assert found["omega_b"][2] == pytest.approx(0.04 + 0.02 * rng.random(), rel=1e-13)
    assert found["n_s"][2] == pytest.approx(0.9 + 0.1 * rng.random(), rel=1e-13)


def test_any_parameter_is_fixed_uniform_or_normal():
    found = columns(
        600,
        omega_m={"mean": 0.3, "std": 0.02},
        sigma_8=[0.6, 1],
        h={"low": 0.5, "high": 0.9},
        m_nu={"mean": 0.06, "std": 0.1},
        w_0=-0.9,
    )
    expected = {
        "omega_m": stats.norm(0.3, 0.02),
        "sigma_8": stats.uniform(0.6, 0.4),
        "h": stats.uniform(0.5, 0.4),
        "m_nu": stats.truncnorm(-0.6, np.inf, 0.06, 0.1),
    }
    for name, distribution in expected.items():
        assert stats.kstest(found[name], distribution.cdf).pvalue > 0.01, name
    assert np.abs(np.corrcoef([found[name] for name in expected]) - np.eye(4)).max() < 0.15
    assert set(found["w_0"]) == {-0.9}
    np.testing.assert_allclose(found["omega_b"], 0.157 * found["omega_m"])
    assert Prior.model_fields.keys() > PARAMETERS.keys()


@given(st.floats(0, 1), st.floats(1e-3, 1), st.floats(1e-6, 1 - 1e-6))
def test_a_normal_is_cut_off_at_the_limits(mean, std, fraction):
    expected = stats.truncnorm.ppf(fraction, -mean / std, (1 - mean) / std, mean, std)
    found = quantile(Normal(mean=mean, std=std), fraction, (0, 1))
    assert found == pytest.approx(expected, abs=1e-8)


def test_unphysical_corners_are_drawn_again():
    found = columns(200, w_0=[-1.3, -0.7], w_a=[-1, 1.5])
    assert -0.1 < (found["w_0"] + found["w_a"]).max() <= 0


def test_rows_take_the_place_of_entries():
    rows = [{"sigma_8": 0.7, "omega_b": 0.04}, {"sigma_8": 0.9, "omega_b": 0.05}]
    found = columns(2, rows, h=[0.6, 0.65], omega_b=[0.06, 0.07])
    assert found["sigma_8"].tolist() == [0.7, 0.9]
    assert found["omega_b"].tolist() == [0.04, 0.05]
    assert 0.6 < found["h"].min() < found["h"].max() < 0.65


@pytest.mark.parametrize(
    ("base", "changes", "expected"),
    [
        ({}, {"omega_m": {"low": 0.2}}, Uniform(low=0.2, high=0.35)),
        ({}, {"ln_1e10_a_s": {"std": 0.0}}, Normal(mean=3.089, std=0)),
        ({}, {"h": {"std": 0.02}}, Normal(mean=0.7, std=0.02)),
        ({"h": [0.5, 0.9]}, {"h": {"high": 0.8}}, Uniform(low=0.5, high=0.8)),
        ({"h": {"low": 0.5, "high": 0.9}}, {"h": {"mean": 1, "std": 0}}, Normal(mean=1, std=0)),
        ({"ln_1e10_a_s": {"std": 0.0}}, {"sigma_8": [0.6, 1.0]}, Uniform(low=0.6, high=1)),
        ({"sigma_8": 0.8}, {"ln_1e10_a_s": 3}, 3.0),
        ({"omega_b": 0.04}, {"baryon_fraction": 0.2}, 0.2),
    ],
)
def test_changes_on_top_of_a_prior(base, changes, expected):
    prior = Prior.checked(merged_prior(base, changes), "prior")
    assert prior.entries()[next(iter(changes))] == expected
    assert Prior.checked(prior.as_dict(), "stored") == prior


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"sigma_8": 0.8, "ln_1e10_a_s": 3.0}, "sigma_8 or ln_1e10_a_s"),
        ({"h": [50, 90]}, "h must lie between"),
        ({"h": [0.9, 0.5]}, "must not exceed"),
        ({"h": [0.5, 0.7, 0.9]}, r"give a number, \[low, high\]"),
        ({"h": {"low": 0.5, "std": 0.1}}, "give a number"),
        ({"sigma_8": {"low": 0.5}}, "sigma_8: high"),
        ({"sigma8": 0.8}, "did you mean 'sigma_8'"),
        ({"omega_b": 0.4}, "below omega_m"),
        ({"w_a": 2}, r"w_0 \+ w_a"),
    ],
)
def test_faulty_priors_are_refused(entries, cause):
    with pytest.raises(UserError, match=cause):
        Prior.checked(entries, "prior")
