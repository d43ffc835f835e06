"""How many times lower doselab's error is than the best peer's, on the same samples."""

import numpy as np
import pandas as pd

CAP = 10
RESAMPLES = 200


def pair(peers, ours):
    """A row for each sample that both a peer and doselab fitted. doselab's scores end in `_ours`."""
    return peers.merge(ours, on=["scenario", "replicate"], suffixes=("", "_ours")).dropna(
        subset=["curve_mse", "curve_mse_ours"]
    )


def best_peers(pairs, score):
    """Each scenario's peer with the least gain, in hindsight. Without failures, it has the least error."""
    groups = pairs.groupby(["scenario", "peer"], sort=False)
    means = groups.agg(samples=(score, "size"), theirs=(score, "mean"), ours=(f"{score}_ours", "mean"))
    means = means.assign(gain=means.theirs / means.ours).dropna()  # one scored dose has no shape
    return means.loc[means.groupby("scenario", sort=False).gain.idxmin()].reset_index("peer")


def overall_gain(pairs, score):
    """The geometric mean over scenarios, with each gain capped."""
    return float(np.exp(np.log(best_peers(pairs, score).gain.clip(upper=CAP)).mean()))


def overall_interval(pairs, score):
    """A 95% bootstrap interval. Scenarios share their seeds, so replicates are resampled whole."""
    rng, replicates = np.random.default_rng(0), pairs.replicate.unique()
    picks = (pd.DataFrame({"replicate": rng.choice(replicates, len(replicates))}) for _ in range(RESAMPLES))
    return np.percentile([overall_gain(pick.merge(pairs), score) for pick in picks], [2.5, 97.5])
