"""A recovery's record: claimed before any work, and settled by its verdict."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, datetime
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel

from meta_ads_provider.config import MetaAdsConfig
from meta_ads_provider.config.recovery import RecoveryRequest
from meta_ads_provider.days import DaySet, ranges
from meta_ads_provider.errors import PermanentError
from meta_ads_provider.families.activities import ACTIVITIES
from meta_ads_provider.ledger.queries import Ledger
from meta_ads_provider.ledger.status import Days, Status
from meta_ads_provider.pipeline.plan.consumers import register
from meta_ads_provider.pipeline.purge_guard import despite_purges
from meta_ads_provider.pipeline.receipt import MergeReceipt
from meta_ads_provider.pipeline.verdict import current_receipt
from meta_ads_provider.runtime import Runtime
from meta_ads_provider.staging.run_folder import RunFolder
from meta_ads_provider.warehouse.base import Warehouse, column_list
from meta_ads_provider.warehouse.handoff_tables import RECOVERY_SCOPES

if TYPE_CHECKING:
    from meta_ads_provider.pipeline.plan.planner import Planning

_JOB = "recovery.json"
_WORDS = {"claimed": "to do"}


class JobScope(BaseModel):
    account_id: str
    family: str
    days: list[date]
    status: Literal["claimed", "recovered", "failed", "waived", "skipped", "unavailable"] = "claimed"
    detail: str | None = None


class RecoveryJob(BaseModel):
    request: RecoveryRequest
    consumers: list[str]
    claimed_at: datetime
    scopes: list[JobScope]

    def describe(self, most: int | None = None) -> str:
        lines = [
            f"account {s.account_id}, {s.family} {DaySet.of(s.days)}: {_WORDS.get(s.status, s.status)}"
            + (f" ({s.detail})" if s.detail else "")
            for s in self.scopes
        ]
        if most and len(lines) > most:
            lines[most:] = [f"and {len(lines) - most} more; the log of the plan task lists them all"]
        return "\n".join(lines)


def read_job(run: RunFolder) -> RecoveryJob | None:
    """None when the request was refused, or every account of it has been purged since."""
    job = run.staging.read_json(run.path(_JOB))
    if not job or not (request := job["request"])["account_ids"]:
        return None
    if request.get("scopes"):  # The accounts and dates are derived from them again, as a purge may have removed lines.
        request.update(account_ids=None, start_date=None, end_date=None)
    return RecoveryJob.model_validate(job)


def claim(planning: Planning, job: RecoveryJob) -> None:
    planning.run.write(_JOB, job)
    if not job.request.dry_run:
        _record(planning.warehouse, planning.run, job, finished_at=None)


@despite_purges
def settle(runtime: Runtime, run: RunFolder) -> RecoveryJob | None:
    """Record each scope's outcome. Only what the merge's receipt proves counts as recovered."""
    job = read_job(run)
    if not job or job.request.dry_run:
        return job
    claimed = [scope for scope in job.scopes if scope.status == "claimed"]
    with runtime.warehouse() as warehouse:
        # These days can end as unavailable: those that are waived, and those that the activity log may have forgotten.
        unsure = [scope for scope in claimed if job.request.waive or scope.family == ACTIVITIES.name]
        rows = Ledger(warehouse).days(job.request.account_ids, (day for scope in unsure for day in scope.days))
        try:
            outcomes = list(_outcomes(job, claimed, current_receipt(run, run.plan()), rows, runtime.config))
        except PermanentError:  # The verdict task raises the same error afterwards.
            detail = "the run stopped before its merge; see its failed task"
            outcomes = [scope.model_copy(update={"status": "failed", "detail": detail}) for scope in claimed]
        job.scopes = [*outcomes, *(scope for scope in job.scopes if scope.status != "claimed")]
        _record(warehouse, run, job, finished_at=runtime.clock.now())
    return job


def _outcomes(
    job: RecoveryJob, claimed: list[JobScope], receipt: MergeReceipt, rows: Days, config: MetaAdsConfig
) -> Iterator[JobScope]:
    reasons = {(gap.account_id, gap.family, gap.day): gap.reason for gap in receipt.gaps}
    # A replay rebuilds the newest stored snapshot, whichever day that has.
    any_day = {
        (gap.account_id, gap.family): gap.reason for gap in receipt.gaps if config.families[gap.family].is_snapshot
    }
    for scope in claimed:
        days: dict[tuple[str, str | None], list[date]] = defaultdict(list)
        key = (scope.account_id, scope.family)
        for day in scope.days:
            if reason := reasons.get((*key, day)) or (any_day.get(key) if job.request.from_raw else None):
                days["failed", reason].append(day)
            elif (row := rows[*key, day]).status is Status.UNAVAILABLE:
                days[("waived", None) if job.request.waive else ("unavailable", row.reason)].append(day)
            elif not job.request.waive:
                days["recovered", None].append(day)
            else:
                days["skipped", "another run has completed it"].append(day)
        for (status, reason), group in days.items():
            yield scope.model_copy(update={"days": group, "status": status, "detail": reason})


def _record(warehouse: Warehouse, run: RunFolder, job: RecoveryJob, *, finished_at: datetime | None) -> None:
    request = job.request
    # Each row repeats the settings, so they count the list's lines and leave out the list.
    settings = request.model_dump(mode="json", exclude={"account_ids", "scopes", "reason", "consumers"})
    if request.scopes:
        settings["scope_lines"] = len(request.scopes)
    common = {
        "job_id": run.run_id,
        "reason": request.reason or None,
        "settings": json.dumps(settings, separators=(",", ":")),
        "consumers": ",".join(job.consumers) or None,
        "claimed_at": job.claimed_at,
        "finished_at": finished_at,
    }
    rows: list[dict[str, Any]] = [
        {**common, **scope.model_dump(exclude={"days"}), "start_date": first, "end_date": last}
        for scope in job.scopes
        for first, last in ranges(scope.days)
    ]
    statement = warehouse.sql(
        "pipeline/recovery/record_recovery",
        staged=warehouse.stage_rows(RECOVERY_SCOPES, rows),
        columns=column_list([name for name in RECOVERY_SCOPES.names if name != "sequence"]),
    )
    # Consumers are registered only when the job begins. One that has no row at its end was retired by the user.
    new_consumers = [] if finished_at else [register(warehouse, job.consumers)]
    warehouse.write(statement.bind(job_id=run.run_id), *new_consumers)
