import subprocess
import sys

import pytest

from doselab import DoseResponse, InputError
from doselab.models.data import roles

# Loads roles.py with one more field, before anything else is imported.
WITH_A_NEW_ROLE = """
import inspect, pathlib, sys, types
import mlflow
module = sys.modules["doselab.models.data.roles"] = types.ModuleType("doselab.models.data.roles")
field = '    person_time: str | None = field(default=None, metadata=_role("Years at risk.", "numbers"))\\n'
source = pathlib.Path(sys.argv[1]).read_text()
exec(source.replace("    def columns(", field + "    def columns("), vars(module))

from doselab import DoseResponse
from doselab.cli import main
assert "person_time" in inspect.signature(DoseResponse.fit).parameters
assert "Years at risk." in DoseResponse.fit.__doc__
flags = "--dose dose --outcome outcome --covariates age --person-time NOISE --density normal"
assert main(["fit", "table.csv", *flags.split(), "--estimator", "linear", "--no-intervals"]) == 0
[run] = mlflow.search_runs(search_all_experiments=True, output_format="list")
assert run.data.params["data.person_time"] == "noise"
assert "person_time: noise" in mlflow.artifacts.load_text(f"{run.info.artifact_uri}/config.yaml")
"""


@pytest.mark.slow
def test_one_new_field_gives_the_keyword_the_flag_the_config_key_and_the_run_parameter(store, confounded):
    confounded.to_csv("table.csv", index=False)
    done = subprocess.run(
        [sys.executable, "-c", WITH_A_NEW_ROLE, roles.__file__], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("given", "message"),
    [({"outcome": "outcome", "wieghts": "noise"}, "Did you mean 'weights'"), ({}, "`outcome` is required")],
)
def test_a_misspelt_or_missing_role_is_named(confounded, given, message):
    with pytest.raises(InputError, match=message):
        DoseResponse().fit(confounded, dose="dose", covariates=["age"], **given)
