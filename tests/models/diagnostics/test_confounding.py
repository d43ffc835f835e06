import numpy as np
import pytest

from doselab.models.data.sample import Sample
from doselab.models.diagnostics.confounding import sensitivity
from doselab.models.errors import InputError


def hidden_world(effect, to_dose=lambda index: index, rows=5000):
    """u explains 0.36 / 1.36 of what x leaves of the dose's index."""
    x, u, first, second = np.random.default_rng(0).normal(size=(4, rows))
    dose = to_dose(0.3 * x + 0.6 * u + first)
    return x, u, dose, effect * dose + x + 0.8 * u + second


def partial_r2(target, extra, *given):
    def left(*columns):
        return np.linalg.lstsq(np.column_stack([np.ones(len(target)), *columns]), target)[1][0]

    return 1 - left(extra, *given) / left(*given)


def test_the_bound_at_a_hidden_confounders_strength_is_its_bias(analyse):
    x, u, dose, outcome = hidden_world(effect=1)
    [result] = analyse(Sample.from_arrays(x[:, None], dose, outcome)).fit(["dr"])
    found = sensitivity(result, 1, -1)
    shares = partial_r2(dose, u, x), partial_r2(outcome, u, x, dose)
    assert found.effect - 2 > 0.5
    assert found.bias(*shares) == pytest.approx(found.effect - 2, rel=0.15)
    assert found.robustness_value > max(shares)
    assert found.bias(found.robustness_value, found.robustness_value) == pytest.approx(found.effect)
    limit = found.robustness_value_interval
    assert found.bias(limit, limit) == pytest.approx(found.lower)


def test_a_spurious_effect_on_a_skewed_dose_is_within_the_bound(analyse):
    x, u, dose, outcome = hidden_world(effect=0, to_dose=np.exp)
    [result] = analyse(Sample.from_arrays(x[:, None], dose, outcome), density="lognormal").fit(["dr"])
    found = sensitivity(result, 1.5, 0.4)
    bias = found.bias(partial_r2(np.log(dose), u, x), partial_r2(outcome, u, x, np.log(dose)))
    assert found.effect > 0.3 and bias == pytest.approx(found.effect, rel=0.2)


def test_measured_covariates_show_their_partial_r2_and_near_copies_count_as_one(analyse):
    x, u, dose, outcome = hidden_world(effect=1)
    copy = u + 0.01 * np.random.default_rng(1).normal(size=len(u))
    [result] = analyse(Sample.from_arrays(np.column_stack([x, u, copy]), dose, outcome)).fit(["ipw"])
    table = sensitivity(result, 1, 0).covariates.set_index("covariate")
    assert list(table.index) == ["x2 + x3", "x1", "(all together)"]
    expected = [partial_r2(dose, u, x), partial_r2(outcome, u, x, dose)]
    assert list(table.iloc[0, :2]) == pytest.approx(expected, abs=0.01)
    assert table["bias"].idxmax() == "(all together)"


@pytest.mark.parametrize("pair", [(1, 1), (99, 0), ("high", 0), ([1, 2], 0), (np.nan, 0)])
def test_a_contrast_that_makes_no_sense_is_refused(draw, analyse, pair):
    [result] = analyse(draw(100)).fit(["unadjusted"])
    with pytest.raises(InputError, match="dose"):
        sensitivity(result, *pair)
