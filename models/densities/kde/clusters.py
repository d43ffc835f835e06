"""Recognise training rows, so that their GPS can leave their own cluster out."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from doselab.models.arrays import Ints
from doselab.models.data.sample import Sample

NO_CLUSTER = -1


@dataclass(frozen=True, eq=False)
class ClusterLookup:
    """A cluster code alone proves nothing, since another table numbers its clusters from 0 too.

    A row belongs to a training cluster if only that cluster holds its covariates. Where several do, as
    with discrete covariates, the row's code must name one of them.
    """

    sole: pd.Series  # the cluster code, by the row hashes that a single cluster holds
    shared: Ints  # hash plus code, for the others

    @classmethod
    def of(cls, sample: Sample) -> Self:
        pairs = pd.DataFrame({"hash": _row_hashes(sample), "code": sample.fold_units}).drop_duplicates()
        several = pairs["hash"].duplicated(keep=False)
        return cls(pairs[~several].set_index("hash")["code"], pairs[several].to_numpy().sum(axis=1))

    def clusters(self, rows: Sample) -> Ints:
        """Each row's training cluster, or NO_CLUSTER."""
        hashes = _row_hashes(rows)
        sole = self.sole.reindex(hashes, fill_value=NO_CLUSTER).to_numpy()
        return np.where(np.isin(hashes + rows.fold_units, self.shared), rows.fold_units, sole).astype(
            np.int32
        )


def _row_hashes(sample: Sample) -> Ints:
    hashes = pd.util.hash_pandas_object(pd.DataFrame(sample.covariates, copy=False), index=False)
    return np.asarray(hashes).view(np.int64)
