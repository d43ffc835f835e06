"""Print the peers' errors on a study, or doselab's against the best of them, as Markdown."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.peers.gains import CAP, best_peers, overall_gain, overall_interval, pair
from benchmarks.peers.samples import draws, load_study
from benchmarks.peers.store import OUT, PEERS, read_fit, sample_folder
from doselab.pipelines.simulate.tables import as_markdown

SCORES = {"curve_mse": "curve MSE", "shape_mse": "shape MSE"}


def peer_scores(study, out):
    """A row for each stored fit. A failed one has no scores."""
    rows, latest = [], -1
    for scenario, replicate, draw in draws(study, study.config.replicates):
        if replicate > latest + 1:  # a whole replicate had no fit, so the rest need not be drawn
            break
        folder, truth = sample_folder(out, draw), draw.truth(draw.doses)
        for peer in PEERS:
            if fit := read_fit(folder, peer):
                error = fit.get("curve", np.nan) - truth
                rows.append((scenario, replicate, peer, np.mean(error**2), np.var(error)))
                latest = replicate
    return pd.DataFrame(rows, columns=["scenario", "replicate", "peer", *SCORES])


def peers_table(peers):
    means = peers.groupby(["scenario", "peer"], sort=False)[list(SCORES)].mean()
    cells = means.apply(lambda row: f"{row.curve_mse:.3g} / {row.shape_mse:.3g}", axis=1)
    table = cells.unstack().reindex(index=peers.scenario.unique(), columns=peers.peer.unique()).fillna("")
    table.insert(0, "samples", peers.groupby("scenario").replicate.nunique())
    return markdown("Curve MSE / shape MSE", table)


def gains_table(pairs, score):
    best, (low, high) = best_peers(pairs, score), overall_interval(pairs, score)
    names = {"peer": "best peer", "theirs": f"its {SCORES[score]}", "ours": "doselab's"}
    table = markdown(f"Gains in {SCORES[score]}", best.rename(columns=names))
    overall = f"{overall_gain(pairs, score):.2f} (95% interval {low:.2f} to {high:.2f})"
    return f"{table}\n\nGeometric mean, with each gain capped at {CAP}: {overall}."


def failures(scores, who):
    failed = scores.curve_mse.isna().groupby([scores[who], scores.scenario], sort=False).agg(["sum", "size"])
    return [
        f"{name} failed on {count} of {size} samples of {scenario}, which its means and gains leave out."
        for (name, scenario), (count, size) in failed[failed["sum"] > 0].iterrows()
    ]


def markdown(title, table):
    cells = table.map(lambda cell: f"{cell:.3g}" if isinstance(cell, float) else str(cell))
    return as_markdown({title: cells.reset_index(names="design")}).rstrip()


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", help="a study's name or path, as for `doselab simulate`")
    parser.add_argument("folder", nargs="?", type=Path, help="its --out folder; omit for the peers alone")
    parser.add_argument("--estimator", default="dr")
    parser.add_argument("--fits", default=OUT, help="the folder that benchmarks.peers.run filled")
    arguments = parser.parse_args(argv)
    folder = arguments.folder
    if folder and not (folder / "replicates.csv").exists():
        parser.error(f"{folder} holds no replicates.csv")

    study = load_study(arguments.config)
    peers = peer_scores(study, arguments.fits)
    if peers.empty:
        parser.error(f"{arguments.fits} holds no fit to this study's samples: run benchmarks.peers.run first")
    notes = failures(peers, "peer")
    if folder:
        ours = pd.read_csv(folder / "replicates.csv")
        ours = ours[ours.estimator == arguments.estimator]
        if any(ours.seed != ours.replicate.map(study.seed)):
            parser.error(f"{folder} was simulated with another seed than {arguments.config}")
        pairs = pair(peers, ours)
        if pairs.empty:
            parser.error(f"{folder} holds no score of {arguments.estimator!r} on the peers' samples")
        tables = [gains_table(pairs, score) for score in SCORES if pairs[score].any()]
        notes += failures(ours, "estimator")
        compared = set(pairs.scenario)
        notes += [
            f"{name} has no pair of fits, and is left out."
            for name in study.scenarios
            if name not in compared
        ]
    else:
        tables = [peers_table(peers)]
    print(*tables, *notes, sep="\n\n")


if __name__ == "__main__":
    main()
