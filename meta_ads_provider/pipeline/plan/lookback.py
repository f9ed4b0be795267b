"""The lookback plan: the days that Meta may still restate, less those that the daily run takes."""

from datetime import date

from meta_ads_provider.days import DAY, days_between
from meta_ads_provider.families.family import DatedFamily
from meta_ads_provider.ledger.expectations import TrackedAccount
from meta_ads_provider.ledger.status import Days, Status
from meta_ads_provider.pipeline.plan.older_days import read_older_days
from meta_ads_provider.pipeline.plan.planner import Planner, Planning
from meta_ads_provider.staging.records import AccountWork, FamilyWork

ALWAYS_PULLED_DAYS = 7


class LookbackPlanner(Planner):
    kind = "lookback"

    def choose(self, planning: Planning) -> list[AccountWork]:
        config = planning.runtime.config
        windows = {
            (account.account_id, family.name): _periods(planning, account, family, config.lookback_days)
            for account in planning.accounts
            for family in config.dated_families_of(account.account_id)
        }
        rows = planning.ledger.days((id_ for id_, _ in windows), (day for days in windows.values() for day in days))
        # A fingerprint can miss a change, so every day is pulled once more after it has settled.
        settled = read_older_days(planning, config.lookback_days, gaps=False)
        work = []
        for account in planning.accounts:
            dated = {}
            for family in config.dated_families_of(account.account_id):
                key = (account.account_id, family.name)
                days = [day for day in windows[key] if rows[*key, day].status is not Status.UNAVAILABLE]
                days = [day for day in days if family.is_restated or not rows[*key, day].is_final]
                fingerprints = _fingerprints(planning, account, family, days, rows)
                dated[family.name] = FamilyWork(window=days, settling=list(settled[key]), fingerprints=fingerprints)
            work += planning.work(account, dated)
        return work


def _periods(planning: Planning, account: TrackedAccount, family: DatedFamily, oldest_age: int) -> list[date]:
    config, today = planning.runtime.config, account.today(planning.as_of)
    first = max(today - DAY * oldest_age, account.first_day(config))
    return planning.askable(account, family, days_between(first, today - DAY * (config.daily_days + 1)))


def _fingerprints(
    planning: Planning, account: TrackedAccount, family: DatedFamily, days: list[date], rows: Days
) -> dict[date, str]:
    """Of the days that may be left alone if they have not moved."""
    if planning.runtime.config.lookback_full:
        return {}
    always = _periods(planning, account, family, ALWAYS_PULLED_DAYS)
    older = (rows[account.account_id, family.name, day] for day in days if day not in always)
    return {row.report_date: row.fingerprint for row in older if row.status.is_whole and row.fingerprint}
