"""What differs between a champion and a candidate that was fitted to another table."""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import pandas as pd

from doselab.models.diagnostics.digest import data_digest
from doselab.models.diagnostics.yardstick import Profile, Yardstick, covariate_shifts, profile_of
from doselab.models.errors import DoselabError
from doselab.models.estimands.change import Change, effect_change
from doselab.models.estimands.curve import Curve
from doselab.pipelines.fit.config import is_file, stored_config
from doselab.pipelines.tables import load_table
from doselab.tracking.runs.queries import FitRun, load_curve, read_artifact


@dataclass(frozen=True, eq=False, kw_only=True)
class Succession:
    old: Curve
    new: Curve
    change: Change | None
    gap: tuple[float, float] | None  # the champion's risk on the new table less the candidate's, and its SE
    shifts: pd.DataFrame | None  # of the covariates

    @classmethod
    def of(cls, champion: FitRun, candidate: FitRun) -> Self:
        old, new, yardstick = load_curve(champion.id), load_curve(candidate.id), _yardstick(candidate)
        profile = _profile(champion) if yardstick else None
        return cls(
            old=old,
            new=new,
            change=effect_change(old, new),
            gap=yardstick.gap(old) if yardstick else None,
            shifts=covariate_shifts(profile, yardstick.profile)
            if yardstick and profile is not None
            else None,
        )


def _yardstick(run: FitRun) -> Yardstick | None:
    content = read_artifact(run.id, "yardstick.json")
    return Yardstick.from_state(json.loads(content)) if content else None


def _profile(run: FitRun) -> Profile | None:
    """A run of 0.1.0 holds none, but its file may still be where it was, and as it was."""
    if yardstick := _yardstick(run):
        return yardstick.profile
    with suppress(DoselabError):
        if is_file((config := stored_config(run.id, {})).data):
            sample = load_table(config.data, config.roles, config.prepare, **config.reading)[0]
            return profile_of(sample) if data_digest(sample) == run.data_digest else None
    return None
