import sys
from time import sleep

import pandas as pd
import pytest

from doselab import DoseResponse
from doselab.models.runtime.progress import stage
from doselab.pipelines.report import terminal
from doselab.pipelines.report.terminal import print_table, show_progress


def test_short_work_shows_nothing(capsys, monkeypatch):
    monkeypatch.setattr(terminal, "QUIET_SECONDS", 600)
    with show_progress(), stage("Quick"):
        pass
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("on_terminal", [False, True])
def test_long_work_shows_nested_stages_and_the_time_left_on_stderr(capsys, monkeypatch, on_terminal):
    monkeypatch.setattr(terminal, "QUIET_SECONDS", 0.01)
    monkeypatch.setattr(terminal, "LINE_SECONDS", 0.01)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: on_terminal)
    monkeypatch.setenv("TERM", "xterm")
    shown = ""
    with show_progress(), stage("Outer [red]"), show_progress(), stage("Inner", 4) as advance:
        advance(1)
        for _ in range(1000):
            out, err = capsys.readouterr()
            assert not out
            if "left" in (shown := shown + err):
                break
            sleep(0.02)
    assert "Outer [red]" in shown
    assert "1 of 4" in shown
    assert ("\x1b" in shown) == on_terminal


def test_a_script_gets_progress_only_from_the_logger(capsys, caplog, monkeypatch, confounded):
    monkeypatch.setattr(terminal, "QUIET_SECONDS", 0)
    monkeypatch.setattr(terminal, "LINE_SECONDS", 0.01)
    with caplog.at_level("INFO", "doselab"):
        DoseResponse().fit(confounded, dose="dose", outcome="outcome", covariates="age").diagnostics()
    assert "so far" in caplog.text
    assert capsys.readouterr() == ("", "")


def test_a_table_keeps_text_as_text(capsys):
    print_table(pd.DataFrame({"[bold]x": ["\x1b[2J:smile:", "y" * 200], "n": [1234.56, float("nan")]}))
    out = capsys.readouterr().out
    assert all(text in out for text in ("[bold]x", r"\x1b[2J:smile:", "y" * 200, "1,235"))
    assert "\x1b" not in out
    assert "nan" not in out
