"""A fit's files, in a run and in a model: JSON, and plain arrays. Reading them runs no stored code."""

import json
from dataclasses import asdict, dataclass, field, fields, is_dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from doselab.models.data.sample import Covariate
from doselab.models.data.validation.coding import Coding
from doselab.models.data.validation.dates import Calendar
from doselab.models.errors import InputError
from doselab.models.estimands.best_dose import Payoff
from doselab.models.estimands.curve import Curve
from doselab.models.families.links import Link, Log, Logit, Proportion
from doselab.models.learners.outcome.features import Feature
from doselab.models.learners.outcome.recipes import RECIPES
from doselab.models.learners.outcome.strata import Strata
from doselab.models.learners.outcome.terms import Terms
from doselab.models.rows.gaps import GapModel
from doselab.models.rows.levels import Levels
from doselab.models.rows.model import RowModel
from doselab.models.rows.plausibility import Plausibility
from doselab.models.rows.smoother import Smoother

FORMAT_VERSION = 1  # the names of these kinds and of their fields are part of it
KINDS = {
    kind.__name__: kind
    for kind in (
        Calendar,
        Coding,
        Covariate,
        GapModel,
        Levels,
        Link,
        Log,
        Logit,
        Plausibility,
        Proportion,
        Smoother,
        Strata,
        Terms,
    )
}
STRUCTURE, ARRAYS = "rows.json", "rows.npz"
CURVE, PAYOFF = "curve.json", "payoff.json"
HORIZONS = "horizons"  # holds a numbered folder for each but the last


@dataclass(frozen=True, eq=False)
class Stored:
    curve: Curve
    rows: RowModel | None = None
    payoff: Payoff = field(default_factory=Payoff)  # what `rows` recommends by, unless told otherwise
    earlier: tuple["Stored", ...] = ()  # at each horizon but the last, which is this one

    @classmethod
    def read(cls, folder: Path) -> Self:
        curve = Curve.from_state(json.loads((folder / CURVE).read_bytes()))
        earlier = tuple(cls.read(path.parent) for path in sorted(folder.glob(f"{HORIZONS}/*/{CURVE}")))
        if not (folder / STRUCTURE).exists():
            return cls(curve, earlier=earlier)
        payoff = Payoff(**json.loads((folder / PAYOFF).read_bytes()))
        return cls(curve, _read_rows(folder, curve), payoff, earlier)

    def write(self, folder: Path) -> None:
        for content, place in self._folders(folder):
            place.mkdir(parents=True, exist_ok=True)
            (place / CURVE).write_text(json.dumps(content.curve.to_state()), encoding="utf-8")
        self.write_rows(folder)

    def write_rows(self, folder: Path) -> None:
        """Beside curves that are already there."""
        for content, place in self._folders(folder):
            if content.rows:
                (place / PAYOFF).write_text(json.dumps(asdict(content.payoff)), encoding="utf-8")
                _write_rows(content.rows, place)

    @property
    def by_horizon(self) -> tuple["Stored", ...]:
        return (*self.earlier, replace(self, earlier=()))

    def _folders(self, folder: Path) -> list[tuple["Stored", Path]]:
        return [
            *((each, folder / HORIZONS / f"{at:03}") for at, each in enumerate(self.earlier)),
            (self, folder),
        ]

    def row_model(self) -> RowModel:
        if self.rows is None:
            raise InputError(
                "This model holds a curve alone. For rows, fit it again with 'dr' and no learner."
            )
        return self.rows


def _write_rows(model: RowModel, folder: Path) -> None:
    """All but the curve, which has a file of its own."""
    arrays: dict[str, Any] = {}
    features: list[Any] = []  # each after those that it is made from
    places: dict[Feature, int] = {}

    def plain(value: Any) -> Any:
        if isinstance(value, Feature):
            if value not in places:
                features.append(described(value))
                places[value] = len(features) - 1
            return {"feature": places[value]}
        if isinstance(value, partial):
            return {"recipe": value.func.__name__, "arguments": plain(value.args)}
        if is_dataclass(value):
            return {"kind": type(value).__name__, "fields": described(value)}
        if isinstance(value, np.ndarray) and value.ndim:
            arrays[name := f"a{len(arrays)}"] = value
            return {"array": name}
        if isinstance(value, list | tuple):
            return list(map(plain, value))
        return value.item() if isinstance(value, np.generic | np.ndarray) else value

    def described(value: Any) -> dict[str, Any]:
        return {each.name: plain(getattr(value, each.name)) for each in fields(value) if each.name != "curve"}

    state = {"format_version": FORMAT_VERSION, "model": described(model), "features": features}
    np.savez(folder / ARRAYS, allow_pickle=False, **arrays)
    # Written last, since it says that the rest is there.
    (folder / STRUCTURE).write_text(json.dumps(state, allow_nan=False), encoding="utf-8")


def _read_rows(folder: Path, curve: Curve) -> RowModel:
    state = json.loads((folder / STRUCTURE).read_bytes())
    if (version := state.get("format_version")) != FORMAT_VERSION:
        raise InputError(
            f"These rows have format {version}; this doselab reads {FORMAT_VERSION}. Upgrade it."
        )
    features: list[Feature] = []

    def restored(value: Any) -> Any:
        match value:
            case {"feature": place}:
                return features[place]
            case {"recipe": name, "arguments": arguments}:
                return partial(RECIPES[name], *restored(arguments))
            case {"kind": name, "fields": described}:
                return built(KINDS[name], described)
            case {"array": name}:
                return arrays[name]
            case list():
                return tuple(map(restored, value))
        return value

    def built(kind: Any, described: dict[str, Any]) -> Any:
        return kind(**{name: restored(value) for name, value in described.items()})

    with np.load(folder / ARRAYS, allow_pickle=False) as arrays:
        for described in state["features"]:
            features.append(built(Feature, described))
        model: RowModel = built(partial(RowModel, curve=curve), state["model"])
    return model
