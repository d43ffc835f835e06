import numpy as np
import pandas as pd
import pytest

from doselab.models.data.validation import limits

RANDOM = np.random.default_rng


@pytest.mark.parametrize(
    ("change", "roles", "expected"),
    [
        ({"t": [0, 5] * 30}, {}, "only two values, 0 and 5"),
        ({"t": [True, False] * 30}, {}, "only two values"),
        ({"t": 3}, {}, "is 3 in every row"),
        ({"y": 1}, {}, "the same in every row"),
        ({"y": [np.nan] * 45 + list(range(15))}, {}, "Too few rows: the table has 15 to use, of 60"),
        ({"y": ["died", "alive"] * 30}, {}, "as 0 and 1"),
        ({"g": list("abc") * 20}, {"cluster": "g"}, "Too few clusters: 'g' has 3"),
        ({"g": [np.nan, *range(59)]}, {"cluster": "g"}, "A cluster cannot be missing"),
        ({"w": [1, -2] + [1] * 58}, {"weights": "w"}, "'w' holds -2 in row 1"),
        ({"w": [np.nan] + [1] * 59}, {"weights": "w"}, "A weight cannot be missing"),
        ({"w": [1e6] + [1] * 59}, {"weights": "w"}, "leave too few rows"),
        ({"w": [9999] + [1, 2] * 29 + [1]}, {"weights": "w"}, "or a code for missing"),
        ({"w": 0}, {"weights": "w"}, "Too few rows"),
        ({"x": [f"P{n}" for n in range(60)]}, {}, "like an id"),
        ({"x": ["01/02/2020", "03/04/2020"] * 30}, {}, "--prepare date_order=dmy"),
        ({}, {"numeric": ["x"], "categorical": ["x"]}, "both categorical and numeric"),
        ({}, {"numeric": ["y"]}, "declared numeric but is no covariate"),
        ({}, {"prepare": {"missing_codes": {"xx": [9]}}}, "Unknown column 'xx'"),
        ({"x": np.nan}, {}, "has no values"),
        ({"x": [[1], [2]] * 30}, {"categorical": ["x"]}, "a single number or label"),
        ({"x": lambda rows: rows.y}, {}, "a copy of the outcome"),
    ],
)
def test_refusals_give_the_reason(frame, refusal, change, roles, expected):
    assert expected in refusal(frame.assign(**change), **roles)


def test_a_total_row_is_refused(frame, refusal):
    frame.loc[60] = frame.sum()
    assert "total row" in refusal(frame)
    frame = frame[:60].abs()
    frame.loc[60] = [frame.t.mean(), frame.y.sum().round(1), np.nan]
    assert "'y' is the sum" in refusal(frame)


@pytest.mark.parametrize(
    ("dose", "expected"),
    [
        (lambda rows: 2 * rows.x - rows.z + 1e3, "linear combination of 'x', 'z'"),
        (lambda rows: rows.x + 3 * (rows.site == "b"), "linear combination of 'x', 'site'"),
        (lambda rows: np.exp(-rows.x), "function of 'x'"),
        (lambda rows: np.digitize(rows.x, [-0.5, 0.5]), "function of 'x'"),
        (lambda rows: rows.site.map({"a": 5, "b": 1, "c": 9}), "within each level of 'site'"),
    ],
)
@pytest.mark.parametrize("rows", [60, 3000])
def test_a_dose_that_the_covariates_determine_is_refused(refusal, read, dose, expected, rows):
    frame = pd.DataFrame(RANDOM(1).normal(size=(rows, 4)), columns=["y", "x", "z", "other"])
    frame = frame.assign(site=list("abc") * (rows // 3), t=dose)
    covariates = ["x", "z", "other", "site"]
    assert expected in refusal(frame, covariates=covariates)
    frame["t"] += RANDOM(2).normal(size=rows) * 0.05
    assert len(read(frame, covariates=covariates)) == rows


@pytest.mark.parametrize(("columns", "copies"), [(38, 1), (39, 1), (100, 1), (100, 3)])
def test_covariates_that_outnumber_the_rows_determine_nothing(read, columns, copies):
    frame = pd.DataFrame(RANDOM(3).normal(size=(40, columns + 2)))
    frame.columns = ["t", "y", *(f"x{n}" for n in range(columns))]
    assert read(pd.concat([frame] * copies), covariates=["x*"]).covariates.shape == (40 * copies, columns)


def test_a_dose_set_by_group_is_noted_until_the_cluster_is_declared(frame, read):
    assert read(frame.assign(t=frame.t.round())).notes == ()
    market = np.arange(60) // 4
    frame = frame.assign(market=market, t=frame.t.to_numpy()[market], x=frame.x.to_numpy()[market])
    assert "declare the group as the cluster" in read(frame).notes[0]
    assert read(frame, cluster="market").notes == ()


def test_the_limits_leave_room_for_a_million_rows():
    assert limits.MAX_ROWS > 10**7 and limits.MAX_CELLS > 10**6 * 400


def test_too_many_levels_are_refused(refusal):
    frame = pd.DataFrame(RANDOM(4).normal(size=(12_000, 2)), columns=["t", "y"])
    frame["x"] = frame["z"] = np.arange(12_000) % 5_001
    assert "5,001 levels" in refusal(frame, covariates=["x", "z"], categorical=["x", "z"])


def test_too_many_rows_are_refused_before_any_is_read(refusal):
    cells = np.broadcast_to(0.0, (limits.MAX_ROWS + 1, 3))
    assert "20,000,000 rows" in refusal(pd.DataFrame(cells, columns=list("tyx"), copy=False))
