import numpy as np
import pandas as pd
import pytest
from scipy import stats

from doselab.models.data.lack_of_fit import LackOfFit
from doselab.models.designs import make_design
from tests.samples import sample_of

ROWS = 3000
ROLES = {"dose": "t", "outcome": "y", "covariates": ["x"]}


def cluster_rate(table_of, samples=20, **roles):
    tables = (table_of(np.random.default_rng(seed)) for seed in range(samples))
    return np.mean([sample_of(table, **ROLES | roles).roles.cluster == "t" for table in tables])


def test_the_lack_of_fit_test_holds_its_level_under_unequal_spreads():
    rng = np.random.default_rng(0)
    values = rng.lognormal(2, 0.7, 1500).round()
    test = LackOfFit(values, rng.normal(size=(1500, 3)))
    p_values = [test(np.log1p(values) + np.sqrt(values) * rng.normal(size=1500)).p_value for _ in range(400)]
    assert 0.01 < np.mean(np.array(p_values) < 0.05) < 0.08


def test_with_equal_spreads_it_is_near_the_textbook_f_test():
    rng = np.random.default_rng(1)
    values, target = (
        np.repeat(np.arange(12.0), 200),
        rng.normal(size=2400) + np.repeat(0.1 * (-1) ** np.arange(12), 200),
    )
    cubic = np.sum((target - np.polyval(np.polyfit(values, target, 3), values)) ** 2)
    within = np.sum((target - target.reshape(12, -1).mean(axis=1).repeat(200)) ** 2)
    p_value = stats.f.sf((cubic - within) / 8 / (within / 2388), 8, 2388)
    assert np.log(LackOfFit(values)(target).p_value) == pytest.approx(np.log(p_value), rel=0.1)


@pytest.mark.parametrize(
    "doses",
    [lambda rng: rng.normal(size=50), lambda rng: rng.normal(0, 5, 50).round(), lambda rng: np.arange(50.0)],
)
def test_a_dose_set_by_group_makes_clusters_unless_turned_off(doses):
    def table(rng):
        group, x = rng.integers(50, size=ROWS), rng.normal(size=ROWS)
        return pd.DataFrame(
            {"x": x, "t": doses(rng)[group], "y": rng.normal(x + rng.normal(0, 0.6, 50)[group])}
        )

    assert cluster_rate(table) >= 0.95
    assert cluster_rate(table, 1, prepare={"detect_clusters": False}) == 0


@pytest.mark.parametrize(
    "curve",
    [np.zeros_like, np.abs, lambda t: 2.0 * (t > 1), lambda t: np.sin(t / 1.5), lambda t: 2.0 * (t == 0)],
    ids=["flat", "kink", "step", "wave", "spike"],
)
def test_a_dose_that_is_merely_rounded_makes_none(curve):
    def table(rng):
        x = rng.normal(size=ROWS)
        t = rng.normal(2 * x, 4).round()
        return pd.DataFrame({"x": x, "t": t, "y": rng.normal(x + curve(t))})

    assert cluster_rate(table) <= 0.05


@pytest.fixture(scope="module")
def stores():
    table = make_design("store_ids").table(np.random.default_rng(0))
    return table.assign(floor_space=table.store * 37 % 101, age=(40 + 10 * table.a).round())


def read_stores(stores, **roles):
    return sample_of(
        stores, dose="dose", outcome="outcome", **{"covariates": ["age", "store", "floor_space"]} | roles
    )


def test_an_id_becomes_a_group_and_the_cluster_while_amounts_stay_amounts(stores):
    sample = read_stores(stores)
    assert (sample.roles.categorical, sample.roles.cluster) == (("store",), "store")
    assert (sample.cluster_count, sample.unit_count) == (50, 50)
    assert "Read as ids of groups, each with a level of its own: 'store' (50)" in sample.notes[0]


def test_a_covariate_that_is_the_cluster_is_a_group_whatever_it_explains(stores):
    assert read_stores(
        stores.assign(ward=np.arange(1000) % 20), covariates=["ward"], cluster="ward"
    ).roles.categorical


@pytest.mark.parametrize(
    "override", [{"numeric": ["store", "floor_space"]}, {"prepare": {"detect_ids": False}}]
)
def test_ids_can_be_kept_as_numbers(stores, override):
    assert read_stores(stores, **override).roles.categorical == ()


@pytest.mark.parametrize("step", [1, 25])
def test_a_markets_own_whole_number_stays_an_amount_though_markets_share_it(step):
    table = make_design("dose_by_group").table(np.random.default_rng(0))
    table["rent"] = (900 + 150 * table.pop("wealth")) // step * step
    assert 15 < table.rent.nunique() < 50
    roles = sample_of(table, dose="dose", outcome="outcome", covariates=["a", "rent"]).roles
    assert (roles.categorical, roles.cluster) == ((), "dose")


def test_many_small_groups_are_found_in_a_large_table():
    rng, group = np.random.default_rng(0), np.repeat(np.arange(100_000), 4)
    dose, shock = rng.normal(size=(2, 100_000))[:, group]
    table = pd.DataFrame({"x": rng.normal(size=400_000), "t": dose, "y": rng.normal(0.5 * shock)})
    assert sample_of(table, **ROLES).cluster_count == 100_000
    assert sample_of(table.assign(x=group, t=rng.normal(dose)), **ROLES).columns[0].absorbed
