"""Which days are stored for each account and family, and the verdict on them. `read_coverage.py` finds that out."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from datetime import date
from functools import cached_property
from typing import Any

from meta_ads_provider.days import DAY, DayRange, DaySet, days_between
from meta_ads_provider.ledger.differences import DifferenceSummary
from meta_ads_provider.ledger.status import Status, worst
from meta_ads_provider.phrases import count


@dataclass(frozen=True)
class DaysWithStatus:
    """Consecutive days of one family with the same status and reason."""

    family: str
    is_snapshot: bool
    status: Status
    reason: str | None
    days: DayRange


@dataclass(frozen=True)
class AccountCoverage:
    account_id: str
    label: str | None
    currency: str | None
    timezone_name: str
    ranges: list[DaysWithStatus]
    due_from: date = date.min
    """A recovery may have fetched some older days, but only from this one on is every day accounted for."""
    end_date: date | None = None
    differences: DifferenceSummary | None = None

    @cached_property
    def gaps(self) -> list[DaysWithStatus]:
        return [each for each in self.ranges if each.status.is_gap]

    @cached_property
    def dated(self) -> list[DaysWithStatus]:
        """What a grid shows by day: the reports, or the snapshots if no report was asked for."""
        return [each for each in self.ranges if not each.is_snapshot] or self.ranges

    def is_unreached_history(self, gap: DaysWithStatus) -> bool:
        """Whether no run has reached these days, which lie behind newer ones that are in."""
        if gap.status is not Status.MISSING or gap.is_snapshot:
            return False
        return any(
            each.family == gap.family and not each.status.is_gap and each.days.first > gap.days.last
            for each in self.ranges
        )

    @property
    def entities(self) -> Status | None:
        """The worst status among the newest snapshots."""
        return worst({each.family: each.status for each in self.ranges if each.is_snapshot}.values())

    def statuses(self, days: list[date]) -> dict[date, Status | None]:
        """The worst status on each of these consecutive days; None where nothing is expected."""
        near = [each for each in self.dated if days and each.days.last >= days[0]]
        return {day: worst(s.status for s in near if s.days.covers(day)) for day in days}


@dataclass(frozen=True)
class HistoryProgress:
    headline: str
    advice: str


@dataclass(frozen=True)
class Coverage:
    accounts: list[AccountCoverage]
    """Those with gaps first."""
    problems: list[str]
    """Causes of an incomplete verdict that belong to no day, such as a report that no run has planned yet."""
    notices: list[str] = field(default_factory=list)
    """What is worth knowing, and leaves the coverage complete."""

    @property
    def complete(self) -> bool:
        return bool(self.accounts) and not self.problems and not any(account.gaps for account in self.accounts)

    @property
    def headline(self) -> str:
        """The verdict in one line. The days that it names are those that all the accounts share."""
        accounts = count(len(self.accounts), "account")
        if not self.complete:
            behind = sum(bool(account.gaps) for account in self.accounts)
            return f"Incomplete: {behind:,} of {accounts}" if behind else "Incomplete"
        running = [account for account in self.accounts if not account.end_date] or self.accounts
        first = max(max(account.due_from, min(each.days.first for each in account.dated)) for account in running)
        last = min(max(each.days.last for each in account.dated) for account in running)
        if last < first:
            return f"Complete: {accounts}"
        notes = {
            "with earlier days too": sum(
                any(each.status.is_whole and each.days.first < first for each in account.dated) for account in running
            ),
            "with unavailable days": sum(
                any(each.status is Status.UNAVAILABLE and each.days.last >= first for each in account.dated)
                for account in running
            ),
            "with an end date": len(self.accounts) - len(running),
        }
        aside = ", ".join(f"{number:,} {note}" for note, number in notes.items() if number)
        return f"Complete: {accounts}, {first} to {last}" + (f" ({aside})" if aside else "")

    def history_progress(self, heal_days: int) -> HistoryProgress | None:
        """What to say instead of the headline while nothing has failed and only older days are lacking."""
        gaps = [(account, gap) for account in self.accounts for gap in account.gaps]
        if self.problems or not gaps or not all(account.is_unreached_history(gap) for account, gap in gaps):
            return None
        loaded = due = 0
        for account in self.accounts:
            lacking = DaySet.covering(gap.days for gap in account.gaps)
            loaded += len(DaySet.covering(each.days for each in account.dated if each.status.is_whole) - lacking)
            due += len(lacking)
        share = f"{loaded:,} of {count(loaded + due, 'account-day')} ({100 * loaded // (loaded + due)}%)"
        daily = f"Each daily run takes up to {count(heal_days, 'more day')} an account"
        return HistoryProgress(
            f"Nothing has failed. History is {'still loading' if heal_days else 'loaded in part'}: {share}",
            f"{daily if heal_days else 'heal_days is 0'}; "
            "the backfill DAG, or `meta-ads run backfill`, takes all the rest",
        )

    @property
    def counts(self) -> dict[str, int]:
        """The number of (account, family, day) with each status."""
        counts: Counter[str] = Counter()
        for account in self.accounts:
            for each in account.ranges:
                counts[each.status] += each.days.length
        return {status: counts[status] for status in Status}

    def newest_days(self, most: int) -> list[date]:
        """The columns of a grid, oldest first."""
        ranges = [each for account in self.accounts for each in account.dated]
        if not ranges:
            return []
        last = max(each.days.last for each in ranges)
        return days_between(max(min(each.days.first for each in ranges), last - DAY * (most - 1)), last)

    def as_json(self, days: int) -> dict[str, Any]:
        """`days` bounds each account's grid. Its gaps are always all there."""
        columns = self.newest_days(days)
        accounts = [
            {
                "account_id": account.account_id,
                "label": account.label,
                "currency": account.currency,
                "timezone_name": account.timezone_name,
                "complete": not account.gaps,
                "entities": account.entities,
                "days": {str(day): status for day, status in account.statuses(columns).items() if status},
                "gaps": [
                    {
                        "family": gap.family,
                        "status": gap.status,
                        "reason": gap.reason,
                        "first_day": str(gap.days.first),
                        "last_day": str(gap.days.last),
                    }
                    for gap in account.gaps
                ],
                "accepted_differences": account.differences and asdict(account.differences),
            }
            for account in self.accounts
        ]
        verdict = {"complete": self.complete, "problems": self.problems, "notices": self.notices}
        return {**verdict, "counts": self.counts, "accounts": accounts}
