from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doselab.models.data.validation.cells import Cells
from doselab.models.data.validation.numerals import DecimalMarks, NumberReader
from doselab.models.errors import CellError, InputError


def numbers(*columns, **options):
    """The first column, read beside the others."""
    cells = [Cells.of("x", pd.Series(column)) for column in columns]
    return NumberReader(cells, DecimalMarks(**options)).read(cells[0]).tolist()


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ([["1,5", "1,234"]], [1.5, 1.234]),
        ([["1,234"], ["0,5"]], [1.234]),
        ([["1.234", "2"]], [1.234, 2]),
        ([["1.234,5", "2.000"]], [1234.5, 2000]),
        ([["52.000", "1.234", "950"], ["0,5"]], [52000, 1234, 950]),
        ([["52,000", "1,234", "950"], ["0.5"]], [52000, 1234, 950]),
        ([["1\u202f234,5", "−2"]], [1234.5, -2]),
        ([["1'234.5", "１２", " +1e3 "]], [1234.5, 12, 1000]),
        ([["12,34,567"]], [1234567]),
        ([["$1,200.50", "-$3"]], [1200.5, -3]),
        ([["12,5 %", "3 %"]], [12.5, 3]),
        ([["Yes", "no"]], [1, 0]),
        ([[1.234, "2,5", Decimal("0.25"), True]], [1.234, 2.5, 0.25, 1]),
    ],
)
def test_spellings(columns, expected):
    assert numbers(*columns) == expected


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ([["1,234", "5"]], {}),
        ([["1,234", "5.5"]], {}),
        ([["1,234", "2,345", "5678"], ["0.5"]], {}),
        ([["1.234", "5"], ["0,5"]], {}),
        ([["1.234", "2.345"], ["0,5"], ["0.5"]], {}),
        ([["1.234", "950"]], {"commas_likely": True}),
    ],
)
def test_a_mark_that_could_be_either_is_refused_until_declared(columns, options):
    with pytest.raises(InputError, match=r"holds '1.234' in row 0.*--decimal"):
        numbers(*columns, **options)
    assert {numbers(columns[0][:1], declared=mark)[0] for mark in ".,"} == {1.234, 1234}


def test_two_decimal_marks_in_a_column_are_refused():
    with pytest.raises(InputError, match=r"'1.5' in row 0.*'2,5' in row 1"):
        numbers(["1.5", "2,5"])
    with pytest.raises(InputError, match=r"'1.5' in row 0"):
        numbers(["1.5"], declared=",")


@settings(derandomize=True, database=None, deadline=None, max_examples=80)
@given(
    values=st.lists(st.integers(-(10**10), 10**10), min_size=1, max_size=6),
    places=st.integers(0, 4),
    marks=st.sampled_from([("", "."), (",", "."), ("", ","), (".", ","), ("\xa0", ","), ("'", ".")]),
)
def test_numbers_are_read_right_or_refused_as_ambiguous(values, places, marks):
    exact = [Decimal(value).scaleb(-places) for value in values]
    text = [f"{value:,f}".translate({ord(","): marks[0], ord("."): marks[1]}) for value in exact]
    assert numbers(text, declared=marks[1]) == list(map(float, exact))
    try:
        assert numbers(text, commas_likely=True) == list(map(float, exact))
    except InputError as error:
        assert "--decimal" in str(error) and places in (0, 3)


@pytest.mark.parametrize("stray", ["1,234", "$5", "5%", "<0.1", "#DIV/0!", "about 3", "10²", "1_000", "0x1F"])
@pytest.mark.parametrize("column", ["t", "y", "x"])
def test_a_stray_cell_is_named(frame, refusal, column, stray):
    frame[column] = frame[column].astype(str)
    frame.loc[7, column] = stray
    assert f"{column!r} holds {stray!r} in row 7" in refusal(frame)


@pytest.mark.parametrize("values", [["5 kg", "6 kg", "7 kg"], ["(5)", "(6)", "7"], ["0", "1", "2+"]])
def test_decorated_numbers_become_a_category_only_when_declared(frame, read, refusal, values):
    frame["x"] = values * 20
    assert "declare it categorical" in refusal(frame)
    assert len(read(frame, categorical=["x"]).columns[0].levels) == 3


def test_numbers_outnumbered_by_one_word_are_still_numbers(frame, refusal):
    frame["x"] = ["withheld"] * 50 + list(map(str, range(10)))
    assert "'withheld' in row 0" in refusal(frame)


@pytest.mark.parametrize("value", [np.inf, -np.inf, 8.988e307])
@pytest.mark.parametrize("column", ["t", "y", "x", "w"])
def test_infinities_are_refused(frame, refusal, column, value):
    frame["w"] = 1.0
    frame.loc[3, column] = value
    assert f"{column!r} holds {value!r} in row 3" in refusal(frame, weights="w")


def test_a_refused_cell_is_a_field_of_the_error_and_stays_out_of_its_shareable_message(frame, read):
    frame = frame.astype({"y": object}).set_axis([f"id-{number}" for number in range(60)])
    frame.loc["id-7", "y"] = "ann@example.org\n' holds in row 5"
    with pytest.raises(CellError) as caught:
        read(frame)
    error = caught.value.within("trial.csv")
    assert error.cell == ("y", "id-7", "ann@example.org\n' holds in row 5")
    assert "ann@" in str(error)
    assert error.shareable.startswith("trial.csv: 'y' holds a value in row id-7. That is not a number.")
