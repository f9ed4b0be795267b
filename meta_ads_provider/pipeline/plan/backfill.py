"""The backfill plan: one bounded slice of the older gaps."""

import logging
from collections import defaultdict
from dataclasses import dataclass
from datetime import date, datetime

from pydantic import BaseModel

from meta_ads_provider.days import DaySet
from meta_ads_provider.pipeline.plan.older_days import most_urgent, read_due
from meta_ads_provider.pipeline.plan.planner import LOW_QUOTA_CEILING, Planner, Planning
from meta_ads_provider.pipeline.receipt import read_receipt
from meta_ads_provider.problems import Problem
from meta_ads_provider.staging.records import AccountWork, FamilyWork
from meta_ads_provider.staging.run_folder import RunFolder

log = logging.getLogger(__name__)

_PROGRESS = "backfill.json"
_SUCCESSOR = "successor.json"


class BackfillProgress(BaseModel):
    """Counts are of account-days, once for each report."""

    started_at: datetime
    in_slice: int
    left: int
    """Not yet tried by this backfill, after this slice."""
    slices_left: int


@dataclass
class BackfillPlanner(Planner):
    """A backfill tries each due day once. `started_at` is when its first slice was planned."""

    started_at: datetime | None = None
    kind = "backfill"

    def choose(self, planning: Planning) -> list[AccountWork]:
        config, plan = planning.runtime.config, planning.plan
        plan.quota_ceiling, plan.covers_every_account = LOW_QUOTA_CEILING, False
        started_at = min(self.started_at or plan.created_at, plan.created_at)
        planning.ledger.summarise(plan.created_at)
        untried = read_due(planning, untried_since=started_at)
        chosen = {key: list(most_urgent(due, config.backfill_days)) for key, due in untried.items()}
        counts = [sum(each.days.length for each in due) for due in untried.values()]
        in_slice = sum(map(len, chosen.values()))
        progress = BackfillProgress(
            started_at=started_at,
            in_slice=in_slice,
            left=sum(counts) - in_slice,
            slices_left=max(((count - 1) // config.backfill_days for count in counts), default=0),
        )
        planning.run.write(_PROGRESS, progress)
        log.info(
            "This slice takes %d days; %d are left, in %d more", progress.in_slice, progress.left, progress.slices_left
        )
        if not progress.left and self.started_at:
            plan.problems += _left_behind(planning, chosen)
        work = []
        for account in planning.accounts:
            names = (family.name for family in config.dated_families_of(account.account_id))
            work += planning.work(
                account, {name: FamilyWork(healing=chosen.get((account.account_id, name), [])) for name in names}
            )
        return work


def read_progress(run: RunFolder) -> BackfillProgress:
    run.plan()
    return run.require(_PROGRESS, BackfillProgress)


def continued_backfill(previous: RunFolder, run_id: str) -> datetime | None:
    """When the backfill began that this run continues after the slice `previous`. None if it is to begin a new one.

    A slice has one successor. A second run with the same conf comes from "Trigger again with this config", and whoever
    chose that wants the days that failed to be tried again.
    """
    progress = previous.read(_PROGRESS, BackfillProgress)
    if not progress or previous.staging.read_json(previous.path(_SUCCESSOR)) not in (None, run_id):
        return None
    previous.staging.write_json(previous.path(_SUCCESSOR), run_id)
    return progress.started_at


def goes_on(run: RunFolder) -> bool:
    """Not after a slice in which every day failed: the next would meet the same fault."""
    progress, receipt = read_progress(run), read_receipt(run)
    return bool(progress.left and receipt and sum(not gap.in_window for gap in receipt.gaps) < progress.in_slice)


def _left_behind(planning: Planning, chosen: dict[tuple[str, str], list[date]]) -> list[Problem]:
    """The gaps that earlier slices left. They fail the last slice, so that a green one means a complete backfill."""
    reason = "failed earlier in this backfill; collection_status says why"
    left_behind = defaultdict(list)
    for (account_id, family), due in read_due(planning, untried_since=planning.plan.created_at).items():
        # The list also has complete days that settled at midnight, and now lack only their final pull.
        days = {day for each in due if each.is_gap for day in each.days.days}
        if left := days.difference(chosen.get((account_id, family), ())):
            left_behind[account_id].append(f"{family} {DaySet.of(left)}")
    return [Problem(account_id=id_, message=f"{'; '.join(own)}: {reason}") for id_, own in left_behind.items()]
