from hashlib import sha256
from pathlib import Path
from zipfile import ZipFile

import pytest

from doselab.cli import main
from doselab.models.errors import DoselabError
from doselab.pipelines.tables import datasets
from doselab.pipelines.tables.datasets import resolve_source, urban_niebler

TABLE = b"TotAds,Cont\n5,0.5\n"


def test_a_file_comes_before_a_name_and_is_never_overwritten(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len(resolve_source("nhefs")) == 1162
    assert main(["data", "nhefs", "nhefs"]) == 0
    assert resolve_source("nhefs") == "nhefs"
    Path("nhefs").write_text("mine")
    assert main(["data", "nhefs", "nhefs"]) == 2
    assert Path("nhefs").read_text() == "mine"


@pytest.fixture
def wheel(tmp_path, monkeypatch):
    """A stand-in for the published wheel, which the real pip finds in a folder."""
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    monkeypatch.setattr(datasets, "user_cache_path", lambda name: tmp_path / "cache")
    with ZipFile(path := tmp_path / "cbps-0.2.1-py3-none-any.whl", "w") as archive:
        archive.writestr("cbps/data/political_ads_urban_niebler.csv", TABLE)
        archive.writestr(
            "cbps-0.2.1.dist-info/METADATA", "Metadata-Version: 2.1\nName: cbps\nVersion: 0.2.1\n"
        )
        archive.writestr("cbps-0.2.1.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
    return path


def test_the_ads_table_is_checked_and_cached(wheel, tmp_path, monkeypatch):
    with pytest.raises(DoselabError, match="checksum"):
        urban_niebler()
    assert not list((tmp_path / "cache").iterdir())

    monkeypatch.setattr(datasets, "_ADS_SHA256", sha256(TABLE).hexdigest())
    assert urban_niebler().to_dict("list") == {"TotAds": [5], "Cont": [0.5]}
    wheel.unlink()
    assert len(urban_niebler()) == 1

    (tmp_path / "cache" / "urban_niebler.csv").write_text("damaged")
    with pytest.raises(DoselabError, match="give its path"):
        urban_niebler()
