"""The next daily run, as its own planner plans it on a copy of the warehouse's records."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date, datetime
from math import ceil

from meta_ads_provider.config import MetaAdsConfig
from meta_ads_provider.days import DayRange, DaySet
from meta_ads_provider.ledger.expectations import TrackedAccount, read_tracked
from meta_ads_provider.ledger.status import Status
from meta_ads_provider.pipeline.plan.daily import DailyPlanner
from meta_ads_provider.pipeline.plan.discovery import Discovery
from meta_ads_provider.pipeline.plan.older_days import read_due
from meta_ads_provider.pipeline.plan.planner import Planning
from meta_ads_provider.pipeline.plan.planning import make_plan
from meta_ads_provider.pipeline.preview.calls import CALLS_FOR_A_CONNECTION, estimate_calls
from meta_ads_provider.pipeline.preview.scratch import scratch_runtime
from meta_ads_provider.problems import PlanError, Problem
from meta_ads_provider.runtime import Runtime
from meta_ads_provider.staging.records import AccountWork
from meta_ads_provider.staging.run_folder import RunFolder
from meta_ads_provider.warehouse.tables import EXPECTATIONS


@dataclass
class AccountPreview:
    work: AccountWork
    is_new: bool
    """Nothing of it is stored, so its size is unknown."""
    turning_stale: dict[str, DaySet]
    """By family, the stored days that the config's new definition outdates."""
    left: dict[str, list[date]]
    """By family, the older gaps that the run leaves to later ones, the most urgent first."""
    calls: list[int]
    """In each daily run, from the next one to the one that leaves no older gap of any account."""


@dataclass
class NextRun:
    accounts: list[AccountPreview] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)
    """Why, by report."""
    problems: list[Problem] = field(default_factory=list)
    """Those of a whole connection or a client, or the reason why there is no plan."""
    currency_of: dict[str, str | None] = field(default_factory=dict)
    """By account, as the run leaves them in the warehouse."""
    notices: list[str] = field(default_factory=list)
    calls: list[int] = field(default_factory=list)
    """As for an account, with those of the connections."""
    catches_up: bool = True
    """False if older gaps are left, and `heal_days` is 0."""

    @property
    def would_fail(self) -> bool:
        return bool(self.problems or self.refused or any(account.work.problem for account in self.accounts))


def preview_next_run(runtime: Runtime) -> NextRun:
    """It asks Meta only which accounts the tokens can see."""
    with scratch_runtime(runtime) as scratch:
        with scratch.warehouse() as warehouse:
            rows = warehouse.read_table(EXPECTATIONS)
        planner = _PreviewPlanner({(row["account_id"], row["family"]): row["definition"] for row in rows})
        run = RunFolder(scratch.staging, "preview", "preview")
        try:
            make_plan(scratch, run, planner, runtime.clock.now())
        except PlanError as error:
            return NextRun(problems=[Problem.of(error)])
        plan = run.plan()
    planner.next_run.notices = plan.notices
    planner.next_run.refused = {name: str(why) for name, why in warehouse.refused.items() if why in plan.problems}
    return planner.next_run


@dataclass
class _PreviewPlanner(DailyPlanner):
    """Chooses as the daily planner does, and notes what follows from the choice."""

    definitions: dict[tuple[str, str], str | None]
    """By account and family, as the last run expected them."""
    next_run: NextRun = field(default_factory=NextRun)
    asks_ended_accounts = False

    def select(
        self, config: MetaAdsConfig, accounts: list[TrackedAccount], found: Discovery, now: datetime
    ) -> list[TrackedAccount]:
        self.next_run.problems = found.problems
        return super().select(config, accounts, found, now)

    def choose(self, planning: Planning) -> list[AccountWork]:
        all_work, config, next_run = super().choose(planning), planning.runtime.config, self.next_run
        stale, left, sizes = self._turning_stale(planning), _left_over(planning, all_work), _row_counts(planning)
        most_left = max((len(days) for own in left.values() for days in own.values()), default=0)
        later_runs = ceil(most_left / config.heal_days) if config.heal_days else 0
        for work in all_work:
            id_ = work.account_id
            runs = [work, *(_later_work(work, left[id_], config.heal_days, number) for number in range(later_runs))]
            calls = [estimate_calls(config.families, each, sizes[id_]) for each in runs]
            next_run.accounts.append(AccountPreview(work, not sizes[id_], stale[id_], left[id_], calls))
        next_run.currency_of = {id_: account.currency for id_, account in read_tracked(planning.warehouse).items()}
        next_run.catches_up = bool(config.heal_days or not most_left)
        next_run.calls = [
            CALLS_FOR_A_CONNECTION * len(config.connections) + sum(each.calls[number] for each in next_run.accounts)
            for number in range(1 + later_runs)
        ]
        return all_work

    def _turning_stale(self, planning: Planning) -> dict[str, dict[str, DaySet]]:
        reports = planning.runtime.config.all_reports
        stale: dict[str, dict[str, DaySet]] = defaultdict(dict)
        for row in planning.ledger.coverage():
            id_, name = row["account_id"], row["family"]
            is_redefined = name in reports and self.definitions.get((id_, name)) != reports[name].definition
            if is_redefined and row["status"] == Status.STALE:
                days = DaySet((DayRange(row["first_day"], row["last_day"]),))
                stale[id_][name] = stale[id_].get(name, DaySet()) | days
        return stale


def _left_over(planning: Planning, all_work: list[AccountWork]) -> dict[str, dict[str, list[date]]]:
    planned = {(work.account_id, name): set(own.days) for work in all_work for name, own in work.families.items()}
    left: dict[str, dict[str, list[date]]] = defaultdict(dict)
    for (account_id, name), due in read_due(planning, untried_since=planning.plan.created_at).items():
        gaps = (day for each in due if each.is_gap for day in reversed(each.days.days))
        if days := [day for day in gaps if day not in planned.get((account_id, name), ())]:
            left[account_id][name] = days
    return left


def _row_counts(planning: Planning) -> dict[str, dict[str, int]]:
    account_ids = [account.account_id for account in planning.accounts]
    newest = planning.ledger.newest(account_ids, planning.runtime.config.families, only_stored=True)
    counts: dict[str, dict[str, int]] = defaultdict(dict)
    for (account_id, name), row in newest.items():
        counts[account_id][name] = row.row_count or 0
    return counts


def _later_work(work: AccountWork, left: dict[str, list[date]], heal_days: int, number: int) -> AccountWork:
    """A later run has as many newest days as the next one, and its own share of the older gaps."""
    share = slice(number * heal_days, (number + 1) * heal_days)
    families = {
        name: own.model_copy(update={"healing": left.get(name, [])[share], "settling": []})
        for name, own in work.families.items()
    }
    return work.model_copy(update={"families": families})
