import pandas as pd
import pytest

from doselab.models.errors import InputError
from doselab.pipelines.report.exports import prepare_folder, write_csv


def test_formulas_become_text_and_numbers_stay(tmp_path):
    frame = pd.DataFrame({"=sum": ["@cmd", "-1.5", " +a", "é"], "n": [-1.0, 0.123456789, 2, 3]})
    write_csv(frame.astype({"=sum": "category"}), tmp_path / "t.csv")
    back = pd.read_csv(tmp_path / "t.csv")
    assert back["'=sum"].tolist() == ["'@cmd", "-1.5", "' +a", "é"]
    assert back["n"].tolist() == frame["n"].tolist()


def test_an_input_is_never_overwritten_even_through_a_link(tmp_path):
    (data := tmp_path / "data.csv").write_text("mine")
    (tmp_path / "curve.csv").symlink_to(data)
    with pytest.raises(InputError, match="overwrite your input"):
        prepare_folder(tmp_path, ["curve.csv"], [data])
    assert data.read_text() == "mine"


def test_a_folder_that_cannot_be_written_is_refused_beforehand(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "curve.csv").mkdir()
    for folder in (tmp_path / "file", tmp_path):
        with pytest.raises(InputError, match="Cannot write"):
            prepare_folder(folder, ["curve.csv"])
