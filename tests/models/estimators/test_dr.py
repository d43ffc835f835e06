from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import norm

from doselab import DoseResponse
from doselab.models.learners.outcome import tables

DOSES = np.linspace(-1.2, 1.2, 13)


def draw(rows, seed, dose, outcome, covariates=2):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(covariates, rows))
    t = dose(x, rng.normal(size=rows))
    return pd.DataFrame({f"x{j}": values for j, values in enumerate(x)} | {"t": t, "y": outcome(t, x, rng)})


def fit(frame, density="normal", **options):
    return DoseResponse(density=density, options={"dr": options}).fit(
        frame, dose="t", outcome="y", covariates=["x*"]
    )


def error(model, truth, doses=DOSES):
    return np.mean((model.curve(doses)["estimate"] - truth(doses)) ** 2)


def mild(x, noise):
    return 0.5 * x[0] + noise


def test_a_wrong_outcome_model_is_repaired_by_a_right_density():
    def outcome(t, x, rng):
        return np.sin(t) + 2 * (x[0] ** 2 - 1) + 2 * t * x[0] + rng.normal(size=len(t))

    frames = [[draw(rows, seed, mild, outcome) for seed in range(3)] for rows in (500, 40_000)]
    small, large = (
        np.mean([error(fit(f, outcome_model="linear"), np.sin) for f in group]) for group in frames
    )
    blind = error(fit(frames[1][0], density=Blind(), outcome_model="linear"), np.sin)
    assert large < small / 8
    assert large < blind / 20


class Blind:
    """A density that ignores the covariates."""

    def fit(self, X, t):
        self.sd = t.std()

    def density(self, t, X):
        return np.exp(-((t / self.sd) ** 2) / 2) / (self.sd * np.sqrt(2 * np.pi))


def test_a_wrong_density_is_harmless_with_a_right_outcome_model():
    def outcome(t, x, rng):
        return np.sin(t) + 2 * (x[0] ** 2 - 1) + t * x[0] + rng.normal(size=len(t))

    small, large = (
        np.mean([error(fit(draw(rows, seed, mild, outcome), density=Blind()), np.sin) for seed in range(2)])
        for rows in (400, 20_000)
    )
    assert large < min(small / 5, 0.002)


def test_a_jump_at_zero_is_not_blurred():
    def outcome(t, x, rng):
        return 2 * (t > 0) + t + x[0] + 0.5 * rng.normal(size=len(t))

    model = fit(draw(1500, 0, lambda x, noise: mild(x, noise).clip(0), outcome))
    assert model.contrast(0.02, 0)["estimate"].item() == pytest.approx(2.02, abs=0.15)


def test_a_threshold_stays_sharp():
    model = fit(draw(1500, 0, mild, lambda t, x, rng: 2 * (t > 0.3) + x[0] + rng.normal(size=len(t))))
    assert model.contrast(0.4, 0.2)["estimate"].item() == pytest.approx(2, abs=0.3)


def test_a_risk_curve_is_the_population_average():
    model = fit(draw(4000, 0, mild, lambda t, x, rng: rng.random(len(t)) < expit(t + 2 * x[0])))
    points = np.random.default_rng(9).normal(size=100_000)
    assert error(model, lambda t: expit(t[:, None] + 2 * points).mean(axis=1)) < 0.025**2


def test_a_multiplicative_count_takes_the_log_link():
    model = fit(draw(2000, 0, mild, lambda t, x, rng: rng.poisson(np.exp(0.5 * t + 0.6 * x[0] + 0.4 * x[1]))))
    assert model.result.fit.tuned["link"] == "log"
    assert error(model, lambda t: np.exp(0.5 * t + 0.26)) < 0.08**2


def test_another_population_has_its_own_curve():
    frame = draw(2000, 0, mild, lambda t, x, rng: t * (1 + x[1]) + x[0] + rng.normal(size=len(t)))
    others = pd.DataFrame({"x0": np.linspace(-1, 1, 500), "x1": 1.0})
    assert error(fit(frame).for_population(others), lambda t: 2 * t) < 0.01


