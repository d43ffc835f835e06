"""The steps of docs/server.md: from `mlflow run` to an HTTP answer, then backup and restore."""

import shutil
from io import StringIO

import pandas as pd
import pytest

from tests.service.harness import REPOSITORY, ROLES, finish, runs_of

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def champion(team, table, tmp_path_factory):
    admin = team.user(tmp_path_factory.mktemp("chain"))

    def project(entry, experiment, **parameters):
        flags = [part for name, value in parameters.items() for part in ("-P", f"{name}={value}")]
        place = ["--env-manager", "local", "--experiment-name", experiment]
        return admin.run("mlflow", "run", REPOSITORY, "-e", entry, *place, *flags)

    roles = {"dose": "ads", "outcome": "sales", "covariates": "income,age"}
    project("main", "chain", data=table, **roles, estimators="unadjusted,dr,linear", register="sales")
    project("promote", "chain", name="sales", reason="First release")
    return team.client().get_model_version_by_alias("sales", "champion")


def test_the_winner_of_mlflow_run_answers_over_http(champion, team, admin):
    runs = runs_of(team.client(), "chain")
    assert {run.info.status for run in runs} == {"FINISHED"}
    risks = {
        run.info.run_id: run.data.metrics["curve_risk"] for run in runs if "fit.estimator" in run.data.params
    }
    assert len(risks) == 3
    assert champion.run_id == min(risks, key=risks.get)
    assert champion.tags["doselab.champion.reason"].startswith("First release.")

    fitted = pd.read_csv(StringIO(team.get("get-artifact", run_id=champion.run_id, path="curve.csv").text))
    with admin.serving("models:/sales@champion") as ask:
        served = pd.DataFrame(ask(*fitted[["dose"]].to_dict("records")).json()["predictions"])
        inside, outside = ask({"dose": 11, "baseline": 9}, {"dose": 100}).json()["predictions"]
        refusal = ask({"dose": "many"})
    columns = ["estimate", "std_error", "lower", "upper", "band_lower", "band_upper", "supported", "overlap"]
    pd.testing.assert_frame_equal(served[columns], fitted[columns])
    assert inside["contrast"] == pytest.approx(4, abs=0.75)  # the planted effect; unadjusted it is 6.4
    assert (outside["estimate"], outside["supported"]) == (None, False)
    assert refusal.status_code == 400
    assert "dose in row 1 is not a number" in refusal.json()["message"]


def test_a_teams_model_recommends_alike_over_http_and_for_a_file(team, table, tmp_path):
    user, rows = team.user(tmp_path), pd.read_csv(table).head(5)
    asked = ["--payoff", "cost=1.5", "--register", "offers", "--experiment", "offers"]
    user.run("doselab", "fit", table, *ROLES, "--density", "normal", *asked)
    user.run("doselab", "score", "models:/offers/1", table, "--recommend", "--out", "offers.csv")
    with user.serving("models:/offers/1") as ask:
        sent = rows[["income", "age"]].assign(customer=list("abcde")).to_dict("records")
        served = pd.DataFrame(ask(*sent, recommend=True).json()["predictions"])
    assert served.customer.tolist() == list("abcde")
    scored = pd.read_csv(tmp_path / "offers.csv").head(5)
    pd.testing.assert_frame_equal(served[["dose", "gain"]], scored[["dose", "gain"]])


def test_a_restored_backup_has_the_accounts_the_runs_and_the_champion(champion, team, postgres, tmp_path):
    operator = postgres.terminal(tmp_path)
    operator.run(postgres.programs / "pg_dump", "--format", "custom", "--file", "runs.dump", "team")
    shutil.copytree(team.log.parent / "artifacts", tmp_path / "moved")
    postgres.create("restored")
    operator.run(postgres.programs / "pg_restore", "--no-owner", "--dbname", "restored", "runs.dump")

    with operator.server(
        "--store", "postgresql:///restored", "--artifacts", "moved", "--auth", "--workers", 2
    ) as restored:
        assert len(runs_of(restored.client(), "chain")) == len(runs_of(team.client(), "chain"))
        restored.user(tmp_path).run(
            "mlflow", "artifacts", "download", "-u", "models:/sales@champion", "-d", "model"
        )
    original = team.get("get-artifact", run_id=champion.run_id, path="curve.json").content
    assert (tmp_path / "model" / "curve.json").read_bytes() == original


def test_two_machines_share_a_search_in_mlflows_database_and_a_third_finds_it_done(
    team, postgres, table, tmp_path
):
    from sqlalchemy import NullPool, create_engine, text

    user = team.user(tmp_path).setting(DOSELAB_OPTUNA_STORAGE=postgres.url("team"))
    options = ["--estimator", "gbm", "--density", "normal", "--option", "gbm.trials=24", "--no-intervals"]
    command = ["doselab", "fit", table, *ROLES, *options, "--experiment", "tuned", "--jobs", "1"]

    def spent():
        with create_engine(postgres.url("team"), poolclass=NullPool).connect() as database:
            count = (
                "SELECT count(*) FROM optuna.trials WHERE state IN ('COMPLETE', 'PRUNED') GROUP BY study_id"
            )
            return sorted(database.scalars(text(count)))

    for fit in [user.start(*command) for _ in range(2)]:
        finish(fit)
    before = spent()
    assert set(before) <= {24, 25} and before  # both machines may finish the last trial
    user.run(*command)
    assert spent() == before
    assert [run.info.status for run in runs_of(team.client(), "tuned")] == ["FINISHED"] * 3
