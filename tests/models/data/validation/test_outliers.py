import numpy as np
import pandas as pd
import pytest

from doselab.models.data.validation import validate_population
from doselab.models.data.validation.outliers import missing_codes, wild

RNG = np.random.default_rng(0)
AGES, BMI = RNG.integers(18, 81, 500).astype(float), RNG.normal(27, 4, 500)


@pytest.mark.parametrize(
    ("values", "added", "codes"),
    [
        (BMI, [9999], (9999,)),
        (BMI, [99.9] * 40, (99.9,)),
        (BMI, [-99, 999, 998], (-99, 998, 999)),
        (AGES, [99] * 15, (99,)),
        (np.tile([1.0, 2, 3, 4, 5], 40), [77, 99], (77, 99)),
        (np.tile([0.0, 1], 40), [99] * 100, (99,)),
        (RNG.lognormal(1, 1.2, 1000), [9999, np.nan], (9999,)),
        (np.tile([19.0, 29, 49], 40), [99] * 30, ()),
        (np.tile([49.0, 59, 69, 79, 89], 40), [99] * 30, ()),
        (RNG.uniform(20, 98, 500).round(2), [99] * 60, ()),
        (RNG.lognormal(3, 0.5, 500).clip(max=90), [99], ()),
        (RNG.lognormal(7, 0.7, 500).clip(max=8000), [9999], ()),
        (np.append(AGES, [95, 96]), [99], ()),
        (BMI, [1234], ()),
    ],
)
def test_a_code_is_missing_only_where_it_stands_alone(values, added, codes):
    assert missing_codes(np.append(values, added)) == codes


@pytest.mark.parametrize("column", ["t", "y", "x"])
def test_a_code_is_missing_in_any_role_unless_the_user_says_otherwise(frame, read, column):
    frame.loc[4, column] = 9999

    def cell(**prepare):
        sample = read(frame, prepare={"wild_values": "keep"} | prepare)
        return {"t": sample.dose, "y": sample.outcome, "x": sample.covariates[:, 0]}[column][4]

    assert np.isnan(cell())
    assert any(f"{column!r} is 9999 in 1 row (row 4)" in note for note in read(frame).notes)
    assert cell(detect_codes=False) == cell(missing_codes={column: []}) == 9999


def test_the_users_codes_hold_among_labels_and_in_a_population(frame, read):
    frame = frame.assign(x=[1, 2, 3, 9] * 15, z=["1", "2", "99"] * 20)
    sample = read(frame, covariates=["x", "z"], categorical=["z"], prepare={"missing_codes": {"X": [9]}})
    assert sample.columns[1].levels == ("1", "2")
    assert np.isnan(sample.covariates).sum(axis=0).tolist() == [15, 20]
    population = validate_population(pd.DataFrame({"x": [9, 1], "z": [2, 99]}), sample)
    np.testing.assert_array_equal(population.covariates, [[np.nan, 1], [1, np.nan]])


@pytest.mark.parametrize(
    ("values", "added", "count"),
    [
        (BMI, [2700], 1),
        (BMI, [-300, 10417, np.nan], 2),
        (BMI, [55], 0),
        (BMI, [2700] * 20, 0),
        (np.zeros(500), [1, 1, 40], 0),
        (np.tile([0.0, 1], 100), [], 0),
    ],
)
def test_few_rows_that_dwarf_the_rest_are_wild(values, added, count):
    assert wild(np.append(values, added)).sum() == count


def test_an_ordinary_long_tail_is_seldom_wild():
    assert (
        np.mean([wild(np.random.default_rng(seed).lognormal(0, 1.3, 1000)).any() for seed in range(200)])
        < 0.05
    )
