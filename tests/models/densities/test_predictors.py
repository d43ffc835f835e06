from dataclasses import replace

import numpy as np
import pytest

from doselab.models.data.nodes import with_atoms
from doselab.models.data.sample import Covariate, Sample
from doselab.models.densities import predictors
from doselab.models.densities.predictors import Predictors
from doselab.models.settings import Settings


@pytest.fixture
def sample():
    """Numbers around two categories of many levels, some of them absent, and one of few."""
    random, rows, levels = np.random.default_rng(0), 700, {1: 60, 3: 3, 5: 45}
    x = random.normal(1e6, 1, (rows, 7))
    for at, count in levels.items():
        x[:, at] = random.integers(min(count, 50), size=rows)
    dose = np.maximum(1 + x[:, 0] - 1e6 + np.cos(x[:, 1]) + random.normal(size=rows), 0)
    columns = tuple(
        Covariate(f"x{at}", tuple(map(str, range(levels[at]))) if at in levels else None) for at in range(7)
    )
    plain = Sample.from_arrays(x, dose, weights=random.uniform(0.5, 2, rows))
    return with_atoms(replace(plain, columns=columns), "auto")


def test_products_equal_those_of_the_standardised_design(sample, monkeypatch):
    monkeypatch.setattr("doselab.models.arrays.BLOCK_ENTRIES", 1)
    x, random = sample.covariates, np.random.default_rng(1)
    parts = [x[:, [0]], x[:, [1]] == range(1, 60), x[:, [2]], x[:, [3]] == range(1, 3), x[:, [4]]]
    parts += [x[:, [5]] == range(1, 45), x[:, [6]]]
    np.testing.assert_array_equal(sample.design, np.hstack(parts))
    design = np.hstack([parts[at] for at in (0, 2, 3, 4, 6, 1, 5)])
    design -= np.average(design, 0, sample.weights)
    spread = np.sqrt(np.average(design**2, 0, sample.weights))
    full = np.column_stack([np.ones(len(x)), design / np.where(spread > 0, spread, 1)])
    plain, signed = Predictors.plain(sample), random.normal(size=len(x))
    matrix, coefficients = plain(sample), random.normal(size=full.shape[1])
    assert matrix.indicators is not None
    np.testing.assert_allclose(matrix.times(coefficients), full @ coefficients, atol=1e-6)
    np.testing.assert_allclose(plain.index(sample, coefficients), full @ coefficients, atol=1e-6)
    np.testing.assert_allclose(matrix.sums(signed), signed @ full, atol=1e-6)
    np.testing.assert_allclose(matrix.gram(signed), (full.T * signed) @ full, atol=1e-6)
    assert matrix.rank() == np.linalg.matrix_rank(full)


@pytest.mark.parametrize("name", ["normal", "gamma", "tobit"])
def test_a_sparse_category_gives_the_density_of_a_dense_one(sample, name, monkeypatch):
    def gps():
        return Settings(density=name).make_density().fit(sample, 0).refit(sample.take(slice(500))).at(sample)

    sparse = gps()
    monkeypatch.setattr(predictors, "DENSE_LEVELS", 100)
    np.testing.assert_allclose(sparse, gps(), rtol=1e-6)


@pytest.mark.parametrize("name", ["normal", "gamma", "tobit"])
def test_a_refit_keeps_no_trace_of_where_it_started(sample, name):
    fitted = Settings(density=name).make_density().fit(sample, 0)
    rows, others = sample.take(slice(350)), sample.take(slice(350, None))
    np.testing.assert_allclose(
        fitted.refit(rows).at(sample), fitted.refit(others).refit(rows).at(sample), rtol=1e-5
    )
