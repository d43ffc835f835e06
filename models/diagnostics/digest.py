"""The identity of a sample, whatever the order of its rows and covariates."""

import json
from dataclasses import replace
from hashlib import sha256
from typing import Any

import numpy as np
from numpy.typing import NDArray

from doselab.models.arrays import Floats, Ints
from doselab.models.data.sample import Sample
from doselab.models.runtime.caching import weak_cache

Hashes = NDArray[np.uint64]
LAYOUT_ROLES = ("exposure", "follow_up", "horizon", "fixed_effects")


@weak_cache
def data_digest(sample: Sample) -> str:
    """Sixteen hex digits that change with any value or role that a fit reads."""
    roles = sample.roles
    columns = sorted((column.name, column.levels is not None) for column in sample.columns)
    wild = sorted((row.dose, row.outcome) for row in sample.wild_rows)
    # Only the roles in use are listed, so that a new role leaves the digests of stored runs alone.
    layout = {name: value for name in LAYOUT_ROLES if (value := getattr(roles, name))}
    header = json.dumps(
        [roles.dose, roles.outcome, roles.weights, roles.cluster, columns, *wild, *layout.items()]
    )
    body = np.sort(_hashes_with_clusters(sample)).astype("<u8")
    return sha256(header.encode() + body.tobytes()).hexdigest()[:16]


def canonical_rows(sample: Sample) -> Ints:
    """An order of the rows that depends only on what they hold."""
    return np.argsort(_hashes_with_clusters(sample), kind="stable")


def canonical_columns(sample: Sample) -> Sample:
    """The sample with its covariates, and the levels of each category, sorted by name."""
    columns, values = [], []
    for position in _by_name(sample):
        column, codes = sample.columns[position], sample.covariates[:, position]
        if column.levels is not None:
            codes = np.append(np.argsort(np.argsort(column.levels)), np.nan)[_positions(codes)]
            column = replace(column, levels=tuple(sorted(column.levels)))
        columns.append(column)
        values.append(codes)
    covariates = np.array(values, float).reshape(len(values), len(sample)).T.copy()
    return replace(sample, columns=tuple(columns), covariates=covariates)


def _by_name(sample: Sample) -> list[int]:
    return sorted(range(len(sample.columns)), key=lambda position: sample.columns[position].name)


@weak_cache
def _hashes_with_clusters(sample: Sample) -> Hashes:
    # Single precision hides the rounding that scaling the weights to a mean of 1 leaves.
    hashes = _mix(_bits(sample.weights.astype(np.float32)))
    for values in (sample.dose, sample.outcome, sample.exposure, sample.follow_up):
        hashes = hashes if values is None else _mix(hashes ^ _bits(values))
    for position in _by_name(sample):
        values, levels = sample.covariates[:, position], sample.columns[position].levels
        hashes = _mix(
            hashes ^ (_bits(values) if levels is None else _text_hashes((*levels, ""))[_positions(values)])
        )
    # A cluster is known by its rows, since its code depends on their order.
    of_cluster = np.zeros(sample.clusters.max() + 1, np.uint64)
    np.add.at(of_cluster, sample.clusters, hashes)
    return _mix(hashes ^ _mix(of_cluster)[sample.clusters])


def _positions(codes: Floats) -> Ints:
    """In a category's levels, with −1 for a gap."""
    return np.asarray(np.nan_to_num(codes, nan=-1).astype(int))


def _bits(values: Floats) -> Hashes:
    # Adding zero turns −0 into 0, and NaN has many spellings.
    return np.asarray(np.nan_to_num(values.astype(float) + 0.0, nan=np.inf).view(np.uint64))


def _text_hashes(texts: tuple[str, ...]) -> Hashes:
    return np.frombuffer(b"".join(sha256(ascii(text).encode()).digest()[:8] for text in texts), "<u8")


def _mix(keys: NDArray[Any]) -> Hashes:
    """One step of SplitMix64, which no library upgrade can change."""
    keys = keys + np.uint64(0x9E3779B97F4A7C15)
    keys = (keys ^ (keys >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> 27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(keys ^ (keys >> 31))
