"""skcausal's doubly robust estimator with its n² predictions replaced by an exact sum over leaves.

The curve is the same to rounding, and a study of accuracy can afford as many samples as for the other peers.
Timings use the estimator as published.
"""

import numpy as np
from skcausal.causal_estimators import DoublyRobustPseudoOutcome


class QuickPseudoOutcome(DoublyRobustPseudoOutcome):
    def _compute_anchor_mean_outcomes(self, X, t, fitted_models):
        columns, doses = np.asfortranarray(X), t.to_numpy()[:, 0]
        means = np.zeros(len(doses))
        for _, model, held_out in fitted_models:
            everyone, every_dose = np.ones(len(X), bool), np.ones(len(held_out), bool)
            for tree in model.booster_.dump_model()["tree_info"]:
                means[held_out] += _mean(
                    tree["tree_structure"], columns, everyone, doses[held_out], every_dose
                )
        return means[self.anchor_indices_]


def _mean(node, columns, rows, doses, reached):
    """The node's part of the mean prediction at each dose. The dose is the last feature."""
    if "leaf_value" in node:
        return node["leaf_value"] * np.count_nonzero(rows) / len(rows) * reached
    if node["split_feature"] == columns.shape[1]:
        left = doses <= node["threshold"]
        sides = (rows, doses, reached & left), (rows, doses, reached & ~left)
    else:
        left = columns[:, node["split_feature"]] <= node["threshold"]
        sides = (rows & left, doses, reached), (rows & ~left, doses, reached)
    return _mean(node["left_child"], columns, *sides[0]) + _mean(node["right_child"], columns, *sides[1])
