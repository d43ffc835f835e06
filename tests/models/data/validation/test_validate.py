import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doselab.models.data.validation import validate_population
from doselab.models.errors import InputError

INDICATOR = {"missing_covariates": "indicator"}


@pytest.mark.parametrize(
    "dtype",
    ["int8", "uint64", "Int64", "Float32", "int64[pyarrow]", "object", "str", "Sparse[int]", "category"],
)
def test_every_type_gives_the_same_numbers(frame, read, dtype):
    whole = (frame * 3 + 20).round().astype(int)
    sample = read(whole.astype({"t": dtype, "y": dtype}))
    assert (sample.dose == whole.t).all() and (sample.outcome == whole.y).all()


@pytest.mark.parametrize("dtype", [bool, "boolean", object, "str", "category"])
def test_a_yes_no_outcome(frame, read, dtype):
    sample = read(frame.assign(y=(frame.y > 0).astype(dtype)))
    assert sample.binary_outcome and (sample.outcome == (frame.y > 0)).all()


def test_single_precision_doses_are_as_typed(frame, read):
    assert set(read(frame.assign(t=np.float32([0.1, 0.2, 0.7] * 20))).dose) == {0.1, 0.2, 0.7}


def test_rows_without_dose_outcome_or_weight_can_be_dropped_and_counted(frame, read):
    frame = frame.assign(w=2.0).astype({"y": object, "x": object})
    frame.loc[0, ["t", "w", "x"]] = [np.nan, np.nan, "never read"]
    frame.loc[1, "y"], frame.loc[2, "w"] = "n/a", 0
    before = frame.copy()
    sample = read(frame, weights="w", prepare={"missing_outcomes": "drop"})
    assert sample.dropped_rows == 3 and (sample.dose == frame.t[3:]).all() and (sample.weights == 1).all()
    assert "Dropped 2 rows" in sample.notes[0]
    assert "1 row of zero weight" in sample.notes[1]
    pd.testing.assert_frame_equal(frame, before)


