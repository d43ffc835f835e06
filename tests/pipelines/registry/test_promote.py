import shutil

import numpy as np
import pytest

from doselab.cli import main
from doselab.models.errors import InputError
from doselab.models.rows.storage import Stored
from doselab.pipelines.registry.promote import Refused, promote, register, roll_back
from doselab.tracking.registry.served_model import log_model
from doselab.tracking.runs.lifecycle import tracked_run
from doselab.tracking.runs.queries import RECORD_FORMAT
from doselab.tracking.store.connection import connect
from tests.tracking.registry.test_served_model import CURVE

pytestmark = pytest.mark.usefixtures("store")

BLOCKING = {"code": "overlap", "message": "Overlap is poor.", "blocking": True}


@pytest.fixture
def name():
    """Of both the model and the experiment."""
    return "shop sales"


@pytest.fixture
def fit(name):
    """Record a run whose block losses lie close around `risk`."""
    random = np.random.default_rng(0)

    def record(risk, *, digest="a", outcome="sales", concerns=(), estimator="dr"):
        data = {"name": "shops.csv", "digest": digest, "dose": "ads", "outcome": outcome}
        losses = [] if risk is None else risk + random.normal(0, 0.01, 20)
        tags = {"format": RECORD_FORMAT, "scorer": "1", "block_losses": losses, "concerns": concerns}
        with tracked_run("dr", kind="fit", experiment=name) as run:
            run.draft.log(params={"fit.estimator": estimator, "data": data})
            run.draft.log(tags={f"doselab.{key}": value for key, value in tags.items()})
            log_model(connect(), run.id, Stored(CURVE))
        return run.id

    return record


def champion(name):
    return connect().get_model_version_by_alias(name, "champion")


def versions(name):
    return len(connect().search_model_versions(f"name = '{name}'"))


def test_register_takes_the_best_unblocked_run_once_and_moves_no_alias(name, fit):
    runs = [fit(3), fit(1), fit(None), fit(0.5, concerns=[BLOCKING])]
    version = register(name, runs)
    assert (version.run_id, version.uri) == (runs[1], f"models:/{name}/1")
    assert register(name, runs) == version
    assert connect().get_registered_model(name).aliases == {}


def test_register_takes_dr_from_a_tie(name, fit):
    assert register(name, [fit(1, estimator="gbm"), fit(1.05), fit(1.02, estimator="nn")]).estimator == "dr"


def test_the_best_of_an_experiment_is_promoted_with_its_reason_and_can_be_loaded(name, fit, capsys):
    from mlflow import pyfunc

    _, best, _ = fit(2), fit(1), fit(3)
    assert main(["promote", name, "--experiment", name, "--run=", "--reason", "Spring review"]) == 0
    assert f"is now version 1 (dr, run {best})" in capsys.readouterr().out
    assert (
        champion(name)
        .tags["doselab.champion.reason"]
        .startswith("Spring review. It is the best choice of 3 runs.")
    )
    assert pyfunc.load_model(f"models:/{name}@champion").predict({"dose": 2})["estimate"][0] == 12
    assert main(["promote", name, "--run", best]) == 0
    assert "is already version 1" in capsys.readouterr().out


def test_by_default_the_latest_version_is_promoted_and_aliases_are_independent(name, fit):
    for risk in (1, 2):
        register(name, [fit(risk)])
    assert promote(name, number=1).version.number == 1
    assert promote(name, alias="challenger").version.number == 2
    assert int(champion(name).version) == 1


@pytest.mark.parametrize(("risk", "finding"), [(0.5, "It beats version 1"), (1.01, "It ties with version 1")])
def test_a_run_that_is_no_worse_replaces_the_champion(name, fit, risk, finding):
    promote(name, run_ids=[fit(1)])
    promote(name, run_ids=[new := fit(risk)])
    assert champion(name).run_id == new
    assert finding in champion(name).tags["doselab.champion.reason"]


@pytest.mark.parametrize(
    ("challenger", "objection"),
    [
        ({"risk": 2}, "worse than version 1"),
        ({"risk": 0.5, "concerns": [BLOCKING]}, "Overlap is poor"),
        ({"risk": 0.5, "digest": "b", "outcome": "visits"}, "estimates 'visits' by 'ads'"),
    ],
)
def test_a_failed_check_changes_nothing_unless_forced_with_a_reason(name, fit, challenger, objection, capsys):
    promote(name, run_ids=[old := fit(1)])
    command = ["promote", name, "--run", new := fit(**challenger)]
    assert main([*command, "--reason", "Trust me"]) == 1
    assert objection in capsys.readouterr().err
    assert main([*command, "--force"]) == 2
    assert (champion(name).run_id, versions(name)) == (old, 1)
    assert main([*command, "--force", "--reason", "Trust me"]) == 0
    assert champion(name).run_id == new
    assert objection in champion(name).tags["doselab.champion.reason"].partition("Forced despite")[2]


