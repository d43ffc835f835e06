"""A config made ready to run: its scenarios, and the key under which their results may be reused."""

import inspect
import json
from collections import Counter
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from doselab.configs.study_schema import DesignGrid, StudyConfig
from doselab.models.arrays import child_seed
from doselab.models.data.sample import Sample
from doselab.models.designs import DESIGNS, Design, make_design
from doselab.models.designs.base import Draw
from doselab.models.errors import InputError
from doselab.models.runtime.progress import stage
from doselab.pipelines.fit.config import read_sample
from doselab.tracking.runs.provenance import software

_NO_BEARING_ON_RESULTS: dict[str, Any] = {
    **dict.fromkeys(["name", "experiment", "replicates", "score", "data"], True),
    "designs": {"__all__": {"published"}},
}


@dataclass(frozen=True, eq=False)
class Scenario:
    """A design at one point of its grid."""

    name: str
    design_name: str
    parameters: dict[str, Any]
    design: Design
    published: dict[str, float]  # by estimator


@dataclass(frozen=True, eq=False)
class Study:
    config: StudyConfig
    scenarios: dict[str, Scenario]
    data_digest: str | None

    def seed(self, replicate: int) -> int:
        """Scenarios share their seeds, which makes the differences between them less noisy."""
        return child_seed(self.config.seed, "replicate", replicate)

    @property
    def settings(self) -> dict[str, Any]:
        """All that the user chose and that bears on a replicate's result."""
        chosen = self.config.model_dump(mode="json", exclude=_NO_BEARING_ON_RESULTS)
        return chosen | {"data_digest": self.data_digest}

    def key(self) -> str:
        """Changes with the settings, the data, doselab, its libraries and the user's own designs."""
        with stage("Checking the designs"):
            draws = [self._first_draw_digest(scenario) for scenario in self.scenarios.values()]
        sources = [_source_digest(scenario.design) for scenario in self.scenarios.values()]
        parts = [self.settings, software(), draws, sources]
        return sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]

    def _first_draw_digest(self, scenario: Scenario) -> str:
        """It notices a change in whatever else a design reads, such as a file or a helper module."""
        try:
            with threadpool_limits(1):
                draw = scenario.design.draw(self.seed(0))
                if not isinstance(draw, Draw):
                    raise InputError(
                        f"The design {scenario.design_name!r} must return a Draw from draw(seed)."
                    )
                truth = draw.truth(draw.doses)
        except InputError:
            raise
        except Exception as error:  # that replicate will fail too, and be counted
            return type(error).__name__
        if self.config.density == "oracle" and draw.oracle is None:
            raise InputError(
                f"The design {scenario.design_name!r} has no oracle density. Choose another density."
            )
        if self.config.population == "test" and draw.test is None:
            raise InputError(f"The design {scenario.design_name!r} has no test rows. Use population: sample.")
        sample = draw.sample
        arrays = (
            sample.covariates,
            sample.dose,
            sample.outcome,
            sample.weights,
            sample.clusters,
            draw.doses,
            truth,
        )
        return sha256(b"".join(np.asarray(values, np.float32).tobytes() for values in arrays)).hexdigest()


def prepare(config: StudyConfig) -> Study:
    sample = read_sample(config.data.source, config.data, config.prepare)[0] if config.data else None
    scenarios = [scenario for entry in config.designs for scenario in _scenarios(entry, sample)]
    name, count = Counter(scenario.name for scenario in scenarios).most_common(1)[0]
    if count > 1:
        raise InputError(f"Two scenarios are both called {name!r}. Remove one, or give its design a `name`.")
    if sample is None:
        return Study(config, {scenario.name: scenario for scenario in scenarios}, None)
    if not any(_takes_data(entry.design) for entry in config.designs):
        raise InputError(
            "None of these designs is built on a table, so the data would go unused. Try `rehearsal`."
        )
    from doselab.models.diagnostics.digest import data_digest

    return Study(config, {scenario.name: scenario for scenario in scenarios}, data_digest(sample))


def _scenarios(entry: DesignGrid, sample: Sample | None) -> list[Scenario]:
    data = {"sample": sample} if _takes_data(entry.design) else {}
    if data and sample is None:
        raise InputError(
            f"The design {entry.design!r} needs a table: give --data, --dose, --outcome and --covariates."
        )
    return [
        Scenario(
            name=" ".join([entry.name or entry.design, *(f"{key}={value}" for key, value in point.items())]),
            design_name=entry.design,
            parameters=entry.parameters | point,
            design=make_design(entry.design, entry.parameters | point | data),
            published={estimator: figures[place] for estimator, figures in entry.published.items()},
        )
        for place, point in enumerate(entry.points)
    ]


def _takes_data(design: str) -> bool:
    try:
        return "sample" in resolve_name(DESIGNS.get(design, design)).model_fields
    except (ImportError, AttributeError, ValueError):  # `make_design` says what is wrong
        return False


def outside_modules(design: Design) -> list[Any]:
    """The user's own modules that define the design or its base classes."""
    modules = (inspect.getmodule(kind) for kind in type(design).__mro__ if issubclass(kind, Design))
    return [module for module in modules if module and not module.__name__.startswith("doselab.")]


def _source_digest(design: Design) -> str:
    files = [getattr(module, "__file__", None) for module in outside_modules(design)]
    return sha256(b"".join(Path(file).read_bytes() for file in files if file)).hexdigest()
