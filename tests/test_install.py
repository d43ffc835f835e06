"""The product as it reaches a user: a wheel, a git URL, and an MLflow project at a git URL."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]


def run(*command, cwd):
    environment = {key: value for key, value in os.environ.items() if not key.startswith("MLFLOW_")} | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "XDG_CACHE_HOME": str(cwd / "cache"),
        "MLFLOW_DISABLE_TELEMETRY": "true",
    }
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A throwaway repository of the working tree."""
    folder = tmp_path_factory.mktemp("repository") / "doselab.git"
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if os.path.lexists(ROOT / name):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name, follow_symlinks=False)
    run("git", "init", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run(
        "git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "test", cwd=folder
    )
    return folder


@pytest.fixture
def home(tmp_path):
    """A user's directory, with a `models` package of its own."""
    (tmp_path / "models").mkdir()
    (tmp_path / "models/__init__.py").write_text("raise RuntimeError('doselab imported the wrong models')")
    return tmp_path


def wheel_without_symlinks(repository, folder):
    run("git", "-c", "core.symlinks=false", "clone", repository, "clone", cwd=folder)
    run(sys.executable, "-m", "build", "--wheel", "--outdir", "dist", "clone", cwd=folder)
    return next(folder.glob("dist/*.whl"))


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_runs_the_demo_and_the_papers_configs(source, repository, home):
    run(sys.executable, "-m", "venv", "env", cwd=home)
    [packages] = home.glob("env/lib/*/site-packages")
    target = wheel_without_symlinks(repository, home) if source == "wheel" else f"git+file://{repository}"
    run("env/bin/pip", "install", "--no-deps", target, cwd=home)
    # The dependencies are borrowed. A path added this way does not bring the editable doselab with it.
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert str(packages) in run(
        "env/bin/python", "-c", "import doselab.models as m; print(m.__file__)", cwd=home
    )

    assert "unadjusted" in run("env/bin/doselab", "demo", cwd=home)
    for table in ("table1", "table2"):
        run("env/bin/doselab", "simulate", table, "--replicates", 1, "--jobs", 1, "--out", table, cwd=home)
        assert pd.read_csv(home / table / "summary.csv")["paper_mse"].notna().sum() == 9

    config = yaml.safe_load((ROOT / "configs/urban_niebler.yaml").read_text())
    columns = [config["dose"], config["outcome"], *config["covariates"]]
    values = np.random.default_rng(0).gamma(2, size=(11_500, len(columns)))
    table = pd.DataFrame(values, columns=columns)
    table.assign(Rural=table["Rural"] > 2).to_csv(home / "ads.csv", index=False)
    quick = ["--no-intervals", "--estimator", "linear", "--option", "kde.restarts=2"]
    run("env/bin/doselab", "fit", "ads.csv", "--config", "urban_niebler", *quick, "--out", "ads", cwd=home)
    assert pd.read_csv(home / "ads/curve.csv")["estimate"].median() == pytest.approx(2, abs=0.2)


def test_a_clone_without_symlinks_runs_an_entry_point_as_mlflow_quotes_it_on_windows(
    repository, home, confounded
):
    confounded.to_csv(home / "table.csv", index=False)
    run("git", "-c", "core.symlinks=false", "clone", repository, "clone", cwd=home)
    run(sys.executable, "-m", "venv", "--without-pip", "env", cwd=home)
    [packages] = home.glob("env/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    entry = yaml.safe_load((ROOT / "MLproject").read_text())["entry_points"]["dr"]
    values = {
        name: each["default"] or '""' for name, each in entry["parameters"].items() if "default" in each
    }
    values |= {
        "data": "../table.csv",
        "dose": "dose",
        "outcome": "outcome",
        "covariates": "age",
        "out": "../out",
    }
    run(home / "env/bin/python", *entry["command"].format(**values).split()[1:], cwd=home / "clone")
    assert pd.read_csv(home / "out/summary.csv")["estimator"].tolist() == ["dr"]


def test_mlflow_runs_the_project_from_a_git_url(repository, home, confounded):
    confounded.to_csv(home / "table.csv", index=False)
    branch = run("git", "branch", "--show-current", cwd=repository).strip()
    roles = [
        "-P",
        "data=table.csv",
        "-P",
        "dose=dose",
        "-P",
        "outcome=outcome",
        "-P",
        "covariates=age,region",
    ]
    project = [f"file://{repository}", "-v", branch, "-e", "dr", "--env-manager", "local"]
    run("mlflow", "run", *project, *roles, "-P", f"out={home / 'out'}", cwd=home)
    assert pd.read_csv(home / "out/summary.csv")["estimator"].tolist() == ["dr"]
