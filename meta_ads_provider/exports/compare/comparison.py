"""Another connector's delivery and conversions against Meta's own figures. Nothing is written."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import Decimal
from math import ceil
from typing import NamedTuple

from meta_ads_provider.days import DAY, DayRange, DaySet, days_between
from meta_ads_provider.errors import ConfigError, WarehouseError
from meta_ads_provider.exports.compare.queries import METRICS, ComparisonQueries
from meta_ads_provider.exports.compare.request import ComparisonRequest
from meta_ads_provider.families.builtin import BASE_REPORT
from meta_ads_provider.families.money import smallest_unit
from meta_ads_provider.families.reports import DELIVERY
from meta_ads_provider.ledger.expectations import TrackedAccount, read_tracked
from meta_ads_provider.ledger.read_coverage import GRACE, OVERDUE
from meta_ads_provider.ledger.status import Status
from meta_ads_provider.parsing import suggestion
from meta_ads_provider.runtime import Runtime
from meta_ads_provider.warehouse.base import Row

_COUNT_SLACK = Decimal("0.005")
ACCOUNT_DAYS_AT_ONCE = 70_000
"""With five ads in an account, DuckDB matches this many in about 200 MB."""
_LONGEST_DIVIDED = timedelta(days=3650)
"""One mistyped date must not make thousands of queries."""

Amounts = dict[str, Decimal]
"""A day's figures, by their names in `METRICS`."""


@dataclass(frozen=True)
class Difference:
    account_id: str
    day: date
    currency: str
    is_final: bool
    meta: Amounts
    ours: Amounts
    theirs: Amounts
    we_differ: bool
    they_differ_in: list[str]
    doubled: Decimal
    """Their spend in rows that repeat an ad's day."""

    @property
    def money(self) -> dict[str, Decimal]:
        """The spend that they lack, count twice, and have beyond Meta's total for another reason."""
        rest = self.theirs["spend"] - self.doubled - self.meta["spend"]
        amounts = {"missing": max(-rest, Decimal(0)), "doubled": self.doubled, "extra": max(rest, Decimal(0))}
        counts = "spend" in self.they_differ_in or bool(self.doubled and self.they_differ_in)
        return {kind: rounded(amount * counts, self.currency) for kind, amount in amounts.items()}


class Reason(NamedTuple):
    """Why a day was not compared."""

    text: str
    fails: bool
    """The day is one that the comparison is about, so the two cannot be said to agree."""


@dataclass
class Comparison:
    request: ComparisonRequest
    labels: dict[str, str | None]
    metrics: list[str]
    unplaced: list[Row]
    """Their rows that have no account or no date, by ad and day."""
    compared: dict[str, DaySet] = field(default_factory=lambda: defaultdict(DaySet))
    differences: list[Difference] = field(default_factory=list)
    not_compared: dict[Reason, dict[str, DaySet]] = field(default_factory=dict)
    superseded: dict[str, Decimal] = field(default_factory=lambda: defaultdict(Decimal))
    """By currency, the spend of the compared days that a later sync has appended again."""

    def leave_out(self, account_id: str, day: date, why: Reason) -> None:
        self.not_compared.setdefault(why, defaultdict(DaySet))[account_id] |= DaySet.of([day])

    @property
    def compared_days(self) -> int:
        return sum(map(len, self.compared.values()))

    @property
    def unchecked_days(self) -> int:
        return sum(len(days) for why, own in self.not_compared.items() if why.fails for days in own.values())

    @property
    def unplaced_rows(self) -> int:
        return int(self.unplaced[0]["all_rows"]) if self.unplaced else 0

    @property
    def agrees(self) -> bool:
        return bool(self.compared) and not (self.differences or self.unchecked_days or self.unplaced)


def rounded(amount: Decimal, currency: str) -> Decimal:
    return amount.quantize(smallest_unit(currency))


def compare(runtime: Runtime, request: ComparisonRequest) -> Comparison:
    # Not `runtime.warehouse()`, which would create and migrate tables.
    with runtime.new_warehouse() as warehouse:
        queries = ComparisonQueries(warehouse, request, runtime.config.all_conversions)
        our_tables = {table for dataset, table in warehouse.existing_columns() if dataset == warehouse.dataset}
        if BASE_REPORT.name not in our_tables:
            raise ConfigError(
                f"The warehouse holds no {BASE_REPORT.name} yet, and so none of Meta's totals",
                remedy="run the daily DAG with that report, or `meta-ads run daily`",
            )
        tracked = read_tracked(warehouse)
        accepted = queries.account_excesses() if "accepted_differences" in our_tables else []
        try:
            their_first = request.since or queries.their_first_day()
            periods = _periods(runtime, request, tracked, their_first) if warehouse.is_embedded else [request.days]
            groups = [group for period in periods for group in queries.days(period, their_first)]
            unplaced = queries.unplaced_rows()
        except WarehouseError as error:
            raise type(error)(f"{request.source} cannot be summed: {error.message}", remedy=error.remedy) from error
    for account_id in request.account_ids:
        if account_id not in tracked and not any(group["account_id"] == account_id for group in groups):
            raise ConfigError(f"Neither side has the account {account_id}", remedy=suggestion(account_id, tracked))

    result = Comparison(request, {id_: account.label for id_, account in tracked.items()}, queries.metrics, unplaced)
    reasons = _Reasons(runtime, request, tracked, [group for group in groups if group["status"]])
    excesses = {(row["account_id"], row["day"]): row for row in accepted}
    for group in sorted(groups, key=lambda group: (len(group["account_id"]), group["account_id"])):
        account_id = group["account_id"]
        if not group["is_compared"]:
            for day in sorted(group["days"]):
                if (
                    why := reasons.for_our_day(group, day, their_first)
                    if group["status"]
                    else reasons.for_their_day(account_id, day)
                ):
                    result.leave_out(account_id, day, why)
            continue
        result.compared[account_id] |= DaySet.of(group["days"])
        if group["superseded"]:
            result.superseded[group["currency"]] += group["superseded"]
        if (day := group["unequal_day"]) and (
            found := _difference(group, result.metrics, excesses.get((account_id, day), {}))
        ):
            result.differences.append(found)
    return result


