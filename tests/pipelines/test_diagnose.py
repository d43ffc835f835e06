from pathlib import Path

import pandas as pd
import pytest

from doselab.cli import main


@pytest.fixture(autouse=True)
def table(confounded, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    confounded.drop(columns="outcome").replace("west", "=1+1").to_csv("balance.csv", index=False)


COMMAND = "diagnose balance.csv --dose dose --covariates age,region --density normal"


def test_a_table_without_an_outcome_is_diagnosed_and_no_run_is_made(capsys):
    assert main(f"{COMMAND} --trim-dose 1,99 --out out".split()) == 0
    assert "The population changed" in capsys.readouterr().out
    balance = pd.read_csv("out/balance.csv")
    assert abs(balance["after"][0]) < 0.15 < 0.3 < balance["before"][0] and "'=1+1" in set(balance["level"])
    assert "region = =1+1" in Path("out/report.html").read_text(encoding="utf-8")
    assert {path.name for path in Path().iterdir()} == {"balance.csv", "out"}


def test_a_fits_config_serves_without_its_outcome_being_read(capsys):
    Path("study.yaml").write_text(
        "{data: balance.csv, dose: dose, outcome: not collected yet, covariates: [age]}"
    )
    assert main(["diagnose", "--config", "study.yaml", "--density", "normal"]) == 0
    assert "effective_sample_size" in capsys.readouterr().out


def test_the_input_is_never_overwritten(capsys):
    assert main(f"{COMMAND} --out .".split()) == 2
    assert "overwrite your input" in capsys.readouterr().err
