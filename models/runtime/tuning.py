"""The one way settings are tuned: a seeded Optuna study, run a batch of trials at a time."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import inf, isfinite
from typing import TYPE_CHECKING, Any

from doselab.models.arrays import child_seed
from doselab.models.data.sample import Sample
from doselab.models.errors import DoselabError
from doselab.models.runtime import shared_studies
from doselab.models.runtime.progress import stage

if TYPE_CHECKING:
    from optuna import Study, Trial
    from optuna.trial import FrozenTrial

# Gives each trial's loss, or None for a pruned one. What the winner must hand back, such as
# fitted weights, goes in its user attributes, as JSON values.
Objective = Callable[[Sequence["Trial"]], Sequence[float | None]]

# Marks a trial that was interrupted, or that other machines made needless. It spends none of the budget.
_ABANDONED = "doselab_abandoned"
_START = "doselab_start"  # which of the first trials this is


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
    rows: Sample | None = None,
) -> Search:
    """Minimise `objective` over `trials` trials, starting with the parameters in `first`.

    A search that names the `rows` it trains on joins the shared study for those rows, if studies are shared,
    and runs only the trials that the study still lacks.
    """
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    starts = [dict(parameters) for parameters in first]
    if rows is not None and (shared := shared_studies.current()):
        key = shared.name(name, rows, trials, seed, batch, starts)
        study = optuna.create_study(study_name=key, storage=shared.storage, load_if_exists=True)
    else:
        study = optuna.create_study(study_name=name)
    _enqueue_missing(study, starts)
    with stage(f"Tuning {name}", trials) as advance:
        advance(done := len(_finished(study)))
        while done < trials:
            _run_batch(study, objective, min(batch, trials - done), trials, seed)
            advance(progress := len(_finished(study)) - done)
            done += progress
    return _summarise(name, _finished(study))


def _finished(study: Study) -> list[FrozenTrial]:
    """The trials that count. Nobody waits for a running one, since its machine may be gone."""
    distinct: dict[object, FrozenTrial] = {}
    for trial in study.get_trials(deepcopy=False):
        if trial.state.is_finished() and _ABANDONED not in trial.user_attrs:
            # Two machines may each have queued the same first trial.
            distinct.setdefault(trial.user_attrs.get(_START, f"drawn {trial.number}"), trial)
    return list(distinct.values())


def _enqueue_missing(study: Study, starts: list[dict[str, Any]]) -> None:
    from optuna.trial import TrialState

    queued = [*_finished(study), *study.get_trials(deepcopy=False, states=[TrialState.WAITING])]
    present = {trial.user_attrs.get(_START) for trial in queued}
    for index, parameters in enumerate(starts):
        if index not in present:
            study.enqueue_trial(parameters, {_START: index})


def _run_batch(study: Study, objective: Objective, size: int, budget: int, seed: int) -> None:
    from optuna.samplers import TPESampler
    from optuna.trial import TrialState

    asked = [study.ask() for _ in range(size)]
    # Seeding each batch by its place makes a resumed search repeat an unbroken one, and keeps machines
    # from drawing the same trials.
    earlier = study.get_trials(deepcopy=False)[: asked[0].number]
    place = sum(_ABANDONED not in trial.user_attrs for trial in earlier)
    study.sampler = TPESampler(seed=child_seed(seed, place))
    pending = list(asked)
    try:
        losses = list(zip(asked, objective(asked), strict=True))
        for trial, loss in losses:
            if len(_finished(study)) >= budget:
                break
            pending.remove(trial)
            if loss is None:
                study.tell(trial, state=TrialState.PRUNED)
            else:
                study.tell(trial, loss if isfinite(loss) else inf)
    finally:
        for trial in pending:
            trial.set_user_attr(_ABANDONED, True)
            study.tell(trial, state=TrialState.FAIL)


def _summarise(name: str, trials: list[FrozenTrial]) -> Search:
    from optuna.trial import TrialState

    complete = [trial for trial in trials if trial.state == TrialState.COMPLETE]
    best = min(complete, key=lambda trial: trial.values[0], default=None)
    if best is None or best.values[0] == inf:
        raise DoselabError(f"No trial of the {name} search gave a finite loss.")
    rows = [
        {"study": name, "trial": number, "state": trial.state.name, "loss": trial.value}
        | trial.params
        | {key: value for key, value in _attributes(trial).items() if isinstance(value, int | float | str)}
        for number, trial in enumerate(trials)
    ]
    return Search(name, best.params | _attributes(best), best.values[0], rows)


def _attributes(trial: FrozenTrial) -> dict[str, Any]:
    return {key: value for key, value in trial.user_attrs.items() if key != _START}
