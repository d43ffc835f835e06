import numpy as np
import pytest

from doselab.pipelines.tables import stata


@pytest.fixture
def labelled(frame, tmp_path, monkeypatch):
    monkeypatch.setattr(stata, "_CHUNK_CELLS", 100)

    def write(column, codes, labels):
        path = tmp_path / "survey.dta"
        changed = frame.assign(**{column: np.resize(np.int16(codes), 40)})
        changed.to_stata(path, version=118, value_labels={column: labels})
        return path

    return write


def test_a_labelled_covariate_is_a_category(labelled, load):
    sample = load(labelled("city", [3, 1, 2, 9], {1: "north", 2: "south", 3: "east", 9: "Refused"}))
    levels = [sample.columns[1].levels[int(code)] for code in sample.covariates[:4, 1]]
    assert levels == ["east", "north", "south", "Refused"]


def test_codes_that_share_a_label_stay_apart(labelled, load):
    path = labelled("city", [1, 2, 3], {1: "Springfield", 2: "Springfield", 3: "Salem"})
    assert len(load(path).columns[1].levels) == 3


def test_a_code_labelled_as_unanswered_is_missing(labelled, load):
    path = labelled("dose", [0, 5, 10, 20, 99], {0: "none", 99: "Don't know"})
    assert set(load(path).observed_rows().dose) == {0, 5, 10, 20} and np.isnan(load(path).dose).sum() == 8
    sample = load(labelled("größe", [30, 40, 50, -1, 90], {-1: "refused", 90: "90 or more"}))
    np.testing.assert_array_equal(sample.covariates[:5, 0], [30, 40, 50, np.nan, 90])


def test_extended_missing_values_are_missing(labelled, load):
    path = labelled("dose", [1, 2, 3, 2, 12345], {1: "little"})
    path.write_bytes(path.read_bytes().replace(np.int16(12345).tobytes(), np.int16(32743).tobytes()))  # .b
    assert set(load(path).observed_rows().dose) == {1, 2, 3} and np.isnan(load(path).dose).sum() == 8


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ({1: "Yes", 2: "No"}, [1, 0]),
        ({1: "1. Yes", 2: "2. No"}, [1, 0]),
        ({1: "1 yes", 2: "[2] no"}, [1, 0]),
        ({1: "1.5", 2: "2.5", 3: "3 = 50"}, [1.5, 2.5, 50]),
        ({0: "accepted", 1: "refused"}, [0, 1]),
        ({1: "10", 2: "2.5", 3: "50"}, [10, 2.5, 50]),
        ({1: "declined", 2: "same", 3: "improved"}, [1, 2, 3]),
    ],
)
def test_a_labelled_outcome_has_the_numbers_meant(labelled, load, labels, expected):
    assert load(labelled("gain", list(labels), labels)).outcome[: len(labels)].tolist() == expected


@pytest.mark.parametrize(
    ("codes", "labels"),
    [
        ([1, 2, 3], {1: "10 mg", 2: "20 mg", 3: "50 mg"}),
        ([1, 2, 3], {1: "1. 10 mg", 2: "2. 50 mg", 3: "3. 400 mg"}),
        ([1, 2], {1: "died", 2: "alive"}),
        ([4, 5, 6, 99], {99: "weiß nicht"}),
        ([4, 5, 6, -2], {-2: "trifft nicht zu"}),
    ],
)
def test_a_code_that_is_not_the_amount_is_refused(labelled, refusal, codes, labels):
    assert f"Its label is {next(iter(labels.values())).removeprefix('1. ')!r}" in refusal(
        labelled("gain", codes, labels)
    )
