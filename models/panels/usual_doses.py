"""Each level's usual dose: its fixed effect in the regression of the dose on the covariates.

Given it, a normal dose says no more of its unit (Arkhangelsky and Imbens 2024). So it stands for the unit in
every density, and lets the dose's effect differ between units that get much and little.
"""

from dataclasses import replace

import numpy as np

from doselab.models.arrays import Floats, centre_and_scale
from doselab.models.constants import SEARCHED_ROWS
from doselab.models.data.panel import Panel
from doselab.models.data.sample import Covariate, Sample
from doselab.models.learners.outcome.covariates import Taming
from doselab.models.panels.absorber import Absorber


def panel_of(sample: Sample) -> Panel | None:
    """That of a sample as it was read, with no usual doses yet."""
    places = tuple(at for at, column in enumerate(sample.columns) if column.absorbed)
    if not places:
        return None
    starts = np.cumsum([0, *(len(sample.columns[at].levels or ()) + 1 for at in places)])
    return Panel(places, starts, np.empty(0, int), np.full(starts[-1], np.nan)).for_codes(sample.covariates)


def with_usual_doses(sample: Sample) -> Sample:
    """In place of the codes of each absorbed column, which move to its `panel`. It must have no gaps."""
    if not (panel := panel_of(sample)):
        return sample
    rows = replace(sample, panel=panel).observed_rows()
    taming = None if rows.atoms else Taming.choose(rows.dose)
    dose = taming(rows.dose) if taming else rows.dose
    some = rows.some_rows(SEARCHED_ROWS, np.random.default_rng(0))
    left = dose - rows.design @ within_slopes(rows.take(some), dose[some])
    assert rows.panel
    usual = Absorber(rows.panel, np.ones(len(rows))).levels_of(left).by_level()
    usual[panel.starts[1:] - 1] = np.nan
    return like(sample, replace(panel, usual_doses=usual))


def like(sample: Sample, fitted: Panel | None) -> Sample:
    """Rows as they were read, with the usual doses of a fitted panel."""
    if fitted is None:
        return sample
    panel = fitted.for_codes(sample.covariates)
    columns = [Covariate(f"{each.name} (usual dose)") if each.absorbed else each for each in sample.columns]
    return replace(
        sample, covariates=panel.with_usual_doses(sample.covariates), columns=tuple(columns), panel=panel
    )


def within_slopes(rows: Sample, target: Floats, penalty: float = 0.01) -> Floats:
    """Of `target` on the design, given the levels. A column that never varies within them gets none."""
    assert rows.panel
    if not (width := rows.design.shape[1]):
        return np.empty(0)
    ones = np.ones(len(rows))
    centre, scale = centre_and_scale(rows.design, ones)
    x = Absorber(rows.panel, ones).within(((rows.design - centre) / scale).T, centred=False)
    return np.asarray(np.linalg.solve(x @ x.T + penalty * width * np.eye(width), x @ target) / scale)
