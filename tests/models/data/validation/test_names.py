import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doselab.models.data.validation.names import Header, fold, split_names

HEADER = Header(
    ["Age", "income, net", "x1", "X2", "x*y", "x[1]", "price [usd] 1", "durée", "年齢", "a b", ""]
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" AGE , a_b,", ["Age", "a b"]),
        ("age,income, net,年齢", ["Age", "income, net", "年齢"]),
        ('"income, net",age', ["income, net", "Age"]),
        ('["income, net", "x1"]', ["income, net", "x1"]),
        ("AB,x_1", ["a b", "x1"]),
        ("x?,x1", ["x1"]),
        ("x*y", ["x*y"]),
        ("x[1]", ["x[1]"]),
        ("x[12]", ["x1"]),
        ("price [usd]*", ["price [usd] 1"]),
        ("dure\u0301e", ["durée"]),
    ],
)
def test_typed_names_find_their_columns(text, expected):
    assert list(HEADER.resolve(split_names(text))) == expected


def test_columns_that_exist_alone_are_not_joined():
    header = Header(["a", "b", "a,b"])
    assert header.resolve(split_names("a,b")) == ("a", "b")
    assert header.resolve(split_names('"a,b"')) == ("a,b",)


def test_the_exact_spelling_wins():
    assert Header(["X", "x"]).resolve(["x"]) == ("x",)


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(
    st.lists(st.text("aB é年,*?[]'\"_", min_size=1).filter(str.strip), min_size=1, max_size=5, unique_by=fold)
)
def test_any_name_can_be_selected(names):
    assert list(Header(names).resolve(split_names(json.dumps(names)))) == names


@pytest.mark.parametrize(
    ("roles", "expected"),
    [
        ({"dose": ["t", "x"]}, "one dose column"),
        ({"dose": "t,x"}, "one dose column"),
        ({"outcome": "t"}, "both the dose and the outcome"),
        ({"covariates": ["x", "T"]}, "The dose 't' is among the covariates"),
        ({"covariates": ["x", "y*"]}, "The outcome 'y' is among the covariates"),
        ({"covariates": []}, "No covariates"),
        ({"covariates": ["xx"]}, "Did you mean 'x'?"),
        ({"covariates": ["z*"]}, "Unknown column 'z*'"),
        ({"categorical": ["y"]}, "is no covariate"),
    ],
)
def test_roles_that_clash_are_refused(frame, refusal, roles, expected):
    assert expected in refusal(frame, **roles)


def test_duplicate_names_are_refused_when_in_use(frame, read, refusal):
    wide = frame.assign(a=1, b=2)
    for covariates in (["x"], ["x*"]):
        message = refusal(wide.set_axis(list("tyxax"), axis=1), covariates=covariates)
        assert "Duplicate column name 'x', in columns 3 and 5" in message
    assert len(read(wide.set_axis(list("tyxaa"), axis=1))) == 60


def test_column_labels_need_not_be_text(frame, read):
    sample = read(frame.set_axis([0, 1, 2], axis=1), dose=0, outcome=1, covariates=[2])
    assert (sample.dose == frame.t).all()
