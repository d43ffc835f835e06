"""A user's scikit-learn model as the outcome model, from Python, flags and configs."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.special import expit
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.cluster import KMeans
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures

import doselab
from doselab import DoseResponse, InputError
from doselab.cli import main
from doselab.tracking.runs.queries import find_fits, load_curve
from doselab.tracking.store.connection import connect

ROLES = {"dose": "dose", "outcome": "outcome", "covariates": ["age", "noise", "region"]}


def fit(frame, learner, **roles):
    return DoseResponse(learner=learner, density="normal").fit(frame, **ROLES | roles)


def test_the_learner_says_how_rows_differ(confounded):
    frame = confounded.assign(outcome=confounded.outcome + 3 * confounded.dose * confounded.noise)
    learner = make_pipeline(PolynomialFeatures(), LinearRegression())
    good, blind = fit(frame, learner), fit(frame, DummyRegressor())
    assert not hasattr(learner[-1], "coef_")
    assert good.for_population(frame.assign(noise=1.0)).contrast(1, 0).estimate.item() == pytest.approx(
        5, abs=0.2
    )
    assert good.diagnostics().metrics["test_mse"] < 1.3 < 5 < blind.diagnostics().metrics["test_mse"]


@pytest.mark.parametrize("learner", [KNeighborsRegressor(1), DummyRegressor()], ids=repr)
def test_a_learner_that_memorises_or_ignores_the_rows_leaves_the_curve_right(confounded, learner):
    slope = fit(confounded, learner).average_slope().iloc[0]
    assert 1.6 < slope.lower < 2 < slope.upper < 2.4


def test_a_classifier_gives_a_risk_curve():
    rng = np.random.default_rng(0)
    age = rng.normal(size=3000)
    frame = pd.DataFrame({"age": age, "dose": 0.5 * age + rng.normal(size=3000)})
    frame["outcome"] = np.where(rng.random(3000) < expit(frame.dose + 2 * age), "yes", "no")
    curve = fit(frame, LogisticRegression(), covariates=["age"]).curve([-1, 0, 1])
    assert curve.estimate.tolist() == pytest.approx([expit(t + 2 * age).mean() for t in (-1, 0, 1)], abs=0.03)


def test_a_recorded_object_reruns_from_its_config_and_its_flag(confounded, store):
    confounded.to_csv("t.csv", index=False)
    model = fit(pd.read_csv("t.csv"), make_pipeline(PolynomialFeatures(), ExtraTreesRegressor(5)))
    config = connect().download_artifacts(doselab.record(model, data="t.csv"), "config.yaml")
    steps = yaml.safe_load(Path(config).read_text("utf-8"))["options"]["dr"]["learner"]["steps"]
    assert steps[1][1] == {"class": "sklearn.ensemble.ExtraTreesRegressor", "n_estimators": 5}
    main(["fit", "--config", config, "--experiment", "again"])
    main(["fit", "--config", config, "--experiment", "flag", "--learner", "sklearn.linear_model.Ridge"])
    for experiment, expected in (("again", model), ("flag", fit(pd.read_csv("t.csv"), Ridge()))):
        [run] = find_fits(experiment=experiment)
        np.testing.assert_allclose(load_curve(run.id).estimates, expected.result.curve.estimates)


def test_an_object_that_text_cannot_describe_is_recorded_as_custom(confounded):
    model = fit(confounded, make_pipeline(FunctionTransformer(lambda x: x), Ridge()))
    assert model.result.estimator.model_dump(mode="json")["learner"] == "custom"


class Broken(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        return self

    def predict(self, X):
        return np.full(len(X), np.nan)


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        ("sklearn.ensemble.Forest", "Cannot make the learner 'sklearn.ensemble.Forest'"),
        ({"class": "sklearn.linear_model.Ridge", "depth": 3}, "depth"),
        ({"class": "pathlib.Path"}, "not a scikit-learn model"),
        ("custom", "is a Python object"),
        (KMeans(), "is neither"),
        (Ridge(alpha=-1), "Ridge could not be fitted: The 'alpha' parameter"),
        (LogisticRegression(), "'outcome' is not yes/no"),
        (Broken(), "not finite"),
    ],
    ids=range(8),
)
def test_a_bad_learner_is_named(confounded, learner, message):
    with pytest.raises(InputError, match=message):
        fit(confounded, learner)


def test_only_dr_takes_a_learner():
    with pytest.raises(InputError, match="not among the estimators"):
        DoseResponse(estimator="ipw", learner=Ridge())
