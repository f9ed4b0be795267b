"""The plan step: survey the accounts, let a planner choose the days, and stage the result."""

import logging
from dataclasses import replace
from datetime import datetime
from math import ceil

from meta_ads_provider.config import MetaAdsConfig
from meta_ads_provider.config.notices import config_notices
from meta_ads_provider.errors import MetaAdsError
from meta_ads_provider.ledger.differences import read_differences
from meta_ads_provider.ledger.expectations import TrackedAccount, read_tracked, record_expectations
from meta_ads_provider.pipeline.plan.consumers import register
from meta_ads_provider.pipeline.plan.departures import note_departures, record_departure
from meta_ads_provider.pipeline.plan.discovery import Discovery, discover
from meta_ads_provider.pipeline.plan.planner import Planner, Planning
from meta_ads_provider.pipeline.plan.stored import note_stored
from meta_ads_provider.pipeline.plan.stranded import drop_stranded_days
from meta_ads_provider.pipeline.plan.survey import accounts_in_scope, no_account_error, survey
from meta_ads_provider.pipeline.purge_guard import despite_purges
from meta_ads_provider.problems import Problem
from meta_ads_provider.runtime import Runtime
from meta_ads_provider.staging.records import AccountWork, Plan
from meta_ads_provider.staging.run_folder import RunFolder, expire_old_runs
from meta_ads_provider.warehouse.base import Warehouse

log = logging.getLogger(__name__)

_ACCOUNTS_IN_A_FULL_TASK = 8
"""As many as a task extracts at once."""
_FEWEST_SHARED_TASKS = 8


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
