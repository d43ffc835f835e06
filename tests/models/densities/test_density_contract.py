"""What every density in the table must do."""

from dataclasses import replace

import numpy as np
import pytest

from doselab.models.data.nodes import with_atoms
from doselab.models.data.sample import Sample
from doselab.models.densities import DENSITIES
from doselab.models.options import build

LIMITS = {"no atom": (-np.inf, np.inf), "a floor": (3.5, np.inf), "a floor and a cap": (3.5, 6.5)}


def draw(limits, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(400, 2))
    dose = np.clip(np.exp(1.6 + 0.15 * x[:, 0] + 0.2 * rng.normal(size=400)), *limits)
    return with_atoms(Sample.from_arrays(x, dose, weights=rng.uniform(0.5, 2, 400)), "auto")


def family(name):
    return build("density", DENSITIES, name, {"restarts": 1} if name == "kde" else {})


@pytest.fixture(scope="module", params=[(name, case) for name in DENSITIES for case in LIMITS], ids=", ".join)
def case(request):
    name, limits = request.param[0], LIMITS[request.param[1]]
    sample = draw(limits, 0)
    assert sample.atoms == tuple(limit for limit in limits if np.isfinite(limit))
    return (
        name,
        sample,
        family(name).fit(sample, 0),
        replace(draw(limits, 1), atoms=sample.atoms).take(slice(20)),
    )


def test_it_integrates_to_one_with_its_masses_and_leaks_nothing(case):
    _, sample, density, new = case
    low, high = [*sample.atoms, 40.0][:2] if sample.atoms else (-30.0, 40.0)
    edges = low + (high - low) * np.linspace(0, 1, 8001) ** 2
    smooth = density.matrix((edges[1:] + edges[:-1]) / 2, new) @ np.diff(edges)
    masses = density.matrix(np.array(sample.atoms), new).sum(axis=1) if sample.atoms else 0
    np.testing.assert_allclose(smooth + masses, 1, atol=3e-3)
    if sample.atoms:
        assert density.matrix(np.array([low - 0.01]), new).max() < 1e-30


def test_rows_and_matrix_agree_and_are_positive(case):
    *_, density, new = case
    assert (density.at(new) > 0).all()
    np.testing.assert_allclose(density.at(new), np.diag(density.matrix(new.dose, new)), rtol=1e-3)


def test_a_rescaled_dose_rescales_the_density_and_keeps_the_masses(case):
    name, sample, density, new = case

    def rescaled(rows):
        return replace(rows, dose=rows.dose * 128, atoms=tuple(atom * 128 for atom in rows.atoms))

    expected = density.at(new) / np.where(new.on_atom, 1, 128)
    np.testing.assert_allclose(family(name).fit(rescaled(sample), 0).at(rescaled(new)), expected, rtol=1e-3)


def test_a_refit_follows_its_own_rows(case):
    _, sample, density, new = case
    high = np.array([6.0])
    refitted = density.refit(sample.take(sample.dose > np.quantile(sample.dose, 0.4)))
    assert refitted.matrix(high, new).mean() > density.matrix(high, new).mean()
