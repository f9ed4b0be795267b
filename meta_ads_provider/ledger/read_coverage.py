"""Reading the coverage from the ledger, and adding what no run has planned yet. Nothing is written."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import date, datetime, timedelta
from functools import partial

from meta_ads_provider.config import MetaAdsConfig
from meta_ads_provider.config.notices import config_notices
from meta_ads_provider.days import DAY, DayRange, DaySet, days_between
from meta_ads_provider.errors import ConfigError
from meta_ads_provider.ledger.coverage import AccountCoverage, Coverage, DaysWithStatus
from meta_ads_provider.ledger.differences import summarise_differences
from meta_ads_provider.ledger.expectations import TrackedAccount, read_tracked
from meta_ads_provider.ledger.queries import Ledger
from meta_ads_provider.ledger.status import Status
from meta_ads_provider.parsing import suggestion
from meta_ads_provider.phrases import listed
from meta_ads_provider.runtime import Runtime
from meta_ads_provider.staging.purged import describe_purged
from meta_ads_provider.warehouse.base import Row
from meta_ads_provider.warehouse.schema import is_ready_to_read
from meta_ads_provider.warehouse.tables import EXPECTATIONS

GRACE = timedelta(hours=24)
"""How long a finished day may wait for a run before it counts as missing."""
OVERDUE = "no run has covered the day; is the daily DAG still running?"
_MOST_NAMED = 6


def read_coverage(
    runtime: Runtime,
    *,
    account_ids: Collection[str] = (),
    families: Collection[str] = (),
    since: date = date.min,
    until: date = date.max,
) -> Coverage:
    """Everything that is collected, or the part that the filters name."""
    with runtime.new_warehouse() as warehouse:
        tracked, expected, stored, differences = {}, [], [], {}
        if is_ready_to_read(warehouse):
            tracked, expected, stored, differences = warehouse.side_by_side(
                [
                    partial(read_tracked, warehouse),
                    partial(warehouse.read_table, EXPECTATIONS),
                    Ledger(warehouse).coverage,
                    partial(summarise_differences, warehouse, families, since, until),
                ]
            )
    if purged := warehouse.purged.intersection(account_ids):
        raise ConfigError(f"The {describe_purged(min(purged))}")
    if not expected:
        return Coverage([], ["The warehouse holds nothing yet; run the daily DAG"])
    planned = {(row["account_id"], row["family"]): row for row in expected}
    unplanned = _configured(runtime.config, {account_id for account_id, _ in planned}) - planned.keys()
    unplanned = {key for key in unplanned if key[0] not in warehouse.purged}
    _refuse_unknown("account", account_ids, {account_id for account_id, _ in (*planned, *unplanned)})
    _refuse_unknown("family", families, {family for _, family in (*planned, *unplanned)})

    def chosen(keys: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
        return sorted(
            k for k in keys if (not account_ids or k[0] in account_ids) and (not families or k[1] in families)
        )

    by_family: dict[tuple[str, str], list[DaysWithStatus]] = defaultdict(list)
    for row in stored:
        key = (row["account_id"], row["family"])
        facts = (Status(row["status"]), row["reason"], DayRange(row["first_day"], row["last_day"]))
        by_family[key].append(DaysWithStatus(key[1], planned[key]["period"] == "snapshot", *facts))
    ranges: dict[str, list[DaysWithStatus]] = defaultdict(list)
    now = runtime.clock.now()
    for key in chosen(planned):
        for each in (*by_family[key], *_overdue(tracked[key[0]], planned[key], by_family[key], now)):
            days = DayRange(max(each.days.first, since), min(each.days.last, until))
            if days.length > 0:
                ranges[key[0]].append(each if days == each.days else replace(each, days=days))
    accounts = []
    for id_, own in ranges.items():
        account, rows = tracked[id_], [planned[id_, family] for family in {each.family for each in own}]
        due_from, end_date = max(row["first_day"] for row in rows), rows[0]["end_date"]
        accounts.append(
            AccountCoverage(
                id_,
                account.label,
                account.currency,
                account.timezone_name,
                own,
                due_from,
                end_date,
                differences.get(id_),
            )
        )
    accounts.sort(key=lambda account: (not account.gaps, int(account.account_id)))
    problems = _describe_unplanned(chosen(unplanned))
    if not accounts and not problems:
        problems = ["The warehouse holds nothing for these accounts, families and days"]
    notices = config_notices(runtime.config, {*tracked, *warehouse.purged}, account_ids)
    return Coverage(accounts, problems, [*notices, *_describe_differences(accounts)])


def _describe_differences(accounts: list[AccountCoverage]) -> list[str]:
    """One notice for all the accounts, or none."""
    found = {account.account_id: account.differences for account in accounts if account.differences}
    if not found:
        return []
    days, summaries = sum(each.days for each in found.values()), found.values()
    first, last = min(each.first_day for each in summaries), max(each.last_day for each in summaries)
    when = f"1 account-day, {last}" if days == 1 else f"{days:,} account-days, {first} to {last}"
    metrics = sorted({metric for each in summaries for metric in each.metrics}, key=lambda name: (":" in name, name))
    notice = (
        f"Differences from Meta's totals were accepted on {when}, in account {listed(list(found), _MOST_NAMED)}: "
        f"{listed(metrics, _MOST_NAMED)}. The table accepted_differences has both figures"
    )
    return [notice]


def _overdue(
    account: TrackedAccount, expected: Row, known: list[DaysWithStatus], now: datetime
) -> list[DaysWithStatus]:
    """The view expects days only up to the last plan, so it cannot see that the runs have stopped."""
    family, period, planned_to = expected["family"], expected["period"], expected["last_day"]
    due = account.today(now - GRACE) - DAY
    end = expected["end_date"] or date.max
    missing = partial(DaysWithStatus, family, period == "snapshot", Status.MISSING)
    if period == "snapshot":
        if end <= account.today(now):
            return []
        if not known:
            return [missing("not tried yet", DayRange(planned_to + DAY, planned_to + DAY))]
        return [missing(OVERDUE, DayRange(due, due))] if known[-1].days.last < due else []
    days = days_between(max(planned_to + DAY, expected["first_day"], expected["available_from"]), min(due, end))
    starts = (day for day in days if {"day": True, "week": day.weekday() == 0, "month": day.day == 1}[period])
    return [missing(OVERDUE, each) for each in DaySet.of(starts).ranges]


def _configured(config: MetaAdsConfig, planned_ids: set[str]) -> set[tuple[str, str]]:
    """The accounts and families that the config names itself. Its defaults do not count: the DAGs may use another."""
    named = set() if config.accounts == "all" else set(config.accounts)
    return {
        (id_, family.name)
        for id_ in filter(config.includes, named | planned_ids)
        for family in config.dated_families_of(id_)
        if id_ in named or family.chosen_by in config.model_fields_set
    }


def _describe_unplanned(keys: list[tuple[str, str]]) -> list[str]:
    accounts = defaultdict(list)
    for account_id, family in keys:
        accounts[family].append(account_id)
    return [
        f"The config asks for {family} of account {', '.join(ids)}, which no run has covered yet; run the daily DAG"
        for family, ids in accounts.items()
    ]


def _refuse_unknown(what: str, asked: Collection[str], known: set[str]) -> None:
    for name in asked:
        if name not in known:
            raise ConfigError(f"The {what} {name!r} is not collected; {suggestion(name, known)}")