def test_poor_overlap_widens_the_band_and_is_reported():
    def outcome(t, x, rng):
        return t + x[0] + rng.normal(size=len(t))

    doses = mild, lambda x, noise: 1.1 * x[0] + 0.1 * noise
    good, poor = (fit(draw(1000, 0, dose, outcome)).curve([1.5]).iloc[0] for dose in doses)
    assert poor["std_error"] > 3 * good["std_error"]
    assert poor["band_lower"] < 1.5 < poor["band_upper"]
    assert poor["overlap"] < 0.2 < 0.8 < good["overlap"]


def test_intervals_cover_and_the_flat_test_tells_effect_from_none():
    def outcome(t, x, rng):
        return np.abs(x[0]) + x[0] + rng.standard_t(5, len(t))

    frames = [draw(300, seed, mild, outcome) for seed in range(40)]
    models = [fit(frame) for frame in frames]
    curves, level = pd.concat(model.curve(DOSES) for model in models), np.sqrt(2 / np.pi)
    assert ((curves["lower"] < level) & (level < curves["upper"])).mean() > 0.9
    assert sum(model.flat_p_value() < 0.05 for model in models) <= 4
    assert fit(frames[0].assign(y=frames[0]["y"] + 0.5 * frames[0]["t"])).flat_p_value() < 0.01


def test_an_outcome_without_noise_is_recovered():
    model = fit(draw(300, 0, mild, lambda t, x, rng: 3 * t + x[0] - x[1]))
    assert model.contrast(1, 0)["estimate"].item() == pytest.approx(3, abs=1e-3)


def test_more_covariates_than_rows():
    frame = draw(100, 0, mild, lambda t, x, rng: t + 2 * x[0] + rng.normal(size=len(t)), covariates=150)
    contrast = fit(frame).contrast(1, -1).iloc[0]
    assert 1 < contrast["lower"] < 2 < contrast["upper"] < 3.2


def test_the_band_does_not_vanish_where_an_interaction_is_extrapolated():
    def outcome(t, x, rng):
        return t * x[0] + 0.1 * rng.normal(size=len(t))

    model = fit(draw(5000, 0, lambda x, noise: x[0] + 0.3 * noise, outcome))
    assert model.contrast(1.5, 0)["std_error"].item() > 0.2


def test_the_interval_widens_with_the_share_that_never_gets_the_dose():
    def error_at(share):
        def dose(x, noise):
            return np.where(x[1] < norm.ppf(share), 0.0, mild(x, noise))

        frame = draw(8000, 0, dose, lambda t, x, rng: t + x[0] + rng.normal(size=len(t)))
        return fit(frame).curve([1.5])["std_error"].item()

    none, some, many = map(error_at, (0, 0.3, 0.6))
    assert none < 0.04
    assert (some, many) == pytest.approx((0.25 * 0.3, 0.25 * 0.6), rel=0.2)


@pytest.mark.parametrize(
    "confounder",
    [
        lambda x: np.sin(1.5 * x.sum(axis=0) / 6**0.5),
        lambda x: np.tanh(3 * (np.exp(0.5 * x[0]) / np.exp(0.5 * x[1]) - 1)),
        lambda x: 2 * np.maximum(np.sin(12 * norm.cdf(x[0])) * np.sin(10 * norm.cdf(x[1])), 0),
    ],
    ids=["sum", "ratio", "map"],
)
def test_hidden_structure_leaves_no_confounding(confounder):
    """Unadjusted, the contrast is too large by 1.5 or more."""

    def outcome(t, x, rng):
        return t + 3 * confounder(x) + rng.normal(size=len(t))

    frame = draw(3000, 0, lambda x, noise: confounder(x) + noise, outcome, covariates=6)
    contrast = fit(frame).contrast(1, -1).iloc[0]
    assert contrast["lower"] < 2 < contrast["upper"] < contrast["lower"] + 0.35


