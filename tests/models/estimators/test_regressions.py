"""`linear` and `ipw` against independent answers."""

import numpy as np
import pytest
from causaldata import nhefs
from scipy.stats import norm

from doselab import DoseResponse


def test_ipw_gives_the_published_nhefs_coefficients():
    """Hernán and Robins, Causal Inference: What If, Program 12.4."""
    frame = nhefs.load_pandas().data.query("smokeintensity <= 25").dropna(subset="wt82")
    categories, numbers = (
        ["sex", "race", "education", "exercise", "active"],
        ["age", "smokeintensity", "smokeyrs", "wt71"],
    )
    squares = {f"{name}_squared": frame[name].astype(float) ** 2 for name in numbers}
    options = {"normal": {"variance": "unbiased"}, "ipw": {"basis": "polynomial", "degree": 2}}
    model = DoseResponse(estimator="ipw", density="normal", options=options, intervals=False).fit(
        frame.assign(**squares),
        dose="smkintensity82_71",
        outcome="wt82_71",
        covariates=[*categories, *numbers, *squares],
        categorical=categories,
    )
    curve = model.curve([-10, 0, 10])
    assert np.polyfit(curve["dose"], curve["estimate"], 2)[::-1].round(5).tolist() == [
        2.00452,
        -0.10899,
        0.00269,
    ]


def test_linear_equals_a_slow_obvious_implementation(confounded):
    model = DoseResponse(estimator="linear", density="normal", intervals=False)
    curve = model.fit(confounded, dose="dose", outcome="outcome", covariates=["age", "noise"]).curve()

    t, x = confounded["dose"].to_numpy(), np.column_stack([np.ones(400), confounded[["age", "noise"]]])
    means = x @ np.linalg.lstsq(x, t)[0]
    sigma = np.std(t - means)

    def features(dose, mean):
        r = norm.pdf(dose, mean, sigma)
        return [1, dose, dose**2, r, r**2, dose * r]

    alpha = np.linalg.lstsq([features(*row) for row in zip(t, means, strict=True)], confounded["outcome"])[0]
    for dose, estimate in curve[["dose", "estimate"]].to_numpy()[::10]:
        assert estimate == pytest.approx(np.mean([alpha @ features(dose, mean) for mean in means]), abs=1e-6)


def test_resampled_errors_match_the_sandwich_formula(confounded):
    options = {"unadjusted": {"basis": "polynomial", "degree": 1}}
    model = DoseResponse(estimator="unadjusted", density="normal", options=options, resamples=1000)
    slope = model.fit(confounded, dose="dose", outcome="outcome", covariates=["age"]).slope([0.0])
    t, y = (
        confounded["dose"] - confounded["dose"].mean(),
        confounded["outcome"] - confounded["outcome"].mean(),
    )
    beta = t @ y / (t @ t)
    assert slope["estimate"].item() == pytest.approx(beta)
    assert slope["std_error"].item() == pytest.approx(np.linalg.norm(t * (y - beta * t)) / (t @ t), rel=0.08)
