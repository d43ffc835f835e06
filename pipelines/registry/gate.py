"""The checks that a fit must pass to take an alias."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from doselab.models.diagnostics.ranking import Entry, rank
from doselab.models.errors import DoselabError
from doselab.models.estimands.change import Change, loses_doses, share_beyond
from doselab.pipelines.registry.succession import Succession
from doselab.pipelines.report.figures import Figures
from doselab.pipelines.report.wording import dose_number, dose_ranges, number, p_text, score_text
from doselab.pipelines.standings import objections_to
from doselab.tracking.registry.versions import Version, fit_of, question
from doselab.tracking.runs.queries import FitRun

WORSE_ERRORS = 3.0  # standard errors of the gap
NOTED_SHIFT, GROSS_SHIFT, GROSS_SPREAD = 0.25, 2.0, 5.0  # in SDs, and as a ratio of SDs


@dataclass
class Checks:
    findings: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)  # a stated reason answers these
    objections: list[str] = field(default_factory=list)  # only force overrides these
    succession: Succession | None = None

    def needs(self, reason: str = "", force: bool = False) -> str:
        """The flags that are still lacking."""
        if self.objections and not force:
            return "--force and --reason"
        return "--reason" if self.doubts and not reason else ""

    def as_dict(self) -> dict[str, Any]:
        plain: dict[str, Any] = {
            "objections": self.objections,
            "doubts": self.doubts,
            "findings": self.findings,
        }
        if self.succession and (change := self.succession.change):
            plain["change"] = {"p_value": change.p_value, "share": change.share, "slopes": change.slopes}
        return plain


def check(fit: FitRun, holder: Version | None, material: float) -> Checks:
    checks = Checks(objections=objections_to(fit))
    if holder:
        _check_against(holder, fit, material, checks)
    if noted := [concern["message"] for concern in fit.concerns if not concern["blocking"]]:
        checks.findings.append(f"Its diagnostics note: {' '.join(noted)}")
    elif not fit.concerns:
        checks.findings.append("Its diagnostics raise no concern.")
    return checks


def _check_against(holder: Version, fit: FitRun, material: float, checks: Checks) -> None:
    title, asked = f"version {holder.number}", holder.question
    try:
        champion = fit_of(holder)
        asked = question(champion)
        if asked == question(fit) and (champion.data_digest, champion.scorer) != (
            fit.data_digest,
            fit.scorer,
        ):
            checks.succession = Succession.of(champion, fit)
    except DoselabError as error:
        champion = None
        (checks.doubts if asked else checks.objections).append(f"It cannot be compared with {title}: {error}")
    if asked not in (None, question(fit)):
        checks.objections.append(f"It estimates {question(fit)}, but {title} estimates {asked}.")
    elif champion and (found := checks.succession):
        check_succession(found, int(fit.params["data.rows"]), material, title, checks)
        before, after = (set(run.adjusted_for) for run in (champion, fit))
        for names, verb in ((before - after, "no longer adjusts"), (after - before, "now adjusts")):
            checks.findings += [f"It {verb} for {', '.join(sorted(names))}."] * bool(names)
    elif champion:
        _check_scores(champion, fit, title, checks)


def check_succession(found: Succession, rows: int, material: float, title: str, checks: Checks) -> None:
    _check_doses(found, rows, title, checks)
    _check_effect(found, material, title, checks)
    _check_covariates(found, checks)


def _check_scores(champion: FitRun, fit: FitRun, title: str, checks: Checks) -> None:
    """On the same table, and on the scores alone: the candidate's concerns have their own check."""
    entries = (Entry(run.id, run.data_digest, run.scorer, run.block_losses) for run in (champion, fit))
    standings = {standing.key: standing for standing in rank(entries)}
    new, old = standings[fit.id], standings[champion.id]
    risks = f"a score of {new.risk:.4g} against {old.risk:.4g}"
    if new.rank is None or old.rank is None:
        checks.doubts.append(f"It cannot be compared with {title}, since one of them has no score.")
    elif not new.tied:
        checks.objections.append(
            f"It is worse than {title}: {risks}, a gap with standard error {new.gap_se:.2g}."
        )
    else:
        checks.findings.append(f"It {'ties with' if old.tied else 'beats'} {title}: {risks}.")


def _check_doses(found: Succession, rows: int, title: str, checks: Checks) -> None:
    old, new = found.old, found.new
    spans = f"Its doses run from {Figures(new).span()}, and those of {title} from {Figures(old).span()}."
    if loses_doses(old, new, rows):
        lost = share_beyond(old, new)
        checks.objections.append(f"{spans} It would answer null for {lost:.0%} of the rows of {title}.")
    elif found.change is None or share_beyond(new, old) > 0.5:
        checks.objections.append(f"{spans} They have too few in common. Is {new.dose_name} in other units?")
    else:
        checks.findings.append(spans)


def _check_effect(found: Succession, material: float, title: str, checks: Checks) -> None:
    if not (change := found.change):
        return
    size = f"by {change.share:.0%} of its size ({_test(change)}; {material:.0%} is material)"
    if change.is_material(material):
        checks.doubts.append(f"The effect has changed since {title} {size}. {_where(found, change)}")
    else:
        finding = "differs from" if change.is_material(0) else "agrees within noise with"
        checks.findings.append(f"The effect {finding} that of {title}: they are apart {size}.")
    if found.gap is None:
        checks.doubts.append(
            f"It cannot be compared with {title} on its own data, since it has no yardstick."
        )
        return
    gap, error = found.gap
    scores = f"the score of {title} is {score_text(abs(gap))} {'higher' if gap > 0 else 'lower'}"
    is_worse = -gap > max(WORSE_ERRORS * error, (material * change.size) ** 2)
    finding = (
        f"It is {'worse' if is_worse else 'no worse, beyond noise,'} on the new data: {scores} "
        f"(standard error {score_text(error)})."
    )
    (checks.doubts if is_worse else checks.findings).append(finding)


def _test(change: Change) -> str:
    return f"p {p_text(change.p_value)}" if np.isfinite(change.p_value) else "untested, for lack of intervals"


def _where(found: Succession, change: Change) -> str:
    at = int(np.abs(change.differences * change.beyond_noise).argmax())
    before, after = map(number, change.slopes)
    sentence = f"The average slope went from {before} to {after}."
    if change.beyond_noise.any():
        sentence += (
            f" Apart from its level, the curve differs where {found.new.dose_name} is "
            f"{dose_ranges(change.doses, 0, change.beyond_noise, widened=False)}, "
            f"and most at {dose_number(change.doses[at])}, by {number(change.differences[at])}."
        )
    return sentence


def _check_covariates(found: Succession, checks: Checks) -> None:
    if (shifts := found.shifts) is None:
        checks.findings.append("The covariates were not compared, as the earlier ones are not on record.")
        return
    is_gross = (shifts["shift"].abs() > GROSS_SHIFT) | ~shifts["spread"].between(
        1 / GROSS_SPREAD, GROSS_SPREAD
    )
    moved = shifts[is_gross if is_gross.any() else shifts["shift"].abs() > NOTED_SHIFT]
    listed = "; ".join(
        f"{row['covariate']} from {number(row['mean_before'])} (SD {number(row['sd_before'])}) "
        f"to {number(row['mean'])} (SD {number(row['sd'])})"
        for row in moved.head(4).to_dict("records")
    )
    if is_gross.any():
        checks.doubts.append(f"A covariate's units or meaning may have changed: {listed}.")
    else:
        checks.findings.append(
            f"Covariates have moved: {listed}." if listed else "The covariates are much as they were."
        )
