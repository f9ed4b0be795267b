"""The accounts that the monitor watches, and what is stored of their newest days."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from meta_ads_provider.days import DAY, DayRange
from meta_ads_provider.families.builtin import BASE_REPORT
from meta_ads_provider.families.reports import Report
from meta_ads_provider.ledger.expectations import TrackedAccount, read_tracked
from meta_ads_provider.ledger.queries import Ledger
from meta_ads_provider.runtime import Runtime
from meta_ads_provider.warehouse.base import Row, Statement, Warehouse, union


def tracked(runtime: Runtime, warehouse: Warehouse) -> dict[str, TrackedAccount]:
    """Every account that a run has covered, with its label and end date from the config as it is now."""
    accounts = read_tracked(warehouse)
    for account_id, account in accounts.items():
        settings = runtime.config.settings_of(account_id)
        account.label, account.end_date = settings.label or account.label, settings.end_date
    return accounts


def watched(runtime: Runtime, accounts: dict[str, TrackedAccount]) -> list[TrackedAccount]:
    """The accounts that should be getting new days."""
    now = runtime.clock.now()
    return [
        account
        for account_id, account in sorted(accounts.items())
        if account.is_active
        and runtime.config.includes(account_id)
        and account.first_day(runtime.config) < account.today(now) <= (account.end_date or date.max)
    ]


@dataclass(frozen=True)
class RecentDays:
    account: TrackedAccount
    report: Report
    days: dict[date, Row]
    """Rows of ledger/daily_figures.sql."""


def read_recent_days(runtime: Runtime, warehouse: Warehouse, days: int) -> list[RecentDays]:
    """For each watched account that has a daily report which adds up to its totals."""
    accounts = watched(runtime, tracked(runtime, warehouse))
    chosen = [(account, report) for account in accounts if (report := plainest_report(runtime, account))]
    if not chosen:
        return []
    reports, today = {report.name: report for _, report in chosen}, runtime.clock.now().date()
    # The margins cover time zones, and a yesterday that is not collected yet.
    window = DayRange(today - DAY * (days + 3), today + DAY)
    stored = stored_totals(warehouse, reports.values(), [account.account_id for account, _ in chosen], window)
    found: dict[tuple[str, str], dict[date, Row]] = defaultdict(dict)
    for row in Ledger(warehouse).daily_figures(stored, [*reports]):
        found[row["account_id"], row["family"]][row["report_date"]] = row
    return [RecentDays(account, report, found[account.account_id, report.name]) for account, report in chosen]


def stored_totals(
    warehouse: Warehouse, reports: Iterable[Report], account_ids: Iterable[str], days: DayRange
) -> Statement:
    """What the tables of one or more reports add up to now. A day without rows is left out."""
    parts = [
        warehouse.sql("ledger/stored_totals", family=report.name, table=warehouse.name_of(report.table))
        for report in reports
    ]
    return union(parts).bind(since=days.first, until=days.last, accounts=sorted(account_ids))


def plainest_report(runtime: Runtime, account: TrackedAccount) -> Report | None:
    """Of the account's daily reports that add up, the base report, or else the one with the fewest breakdowns."""
    reports = (r for r in runtime.config.reports_of(account.account_id) if r.period == "day" and r.sums)
    return min(reports, key=lambda report: (report.name != BASE_REPORT.name, len(report.breakdowns)), default=None)
