import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

from doselab.models.estimands.curve import Curve, largest_deviations

# 2t on the grid, and a jump down to -5 at the atom.
CURVE = Curve(
    dose_name="dose",
    outcome_name="outcome",
    grid=np.array([1.0, 2.0, 4.0]),
    atoms=np.array([0.0]),
    estimates=np.array([2.0, 4.0, 8.0, -5.0]),
    covariance=np.diag([1.0, 1.0, 4.0, 9.0]) + 1,
    supported=np.array([True, True, False, True]),
    overlap=np.array([1.0, 0.8, 0.4, 0.9]),
    shares=np.full(4, 0.25),
    point_critical=2.0,
    band_critical=3.0,
    step=1.0,
)


def test_values_between_nodes_are_linear_with_their_errors():
    row = {name: values.item() for name, values in CURVE.curve(3).items()}
    assert (row["estimate"], row["std_error"], row["lower"], row["band_upper"]) == (6, 1.5, 3, 10.5)
    assert (row["supported"], row["overlap"]) == (False, pytest.approx(0.6))


def test_an_atom_keeps_its_jump_and_has_no_slope():
    assert CURVE.curve([0, 0.01])["estimate"].tolist() == [-5, 2]
    np.testing.assert_array_equal(CURVE.slope([0, 0.5, 2, 4])["estimate"], [np.nan, 2, 2, 2])


def test_a_contrast_allows_for_the_covariance():
    contrast = CURVE.contrast([2, 0], 0)
    np.testing.assert_allclose([contrast["estimate"], contrast["std_error"]], [[9, 0], [10**0.5, 0]])


def test_nothing_is_extrapolated():
    for columns in (CURVE.curve([-1, 5]), CURVE.contrast([-1, 5], 1), CURVE.slope([-1, 5])):
        assert np.isnan(columns["estimate"]).all()
        assert not columns["supported"].any()


@pytest.mark.parametrize("doses", [[np.nan], [np.inf], ["ten"], [None]])
def test_a_dose_must_be_a_finite_number(doses):
    with pytest.raises(ValueError, match="Doses must be"):
        CURVE.curve(doses)


@pytest.mark.parametrize(
    "curve",
    [
        CURVE,
        replace(CURVE, covariance=np.full((4, 4), np.nan), limits=(0.0, 1.0)),
        replace(CURVE, unshrunk_slope=(1.0, 0.5, 2.0), unshrunk_p_value=0.04),
    ],
)
def test_the_state_survives_strict_json(curve):
    restored = Curve.from_state(json.loads(json.dumps(curve.to_state(), allow_nan=False)))
    np.testing.assert_equal(restored.curve([0, 1.5, 3]), curve.curve([0, 1.5, 3]))
    np.testing.assert_equal(restored.average_slope(), curve.average_slope())
    np.testing.assert_equal(restored.flat_p_value(), curve.flat_p_value())


def test_a_newer_state_is_refused():
    with pytest.raises(ValueError, match="format 99"):
        Curve.from_state(CURVE.to_state() | {"format_version": 99})


def test_the_band_of_independent_estimates_is_sidaks():
    critical = np.quantile(largest_deviations(np.diag(np.arange(1.0, 11))), 0.95)
    assert critical == pytest.approx(norm.ppf((1 + 0.95**0.1) / 2), abs=0.04)


def test_the_flat_test_of_two_nodes_is_a_z_test():
    pair = replace(CURVE, supported=np.array([True, True, False, False]), point_critical=1.959964)
    assert pair.flat_p_value() == pytest.approx(2 * norm.sf(2 / 2**0.5), abs=0.015)


def test_the_average_slope_is_that_of_weighted_least_squares():
    def slope(values):
        return np.polyfit(CURVE.nodes, values, 1, w=np.sqrt(CURVE.shares))[0]

    found, weights = CURVE.average_slope(), slope(np.eye(4))
    assert found["estimate"] == pytest.approx(slope(CURVE.estimates))
    assert found["std_error"] ** 2 == pytest.approx(weights @ CURVE.covariance @ weights)


PRECISE = replace(CURVE, estimates=np.array([2.0, 3, 8, 1]), covariance=CURVE.covariance / 1e4)


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        (lambda curve: curve.contrast(3, 0, "ratio"), 5.5),
        (lambda curve: curve.slope(2.2, step=1, scale="elasticity"), 2.2 * (4.75 - 2.7) / 3.5),
    ],
    ids=["ratio", "elasticity"],
)
def test_errors_on_other_scales_are_the_spread_of_redrawn_curves(question, expected):
    draws = np.random.default_rng(0).multivariate_normal(PRECISE.estimates, PRECISE.covariance, 2000)
    redrawn = np.array([question(replace(PRECISE, estimates=each))["estimate"] for each in draws])
    answer = question(PRECISE)
    assert answer["estimate"] == pytest.approx(expected)
    assert answer["std_error"] == pytest.approx(redrawn.std(), rel=0.05)
    assert np.mean((answer["lower"] < redrawn) & (redrawn < answer["upper"])) == pytest.approx(
        0.954, abs=0.015
    )


def test_a_ratio_needs_positive_means():
    ratios = CURVE.contrast([0, 2, 9], 1, "ratio")
    np.testing.assert_equal(ratios["estimate"], [np.nan, 2, np.nan])
    assert 0 < ratios["lower"][1] == pytest.approx(4 / ratios["upper"][1])
    with pytest.raises(ValueError, match="that of 'outcome' is -5 at the dose 0"):
        CURVE.contrast(2, 0, "ratio")
    with pytest.raises(ValueError, match="'difference' or 'ratio', not 'odds'"):
        CURVE.contrast(2, 1, "odds")
