from pathlib import Path

import pandas as pd
import pytest
from mlflow import MlflowClient

from doselab.cli import main
from doselab.models.analysis import Analysis
from doselab.models.settings import Settings
from doselab.pipelines import compare
from doselab.pipelines.fit import runs as fit_runs
from doselab.pipelines.fit.job import record_results
from doselab.tracking import ADOPTED_VARIABLE
from tests.samples import sample_of


@pytest.fixture(scope="module")
def fits(confounded):
    def sample(table):
        return sample_of(
            table.rename(columns={"dose": "=dose"}), dose="=dose", outcome="outcome", covariates=["age"]
        )

    def fit(data, name, **settings):
        return Analysis(data, Settings(density="normal", intervals=False, **settings)).fit([name])

    data = sample(confounded)
    return {
        "dr": fit(data, "dr"),
        "dr again": fit(data, "dr", seed=7),
        "unadjusted": fit(data, "unadjusted"),
        "other data": fit(sample(confounded[:200]), "unadjusted"),
    }


@pytest.fixture
def record(store, fits, monkeypatch):
    # A fit's own pictures are slow, and compare does not read them.
    monkeypatch.setattr(fit_runs, "fit_report", lambda *arguments, **options: "")
    monkeypatch.setattr(fit_runs, "png", lambda figure: b"")
    return lambda *names: [
        record_results(fits[name], experiment="trial", data_name="=cmd.csv")[0] for name in names
    ]


def test_an_experiment_is_ranked_by_data_set_with_ties_and_differing_settings(record, fits, capsys):
    runs = dict(zip(fits, record(*fits), strict=True))
    assert main(["compare", "--experiment", "trial", "--out", "out"]) == 0
    printed, page = capsys.readouterr().out, Path("out/report.html").read_text(encoding="utf-8")
    for text in (
        "not ranked against each other",
        "is tied with dr",
        "nothing to rank it",
        "Settings that differ",
    ):
        assert text in printed and text in page
    assert page.count("<img") == 3  # one for each data set, and one of both side by side

    table = pd.read_csv("out/comparison.csv").set_index("run_id").loc[list(runs.values())]
    assert sorted(table["verdict"][:2]) == ["chosen", "tied"]
    assert list(table["verdict"][2:]) == ["blocked", "blocked"] and list(table["rank"][2:]) == [3, 1]
    assert list(table["seed"]) == [0, 7, 0, 0] and "density" not in table
    assert set(table["data"]) == {"'=cmd.csv"} and table["digest"].nunique() == 2


def test_ids_and_filters_select_runs_and_only_drawn_curves_are_downloaded(record, capsys, monkeypatch):
    dr, unadjusted = record("dr", "unadjusted")
    downloads, load = [], compare.load_curve
    monkeypatch.setattr(compare, "load_curve", lambda run: downloads.append(run) or load(run))
    assert main(["compare", "--filter", "params.fit.estimator = 'unadjusted'"]) == 0
    assert unadjusted in (printed := capsys.readouterr().out) and dr not in printed and not downloads
    assert main(["compare", unadjusted, dr, "--top", "1", "--out", "out"]) == 0
    assert "1 more" in capsys.readouterr().out and downloads == [dr]
    assert len(pd.read_csv("out/comparison.csv")) == 2


def test_under_mlflow_run_the_report_is_an_artifact_even_with_a_curve_lost(record, monkeypatch):
    [run] = record("unadjusted")
    next(Path().rglob(f"{run}/artifacts/curve.json")).unlink()
    client = MlflowClient()
    launched = client.create_run(client.get_run(run).info.experiment_id).info.run_id
    monkeypatch.setenv(ADOPTED_VARIABLE, launched)
    assert main(["compare", "--experiment=trial", "--filter=", "--out="]) == 0
    assert "could not be read" in Path(client.download_artifacts(launched, "report.html", ".")).read_text(
        "utf-8"
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--filter", "params.fit.seed = '1'"], "No finished fit"),
        (["--experiment", "absent"], "absent"),
        (["abc", "--experiment", "trial"], "not both"),
        (["abc"], "abc"),
        (["--filter", "seed is 1"], "seed"),
    ],
)
def test_mistakes_exit_2_with_their_cause(store, capsys, arguments, message):
    assert main(["compare", *arguments]) == 2
    assert message in capsys.readouterr().err
