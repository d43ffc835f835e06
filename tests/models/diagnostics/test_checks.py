import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from doselab import DoseResponse
from doselab.models.data.sample import Sample
from doselab.models.diagnostics.assessment import Assessment
from doselab.models.diagnostics.balance import balance_table
from doselab.models.diagnostics.held_out import fold_problems
from doselab.models.diagnostics.refits import fold_fits
from doselab.models.diagnostics.scorer import scorer_for
from doselab.models.errors import DoselabError
from doselab.models.estimators.weighting.ipw import Ipw
from doselab.pipelines.report.concerns import assess, assess_design
from tests.samples import sample_of


def concerns(assessment):
    return {concern.code: concern.blocking for concern in assessment.concerns}


def test_balance_is_the_weighted_correlation_of_each_covariate_and_level(confounded):
    sample = sample_of(confounded, dose="dose", outcome=None, covariates=["age", "region"])
    multipliers = np.random.default_rng(0).uniform(0.1, 3, len(sample))
    table = balance_table(sample, multipliers)
    assert list(table["level"]) == ["", "north", "south", "west"]
    for row in table.itertuples():
        values = confounded["region"] == row.level if row.level else confounded["age"]
        for figure, weights in ((row.before, None), (row.after, multipliers)):
            covariance = np.cov(values, confounded["dose"], aweights=weights)
            assert figure == pytest.approx(covariance[0, 1] / np.sqrt(np.diag(covariance).prod()))


@pytest.mark.parametrize(
    "dose_of", [lambda x, e: x**2 + e, lambda x, e: np.exp(x / 2) * e], ids=["U", "spread"]
)
def test_dependence_without_correlation_is_found(dose_of, analyse):
    x, noise = np.random.default_rng(0).normal(size=(2, 3000))
    assessment = assess_design(analyse(Sample.from_arrays(x[:, None], dose_of(x, noise))))
    assert assessment.metrics["balance_before"] < 0.1 < 0.3 < assessment.metrics["balance_nonlinear_before"]


def test_a_right_density_balances_and_is_calibrated(draw, analyse):
    sample = draw(4000, pull=0.4)
    assessment = assess_design(analyse(sample))
    metrics, overlap = assessment.metrics, assessment.tables["overlap"]
    assert metrics["balance_after"] < 0.05 < 0.3 < metrics["balance_before"]
    assert metrics["gps_calibration_error"] < 0.02
    assert metrics["gps_log_likelihood"] == pytest.approx(-np.log(2 * np.pi * np.e / 1.16) / 2, abs=0.03)
    assert metrics["effective_sample_size"] == pytest.approx(4000 / second_moment(0.16 / 1.16), rel=0.1)
    assert overlap["rows"].sum() == 4000 and (overlap["effective_rows"] <= overlap["rows"]).all()
    assert set(concerns(assessment)) <= {"unsupported", "low_overlap"}


def second_moment(r2):
    """Of the weight f(t) / f(t | x), for a standard bivariate normal with this squared correlation."""
    t, x = np.meshgrid(*[np.linspace(-12, 12, 601)] * 2)
    conditional = np.exp(-((t - np.sqrt(r2) * x) ** 2) / (2 * (1 - r2))) / np.sqrt(1 - r2)
    return (np.exp(-(t**2) - x**2 / 2) / conditional).sum() * 0.04**2 / (2 * np.pi)


def test_calibration_allows_for_an_atom_and_catches_a_wrong_family(draw, analyse):
    sample = draw(2000)
    censored, skewed = (replace(sample, dose=dose) for dose in (sample.dose.clip(0), np.exp(sample.dose)))
    assert assess_design(analyse(censored, density="tobit")).metrics["gps_calibration_error"] < 0.03
    assert "miscalibrated" in concerns(assess_design(analyse(skewed)))
    assert "miscalibrated" not in concerns(assess_design(analyse(skewed, density="lognormal")))


def test_the_design_stage_finds_without_an_outcome_what_a_fit_finds(draw, analyse):
    sample = draw()
    blind = Sample.from_arrays(sample.covariates, sample.dose)
    with_outcome = assess(analyse(sample).fit(["linear"])[0])
    for name in ("balance", "overlap", "weights"):
        pd.testing.assert_frame_equal(assess_design(analyse(blind)).tables[name], with_outcome.tables[name])


