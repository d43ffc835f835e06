"""A new run is ranked against stored ones with its data digest and scorer version. Neither may drift."""

import numpy as np
import pandas as pd
import pytest

from doselab.models.diagnostics import scorer
from doselab.models.diagnostics.digest import data_digest
from tests.samples import sample_of

# By the scorer's version. An entry is added, and never edited.
BLOCK_LOSSES = {
    "1": [
        *(-0.039029, 0.1239927, 0.0690282, 0.0597675, -0.086806),
        *(-0.0563343, 0.1816319, 0.0888916, -0.1757098, -0.1045538),
        *(-0.0968283, 0.1233396, 0.0026459, 0.0596115, -0.0521544),
        *(-0.0278395, 0.0329462, -0.0383238, 0.0732436, 0.0013843),
    ],
    "3": [
        *(-0.0291806, 0.1217456, 0.069105, 0.0598562, -0.0868185),
        *(-0.0627024, 0.1812137, 0.0883463, -0.1763916, -0.1056298),
        *(-0.1061372, 0.1229171, 0.0030792, 0.0602945, -0.0513379),
        *(-0.0308075, 0.0313756, -0.0383587, 0.0734155, 0.0032654),
    ],
    "4": [
        *(-0.0331774, 0.1350298, 0.0529285, 0.0530005, -0.126343),
        *(-0.0398369, 0.1833698, 0.0876623, -0.1563169, -0.0917021),
        *(-0.1041943, 0.1412844, 0.0050799, 0.0427593, -0.0032479),
        *(-0.036552, 0.0383744, -0.0396048, 0.1048241, 0.0012881),
    ],
}
BLOCK_LOSSES["2"] = BLOCK_LOSSES["1"]  # it differs only with gaps, groups, a heaped dose or a log link
# Another BLAS kernel moves a loss by 1e-14, and a 2% change to a constant of the ridge by 1e-5 or more.
TOLERANCE = 1e-6


@pytest.fixture(scope="module")
def sample():
    """With a category, weights, clusters, a bend and an interaction."""
    rng = np.random.default_rng(0)
    x, z, region = rng.normal(size=600), rng.normal(size=600), rng.integers(3, size=600)
    dose = 0.5 * x + 0.3 * region + rng.normal(size=600)
    outcome = np.sin(2 * dose) + dose * z + x**2 + region + rng.normal(size=600)
    numbers = {"t": dose, "y": outcome, "x": x, "z": z, "w": rng.uniform(0.5, 2, size=600)}
    labels = {"region": np.array(["north", "south", "west"])[region], "store": np.arange(600) // 4}
    table = pd.DataFrame(numbers | labels).round(3)
    return sample_of(
        table, dose="t", outcome="y", covariates=["x", "z", "region"], weights="w", cluster="store"
    )


def test_the_same_table_keeps_its_digest(sample):
    assert data_digest(sample) == "bdbd4d78a5a31d10"


def test_the_scorer_changes_only_with_its_version(sample):
    fitted = scorer.scorer_for(sample)
    losses = fitted.block_losses([np.sin(2 * fitted.doses) + 2] * len(fitted.references))
    found = losses.round(7).tolist()
    assert scorer.VERSION in BLOCK_LOSSES, f"Add version {scorer.VERSION!r} to BLOCK_LOSSES: {found}"
    assert found == pytest.approx(BLOCK_LOSSES[scorer.VERSION], abs=TOLERANCE), (
        "The scores have changed, so new runs would be ranked against stored ones on another scale. "
        "Raise VERSION in models/diagnostics/scorer.py, and add its losses here."
    )