def test_a_row_without_an_outcome_stays_unless_it_stands_for_nobody(frame, read):
    frame = frame.assign(w=2.0, g=np.arange(60) // 2)
    frame.loc[:3, "y"] = np.nan
    frame.loc[0, "w"], frame.loc[1, "g"], frame.loc[2, "x"] = np.nan, np.nan, np.nan
    sample = read(frame, weights="w", cluster="g")
    assert (sample.dropped_rows, len(sample), len(sample.observed_rows())) == (3, 57, 56)
    assert "'y' is missing in 1 row (row 3). Those rows stay in the population" in sample.notes[1]


@pytest.mark.parametrize("tiny", [1e-300, 1e-12, 1e-5])
def test_weights_near_zero_act_as_zero(frame, read, tiny):
    first = np.arange(60) < 40
    nearly, exactly = (read(frame.assign(w=np.where(first, 3, w)), weights="w") for w in (tiny, 0))
    assert nearly.dropped_rows == 20 and (nearly.dose == exactly.dose).all()
    assert len(read(frame.assign(w=np.where(first, 3, 0.01)), weights="w")) == 60


def test_gaps_in_numbers_and_categories_are_left_for_imputation(frame, read):
    frame = frame.assign(x=["n/a", *map(str, range(59))], site=[None, "NA", "b", "b "] * 15)
    sample = read(frame, covariates=["x", "site"])
    assert sample.columns[1].levels == ("NA", "b")
    np.testing.assert_array_equal(sample.covariates[:3], [[np.nan, np.nan], [0, 0], [1, 1]])
    assert "imputed" in sample.notes[-1]


def test_dates_become_a_trend_and_seasons_in_the_sample_and_a_population(frame, read):
    dates = pd.date_range("2020-01-06", periods=60, freq="14D")
    stored, typed = (read(frame.assign(x=each)) for each in (dates, dates.strftime("%d/%m/%Y")))
    assert [column.name for column in stored.columns[:3]] == ["x (trend)", "x (year sin)", "x (year cos)"]
    np.testing.assert_array_equal(stored.covariates, typed.covariates)
    population = validate_population(pd.DataFrame({"x": ["2020-02-03"]}), typed)
    np.testing.assert_array_equal(population.covariates[0], stored.covariates[2])
    assert len(read(frame.assign(x=dates[:3].repeat(20)), categorical=["x"]).columns[0].levels) == 3


def test_notes_never_quote_the_users_index(frame, read):
    frame.loc[0, "t"] = np.nan
    assert "4711" not in " ".join(read(frame.set_axis(list(np.arange(60) ** 2 + 4711))).notes)


def test_gaps_can_get_a_median_and_an_indicator(frame, read):
    frame = frame.assign(x=["n/a", *map(str, range(59))], site=[None, "NA", "b", "b "] * 15)
    sample = read(frame, covariates=["x", "site"], prepare=INDICATOR)
    assert [column.name for column in sample.columns] == ["x", "site", "x (missing)"]
    assert sample.columns[1].levels == ("NA", "b", "(missing)")
    assert sample.covariates[:4].tolist() == [[29, 2, 1], [0, 0, 0], [1, 1, 0], [2, 1, 0]]
    assert "'x' in 1 row (row 0)" in sample.notes[-1]


def test_the_median_is_that_of_repeated_rows(frame, read):
    frame = frame.assign(w=np.where(frame.x > 0, 3, 1))
    frame.loc[0, "x"] = np.nan
    repeated = frame.loc[frame.index.repeat(frame.w)]
    weighted = read(frame, weights="w", prepare=INDICATOR)
    assert weighted.covariates[0, 0] == read(repeated, prepare=INDICATOR).covariates[0, 0]


def test_levels_do_not_depend_on_how_they_are_stored(frame, read):
    for values in (
        [10, 2, 1],
        [10.0, 2.0, 1.0],
        ["10", " 2", "1.0"],
        pd.Categorical([10, 2, 1], [7, 10, 2, 1]),
    ):
        sample = read(frame.assign(x=pd.Series(values).take([0, 1, 2] * 20).array), categorical=["x"])
        assert sample.columns[0].levels == ("1", "2", "10")
        assert sample.covariates[:3, 0].tolist() == [2, 1, 0]


def test_text_is_announced_as_a_category(frame, read):
    sample = read(frame.assign(x=["18-24", "25-64", "65+", "AA", "aa"] * 12))
    assert sample.roles.categorical == ("x",)
    assert "'x' (5)" in sample.notes[0] and "kept apart" in sample.notes[1]


def test_long_cluster_ids_stay_apart(frame, read):
    ids = 2**62 + np.arange(60) // 2
    assert read(frame.assign(g=ids), cluster="g").cluster_count == 30
    assert read(frame.assign(g=ids.astype(str)), cluster="g").cluster_count == 30


def test_no_outcome_is_needed(frame, read):
    assert np.isnan(read(frame.drop(columns="y"), outcome=None).outcome).all()


@pytest.mark.parametrize("prepare", [{}, INDICATOR])
def test_a_population_is_encoded_like_the_sample(frame, read, prepare):
    frame = frame.assign(site=list("abc") * 20, w=np.arange(60) % 4 + 1)
    frame.loc[5, "x"] = np.nan
    sample = read(frame, covariates=["x", "site"], weights="w", prepare=prepare)
    population = validate_population(frame.loc[[5, 2], ["site", "x", "w"]].rename(columns=str.upper), sample)
    np.testing.assert_array_equal(population.covariates, sample.covariates[[5, 2]])
    assert population.weights.tolist() == [0.8, 1.2] and np.isnan(population.dose).all()
    with pytest.raises(InputError, match="'site' holds 'd' in row 0"):
        validate_population(frame.assign(site="d"), sample)


CELLS = st.one_of(
    st.none(), st.floats(), st.integers(), st.booleans(), st.text(max_size=5), st.text("01.,-e $", max_size=6)
)


@settings(derandomize=True, database=None, deadline=None, max_examples=120)
@given(st.lists(st.tuples(st.integers(0, 29), st.sampled_from("tyxwgs"), CELLS), max_size=4))
def test_any_cell_gives_a_sound_sample_or_an_input_error(read, edits):
    frame = pd.DataFrame(np.random.default_rng(5).uniform(1, 2, (30, 4)), columns=list("tyxw"))
    frame = frame.assign(g=np.arange(30) // 2, s=list("abc") * 10).astype(object)
    for row, column, cell in edits:
        frame.loc[row, column] = cell
    try:
        sample = read(frame, covariates=["x", "s"], weights="w", cluster="g")
    except InputError as error:
        assert any(repr(column) in str(error) for _, column, _ in edits)
        return
    assert len(sample) + len(sample.wild_rows) + sample.dropped_rows == 30
    assert sample.columns[0].levels is None and (sample.weights > 0).all()
    cells = np.column_stack([sample.dose, sample.outcome, sample.covariates])
    assert not np.isinf(cells).any() and np.isnan(cells).sum() <= len(edits)
    assert np.isin(frame.t.drop([row for row, _, _ in edits]).astype(float), sample.dose).all()