def test_what_blocks_depends_on_what_the_estimator_relies_on(draw, analyse):
    linear, ipw, unadjusted = map(assess, analyse(draw(pull=2.5)).fit(["linear", "ipw", "unadjusted"]))
    assert concerns(unadjusted)["unadjusted"] is True
    assert unadjusted.metrics["balance_after"] == pytest.approx(unadjusted.metrics["balance_before"])
    assert (concerns(linear)["imbalance"], concerns(ipw)["imbalance"]) == (False, True)
    assert "low_overlap" in concerns(linear)


def test_a_few_heavy_rows_are_reported(draw, analyse):
    class Lopsided(Ipw):
        def balancing_weights(self, problem):
            return np.where(np.arange(len(problem.sample)) < 5, 119.0, 1.0)

    assessment = assess(analyse(draw(600)).fit({"lopsided": Lopsided()})[0])
    assert assessment.metrics["effective_sample_size"] == pytest.approx(1190**2 / (5 * 119**2 + 595))
    assert list(assessment.tables["weights"]["share_of_weight"][:2]) == pytest.approx([0.5, 600 / 1190])
    assert concerns(assessment)["extreme_weights"] is True


def test_a_dose_that_hardly_anyone_got_blocks(draw, analyse):
    sample = draw(200)
    rare = replace(sample, dose=np.where(np.arange(200) < 8, sample.dose + 5, 0))
    assert concerns(assess_design(analyse(rare)))["unsupported"] is True


@pytest.mark.parametrize("covariates", [["age", "region"], ["region", "age"]])
def test_borrowing_the_scorers_models_gives_the_fits_of_a_search_of_its_own(confounded, covariates):
    result = DoseResponse().fit(confounded, dose="dose", outcome="outcome", covariates=covariates).result
    problems, tests = zip(*fold_problems(result.analysis), strict=True)
    borrowed = fold_fits(result, problems, scorer_for(result.analysis.data))
    for fit, own, rows in zip(borrowed, result.estimator.refit(problems, None), tests, strict=True):
        assert not fit.surfaces and own.surfaces
        assert fit.values == pytest.approx(own.values, abs=0.01)
        assert fit.predict(rows) == pytest.approx(own.predict(rows), abs=0.01)


def test_test_mse_is_the_error_on_new_rows(draw, analyse):
    [result] = analyse(draw(1500)).fit(["unadjusted"])
    # Var(Y | T) = 1 + 9 Var(x | T)
    assert assess(result).metrics["test_mse"] == pytest.approx(1 + 9 / 1.25, rel=0.1)


@pytest.mark.parametrize(
    "case", ["tiny", "wide", "few clusters", "weighted", "binary", "three doses", "atoms"]
)
def test_awkward_samples_get_every_metric_and_a_state_that_round_trips(draw, analyse, case):
    sample, rng = draw(150), np.random.default_rng(0)
    sample = {
        "tiny": lambda: draw(30),
        "wide": lambda: Sample.from_arrays(
            rng.normal(size=(100, 110)), sample.dose[:100], sample.outcome[:100]
        ),
        "few clusters": lambda: draw(150, clusters=np.arange(150) % 4),
        "weighted": lambda: draw(150, weights=rng.lognormal(size=150)),
        "binary": lambda: replace(sample, outcome=(sample.outcome > 0).astype(float)),
        "three doses": lambda: replace(sample, dose=np.rint(sample.dose).clip(-1, 1)),
        "atoms": lambda: replace(sample, dose=sample.dose.clip(-0.5, 1)),
    }[case]()
    assessment = assess(analyse(sample).fit(["linear"])[0])
    wanted = {"test_mse", "curve_risk", "curve_risk_se", "gps_log_likelihood", "effective_sample_size"}
    assert wanted <= set(assessment.metrics)
    assert assessment.tables["balance"].select_dtypes("number").abs().max(axis=None) <= 1 + 1e-9
    state = json.loads(json.dumps(assessment.to_state(), allow_nan=False))
    assert Assessment.from_state(state).to_state() == assessment.to_state()
    with pytest.raises(DoselabError, match="format 99"):
        Assessment.from_state(state | {"format_version": 99})
