from contextlib import nullcontext

import numpy as np
import pytest
from optuna.storages import InMemoryStorage

from doselab.models.data.sample import Sample
from doselab.models.errors import DoselabError
from doselab.models.runtime.shared_studies import SharedStudies, digest, sharing
from doselab.models.runtime.tuning import search

ROWS = Sample.from_arrays(np.arange(12.0).reshape(6, 2), np.arange(6.0), np.ones(6))


class Bowl:
    """A loss that is least at 0.3. It keeps the points it was asked for, and can act on reaching the nth."""

    def __init__(self, at=None, action=None):
        self.points, self.at, self.action = [], at, action

    def __call__(self, trials):
        if len(self.points) == self.at:
            self.action()
        points = [trial.suggest_float("x", -1, 1) for trial in trials]
        for trial, x in zip(trials, points, strict=True):
            trial.set_user_attr("weights", [x, 2 * x])
        self.points += points
        return [(x - 0.3) ** 2 for x in points]


def interrupt():
    raise KeyboardInterrupt


def tune(objective, **changes):
    return search("bowl", objective, **{"trials": 16, "seed": 0, "first": [{"x": 1}], "rows": ROWS} | changes)


@pytest.fixture
def storage():
    with sharing(SharedStudies(storage := InMemoryStorage(), "scope")):
        yield storage


def test_it_starts_where_told_and_returns_the_best_trial():
    found = tune(bowl := Bowl(), trials=31, batch=4)
    best = min(bowl.points, key=lambda x: abs(x - 0.3))
    assert (bowl.points[0], len(set(bowl.points))) == (1, 31)
    assert found.best == {"x": best, "weights": [best, 2 * best]}
    assert best == pytest.approx(0.3, abs=0.05)
    assert found.trials[0] == {"study": "bowl", "trial": 0, "state": "COMPLETE", "loss": 0.7**2, "x": 1}


def test_the_seed_decides_the_trials():
    assert tune(Bowl()) == tune(Bowl()) != tune(Bowl(), seed=1)


@pytest.mark.parametrize(("losses", "best"), [([None, np.nan, -np.inf, 2.0], 2.0), ([None, np.nan], None)])
def test_pruned_and_broken_trials_never_win(losses, best):
    with pytest.raises(DoselabError, match="finite loss") if best is None else nullcontext():
        assert search("x", lambda trials: losses, trials=len(losses), batch=len(losses), seed=0).loss == best


@pytest.mark.parametrize(("at", "batch"), [(0, 1), (5, 1), (12, 1), (12, 4)])
def test_a_resumed_search_repeats_an_unbroken_one_without_redoing_trials(storage, at, batch):
    unbroken = tune(Bowl(), batch=batch, rows=None)
    with pytest.raises(KeyboardInterrupt):
        tune(Bowl(at, interrupt), batch=batch)
    assert tune(rest := Bowl(), batch=batch) == unbroken
    assert len(rest.points) == 16 - at
    assert tune(Bowl(0, pytest.fail), batch=batch) == unbroken


def test_a_second_machine_takes_other_trials_and_both_reach_one_answer(storage):
    second, answers = Bowl(), []
    first = Bowl(5, lambda: answers.append(tune(second)))
    assert [tune(first)] == answers
    assert (len(first.points), len(second.points)) == (6, 11)
    assert len(set(first.points + second.points)) == 17


@pytest.mark.parametrize(
    "change",
    [{"rows": ROWS.take(slice(5))}, {"rows": None}, {"seed": 1}, {"first": [{"x": 0}]}, {"batch": 2}],
)
def test_trials_of_another_search_are_not_reused(storage, change):
    tune(Bowl())
    tune(again := Bowl(), **change)
    assert len(again.points) == 16


def test_first_trials_that_two_machines_both_queued_are_each_counted_once(storage):
    first = [{"x": x} for x in (0.1, 0.2, 0.3)]

    def second_machine():
        """Queues the running trial again, runs it, and is stopped."""
        with pytest.raises(KeyboardInterrupt):
            tune(Bowl(1, interrupt), trials=4, first=first)

    found = tune(Bowl(2, second_machine), trials=4, first=first)
    assert len({trial["x"] for trial in found.trials}) == 4


def test_a_samples_digest_ignores_what_it_has_cached():
    rows = ROWS.take(slice(None))
    before = digest(rows)
    assert rows.design.shape == (6, 2)
    assert digest(rows) == before
