import numpy as np
import pytest

from doselab.models.data.preparation import Preparation
from doselab.models.designs import make_design
from doselab.pipelines.simulate.config import make_study_config

ENTRIES = [
    entry
    for config in ("benchmark_tables", "benchmark_tables_held_out")
    for entry in make_study_config(config, {}).designs
    if "effect" in entry.grid
]


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.name or entry.design)
def test_without_an_effect_the_curve_is_flat_at_the_mean_outcome(entry):
    design = make_design(entry.design, entry.parameters | {"effect": 0, "rows": 1000})
    tables = [design.table(np.random.default_rng(seed)) for seed in range(20)]
    means = np.array(
        [np.average(table.outcome, weights=table.get(design.roles.get("weights"))) for table in tables]
    )
    truth = design.curve(np.quantile(tables[0].dose, [0.1, 0.5, 0.9]))
    np.testing.assert_allclose(truth, truth[0])
    assert means.mean() == pytest.approx(truth[0], abs=4 * means.std() / np.sqrt(20))
    np.testing.assert_equal(design.draw(3).sample.covariates, design.draw(3).sample.covariates)


@pytest.mark.parametrize("form", ["linear", "curved", "binary", "count"])
def test_the_curve_agrees_with_an_intervention(form):
    design = make_design("store_ids", {"form": form, "groups": 100_000})
    risks = design.people(np.random.default_rng(1), 100_000).risk.to_numpy()
    means = design.mean(1.0, risks)
    assert design.curve([1.0])[0] == pytest.approx(means.mean(), abs=5 * means.std() / np.sqrt(50_000))


def test_a_study_reads_the_table_under_its_own_choices_and_can_have_it_whole():
    draw = make_design("covariate_gaps").draw(0)
    assert draw.sample.has_gaps and not draw.read(Preparation(missing_covariates="indicator")).has_gaps
    whole = make_design("covariate_gaps", {"damaged": False}).draw(0).sample
    assert not whole.has_gaps and (whole.outcome == draw.sample.outcome).all()
