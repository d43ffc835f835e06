import numpy as np

from doselab.models.learners import tree_tables
from doselab.models.learners.trees import WORTH_TABLES_ROWS, Trees, cross_fit


def test_tables_predict_exactly_what_lightgbm_does(monkeypatch):
    monkeypatch.setattr(tree_tables, "BLOCK_ROWS", 1000)
    random = np.random.default_rng(0)
    x = np.column_stack([random.normal(size=(600, 3)), random.integers(-1, 2, 600)])
    target = x[:, 0] * x[:, 1] + np.abs(x[:, 3]) + random.normal(0, 0.1, 600)
    trees = Trees(count=30).refit(x, target, np.ones(600))
    [booster] = trees.boosters
    new = random.normal(size=(WORTH_TABLES_ROWS + 1, 4)).round(2)
    # Rows on the thresholds themselves, which single precision rounds either way.
    thresholds = booster.trees_to_dataframe()["threshold"].dropna().to_numpy(float)
    new[: len(thresholds)] = np.where(np.abs(thresholds) > 1e-30, thresholds, 0)[:, None]
    np.testing.assert_array_equal(trees(new), booster.predict(new.astype(np.float32)))


def test_a_tree_with_no_split_is_its_one_value():
    table = tree_tables.TreeTable.of({"leaf_value": 0.25})
    np.testing.assert_array_equal(tree_tables.predict([table, table], np.ones((3, 2))), 0.5)


def test_a_rows_prediction_does_not_depend_on_its_batch():
    random = np.random.default_rng(0)
    x = random.normal(size=(600, 2))
    trees, out_of_fold = cross_fit(x, np.sign(x[:, 0] * x[:, 1]), np.ones(600), np.arange(600) % 5)
    new = random.normal(size=(50_001, 2))
    assert out_of_fold.std() > 0.3
    for rows in (10, WORTH_TABLES_ROWS, 50_000):
        np.testing.assert_allclose(trees(new[:rows])[:10], trees(new)[:10], atol=1e-12)
