"""Registering a fit, moving an alias to it once it has passed the checks, and moving the alias back."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from doselab.models.diagnostics.ranking import Entry, rank
from doselab.models.errors import DoselabError, InputError
from doselab.pipelines.standings import objections_to, rank_runs
from doselab.tracking.registry import versions
from doselab.tracking.registry.versions import Version
from doselab.tracking.runs.queries import FitRun, find_fits


class Refused(DoselabError):
    """A promotion failed its checks, and nothing changed."""


@dataclass(frozen=True)
class Promotion:
    version: Version  # the one that now holds the alias
    previous: Version | None
    reason: str


@dataclass
class _Checks:
    findings: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)  # a stated reason answers these
    objections: list[str] = field(default_factory=list)  # only force overrides these


def register(name: str, run_ids: Sequence[str]) -> Version:
    """Make the best-ranked of these runs a version of `name`. No alias moves."""
    versions.check_model_name(name)
    fit = _best(find_fits(run_ids=run_ids))
    return versions.add_version(name, fit)


def promote(
    name: str,
    *,
    run_ids: Sequence[str] = (),
    experiment: str | None = None,
    filter: str | None = None,
    number: int | None = None,
    alias: str = "champion",
    reason: str | None = None,
    force: bool = False,
) -> Promotion:
    """Give `alias` to the best of the runs named, else to version `number`, else to the latest version."""
    versions.check_model_name(name)
    versions.check_alias(alias)
    reason = (reason or "").strip()
    if force and not reason:
        raise InputError("--force needs a --reason, which is recorded on the version.")
    if sum(map(bool, (run_ids, experiment or filter, number))) > 1:
        raise InputError("Say what to promote in one way: --run, --version, or --experiment and --filter.")
    version: Version | None
    if run_ids or experiment or filter:
        fits = find_fits(experiment=experiment, filter=filter, run_ids=run_ids)
        fit = _best(fits)
        version = versions.version_of(name, fit)
    else:
        version = versions.get_version(name, number)
        fits = [fit := _fit_of(version)]
    holder = versions.holder(name, alias)
    if holder and holder.run_id == fit.id:
        return Promotion(holder, holder, holder.reason(alias))

    checks = _Checks([f"It is the best choice of {len(fits):,} runs."] if len(fits) > 1 else [])
    _check_diagnostics(fit, checks)
    if holder:
        _check_against(holder, fit, checks)
    if version and version.was_rolled_back(alias):
        checks.doubts.append(f"It was rolled back from @{alias} before.")
    _enforce(checks, fit, reason, force)

    forced = [f"Forced despite: {' '.join(checks.objections)}"] if checks.objections else []
    stated = [reason if reason[-1] in ".!?" else f"{reason}."] if reason else []
    record = " ".join(stated + forced + checks.doubts + checks.findings)
    version = version or versions.add_version(name, fit)
    earlier = [*holder.predecessors(alias), holder.number] if holder else []
    versions.move_alias(version, alias, reason=record, predecessors=earlier)
    if holder:
        versions.log_event(holder, alias, f"Replaced by version {version.number}.")
    return Promotion(version, holder, record)


def roll_back(name: str, *, alias: str = "champion", reason: str | None = None) -> Promotion:
    """Return `alias` to the version that held it before. Each call goes one promotion further back."""
    versions.check_model_name(name)
    versions.check_alias(alias)
    if (holder := versions.holder(name, alias)) is None:
        versions.require_model(name)
        raise InputError(f"No version of {name!r} has the alias {alias!r}.")
    earlier = holder.predecessors(alias)
    while earlier:
        version = versions.find_version(name, earlier.pop())  # None once deleted
        if version and version.number != holder.number:
            record = f"Rolled back from version {holder.number} to {version.number}. {reason or ''}".strip()
            versions.move_alias(version, alias, reason=record, predecessors=earlier)
            versions.log_event(holder, alias, record, rolled_back="true")
            return Promotion(version, holder, record)
    raise InputError(f"No earlier version of {name!r} held @{alias}, so version {holder.number} keeps it.")


def _best(fits: Sequence[FitRun]) -> FitRun:
    if not fits:
        raise InputError("No finished fit matches. `doselab compare` lists the fits of an experiment.")
    standings = rank_runs(fits)
    if len({standing.group for standing in standings}) > 1:
        digests = {fit.data_digest: fit.data_name for fit in fits}
        listed = ", ".join(f"{digest} ({data})" for digest, data in list(digests.items())[:5])
        raise InputError(
            f"These runs differ in their data or scorer, so none is the best. The data are {listed}. "
            f"Name runs with --run, or add --filter \"params.data.digest = '{fits[0].data_digest}'\"."
        )
    if len(fits) > 1 and standings[0].rank is None:
        raise InputError("None of these runs has a curve_risk, so none is the best. Name one with --run.")
    return next(fit for fit in fits if fit.id == standings[0].key)


def _fit_of(version: Version) -> FitRun:
    if not version.run_id:
        raise InputError(f"Version {version.number} of {version.name!r} does not come from a doselab fit.")
    return find_fits(run_ids=[version.run_id])[0]


def _check_diagnostics(fit: FitRun, checks: _Checks) -> None:
    checks.objections += objections_to(fit)
    if noted := [concern["message"] for concern in fit.concerns if not concern["blocking"]]:
        checks.findings.append(f"Its diagnostics note: {' '.join(noted)}")
    elif not fit.concerns:
        checks.findings.append("Its diagnostics raise no concern.")


def _check_against(holder: Version, fit: FitRun, checks: _Checks) -> None:
    title = f"version {holder.number}"
    if holder.question not in (None, versions.question(fit)):
        checks.objections.append(
            f"It estimates {versions.question(fit)}, but {title} estimates {holder.question}."
        )
        return
    try:
        pair = [_fit_of(holder), fit]
    except InputError as error:
        checks.doubts.append(f"It cannot be compared with {title}: {error}")
        return
    # On the scores alone: the candidate's concerns have their own check.
    entries = (Entry(run.id, run.data_digest, run.scorer, run.block_losses) for run in pair)
    standings = {standing.key: standing for standing in rank(entries)}
    new, old = standings[fit.id], standings[holder.run_id]
    risks = f"curve_risk {new.risk:.4g} against {old.risk:.4g}"
    if new.group != old.group:
        checks.doubts.append(f"It cannot be compared with {title}, whose data or scorer differ.")
    elif new.rank is None or old.rank is None:
        checks.doubts.append(f"It cannot be compared with {title}, since one of them has no curve_risk.")
    elif not new.tied:
        checks.objections.append(
            f"It is worse than {title}: {risks}, a gap with standard error {new.gap_se:.2g}."
        )
    else:
        checks.findings.append(f"It {'ties with' if old.tied else 'beats'} {title}: {risks}.")


def _enforce(checks: _Checks, fit: FitRun, reason: str, force: bool) -> None:
    if checks.objections and not force:
        failed, remedy = checks.objections + checks.doubts, "--force and --reason"
    elif checks.doubts and not reason:
        failed, remedy = checks.doubts, "--reason"
    else:
        return
    listed = "".join(f"\n- {line}" for line in failed)
    raise Refused(
        f"The {fit.estimator} run {fit.id} was not promoted.{listed}\nTo promote it anyway, add {remedy}."
    )