@pytest.mark.parametrize("case", ["new data", "no score", "deleted champion"])
def test_a_run_that_cannot_be_compared_needs_a_reason(name, fit, case):
    promote(name, run_ids=[old := fit(1)])
    new = fit(None if case == "no score" else 0.1, digest="b" if case == "new data" else "a")
    if case == "deleted champion":
        connect().delete_run(old)
    with pytest.raises(Refused, match="cannot be compared with version 1"):
        promote(name, run_ids=[new])
    assert promote(name, run_ids=[new], reason="Monthly refit").version.run_id == new


def test_runs_on_different_data_have_no_best_until_filtered(name, fit):
    wanted, _ = fit(2), fit(1, digest="b")
    with pytest.raises(InputError, match="differ in their data"):
        promote(name, experiment=name)
    assert promote(name, experiment=name, filter="params.data.digest = 'a'").version.run_id == wanted


def test_rollback_retraces_promotions_skips_deleted_versions_and_is_not_undone_silently(name, fit):
    for risk in (4, 3, 2, 1):
        promote(name, run_ids=[fit(risk)])
    connect().delete_model_version(name, "2")
    assert main(["promote", name, "--rollback", "--reason", "Sales complained."]) == 0
    assert (
        champion(name).tags["doselab.champion.reason"] == "Rolled back from version 4 to 3. Sales complained."
    )
    assert roll_back(name).version.number == 1
    with pytest.raises(InputError, match="No earlier version"):
        roll_back(name)
    with pytest.raises(Refused, match="rolled back"):
        promote(name)
    history = champion(name).tags["doselab.champion.history"].splitlines()
    assert [line.split(": ")[1][:11] for line in history] == ["Its diagnos", "Replaced by", "Rolled back"]
    assert promote(name, reason="Sales were wrong").version.number == 4
    assert roll_back(name).version.number == 1


def test_a_version_whose_files_are_gone_is_not_promoted(name, fit):
    register(name, [fit(1)])
    shutil.rmtree(connect().get_model_version_download_uri(name, "1").removeprefix("file://"))
    with pytest.raises(InputError, match="files"):
        promote(name)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a@b"], "model name"),
        (["it's"], "model name"),
        (["absent"], "Unknown model 'absent'"),
        (["absent", "--rollback"], "Unknown model 'absent'"),
        (["absent", "--alias", "latest"], "alias 'latest'"),
        (["absent", "--version", "one"], "--version takes"),
        (["absent", "--version", "1", "--experiment", "x"], "in one way"),
        (["absent", "--rollback", "--version", "1"], "--rollback takes"),
        (["absent", "--run", "0" * 32], "not found"),
        (["absent", "--experiment", "no such"], "Unknown experiment"),
    ],
)
def test_mistakes_exit_2(arguments, message, capsys):
    assert main(["promote", *arguments]) == 2
    assert message in capsys.readouterr().err


def test_a_version_registered_in_the_ui_is_known_by_its_run(name, fit):
    connect().create_registered_model(name)
    connect().create_model_version(name, connect().get_run(fit(1)).data.tags["doselab.model"])
    connect().set_registered_model_alias(name, "champion", "1")
    with pytest.raises(Refused, match=r"estimates 'sales' by 'ads'.*\n.*--force"):
        promote(name, run_ids=[fit(0.5, outcome="visits")], reason="Trust me")


def test_a_new_reason_for_the_champion_is_kept(name, fit):
    promote(name, run_ids=[fit(1)], reason="First")
    promote(name, reason="Audited *again*")
    assert champion(name).tags["doselab.champion.reason"].startswith("Audited *again*. First.")
    assert champion(name).description.startswith("As champion: Audited &#42;again&#42;. First.")


def test_a_promotion_that_is_overtaken_checks_again(name, fit, monkeypatch):
    from doselab.pipelines.registry import promote as pipeline

    promote(name, run_ids=[fit(3)])
    check, better, rivals = pipeline.check, fit(2), [fit(1)]

    def overtaken(*arguments):
        if rivals:
            promote(name, run_ids=[rivals.pop()])
        return check(*arguments)

    monkeypatch.setattr(pipeline, "check", overtaken)
    with pytest.raises(Refused, match="worse than version 2"):
        promote(name, run_ids=[better])
    assert (roll_back(name).version.number, connect().get_registered_model(name).tags) == (1, {})
