from dataclasses import replace

import numpy as np
import pytest

from doselab.models.diagnostics.digest import data_digest
from doselab.models.diagnostics.held_out import partition
from tests.samples import sample_of

ROLES = {
    "dose": "dose",
    "outcome": "outcome",
    "covariates": ["age", "region"],
    "weights": "weight",
    "cluster": "town",
}


@pytest.fixture
def table(confounded):
    return confounded.assign(weight=np.exp(confounded["noise"] / 3), town=np.arange(400) // 5)


def test_order_of_rows_and_covariates_and_scale_of_weights_do_not_count(table):
    shuffled = table.sample(frac=1, random_state=0).assign(weight=lambda rows: 7 * rows["weight"])
    first, second = (
        sample_of(table, **ROLES),
        sample_of(shuffled, **ROLES | {"covariates": ["region", "age"]}),
    )
    assert data_digest(first) == data_digest(second) == data_digest(replace(first, atoms=(0.0,)))
    blocks = [dict(zip(each.dose, partition(each).block_of(each), strict=True)) for each in (first, second)]
    assert blocks[0] == blocks[1]


@pytest.mark.parametrize("column", ["dose", "outcome", "age", "region", "weight", "town"])
def test_one_changed_cell_counts(table, column):
    changed = table.copy()
    changed.loc[0, column] = table.loc[table[column] != table.loc[0, column], column].iloc[-1]
    assert data_digest(sample_of(changed, **ROLES)) != data_digest(sample_of(table, **ROLES))


def test_roles_count(table):
    changes = [{}, {"dose": "outcome", "outcome": "dose"}, {"covariates": ["age"]}, {"cluster": None}]
    assert len({data_digest(sample_of(table, **ROLES | change)) for change in changes}) == len(changes)


def test_blocks_keep_clusters_whole_and_are_even(table):
    sample = sample_of(table, **ROLES)
    blocks = partition(sample).block_of(sample)
    assert len(set(zip(sample.clusters, blocks, strict=True))) == sample.cluster_count
    assert np.bincount(blocks).tolist() == [20] * 20
