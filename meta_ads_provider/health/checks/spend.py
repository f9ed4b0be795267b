"""The warehouse's spend against a fresh total from Meta."""

import json
import logging
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from meta_ads_provider.alerts.causes import REFUSED
from meta_ads_provider.alerts.details import Detail
from meta_ads_provider.alerts.findings import Finding, Observations, Unseen
from meta_ads_provider.alerts.repairs import Repair
from meta_ads_provider.alerts.wording import accounts_in
from meta_ads_provider.days import DAY, DayRange, DaySet
from meta_ads_provider.errors import (
    ConfigError,
    MetaAdsError,
    MustWait,
    PermanentError,
    ThrottledError,
    TokenError,
    VersionExpiredError,
)
from meta_ads_provider.families.money import smallest_unit
from meta_ads_provider.ledger.status import Status
from meta_ads_provider.ledger.watched import RecentDays, read_recent_days
from meta_ads_provider.runtime import Runtime
from meta_ads_provider.warehouse.base import Row, Warehouse, column_list
from meta_ads_provider.warehouse.monitor_tables import SPEND_REFERENCE

log = logging.getLogger(__name__)

_ACCOUNTS_AT_ONCE = 16
_WAIT_TIMEOUT_SECONDS = 360
"""Longer than the 300 s for which Meta blocks an app on the limited tier."""
_ROUNDING_UNITS = 10
"""A difference of up to so many cents is ignored, since on a tiny total rounding alone is a large share."""
_HISTORY = 30 * DAY
_CAUSES = {
    "restated": "Meta has restated days since they were pulled",
    "missing_days": "days are missing",
    "missing_account": "no day of the account is stored",
    "altered": "rows were changed in the warehouse after they were loaded",
    "emptied": "Meta now shows no spend on days that had some",
}


@dataclass(frozen=True)
class _Comparison:
    recent: RecentDays
    meta: dict[date, Decimal]

    def stored(self, day: date) -> Decimal:
        return Decimal(self.recent.days.get(day, {}).get("stored_spend") or 0)

    @property
    def totals(self) -> tuple[Decimal, Decimal]:
        return sum(self.meta.values(), Decimal(0)), sum(map(self.stored, self.meta), Decimal(0))

    @property
    def variance(self) -> float:
        return abs(spend_variance(*self.totals, self.recent.account.currency))

    @property
    def differing(self) -> list[date]:
        return [day for day, spend in self.meta.items() if spend != self.stored(day)]

    @property
    def missing(self) -> list[date]:
        return [day for day in self.differing if self.recent.days.get(day, {}).get("loaded_spend") is None]

    @property
    def cause(self) -> str:
        """The cause of most of the difference. An emptied day comes first, since its repair needs `accept_empty`."""
        if any(not self.meta[day] for day in self.differing):
            return "emptied"
        ledger = {day: self.recent.days.get(day, {}).get("loaded_spend") for day in self.meta}
        shares: dict[str, Decimal] = defaultdict(Decimal)
        for day in self.differing:
            cause = (
                "missing_days" if ledger[day] is None else "restated" if ledger[day] == self.stored(day) else "altered"
            )
            shares[cause] += abs(self.meta[day] - self.stored(day))
        return "missing_account" if set(ledger.values()) == {None} else max(shares, key=shares.__getitem__)


def check_spend(runtime: Runtime) -> Observations:
    settings, now = runtime.config.monitor, runtime.clock.now()
    with runtime.warehouse() as warehouse:
        watched = read_recent_days(runtime, warehouse, settings.spend_days)
        history = read_earlier_checks(warehouse, [each.account.account_id for each in watched], now.date() - _HISTORY)
    for conn_id in runtime.config.connections:
        with suppress(ConfigError):  # The error comes again, and is reported, for each of its accounts.
            runtime.credentials(conn_id)  # This caches them, as threads may not ask Airflow.
    with ThreadPoolExecutor(_ACCOUNTS_AT_ONCE) as pool:
        asked = [
            (recent, pool.submit(copy_context().run, _compare, runtime, recent, days))
            for recent in watched
            if (days := _window(runtime, recent))
        ]
    results = [(recent, future.result()) for recent, future in asked]
    compared = [result for _, result in results if isinstance(result, _Comparison)]
    unread = [(recent, result) for recent, result in results if isinstance(result, MetaAdsError)]

    by_cause = defaultdict(list)
    for comparison in sorted(compared, key=lambda comparison: -comparison.variance):
        if comparison.variance >= settings.spend_warning:
            by_cause[comparison.cause].append(comparison)
    for cause, comparisons in by_cause.items():
        yield _finding(runtime, cause, comparisons, history)
    yield from _refusals(unread)
    _record(runtime, compared)
    transient = []
    for recent, error in unread:
        if isinstance(error, MustWait | ThrottledError):
            log.warning("Account %s is throttled, so its spend is not checked: %s", recent.account.account_id, error)
        elif not isinstance(error, PermanentError):
            transient.append((recent, error))
    if transient:
        # The error becomes an alert's text, in which a purge could not find the ids, so only the log has them.
        log.warning("No totals for the accounts %s", ", ".join(recent.account.account_id for recent, _ in transient))
        raise MetaAdsError(f"no totals for {accounts_in(transient)}: {transient[0][1]}")


def read_earlier_checks(warehouse: Warehouse, account_ids: list[str], since: date) -> dict[str, list[Row]]:
    """Each account's checks, newest first."""
    checks: dict[str, list[Row]] = {account_id: [] for account_id in account_ids}
    for row in warehouse.query(warehouse.sql("health/spend_history").bind(accounts=account_ids, since=since)):
        checks[row["account_id"]].append(row)
    return checks


