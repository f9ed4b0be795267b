"""The daily plan: every entity, the newest finished days, and a share of the older gaps."""

from datetime import date, datetime

from meta_ads_provider.config import MetaAdsConfig
from meta_ads_provider.days import DAY, days_between
from meta_ads_provider.errors import ConfigError, Kind
from meta_ads_provider.ledger.expectations import TrackedAccount
from meta_ads_provider.ledger.status import Status
from meta_ads_provider.pipeline.plan.older_days import read_older_days
from meta_ads_provider.pipeline.plan.planner import Planner, Planning
from meta_ads_provider.staging.records import AccountWork, FamilyWork


class DailyPlanner(Planner):
    kind = "daily"
    lists_in_full = False

    def refuse_time(
        self, config: MetaAdsConfig, accounts: list[TrackedAccount], as_of: datetime, now: datetime
    ) -> None:
        """Airflow's own Backfill makes runs for any date. One that can load no day must not pass for complete."""
        oldest_days = [
            (account, max(account.available_from(family, now)[0], config.start_date_of(account.account_id) or date.min))
            for account in accounts
            for family in config.dated_families_of(account.account_id)
        ]
        if oldest_days and all(
            account.today(as_of) < account.today(now) and account.today(as_of) - DAY < oldest
            for account, oldest in oldest_days
        ):
            raise ConfigError(
                f"A daily run for {as_of:%Y-%m-%d} loads the days before that date, and nothing before "
                f"{min(oldest for _, oldest in oldest_days)} is collected",
                remedy=f"for older days, move `start_date` back and trigger {config.prefix}_backfill",
                kind=Kind.PARAMS,
            )

    def choose(self, planning: Planning) -> list[AccountWork]:
        config = planning.runtime.config
        planning.ledger.summarise(planning.plan.created_at)
        older_days = read_older_days(planning, config.heal_days)
        windows = {account.account_id: _window(planning, account) for account in planning.accounts}
        rows = planning.ledger.days(windows, (day for own in windows.values() for days in own.values() for day in days))
        work = []
        for account in planning.accounts:
            today, dated = account.today(planning.as_of), {}
            for name, days in windows[account.account_id].items():
                older = older_days[account.account_id, name]
                dated[name] = FamilyWork(
                    window=[
                        day for day in days if rows[account.account_id, name, day].status is not Status.UNAVAILABLE
                    ],
                    healing=[day for day, is_gap in older.items() if is_gap],
                    settling=[day for day, is_gap in older.items() if not is_gap],
                )
            has_left = account.end_date is not None and account.end_date < today - DAY
            entities = [] if has_left else [entity.name for entity in config.entities_of(account.account_id)]
            work += planning.work(account, dated, entities)
        return work


def _window(planning: Planning, account: TrackedAccount) -> dict[str, list[date]]:
    config, today = planning.runtime.config, account.today(planning.as_of)
    days = days_between(
        max(today - DAY * config.daily_days, config.start_date_of(account.account_id) or date.min), today - DAY
    )
    return {
        family.name: planning.askable(account, family, days) for family in config.dated_families_of(account.account_id)
    }
