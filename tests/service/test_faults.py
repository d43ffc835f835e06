import re
import shutil
import signal
import socket
from urllib.parse import quote

import pytest

from benchmarks.background import free_port
from tests.service.harness import ADMIN_PASSWORD, QUICK, ROLES, Terminal, finish, runs_of, wait_for

pytestmark = pytest.mark.slow

ENDLESS = [*ROLES, "--estimator", "linear", "--density", "normal", "--resamples", "200000", "--jobs", "1"]


@pytest.mark.parametrize("uri", ["http://127.0.0.1:{}", "postgresql://ann:open-sesame@127.0.0.1:{}/runs"])
@pytest.mark.parametrize("silent", [False, True])
def test_a_store_that_refuses_or_never_answers_is_reported(uri, silent, table, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1] if silent else free_port()
        user = Terminal(tmp_path, {"MLFLOW_TRACKING_URI": uri.format(port)})
        said = user.run("doselab", "fit", table, *QUICK, status=1)
    assert re.search(rf"Cannot reach the tracking store at \w+://127.0.0.1:{port}", said)


def test_a_result_outlives_its_server_and_is_uploaded_once(table, tmp_path):
    (tmp_path / "host").mkdir()
    host, proxied = Terminal(tmp_path / "host"), ["--artifacts", "artifacts"]
    with host.server(*proxied) as server:
        user = Terminal(tmp_path, {"MLFLOW_TRACKING_URI": server.url})
        fit = user.start("doselab", "fit", table, *QUICK, "--experiment", "lost")
        # The parameters are the last thing sent before the fit starts.
        [begun] = wait_for(lambda: [run for run in runs_of(server.client(), "lost") if run.data.params], fit)
        fit.send_signal(signal.SIGSTOP)  # holds the fit while its server goes
    fit.send_signal(signal.SIGCONT)
    assert "doselab upload" in finish(fit, status=1)
    [kept] = tmp_path.glob(".local/share/doselab/pending/*")
    shutil.copytree(kept, tmp_path / "copy")
    assert "Cannot reach" in user.run("doselab", "upload", status=1)
    with host.server(*proxied, port=server.port):
        user.run("doselab", "upload")
        assert not kept.exists()
        user.run("doselab", "upload", "copy")  # as if the first upload's answer had been lost
        client = server.client()
        [run] = runs_of(client, "lost")
        assert (run.info.run_id, run.info.status) == (begun.info.run_id, "FINISHED")
        steps = [metric.step for metric in client.get_metric_history(run.info.run_id, "curve")]
        assert sorted(steps) == list(range(max(steps) + 1))
        assert [model.status for model in client.search_logged_models([run.info.experiment_id])] == ["READY"]
        assert "curve.csv" in [file.path for file in client.list_artifacts(run.info.run_id)]


@pytest.mark.parametrize(("stop", "cause"), [(signal.SIGINT, "Ctrl-C"), (signal.SIGTERM, "SIGTERM")])
def test_a_signal_ends_the_run_as_killed(stop, cause, team, admin, table):
    fit = admin.start("doselab", "fit", table, *ENDLESS, "--experiment", cause)
    assert any(" of 200,000" in line for line in fit.stdout)
    fit.send_signal(stop)
    finish(fit, status=128 + stop)
    [run] = runs_of(team.client(), cause)
    assert (run.info.status, run.data.tags["doselab.cause"]) == ("KILLED", cause)


def test_an_exception_ends_the_run_as_failed_without_the_password_it_quotes(team, admin, table):
    script = """
import os, sys
from doselab.cli import main
from doselab.models.analysis import Analysis

def fail(*arguments, **options):
    raise RuntimeError("the disk is full for " + os.environ["MLFLOW_TRACKING_PASSWORD"])

Analysis.fit = fail
sys.exit(main(sys.argv[1:]))
"""
    fit = admin.start("python", "-c", script, "fit", table, *QUICK, "--experiment", "failed")
    said = fit.communicate()[0]
    [run] = runs_of(team.client(), "failed")
    assert (fit.returncode, run.info.status) == (1, "FAILED")
    assert run.data.tags["doselab.cause"] == "RuntimeError: the disk is full for ***"
    assert "sesame" not in said + team.get("get-artifact", run_id=run.info.run_id, path="traceback.txt").text


@pytest.mark.parametrize("store", ["sqlite", "postgresql", "server"])
def test_eight_fits_at_once_all_finish_and_register(store, table, tmp_path, request):
    from mlflow import MlflowClient

    if store == "server":
        uri = request.getfixturevalue("team").client().tracking_uri
    elif store == "postgresql":
        uri = request.getfixturevalue("postgres").create("eight")
    else:
        uri = f"sqlite:///{tmp_path}/new.db"
    user = Terminal(tmp_path, {"MLFLOW_TRACKING_URI": uri})
    command = ["doselab", "fit", table, *QUICK, "--experiment", "eight", "--register", "eight"]
    for fit in [user.start(*command, "--seed", seed) for seed in range(8)]:
        finish(fit)
    runs = runs_of(client := MlflowClient(uri), "eight")
    assert sorted((run.data.params["fit.seed"], run.info.status) for run in runs) == [
        (str(seed), "FINISHED") for seed in range(8)
    ]
    versions = client.search_model_versions("name = 'eight'")
    assert sorted(version.run_id for version in versions) == sorted(run.info.run_id for run in runs)


@pytest.mark.parametrize("name", ["admin", ""])
def test_wrong_or_absent_credentials_say_so(name, team, table, tmp_path):
    user = team.user(tmp_path, name, "wrong-sesame")
    assert "refused the credentials" in user.run("doselab", "fit", table, *QUICK, status=2)


def test_a_password_in_the_uri_reaches_no_record_and_no_artifact(team, postgres, table, tmp_path):
    user = Terminal(tmp_path, {"MLFLOW_TRACKING_URI": team.client().tracking_uri})
    assert quote(ADMIN_PASSWORD) in user.variables["MLFLOW_TRACKING_URI"]
    user.run(
        "doselab", "fit", table, *QUICK, "--experiment", "secret", "--out", "out", "--register", "secret"
    )
    user.run("doselab", "promote", "secret")
    assert "doselab.champion.reason" in postgres.terminal(tmp_path).run(postgres.programs / "pg_dump", "team")
    files = [path for root in (team.log.parent, tmp_path) for path in root.rglob("*") if path.is_file()]
    assert {"MLmodel", "config.yaml", "report.html"} <= {path.name for path in files}
    assert [path for path in files if b"sesame" in path.read_bytes()] == []


@pytest.mark.parametrize(
    ("variables", "disabled"), [({}, "true"), ({"MLFLOW_DISABLE_TELEMETRY": "false"}, "false")]
)
def test_the_server_inherits_telemetry_off_unless_the_user_turns_it_on(variables, disabled, tmp_path):
    # MLflow is never imported here, so that not even the second case reports anything.
    script = "import os, doselab.tracking.server.settings; print(os.environ['MLFLOW_DISABLE_TELEMETRY'])"
    settings = [f"{name}={value}" for name, value in variables.items()]
    said = Terminal(tmp_path).run("env", "-u", "MLFLOW_DISABLE_TELEMETRY", *settings, "python", "-c", script)
    assert said.strip() == disabled