def _window(runtime: Runtime, recent: RecentDays) -> list[date]:
    account, now = recent.account, runtime.clock.now()
    last = account.last_day(now)
    if not recent.days and account.first_collected >= last:
        return []  # Its first run is under way.
    if not recent.days.get(last, {}).get("status"):
        last -= DAY  # That day ended after the daily run.
    first = max(last - DAY * (runtime.config.monitor.spend_days - 1), account.first_day(runtime.config))
    return [day for day in DayRange(first, last).days if recent.days.get(day, {}).get("status") != Status.UNAVAILABLE]


def _compare(runtime: Runtime, recent: RecentDays, days: list[date]) -> _Comparison | MetaAdsError:
    account = recent.account
    params = {
        "level": "account",
        "fields": "spend",
        "time_increment": 1,
        "time_range": json.dumps({"since": str(days[0]), "until": str(days[-1])}),
    }
    try:
        options = {"account_id": account.account_id, "wait_timeout_seconds": _WAIT_TIMEOUT_SECONDS}
        with runtime.client(account.connection_id, **options) as client:
            rows = client.list_all(f"act_{account.account_id}/insights", params)
        spend = {date.fromisoformat(row["date_start"]): Decimal(str(row.get("spend") or 0)) for row in rows}
    except MetaAdsError as error:
        return error
    except (KeyError, TypeError, ValueError, ArithmeticError) as error:
        return MetaAdsError(f"Meta's totals are malformed ({error!r:.100})")
    return _Comparison(recent, {day: spend.get(day, Decimal(0)) for day in days})


def spend_variance(meta: Decimal, stored: Decimal, currency: str | None) -> float:
    """The difference as a share of Meta's spend. It is negative where less is stored."""
    if abs(meta - stored) <= _ROUNDING_UNITS * smallest_unit(currency or "USD"):
        return 0
    return float((stored - meta) / meta) if meta else 1


def _finding(runtime: Runtime, cause: str, comparisons: list[_Comparison], history: dict[str, list[Row]]) -> Finding:
    config, now = runtime.config, runtime.clock.now()
    is_symptom = cause in ("missing_days", "missing_account")
    details, persisting = [], []
    for comparison in comparisons:
        account, (meta, stored), days = comparison.recent.account, comparison.totals, comparison.differing
        since = None
        for row in (row for row in history[account.account_id] if row["checked_on"] < account.today(now)):
            variance = spend_variance(row["spend"], row["warehouse_spend"], account.currency)
            if abs(variance) < config.monitor.spend_warning:
                break
            since = row["checked_on"]
        persisting += [f"{account.account_id}/persists"] if since else []
        detail = Detail(
            account_id=account.account_id,
            label=account.label,
            connection_id=account.connection_id,
            family=comparison.recent.report.name,
            days=DaySet.covering([DayRange(days[0], days[-1])]),
            last_finished=account.last_day(now),
            problem=f"{comparison.variance:.1%} off, with {stored.normalize():f} {account.currency} stored and "
            f"{meta.normalize():f} at Meta; it differs on {DaySet.of(days)}"
            + (f"; it persists since {since}" if since else ""),
        )
        # Each missing day is a detail of its own, since another alert may explain it, or a run may mend it.
        details += [detail.but(days=DaySet.of([day])) for day in comparison.missing] if is_symptom else [detail]
    flags = {"accept_empty": True} if cause == "emptied" else {}
    return Finding(
        cause=f"spend/{cause}",
        kind="spend_variance",
        severity="error" if comparisons[0].variance > config.monitor.spend_error else "warning",
        headline=f"Spend differs from Meta's in {{accounts}}, probably because {_CAUSES[cause]}",
        details=details,
        advice="Check in Ads Manager first that those days are really empty." if flags else "",
        repair=Repair.of(config, "spend variance", **flags),
        subjects=persisting,
        is_symptom=is_symptom,
    )


def _refusals(unread: list[tuple[RecentDays, MetaAdsError]]) -> Observations:
    yield Unseen([recent.account.account_id for recent, _ in unread])
    # Token, config and version errors have checks of their own. An account without spend may leave unreported.
    refused = [
        (recent.account, error)
        for recent, error in unread
        if isinstance(error, PermanentError)
        and not isinstance(error, TokenError | ConfigError | VersionExpiredError)
        and any(row["stored_spend"] for row in recent.days.values())
    ]
    if refused:
        yield Finding(
            cause=REFUSED,
            kind="check_failed",
            severity="error",
            headline="Meta refuses the totals of {accounts}, so spend was not checked",
            details=[
                Detail(account_id=a.account_id, label=a.label, connection_id=a.connection_id, problem=str(error))
                for a, error in refused
            ],
            is_symptom=True,
        )


def _record(runtime: Runtime, compared: list[_Comparison]) -> None:
    now = runtime.clock.now()
    rows = [
        {
            "account_id": comparison.recent.account.account_id,
            "report_date": day,
            "checked_on": comparison.recent.account.today(now),
            "checked_at": now,
            "spend": spend,
            "warehouse_spend": comparison.stored(day),
            "currency": comparison.recent.account.currency,
        }
        for comparison in compared
        for day, spend in comparison.meta.items()
    ]
    if rows:
        with runtime.warehouse() as warehouse:
            staged, columns = warehouse.stage_rows(SPEND_REFERENCE, rows), column_list(SPEND_REFERENCE.names)
            record = warehouse.sql("health/record_spend", staged=staged, columns=columns)
            warehouse.write(record.bind(since=min(each.recent.account.today(now) for each in compared)))