def test_the_search_and_the_estimate_reach_beyond_the_first_rows(monkeypatch):
    monkeypatch.setattr(tables, "FIRST_ROWS", 150)
    monkeypatch.setattr(tables, "SEARCHED_ROWS", 1500)

    def outcome(t, x, rng):
        return t + 0.6 * np.sin(9 * norm.cdf(x[0])) * np.sin(9 * norm.cdf(x[1])) + rng.normal(size=len(t))

    frame = draw(6000, 0, mild, outcome)
    model = fit(frame)
    assert np.mean((frame["y"] - model.result.fit.predict(model.result.analysis.sample)) ** 2) < 1.05
    assert model.average_slope()["std_error"].item() == pytest.approx(6000**-0.5, rel=0.2)


@pytest.mark.parametrize("binary", [False, True])
def test_the_curve_is_the_average_of_the_predictions(binary):
    def outcome(t, x, rng):
        y = np.sin(t) * (1 + x[1]) + x[0] + rng.normal(size=len(t))
        return y > 0 if binary else y

    frame = draw(400, 0, mild, outcome)
    frame.loc[::9, "x1"] = np.nan
    result = (
        DoseResponse(prepare={"imputations": 2}).fit(frame, dose="t", outcome="y", covariates=["x*"]).result
    )
    dose, means = result.curve.grid[30], []
    for surface in result.fit.surfaces:
        rows = replace(surface.posterior.sample, dose=np.full(400, dose))
        means.append(surface.surface.predict(rows).mean())
    assert len(means) == 2
    assert np.mean(means) == pytest.approx(result.curve.estimates[30], abs=1e-6)


def test_a_dose_set_by_group_is_not_learned_by_heart():
    """The groups' outcomes are independent, so they are no clusters. One covariate tells them all apart."""
    rng = np.random.default_rng(0)
    wealth, luck = rng.normal(size=(2, 50))[:, rng.integers(50, size=1000)]
    frame = pd.DataFrame({"x0": wealth, "t": wealth / 2 + luck})
    slope = fit(frame.assign(y=frame["t"] + wealth + rng.normal(size=1000))).average_slope().iloc[0]
    assert 0.8 < slope["lower"] < 1 < slope["upper"] < 1.2


def test_a_constant_elasticity_holds_at_the_low_end_of_a_skewed_dose():
    def outcome(t, x, rng):
        return 100 * t**0.2 * np.exp(0.5 * x[0]) * rng.lognormal(-0.02, 0.2, len(t))

    for seed in range(3):
        frame = draw(3000, seed, lambda x, noise: np.exp(6 + 0.8 * x[0] + 1.3 * noise), outcome, covariates=1)
        slope = fit(frame, "lognormal").slope([32])["estimate"].item()
        assert slope == pytest.approx(20 * 32**-0.8 * np.exp(0.125), rel=0.2)


def test_one_giant_cluster_does_not_narrow_the_intervals():
    frame = draw(600, 0, mild, lambda t, x, rng: t + 2 * x[0] + rng.normal(size=len(t)))
    frame["group"] = np.maximum(np.arange(600), 540)
    roles = {"dose": "t", "outcome": "y", "covariates": ["x*"], "cluster": "group"}
    clustered = DoseResponse(density="normal").fit(frame, **roles)
    assert (clustered.curve(DOSES)["std_error"] > 0.95 * fit(frame).curve(DOSES)["std_error"]).all()


def test_errors_between_a_few_distinct_doses_stay_on_the_outcomes_scale():
    def dose(x, noise):
        return np.array([0, 1, 10, 100])[np.digitize(mild(x, noise), [-0.7, 0, 0.7])]

    frame = draw(600, 0, dose, lambda t, x, rng: np.log1p(t) + x[0] + rng.normal(size=len(t)))
    curve = fit(frame).curve([1, 5, 10, 50])
    assert (abs(curve["estimate"] - np.log1p(curve["dose"])) < 3 * curve["std_error"]).all()
    assert curve["std_error"].max() < np.ptp(frame["y"])


@pytest.mark.parametrize("seed", range(3))
def test_copies_of_a_covariate_change_little(seed):
    frame = draw(200, seed, mild, lambda t, x, rng: t + x[0] + rng.normal(size=len(t)), covariates=1)
    plain, copied = fit(frame), fit(frame.assign(x1=frame["x0"], x2=1 - 2 * frame["x0"]))
    assert copied.average_slope()["estimate"].item() == pytest.approx(
        plain.average_slope()["estimate"].item(), abs=0.05
    )
