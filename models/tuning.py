"""The one way settings are tuned: a seeded Optuna study, run a batch of trials at a time."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from doselab.models.errors import DoselabError
from doselab.models.progress import stage

if TYPE_CHECKING:
    from optuna import Trial

# Gives each trial's loss, or None for a pruned one. What the winner must hand back, such as
# fitted weights, goes in its user attributes, as JSON values.
Objective = Callable[[Sequence["Trial"]], Sequence[float | None]]


@dataclass(frozen=True)
class Search:
    """A finished study."""

    name: str
    best: dict[str, Any]  # the winning trial's parameters and user attributes
    loss: float
    trials: list[dict[str, Any]]  # a flat row per trial, for the run's record


def search(
    name: str,
    objective: Objective,
    *,
    trials: int,
    seed: int,
    batch: int = 1,
    first: Sequence[Mapping[str, Any]] = (),
) -> Search:
    """Minimise `objective` over `trials` trials, starting with the parameters in `first`."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(study_name=name, sampler=optuna.samplers.TPESampler(seed=seed))
    for parameters in first:
        study.enqueue_trial(dict(parameters))
    with stage(f"Tuning {name}", trials) as advance:
        for done in range(0, trials, batch):
            asked = [study.ask() for _ in range(min(batch, trials - done))]
            for trial, loss in zip(asked, objective(asked), strict=True):
                study.tell(trial, loss, optuna.trial.TrialState.PRUNED if loss is None else None)
            advance(len(asked))
    if all(trial.state != optuna.trial.TrialState.COMPLETE for trial in study.trials):
        raise DoselabError(f"No trial of the {name} search gave a finite loss.")
    rows = [
        {"study": name, "trial": trial.number, "state": trial.state.name, "loss": trial.value}
        | trial.params
        | {key: value for key, value in trial.user_attrs.items() if isinstance(value, int | float | str)}
        for trial in study.trials
    ]
    return Search(name, study.best_params | study.best_trial.user_attrs, study.best_value, rows)
