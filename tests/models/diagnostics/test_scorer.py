from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from doselab.models.diagnostics import held_out
from doselab.models.diagnostics.checks import curve_risk
from doselab.models.diagnostics.ranking import Entry, rank
from doselab.models.diagnostics.scorer import scorer_for
from doselab.models.errors import InputError
from doselab.models.estimators.weighting.unadjusted import Unadjusted
from doselab.models.learners import outcome
from doselab.pipelines.report.concerns import assess


@pytest.fixture(scope="module")
def sample(draw):
    return draw(2000)


def risk(scorer, curve):
    return scorer.block_losses([curve(scorer.doses)] * 5).mean()


def test_differences_in_risk_are_differences_in_squared_error(sample):
    scorer, level = scorer_for(sample), 1 + 3 * sample.covariates[:, 0].mean()
    assert scorer.doses[[0, -1]] == pytest.approx(np.percentile(sample.dose, [5, 95]), abs=0.02)
    true = risk(scorer, lambda t: level + 2 * t)
    assert abs(true) < 0.02
    assert risk(scorer, lambda t: level + 1 + 2 * t) - true == pytest.approx(1, abs=0.15)
    assert risk(scorer, lambda t: level + 3 * t) - true == pytest.approx(np.mean(scorer.doses**2), rel=0.15)


def test_the_weights_rescue_a_useless_outcome_model(draw, monkeypatch):
    class Nothing:
        def levelled(self, rows):
            return self

        def predict(self, rows):
            return np.zeros(len(rows))

        def matrix(self, doses, rows):
            return np.zeros((len(rows), len(doses)))

    useless = SimpleNamespace(surface=Nothing(), table=SimpleNamespace(forget=lambda: None))
    monkeypatch.setattr(outcome, "fit_outcome", lambda *arguments: useless)
    scorer, slopes = scorer_for(draw(20_000, seed=1)), np.linspace(0, 4, 41)
    risks = [risk(scorer, lambda t, slope=slope: 1 + slope * t) for slope in slopes]
    # The confounded slope is 3.2, and the useless model's own is 0.
    assert slopes[np.argmin(risks)] == pytest.approx(2, abs=0.25)


def test_the_scorer_ignores_the_order_of_rows_and_covariates(draw):
    sample = draw(300, clusters=np.arange(300) // 3)
    shuffled = sample.take(np.random.default_rng(0).permutation(300))
    shuffled = replace(
        shuffled,
        covariates=shuffled.covariates[:, ::-1],
        columns=shuffled.columns[::-1],
        clusters=99 - shuffled.clusters,
    )
    np.testing.assert_allclose(scorer_for(shuffled).corrections, scorer_for(sample).corrections, atol=1e-9)


def test_settings_that_leave_a_curve_alone_leave_its_losses_alone(sample, analyse):
    [first] = analyse(sample).fit(["unadjusted"])
    [second] = analyse(replace(sample), seed=5, density="tobit", atoms=None).fit(["unadjusted"])
    assert len(assess(first).block_losses) == 20
    np.testing.assert_allclose(assess(first).block_losses, assess(second).block_losses)
    assert curve_risk(first) == pytest.approx(np.mean(assess(first).block_losses))


def test_a_confounded_curve_is_worse_and_near_identical_ones_are_tied(sample, analyse):
    results = analyse(sample).fit(["unadjusted", "dr"])
    [again] = analyse(sample, seed=1).fit(["dr"])
    fits = zip(["unadjusted", "dr", "again"], [*results, again], strict=True)
    standings = rank(Entry.of(key, result, assess(result)) for key, result in fits)
    assert {each.key: each.tied for each in standings} == {"dr": True, "again": True, "unadjusted": False}


@pytest.mark.parametrize("settings", [{"trim": {"dose": (20, 80)}}, {"split": {"train": 100}}])
def test_a_run_on_fewer_rows_is_scored_on_all_of_them(sample, analyse, settings):
    whole, part = (analyse(sample, **each).fit(["ipw"])[0] for each in ({}, settings))
    standings = rank(Entry.of(key, fit, assess(fit)) for key, fit in [("part", part), ("whole", whole)])
    assert [(each.key, each.rank) for each in standings] == [("whole", 1), ("part", 2)]


def test_no_refit_sees_the_clusters_it_is_scored_on(draw, analyse, monkeypatch):
    monkeypatch.setattr(held_out, "MAX_ROWS", 200)
    folds = held_out.fold_problems(analyse(draw(clusters=np.arange(600) // 10)))
    assert sum(len(rows) for _, rows in folds) == 200
    assert all(not set(problem.sample.clusters) & set(rows.clusters) for problem, rows in folds)


def test_a_failed_refit_costs_the_rank_and_not_the_curve(sample, analyse):
    class Brittle(Unadjusted):
        def refit(self, problems, hyperparameters):
            raise InputError("Too few rows.")

    assessment = assess(analyse(sample).fit({"brittle": Brittle()})[0])
    assert "curve_risk" not in assessment.metrics and "balance_after" in assessment.metrics
    assert "Too few rows." in next(each.message for each in assessment.concerns if each.code == "unscored")
