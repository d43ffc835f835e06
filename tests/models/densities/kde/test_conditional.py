"""ConditionalKDE as a user meets it."""

import pickle

import numpy as np
import pandas as pd
import pytest

from doselab import ConditionalKDE, DoseResponse, InputError


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"t": rng.normal(size=300), "x*": rng.normal(size=300), 7: rng.choice(list("abc"), 300)})
    X.index = rng.permutation(300) // 2
    return X, np.maximum(X["t"] + 2 * (X[7] == "b") + rng.normal(size=300), 0)


@pytest.fixture(scope="module")
def kde(table):
    return ConditionalKDE(restarts=2).fit(*table)


def test_frames_and_arrays_give_one_density(table, kde):
    X, t = table
    coded = X.replace({7: {"a": 0, "b": 1, "c": 2}}).to_numpy(float)
    from_arrays = ConditionalKDE(restarts=2).fit(coded, t.to_list(), categorical=[2])
    np.testing.assert_allclose(from_arrays.density(t, coded), kde.density(t, X), rtol=1e-6)
    np.testing.assert_array_equal(kde.density(t, X.to_numpy()), kde.density(t, X))
    assert list(kde.bandwidths.index) == ["t_", "t", "x*", "7"]
    assert list(X.columns) == ["t", "x*", 7]


def test_columns_are_found_by_name(table, kde):
    X, t = table
    np.testing.assert_array_equal(kde.density(t, X.iloc[:, ::-1].assign(more=1)), kde.density(t, X))


def test_the_mass_at_zero_is_a_probability(table, kde):
    X, t = table
    assert kde.atoms == (0.0,)
    assert kde.density(0, X).mean() == pytest.approx((t == 0).mean(), abs=0.03)


def test_one_covariate_and_one_row(table):
    X, t = table
    kde = ConditionalKDE(restarts=1).fit(X["t"], t)
    assert kde.density([1.0], [0.5]) == kde.density(1.0, np.array([[0.5]])) > 0


def test_a_row_of_zero_weight_keeps_its_place(table):
    X, t = table
    kept = np.arange(300) % 7 > 0
    gps = ConditionalKDE(restarts=1).fit(X, t, sample_weight=1.0 * kept).leave_out_density()
    np.testing.assert_allclose(
        gps[kept], ConditionalKDE(restarts=1).fit(X[kept], t[kept]).leave_out_density()
    )
    assert np.isnan(gps[~kept]).all()


def test_it_pickles(table, kde):
    X, t = table
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(kde)).density(t, X), kde.density(t, X))


def test_it_serves_as_the_density_of_a_curve(confounded):
    def curve(**settings):
        model = DoseResponse(estimator="ipw", intervals=False, **settings)
        return model.fit(confounded, dose="dose", outcome="outcome", covariates=["age", "region"]).curve()

    by_name = curve(density="kde", options={"kde": {"kernel": "gaussian", "restarts": 1}})
    pd.testing.assert_frame_equal(curve(density=ConditionalKDE(kernel="gaussian", restarts=1)), by_name)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda X, t, kde: ConditionalKDE(kernel="box"), "kernel"),
        (lambda X, t, kde: ConditionalKDE(restarts=0), "restarts"),
        (lambda X, t, kde: ConditionalKDE(bandwidths=[1, np.nan]), "bandwidths"),
        (lambda X, t, kde: ConditionalKDE().density(t, X), "not fitted"),
        (lambda X, t, kde: ConditionalKDE().fit(X, t[:5]), "300 rows"),
        (lambda X, t, kde: ConditionalKDE().fit(X, 0 * t), "t_"),
        (lambda X, t, kde: ConditionalKDE().fit(X, t, categorical=["sex"]), "sex"),
        (lambda X, t, kde: ConditionalKDE().fit(np.ones((3, 3, 3)), t), "shape"),
        (lambda X, t, kde: ConditionalKDE(bandwidths=[1, 1]).fit(X, t), "2 bandwidths for 4"),
        (lambda X, t, kde: ConditionalKDE(bandwidths=[1, 1, 1, 2]).fit(X, t), "category '7'"),
        (lambda X, t, kde: ConditionalKDE(bandwidths=[np.inf, 1, 1, 1]).fit(X, t), "finite"),
        (lambda X, t, kde: ConditionalKDE(bandwidths=[1, 1e-9, 1, 1]).fit(X, t), "too small"),
        (lambda X, t, kde: kde.density(t * np.nan, X), "missing"),
        (lambda X, t, kde: ConditionalKDE().fit(X, t.where(t < 3)), "missing"),
        (lambda X, t, kde: kde.density("high", X), "numbers"),
        (lambda X, t, kde: kde.density(t, np.ones((300, 2))), "2 columns"),
    ],
)
def test_a_mistake_is_named(table, kde, mistake, message):
    with pytest.raises(InputError, match=message):
        mistake(*table, kde)
