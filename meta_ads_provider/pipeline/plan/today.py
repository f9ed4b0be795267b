"""The plan of a today run: each account's today, and its newest finished days until the daily run completes them."""

from datetime import date, datetime
from decimal import Decimal

from meta_ads_provider.config import MetaAdsConfig
from meta_ads_provider.days import DAY, DayRange, local_day
from meta_ads_provider.errors import ConfigError
from meta_ads_provider.families.builtin import BASE_REPORT
from meta_ads_provider.families.control import CONVERSION_LAG
from meta_ads_provider.families.entities import ACCOUNTS, HIERARCHY
from meta_ads_provider.families.money import smallest_unit
from meta_ads_provider.families.today import TODAY, today_report, today_tables
from meta_ads_provider.ledger.expectations import TrackedAccount
from meta_ads_provider.ledger.settled import is_settled, read_tried_days
from meta_ads_provider.pipeline.plan.planner import LOW_QUOTA_CEILING, Planner, Planning
from meta_ads_provider.pipeline.plan.stranded import is_collected
from meta_ads_provider.staging.records import AccountWork, FamilyWork, Totals
from meta_ads_provider.warehouse.base import Statement, Warehouse

MOST_FINISHED_DAYS = 3


class TodayPlanner(Planner):
    kind = "today"
    records = False
    is_provisional = True
    keep_run_for = 2 * DAY  # A month of hourly runs would far outnumber all other files in staging.

    def refuse_config(self, config: MetaAdsConfig) -> None:
        if BASE_REPORT.name not in config.all_reports:
            raise ConfigError(
                f"reports: today's figures are those of {BASE_REPORT.name}, which no account collects",
                remedy=f"add it to `reports`, or pause {config.prefix}_today",
            )
        if not today_report(config.families):
            raise ConfigError(
                f"reports: a custom report has the name of a table for today's figures ({TODAY}...)",
                remedy=f"rename the report and its tables, or pause {config.prefix}_today",
            )

    def choose(self, planning: Planning) -> list[AccountWork]:
        runtime, plan, now = planning.runtime, planning.plan, planning.as_of
        _require_tables(runtime.config, planning.warehouse)
        accounts = [account for account in planning.accounts if _is_collected_today(runtime.config, account, now)]
        plan.accounts_in_scope, plan.quota_ceiling = len(accounts), LOW_QUOTA_CEILING
        plan.definitions = {
            family.name: family.definition for family in (*HIERARCHY, runtime.families[BASE_REPORT.name])
        }

        recent = {account.account_id: _recent_days(runtime.config, account, now) for account in accounts}
        tried = read_tried_days(planning.ledger, BASE_REPORT.name, (day for days in recent.values() for day in days))
        settled = {key for key, row in tried.items() if is_settled(row)}
        unchanged, stored = _unchanged_since(planning.warehouse, accounts, now), planning.provisional_days
        work = []
        for account in accounts:
            id_ = account.account_id
            days = [day for day in recent[id_] if (id_, day) not in settled]
            own = {day: stored[id_, day] for day in days if (id_, day) in stored}
            # A day that the daily run failed on may have spend that the ledger does not show.
            may_have_rows = any(row["row_count"] for row in own.values()) or any((id_, day) in tried for day in days)
            # An amount that has not changed rules out spend only on the days after it was stored.
            is_dormant = id_ in unchanged and all(day > unchanged[id_] for day in days)
            if may_have_rows or not is_dormant:
                totals = {day: Totals.model_validate(row) for day, row in own.items()}
                work.append(planning.exact_work(account, {TODAY: FamilyWork(window=days, stored_totals=totals)}))
        return work


def _require_tables(config: MetaAdsConfig, warehouse: Warehouse) -> None:
    ours = {table.name for table in warehouse.stored_today_tables}
    if any(table.name not in ours for table in today_tables(config.families)):
        raise ConfigError(
            f"A table or view of your own has the name of one for today's figures ({TODAY}...)",
            remedy=f"rename it, or pause {config.prefix}_today",
        )


def _is_collected_today(config: MetaAdsConfig, account: TrackedAccount, now: datetime) -> bool:
    today = account.today(now)
    return account.first_day(config) <= today and is_collected(config, account.account_id, today)


def _recent_days(config: MetaAdsConfig, account: TrackedAccount, now: datetime) -> list[date]:
    today = account.today(now)
    oldest = today - DAY * min(config.daily_days, MOST_FINISHED_DAYS)
    return DayRange(max(oldest, account.first_day(config), min(account.created_date or oldest, today)), today).days


def _unchanged_since(warehouse: Warehouse, accounts: list[TrackedAccount], now: datetime) -> dict[str, date]:
    """For each account with no recent spend in the ledger, the day on which we stored the amount that it still has."""
    quiet = [each for each in accounts if not each.last_spend or each.last_spend < each.today(now) - CONVERSION_LAG]
    if not quiet:
        return {}
    table = warehouse.name_of(ACCOUNTS.table)
    query = Statement(f"SELECT account_id, amount_spent, loaded_at FROM {table} WHERE amount_spent IS NOT NULL")
    stored = {row["account_id"]: row for row in warehouse.query(query)}
    return {
        each.account_id: local_day(row["loaded_at"], each.timezone_name)
        for each in quiet
        if (row := stored.get(each.account_id)) and row["amount_spent"] == _amount_spent(each)
    }


def _amount_spent(account: TrackedAccount) -> Decimal | None:
    """The listing of accounts has each one's running total, so we see at no extra call that one starts to spend."""
    amount = str((account.node or {}).get("amount_spent"))
    return int(amount) * smallest_unit(account.currency or "") if amount.isdecimal() else None