def _periods(
    runtime: Runtime, request: ComparisonRequest, tracked: dict[str, TrackedAccount], their_first: date
) -> list[DayRange]:
    """The request's days in parts, oldest first, so that our memory does not grow with the history.

    Only the days that either side can have are divided, so most requests are one part.
    """
    today = runtime.clock.now().date()
    our_first = min((account.first_day(runtime.config) for account in tracked.values()), default=today)
    oldest = max(min(our_first, their_first), request.days.first, today - _LONGEST_DIVIDED)
    length = ceil(ACCOUNT_DAYS_AT_ONCE / (len(request.account_ids or tracked) or 1))
    cuts = days_between(oldest, min(request.days.last, today))[length::length]
    return list(map(DayRange, [request.days.first, *cuts], [*(cut - DAY for cut in cuts), request.days.last]))


def _difference(day: Row, metrics: list[str], excess: Row) -> Difference | None:
    """Meta's ads need not add up to its figure for the account, so a side that has either of the two is right."""
    ours, theirs = ({name: day[f"{side}_{name}"] for name in metrics} for side in ("our", "their"))
    # The ledger has both sums for delivery. For the rest, our rows and the accepted differences give them.
    of_ads = {name: day.get(f"pulled_{name}", ours[name]) for name in metrics}
    meta = {name: day.get(f"control_{name}", ours[name] + excess.get(name, 0)) for name in metrics}
    # A day may have been stored with no check of its clicks. One that is not final will be pulled and checked again.
    if "clicks" in metrics and day["is_final"] and not excess.get("accepts_clicks"):
        of_ads["clicks"] = meta["clicks"]

    def wrong_in(side: Amounts, names: list[str]) -> list[str]:
        # Connectors store floats, so less than half a cent is no difference.
        slack = {name: smallest_unit(day["currency"]) / 2 if METRICS[name].is_money else _COUNT_SLACK for name in names}
        return [name for name in names if all(abs(side[name] - good[name]) >= slack[name] for good in (meta, of_ads))]

    we_differ = bool(wrong_in(ours, metrics))
    # Rows of ours that are wrong are no evidence against theirs.
    known = [name for name in metrics if name in DELIVERY or not we_differ]
    if not (they_differ_in := wrong_in(theirs, known)) and not we_differ:
        return None
    meta = {name: meta[name] for name in known}
    where = day["account_id"], day["unequal_day"], day["currency"], day["is_final"]
    return Difference(*where, meta, ours, theirs, we_differ, they_differ_in, day["doubled"])


class _Reasons:
    """Tells the days that lie outside the comparison from those that it is about and cannot judge."""

    def __init__(
        self, runtime: Runtime, request: ComparisonRequest, tracked: dict[str, TrackedAccount], ledger: list[Row]
    ) -> None:
        self._config, self._now = runtime.config, runtime.clock.now()
        self._request, self._tracked, self._purged = request, tracked, runtime.purged_accounts()
        ends = sorted((end(group["days"]), group["account_id"]) for group in ledger for end in (min, max))
        self._newest_days = {account_id: day for day, account_id in ends}
        self._first_day = request.since or (ends[0][0] if ends else date.min)

    def for_our_day(self, group: Row, day: date, their_first: date) -> Reason | None:
        """For a day that the ledger knows. None if neither side has it, nor can have."""
        if group["status"] == Status.UNAVAILABLE and not group["has_totals"]:
            return (
                Reason("out of Meta's reach, or waived", bool(self._request.since)) if group["they_have_rows"] else None
            )
        if day < their_first:
            return Reason(f"before {self._request.peer.name}'s first day", False)
        return Reason("we have no totals for the day; `meta-ads status` says why", True)

    def for_their_day(self, account_id: str, day: date) -> Reason:
        """For a day that only they have."""
        request, account = self._request, self._tracked.get(account_id)
        is_named = account_id in request.account_ids
        if account_id in self._purged:
            return Reason("the account is purged", is_named)
        if not self._config.includes(account_id):
            return Reason("the config leaves the account out", is_named)
        if not account or account_id not in self._newest_days:
            # An account whose rows end before our first day may be long closed, and is no reason to fail.
            why = f"we collect no {BASE_REPORT.name} for them" if account else "no token of ours lists the account"
            return Reason(why, is_named or day >= self._first_day)
        if day < self._newest_days[account_id]:
            return Reason("older than our `start_date`", bool(request.since))
        if day <= account.last_day(self._now - GRACE):
            return Reason(OVERDUE, True)
        return Reason("after our newest day", bool(request.until))
