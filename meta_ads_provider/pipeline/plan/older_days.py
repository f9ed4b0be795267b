"""The older days that a run takes along: gaps, and days that have settled without their final pull."""

from collections import defaultdict
from datetime import date, datetime
from itertools import islice

from meta_ads_provider.days import DAY
from meta_ads_provider.families.family import DatedFamily
from meta_ads_provider.ledger.expectations import TrackedAccount
from meta_ads_provider.ledger.rows import DueRange
from meta_ads_provider.pipeline.plan.planner import Planning


def read_older_days(planning: Planning, most: int, *, gaps: bool = True) -> dict[tuple[str, str], dict[date, bool]]:
    """Up to `most` days by account and family. True marks a gap."""
    due = read_due(planning, gaps=gaps) if most else {}
    return defaultdict(dict, {key: most_urgent(own, most) for key, own in due.items()})


def read_due(
    planning: Planning, *, gaps: bool = True, untried_since: datetime | None = None
) -> dict[tuple[str, str], list[DueRange]]:
    """By account and family, the most urgent first, leaving out the newest days, which the daily run takes anyway.

    A day that keeps failing gets a longer and longer pause between tries. With `untried_since` there is no
    pause, but a day is offered only if it has not been tried since then.
    """
    config, now = planning.runtime.config, planning.plan.created_at
    cutoffs = [
        {
            "account_id": account.account_id,
            "family": family.name,
            "due_before": _due_before(account, family, planning.as_of, config.daily_days),
            "settled_before": family.period_start(account.today(planning.as_of) - DAY * config.lookback_days),
        }
        for account in planning.accounts
        for family in config.dated_families_of(account.account_id)
    ]
    if not cutoffs:
        return {}
    return planning.ledger.older_days(
        cutoffs, gaps=gaps, now=now, rest=not untried_since, tried_before=untried_since or now
    )


def most_urgent(due: list[DueRange], most: int) -> dict[date, bool]:
    """Within a range the newest day comes first. True marks a gap."""
    return dict(islice(((day, each.is_gap) for each in due for day in reversed(each.days.days)), most))


def _due_before(account: TrackedAccount, family: DatedFamily, as_of: datetime, daily_days: int) -> date:
    """A running week or month goes with the newest days, unless the account ended before them."""
    today = account.today(as_of)
    first_left = today - DAY * daily_days
    return family.period_start(first_left) if first_left <= account.last_day(as_of) else today
