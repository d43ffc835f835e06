"""How often the gate stops a monthly refit: `python -m benchmarks.retraining YEARS`.

Each year has twelve tables of one design. The effect doubles in the fifth, and reverses in the ninth.
"""

import logging
import sys
from itertools import product
from multiprocessing import Pool
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from doselab.models.analysis import Analysis
from doselab.models.constants import MATERIAL_CHANGE
from doselab.models.designs import make_design
from doselab.models.diagnostics.scorer import scorer_for
from doselab.models.diagnostics.yardstick import Yardstick, covariate_shifts
from doselab.models.estimands.change import effect_change
from doselab.models.settings import Settings
from doselab.pipelines.registry.gate import Checks, check_succession
from doselab.pipelines.registry.succession import Succession
from doselab.pipelines.report.concerns import assess

DESIGNS = ("ward_staffing_falls", "district_spending_scores", "rounded_dose")
EFFECTS = [1] * 4 + [2] * 4 + [-1] * 4


def one_year(task: tuple[int, str]) -> list[dict[str, Any]]:
    """Each month is measured against the last, as if a stop had been looked into and waved through."""
    (year, name), records, last = task, [], None
    for month, effect in enumerate(EFFECTS):
        sample = make_design(name, {"effect": effect, "rows": 600}).draw(100 * year + month).sample
        with threadpool_limits(1):
            [result] = Analysis(sample, Settings()).fit()
            assessment = assess(result)
        yardstick = Yardstick.of(scorer_for(sample), np.array(assessment.block_losses), sample)
        if last:
            (old, profile), new = last, result.curve
            checks = Checks(objections=[each.message for each in assessment.concerns if each.blocking])
            shifts = covariate_shifts(profile, yardstick.profile)
            found = Succession(
                old=old, new=new, change=effect_change(old, new), gap=yardstick.gap(old), shifts=shifts
            )
            check_succession(found, len(sample), MATERIAL_CHANGE, "the champion", checks)
            kind = {0: "unchanged", 1: "doubled", -3: "reversed"}[effect - EFFECTS[month - 1]]
            records.append({"design": name, "month": kind, "stopped": bool(checks.needs())})
            print(
                *(f"{name}, {kind}: {line}\n" for line in checks.doubts + checks.objections),
                end="",
                file=sys.stderr,
            )
        last = result.curve, yardstick.profile
    return records


if __name__ == "__main__":
    logging.getLogger("doselab").setLevel(logging.ERROR)
    with Pool() as pool:
        years = pool.map(one_year, product(range(int(sys.argv[1])), DESIGNS), chunksize=1)
    months = pd.DataFrame([record for year in years for record in year])
    print(months.groupby(["month", "design"]).stopped.agg(["sum", "size"]))
