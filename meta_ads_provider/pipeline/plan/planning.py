"""The plan step: survey the accounts, let a planner choose the days, and stage the result."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import cached_property
from math import ceil
from typing import ClassVar

from meta_ads_provider.config import MetaAdsConfig
from meta_ads_provider.config.notices import config_notices
from meta_ads_provider.errors import MetaAdsError
from meta_ads_provider.families.entities import ACCOUNTS, ENTITIES
from meta_ads_provider.families.entity import Entity
from meta_ads_provider.families.family import DatedFamily
from meta_ads_provider.ledger.differences import read_differences
from meta_ads_provider.ledger.expectations import TrackedAccount, read_tracked, record_expectations
from meta_ads_provider.ledger.queries import Ledger
from meta_ads_provider.ledger.status import LedgerRow
from meta_ads_provider.pipeline.plan.consumers import register
from meta_ads_provider.pipeline.plan.departures import note_departures, record_departure
from meta_ads_provider.pipeline.plan.discovery import Discovery, discover
from meta_ads_provider.pipeline.plan.full_listings import recent_listings
from meta_ads_provider.pipeline.plan.stored import note_stored
from meta_ads_provider.pipeline.plan.stranded import drop_stranded_days
from meta_ads_provider.pipeline.plan.survey import accounts_in_scope, no_account_error, survey
from meta_ads_provider.pipeline.provisional import ProvisionalDays
from meta_ads_provider.pipeline.purge_guard import despite_purges
from meta_ads_provider.problems import Problem
from meta_ads_provider.runtime import Runtime
from meta_ads_provider.staging.records import AccountWork, FamilyWork, FullListing, Plan
from meta_ads_provider.staging.run_folder import KEEP_RUNS_FOR, RunFolder, expire_old_runs
from meta_ads_provider.warehouse.base import Warehouse

log = logging.getLogger(__name__)

_ACCOUNTS_IN_A_FULL_TASK = 8
"""As many as a task extracts at once."""
_FEWEST_SHARED_TASKS = 8
LOW_QUOTA_CEILING = 50
"""For backfills and today runs. The other half of each quota is left to the daily run."""


@dataclass
class Planning:
    """What a planner works with."""

    runtime: Runtime
    run: RunFolder
    warehouse: Warehouse
    plan: Plan
    accounts: list[TrackedAccount]
    """Those that the planner selected."""
    as_of: datetime
    """The run's own time, so that a cleared run asks for the same days."""
    lists_in_full: bool = True
    provisional_days: ProvisionalDays = field(default_factory=dict)
    """Those that are stored."""
    _listings: dict[str, dict[str, FullListing]] = field(default_factory=dict)
    _uses: dict[str, dict[str, dict[str, bool]]] = field(default_factory=dict)

    def askable(self, account: TrackedAccount, family: DatedFamily, days: Iterable[date]) -> list[date]:
        """The family's periods over those days, less any that Meta cannot serve or that are not finished."""
        oldest, _ = account.available_from(family, self.runtime.clock.now())
        periods = {family.period_start(day) for day in days if day <= account.last_day(self.as_of)}
        return sorted(period for period in periods if period >= oldest)

    def work(
        self, account: TrackedAccount, dated: Mapping[str, FamilyWork], entities: Iterable[str] = ()
    ) -> list[AccountWork]:
        """The account's work, if it has any, with snapshots of `entities` and of all that the families need."""
        config, today = self.runtime.config, account.today(self.as_of)
        dated = {name: work for name, work in dated.items() if work.days}
        wanted = [config.families[name] for name in (*entities, *dated)]
        needed = {ACCOUNTS.name, *entities, *(parent.name for family in wanted for parent in family.parents)}
        has_actions = any("action_type" in table.key for family in wanted for table in family.tables)
        snapshots = {}
        for entity in config.entities_of(account.account_id):
            last = self._last_snapshots.get((account.account_id, entity.name))
            was_listed_today = bool(last and last.batch_id and last.report_date >= today)
            if entity.name in needed or (entity.names_actions and has_actions and not was_listed_today):
                # Skipping the request would overwrite the record of a failure, or of today's listing.
                must_ask = was_listed_today or bool(last and last.status.is_gap)
                snapshots[entity.name] = FamilyWork(
                    window=[today],
                    must_ask=must_ask,
                    used_before=self._used_before(entity).get(account.account_id, {}),
                    full_listing=self._recent_listings(entity).get(account.account_id),
                )
        return [self.exact_work(account, {**snapshots, **dated})] if wanted else []

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.warehouse)

    @cached_property
    def _last_snapshots(self) -> dict[tuple[str, str], LedgerRow]:
        families = (entity.name for entity in ENTITIES.values() if entity.names_actions)
        return self.ledger.newest((account.account_id for account in self.accounts), families, only_stored=False)

    def _recent_listings(self, entity: Entity) -> dict[str, FullListing]:
        if self.lists_in_full or not entity.used_by:
            return {}
        if entity.name not in self._listings:
            todays = {account.account_id: account.today(self.as_of) for account in self.accounts}
            self._listings[entity.name] = recent_listings(self.ledger, entity, todays)
        return self._listings[entity.name]

    def _used_before(self, entity: Entity) -> dict[str, dict[str, bool]]:
        if entity.name not in self._uses:
            uses = self._uses[entity.name] = {}
            if entity.used_by:
                tables = {
                    "users": self.warehouse.name_of(entity.used_by.table),
                    "table": self.warehouse.name_of(entity.table),
                }
                for row in self.warehouse.query(
                    self.warehouse.sql("pipeline/plan/used_before", id=entity.id_column, **tables)
                ):
                    uses.setdefault(row["account_id"], {})[row["id"]] = row["is_stored"]
        return self._uses[entity.name]

    def exact_work(self, account: TrackedAccount, families: dict[str, FamilyWork]) -> AccountWork:
        return AccountWork(
            account_id=account.account_id,
            label=f"{account.account_id} {account.label or ''}".strip(),
            connection_id=account.connection_id,
            snapshot_date=account.today(self.as_of),
            families=families,
            problem=account.problem,
            node=account.node,
            last_spend=account.last_spend,
        )


