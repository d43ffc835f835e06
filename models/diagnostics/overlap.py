"""How much data stands behind each stretch of the dose once the rows are weighted."""

import numpy as np
import pandas as pd

from doselab.models.arrays import Floats, effective_size, weighted_quantile
from doselab.models.data.anonymity import LEAST_ROWS
from doselab.models.data.sample import Sample

BANDS = 10
HEAVIEST = (LEAST_ROWS, 10, 50)


def overlap_table(sample: Sample, multipliers: Floats, nodes: Floats, overlap: Floats) -> pd.DataFrame:
    """One record for each atom and for each tenth of the other rows. `overlap` has the shape (nodes,)."""
    smooth, size = ~sample.on_atom, len(nodes) - len(sample.atoms)
    cuts = weighted_quantile(sample.pooled_dose[smooth], np.arange(1, BANDS) / BANDS, sample.weights[smooth])
    bands, row_overlap = (
        np.searchsorted(cuts, sample.pooled_dose),
        np.interp(sample.pooled_dose, nodes[:size], overlap[:size]),
    )
    for number, atom in enumerate(sample.atoms):
        bands[sample.pooled_dose == atom], row_overlap[sample.pooled_dose == atom] = (
            BANDS + number,
            overlap[size + number],
        )
    records = []
    for band in np.unique(bands):
        rows = np.flatnonzero(bands == band)
        records.append(
            {
                "dose_from": sample.pooled_dose[rows].min(),
                "dose_to": sample.pooled_dose[rows].max(),
                "rows": len(rows),
                "clusters": np.count_nonzero(np.bincount(sample.clusters[rows])),
                "effective_rows": effective_size(_relative(sample.weights[rows] * multipliers[rows])),
                "overlap": np.average(row_overlap[rows], weights=sample.weights[rows]),
            }
        )
    table = pd.DataFrame(records).sort_values("dose_from", ignore_index=True)
    return table if sample.roles.cluster else table.drop(columns="clusters")


def weights_table(weights: Floats) -> pd.DataFrame:
    """What the heaviest rows carry. Which rows they are is never kept."""
    heaviest = np.sort(weights)[::-1] / weights.sum()
    counts = np.array([count for count in HEAVIEST if count < len(weights)])
    shares = np.cumsum(heaviest[: counts[-1]])[counts - 1]
    return pd.DataFrame(
        {"heaviest_rows": counts, "share_of_weight": shares, "times_average": shares * len(weights) / counts}
    )


def _relative(weights: Floats) -> Floats:
    """Squares of a stretch's weights would underflow when one elsewhere dwarfs them."""
    return np.asarray(weights / weights.max())
