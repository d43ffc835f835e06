"""Registering a fit, moving an alias to it once it has passed the checks, and moving the alias back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from doselab.models.constants import MATERIAL_CHANGE
from doselab.models.errors import DoselabError, InputError
from doselab.pipelines.registry.gate import Checks, check
from doselab.pipelines.report.wording import markdown_text
from doselab.pipelines.standings import rank_runs
from doselab.tracking.registry import versions
from doselab.tracking.registry.locking import locked
from doselab.tracking.registry.versions import Version
from doselab.tracking.runs.queries import FitRun, find_fits


class Refused(DoselabError):
    """A promotion failed its checks, and nothing changed."""

    def __init__(self, message: str, checks: Checks, result: dict[str, Any]) -> None:
        super().__init__(message)
        self.checks, self.result = checks, result


@dataclass(frozen=True)
class Promotion:
    version: Version  # the one that now holds the alias
    previous: Version | None
    reason: str
    checks: Checks = field(default_factory=Checks)

    @property
    def result(self) -> dict[str, Any]:
        numbers = {"version": self.version.number, "previous": self.previous and self.previous.number}
        return {
            "promoted": True,
            "run_id": self.version.run_id,
            **numbers,
            "reason": self.reason,
        } | self.checks.as_dict()


def check_request(name: str, alias: str, reason: str | None, force: bool, material: float) -> None:
    versions.check_model_name(name)
    versions.check_alias(alias)
    if force and not (reason or "").strip():
        raise InputError("--force needs a --reason, which is recorded on the version.")
    if not material >= 0:
        raise InputError(f"--material is a share of the effect's size, such as 0.25, not {material!r}.")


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
    material: float = MATERIAL_CHANGE,
) -> Promotion:
    """Give `alias` to the best of the runs named, else to version `number`, else to the latest version."""
    check_request(name, alias, reason, force, material)
    reason = (reason or "").strip()
    if sum(map(bool, (run_ids, experiment or filter, number))) > 1:
        raise InputError("Say what to promote in one way: --run, --version, or --experiment and --filter.")
    version: Version | None
    if run_ids or experiment or filter:
        fits = find_fits(experiment=experiment, filter=filter, run_ids=run_ids)
        fit = _best(fits)
        version = versions.version_of(name, fit)
    else:
        version = versions.get_version(name, number)
        fits = [fit := versions.fit_of(version)]
    while True:  # the checks are slow, so they run unlocked, and again if another promotion came first
        holder = versions.holder(name, alias)
        if holder and holder.run_id == fit.id:
            return _restated(holder, alias, reason)
        checks = check(fit, holder, material)
        checks.findings[:0] = [f"It is the best choice of {len(fits):,} runs."] * (len(fits) > 1)
        if version and version.was_rolled_back(alias):
            checks.doubts.append(f"It was rolled back from @{alias} before.")
        if flags := checks.needs(reason, force):
            raise _refusal(checks, fit, flags)
        forced = [f"Forced despite: {' '.join(checks.objections)}"] if checks.objections else []
        record = " ".join(_sentence(reason) + forced + checks.doubts + checks.findings)
        versions.ensure_model(name)
        with locked(name):
            if versions.holder(name, alias) == holder:
                version = version or versions.add_version(name, fit)
                earlier = [*holder.predecessors(alias), holder.number] if holder else []
                _move(version, alias, record, earlier)
                if holder:
                    versions.log_event(holder, alias, f"Replaced by version {version.number}.")
                return Promotion(version, holder, record, checks)


def _restated(holder: Version, alias: str, reason: str) -> Promotion:
    """A new reason leads the old one."""
    if not reason or holder.reason(alias).startswith(reason):
        return Promotion(holder, holder, holder.reason(alias))
    record = " ".join([*_sentence(reason), holder.reason(alias)]).strip()
    versions.log_event(holder, alias, reason, reason=record)
    versions.describe(holder, markdown_text(f"As {alias}: {record}"))
    return Promotion(holder, holder, record)


def _move(version: Version, alias: str, record: str, earlier: list[int]) -> None:
    versions.move_alias(version, alias, reason=record, predecessors=earlier)
    versions.describe(version, markdown_text(f"As {alias}: {record}"))


def roll_back(name: str, *, alias: str = "champion", reason: str | None = None) -> Promotion:
    """Return `alias` to the version that held it before. Each call goes one promotion further back."""
    versions.check_model_name(name)
    versions.check_alias(alias)
    versions.require_model(name)
    with locked(name):
        return _roll_back(versions.required_holder(name, alias), alias, reason)


def _roll_back(holder: Version, alias: str, reason: str | None) -> Promotion:
    name, earlier = holder.name, holder.predecessors(alias)
    while earlier:
        version = versions.find_version(name, earlier.pop())  # None once deleted
        if version and version.number != holder.number:
            record = f"Rolled back from version {holder.number} to {version.number}. {reason or ''}".strip()
            _move(version, alias, record, earlier)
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


def _refusal(checks: Checks, fit: FitRun, flags: str) -> Refused:
    listed = "".join(f"\n- {line}" for line in checks.objections + checks.doubts)
    message = (
        f"The {fit.estimator} run {fit.id} was not promoted.{listed}\nTo promote it anyway, add {flags}."
    )
    return Refused(message, checks, {"promoted": False, "run_id": fit.id, "needs": flags} | checks.as_dict())


def _sentence(reason: str) -> list[str]:
    return [reason if reason[-1] in ".!?" else f"{reason}."] if reason else []
