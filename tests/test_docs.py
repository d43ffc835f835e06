"""The manual's `sh` and `python` examples run as written, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from itertools import groupby
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def name(page):
    return page.name


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=name)
def test_examples_run_in_an_empty_directory(page, tmp_path):
    if page.name == "pollution.md":  # its table is under the GPL, and comes from R
        if not (table := os.environ.get("DOSELAB_PM25_CSV")):
            pytest.skip("Set DOSELAB_PM25_CSV to the table that the page exports.")
        shutil.copy(table, tmp_path / "pm25.csv")
    environment = {key: value for key, value in os.environ.items() if not key.startswith("MLFLOW_")} | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "XDG_DATA_HOME": str(tmp_path / "data"),
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
        "MLFLOW_DISABLE_TELEMETRY": "true",
    }
    # One process runs the page, so that a Python example can use the names of an earlier one.
    script = ["import subprocess"]
    for language, blocks in groupby(EXAMPLE.findall(page.read_text()), key=lambda example: example[0]):
        code = "".join(text for _, text in blocks)
        script.append(
            code if language == "python" else f"subprocess.run(['bash', '-ec', {code!r}], check=True)"
        )
    done = subprocess.run(
        [sys.executable, "-c", "\n".join(script)],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}
