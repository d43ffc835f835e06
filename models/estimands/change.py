"""Whether the dose's effect differs between two fits, where, and by how much.

The effect is the curve less its mean, since a season may move the level alone. The fits count as independent,
which overstates the noise if their tables share rows.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from doselab.models.arrays import Floats, Mask
from doselab.models.estimands.curve import Curve, largest_deviations, line_weights

FALSE_ALARMS = 0.01  # a monthly job meets this test twelve times a year
LEAST_LOST_SHARE, CHANCE_LOST_ROWS = 0.01, 10  # a sample's ends move by about one row each


@dataclass(frozen=True, eq=False, kw_only=True)
class Change:
    doses: Floats  # those that both support
    differences: Floats  # the new effect less the old
    beyond_noise: Mask
    p_value: float  # NaN if either has no intervals
    size: float  # the root mean square of the larger effect
    share: float  # that of the differences, over `size`
    slopes: tuple[float, float]  # the old and the new, over those doses

    def is_material(self, share: float) -> bool:
        return self.share > share and not self.p_value >= FALSE_ALARMS


def effect_change(old: Curve, new: Curve) -> Change | None:
    """None if they support too few of the same doses. The test is by the largest z of a dose or slope."""
    usable = np.flatnonzero(new.supported & (new.shares > 0) & old.curve(new.nodes)["supported"])
    if len(usable) < 2:
        return None
    usable = usable[np.argsort(new.nodes[usable])]
    doses, shares = new.nodes[usable], new.shares[usable] / new.shares[usable].sum()
    reading = np.vstack([np.eye(len(doses)) - shares, line_weights(doses, shares)])
    (before, old_covariance), (after, new_covariance) = (_read(each, doses, reading) for each in (old, new))
    differences, covariance = after - before, old_covariance + new_covariance
    z, p_value, critical = np.abs(differences) / np.sqrt(np.diag(covariance) + 1e-300), np.nan, 0.0
    if np.isfinite(covariance).all():
        stretch = max(each.point_critical / ndtri((1 + each.level) / 2) for each in (old, new))
        draws = stretch * largest_deviations(covariance)
        p_value, critical = (
            (1 + np.sum(draws >= z.max())) / (1 + len(draws)),
            np.quantile(draws, 1 - FALSE_ALARMS),
        )
    sizes = np.sqrt(np.square([differences, before, after])[:, :-1] @ shares)
    return Change(
        doses=doses,
        differences=differences[:-1],
        beyond_noise=z[:-1] > critical,
        p_value=float(p_value),
        size=float(sizes[1:].max()),
        share=float(sizes[0] / (sizes[1:].max() or 1)),
        slopes=(float(before[-1]), float(after[-1])),
    )


def share_beyond(curve: Curve, other: Curve) -> float:
    """Of the rows behind `curve`, those whose dose `other` cannot answer for."""
    return float(curve.shares @ np.isnan(other.curve(curve.nodes)["estimate"]))


def loses_doses(old: Curve, new: Curve, rows: int) -> bool:
    """Beyond what a new sample of so many rows does by chance."""
    return share_beyond(old, new) > max(LEAST_LOST_SHARE, CHANCE_LOST_ROWS / rows)


def _read(curve: Curve, doses: Floats, reading: Floats) -> tuple[Floats, Floats]:
    """L θ at those doses, and its covariance."""
    nodes, weights = curve.locate(doses)
    by_node = reading @ np.einsum("dk,dkn->dn", weights, np.eye(len(curve.estimates))[nodes])
    return by_node @ curve.estimates, by_node @ curve.covariance @ by_node.T
