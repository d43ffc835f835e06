"""Splits and resamples that keep clusters whole."""

from collections.abc import Iterator

import numpy as np

from doselab.models.arrays import Ints
from doselab.models.data.sample import Sample

CHUNK_ROWS = 4096


def assign_folds(sample: Sample, count: int, seed: int) -> Ints:
    """A fold number for each row. There are fewer than `count` folds only with fewer clusters."""
    present = np.flatnonzero(np.bincount(sample.fold_units))
    fold_of = np.zeros(present[-1] + 1, int)
    fold_of[np.random.default_rng(seed).permutation(present)] = np.arange(len(present)) % count
    return fold_of[sample.fold_units]


def splits(folds: Ints) -> Iterator[tuple[Ints, Ints]]:
    """The training rows and the held-out rows of each fold."""
    for fold in np.flatnonzero(np.bincount(folds)):
        yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)


def resample(sample: Sample, seed: int) -> Sample:
    """Clusters drawn with replacement. A cluster drawn twice appears once, at double weight."""
    present = np.flatnonzero(np.bincount(sample.clusters))
    drawn = np.random.default_rng(seed).choice(present, len(present))
    counts = np.bincount(drawn, minlength=present[-1] + 1)[sample.clusters]
    rows = np.flatnonzero(counts > 0)
    return sample.take(rows, counts[rows].astype(float))


def cluster_starts(sorted_clusters: Ints) -> Ints:
    return np.flatnonzero(np.diff(sorted_clusters, prepend=-1))


def cluster_chunks(sample: Sample) -> list[Ints]:
    """The rows in pieces of a few thousand, each holding whole clusters side by side."""
    order = np.argsort(sample.clusters, kind="stable")
    starts = cluster_starts(sample.clusters[order])
    return np.split(order, starts[np.flatnonzero(np.diff(starts // CHUNK_ROWS)) + 1])