class Planner(ABC):
    kind: ClassVar[str]
    asks_meta = True
    """If not, `choose` writes every manifest itself."""
    records = True
    """Whether the plan stores the accounts and days that it expects."""
    asks_ended_accounts = True
    """Whether it asks accounts past their `end_date` for a day's spend, to learn whether they can still be read."""
    lists_in_full = True
    """If not, unused creatives are listed only on each account's day of the week."""
    is_provisional = False
    """Whether it plans a provisional family. Those figures move, so nothing of an earlier plan of the run is kept."""
    keep_run_for = KEEP_RUNS_FOR
    """How long the run's records stay in staging."""

    def refuse_config(self, config: MetaAdsConfig) -> None:  # noqa: B027
        """Raises, before any request is sent, if the config does not allow this kind of run."""

    def refuse_purged(self, runtime: Runtime) -> None:  # noqa: B027
        """For a planner whose accounts the user has named."""

    def refuse_time(  # noqa: B027
        self, config: MetaAdsConfig, accounts: list[TrackedAccount], as_of: datetime, now: datetime
    ) -> None:
        """For a planner whose days follow the run's own time, which may be long past."""

    def select(
        self, config: MetaAdsConfig, accounts: list[TrackedAccount], found: Discovery, now: datetime
    ) -> list[TrackedAccount]:
        return [account for account in accounts if account.is_active]

    def asks_for(self, account_id: str, family: str) -> bool:
        """Whether the run is incomplete without this family, which the config gives the account."""
        return not self.is_provisional

    @abstractmethod
    def choose(self, planning: Planning) -> list[AccountWork]: ...


@despite_purges
def make_plan(
    runtime: Runtime, run: RunFolder, planner: Planner, as_of: datetime, *, will_retry: bool = False
) -> list[AccountWork]:
    """Returns what is to be extracted. With `will_retry`, a passing fault in discovery is raised, not recorded."""
    with run.planning():
        return _plan(runtime, run, planner, min(as_of, runtime.clock.now()), will_retry)


def _plan(runtime: Runtime, run: RunFolder, planner: Planner, as_of: datetime, will_retry: bool) -> list[AccountWork]:
    now = runtime.clock.now()
    planner.refuse_config(runtime.config)
    plan_id = run.open(now, afresh=not planner.asks_meta or planner.is_provisional, keep_for=planner.keep_run_for)
    found = discover(runtime) if planner.asks_meta else Discovery()
    # A retry for one account's sake would keep the provisional figures of all the others waiting.
    problems = found.problems if planner.is_provisional else found.all_problems
    if will_retry and any(problem.is_transient for problem in problems):
        raise MetaAdsError("The accounts could not all be listed: " + "; ".join(map(str, problems[:10])))
    expire_old_runs(runtime.staging, now)
    with runtime.warehouse() as warehouse:
        accounts = (
            survey(runtime, warehouse, found, as_of) if planner.asks_meta else [*read_tracked(warehouse).values()]
        )
        _record_refusals_of_access(runtime, accounts, found)
        planner.refuse_purged(runtime)
        active = planner.select(runtime.config, accounts, found, now)
        planner.refuse_time(runtime.config, active, as_of, now)
        if planner.asks_meta and planner.records and accounts:
            consumers = register(warehouse, runtime.config.known_consumers)
            warehouse.write(*record_expectations(runtime, warehouse, accounts, as_of), consumers)
            if planner.asks_ended_accounts and note_departures(runtime, warehouse, accounts, as_of):
                warehouse.write(*record_expectations(runtime, warehouse, accounts, as_of))
                active = planner.select(runtime.config, accounts, found, now)
        may_write = planner.is_provisional or (planner.asks_meta and planner.records)
        provisional_days = drop_stranded_days(runtime.config, warehouse, accounts, now) if may_write else {}
        in_scope = accounts_in_scope(runtime.config, accounts, active, found)
        # That no account is active is for the daily run to say. A today run would repeat it every hour.
        if not (accounts if planner.is_provisional else in_scope):
            raise no_account_error(found)
        config = runtime.config
        runtime = replace(runtime, config=config.without_reports(warehouse.refused))
        plan = Plan(
            plan_id=plan_id,
            kind=planner.kind,
            created_at=now,
            accounts_in_scope=len(in_scope),
            notices=config_notices(config, {account.account_id for account in accounts} | warehouse.purged),
            definitions=runtime.definitions,
            problems=found.problems if planner.is_provisional else list(map(_with_next_step, found.problems)),
            is_provisional=planner.is_provisional,
        )
        planning = Planning(runtime, run, warehouse, plan, active, as_of, planner.lists_in_full, provisional_days)
        work = planner.choose(planning)
        _note_refused_reports(config, planner, planning)
        if not planner.is_provisional:
            _add_accepted_differences(warehouse, work)
        if planner.asks_meta:
            note_stored(warehouse, runtime.families, work)
    run.write_plan(plan, work)
    for notice in plan.notices:
        log.warning("%s", notice)
    days = sum(len(family.days) for account in work for family in account.families.values())
    log.info("Planned %d family-days for %d of %d accounts", days, len(work), len(active))
    return work if planner.asks_meta else []


def _record_refusals_of_access(runtime: Runtime, accounts: list[TrackedAccount], found: Discovery) -> None:
    # With a connection broken, a refusal may be that connection's, and says nothing about the account.
    for account in [] if found.broken_connections else accounts:
        if account.last_listed and (error := found.unreadable.get(account.account_id)):
            record_departure(runtime, account.account_id, error)


def _note_refused_reports(config: MetaAdsConfig, planner: Planner, planning: Planning) -> None:
    """The planner chose without these reports, and `config` still has them. Each fails the run with one problem."""
    refused = planning.warehouse.refused
    asked = {
        report.name
        for account in planning.accounts
        for report in config.reports_of(account.account_id)
        if report.name in refused and planner.asks_for(account.account_id, report.name)
    }
    planning.plan.problems += [refused[name] for name in sorted(asked)]


def _with_next_step(problem: Problem) -> Problem:
    return problem.but(remedy="; ".join(filter(None, [problem.remedy, "then clear this run from check_token"])))


def _add_accepted_differences(warehouse: Warehouse, work: list[AccountWork]) -> None:
    families = {(account.account_id, name): each for account in work for name, each in account.families.items()}
    days = {day for family in families.values() for day in family.days}
    stored = read_differences(warehouse, [account.account_id for account in work], days)
    for (account_id, name), family in families.items():
        family.accepted = {day: found for day in family.days if (found := stored.get((account_id, name, day)))}


def group_accounts(work: list[AccountWork], most_tasks: int) -> list[list[AccountWork]]:
    """One account a task, until there are more accounts than tasks.

    Then tasks are filled, since each costs a start and a worker's slot, and mostly waits for Meta.
    """
    filled = max(ceil(len(work) / _ACCOUNTS_IN_A_FULL_TASK), _FEWEST_SHARED_TASKS)
    tasks = len(work) if len(work) <= most_tasks else min(filled, most_tasks)
    return [work[len(work) * n // tasks : len(work) * (n + 1) // tasks] for n in range(tasks)]
