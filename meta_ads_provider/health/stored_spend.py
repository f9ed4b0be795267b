"""What the tables store now, for the coverage page. The ledger and the monitor know only what they stored earlier."""

from collections.abc import Collection, Iterable
from datetime import date
from decimal import Decimal

from meta_ads_provider.days import DayRange
from meta_ads_provider.families.reports import DELIVERY, Report
from meta_ads_provider.health.checks.spend import read_earlier_checks, spend_variance
from meta_ads_provider.ledger.expectations import read_tracked
from meta_ads_provider.ledger.queries import Ledger
from meta_ads_provider.ledger.status import Key
from meta_ads_provider.ledger.watched import plainest_report, stored_totals
from meta_ads_provider.runtime import Runtime
from meta_ads_provider.warehouse.base import Row, Warehouse

_MOST_ACCOUNTS = 8


def read_stored_totals(
    warehouse: Warehouse, reports: Iterable[Report], account_ids: Collection[str], days: DayRange
) -> dict[Key, Row]:
    """A day without rows is left out."""
    existing = warehouse.existing_columns()
    made = [each for each in reports if existing.get((warehouse.dataset, each.table.name), set()).issuperset(DELIVERY)]
    rows = warehouse.query(stored_totals(warehouse, made, account_ids, days)) if made else []
    return {(row["account_id"], row["family"], row["report_date"]): row for row in rows}


def read_variance(runtime: Runtime, warehouse: Warehouse, since: date, account_ids: list[str]) -> list[Row]:
    """The monitor's checks of the accounts that are furthest from Meta, each account's oldest first.

    The newest check is set against what is stored now, so that a repair shows at once.
    """
    query = warehouse.sql("health/page/newest_spend")
    reference = warehouse.query(query.bind(since=since, all_accounts=not account_ids, accounts=account_ids))
    if not (newest := _against_stored(runtime, warehouse, reference) if reference else []):
        return []
    newest.sort(key=lambda check: (-abs(_variance(check, check["currency"])), check["account_id"]))
    furthest = newest[:_MOST_ACCOUNTS]
    earlier = read_earlier_checks(warehouse, [last["account_id"] for last in furthest], since)
    # Each account's checks come newest first, and `last` takes the place of the newest.
    return [
        {**check, "variance": _variance(check, last["currency"]), "accounts": len(newest)}
        for last in furthest
        for check in (*reversed(earlier[last["account_id"]][1:]), last)
    ]


def _against_stored(runtime: Runtime, warehouse: Warehouse, reference: list[Row]) -> list[Row]:
    """One check for each account. As in the monitor, a waived day does not count."""
    tracked = read_tracked(warehouse)
    ids = {row["account_id"] for row in reference} & tracked.keys()
    reports = {id_: report for id_ in ids if (report := plainest_report(runtime, tracked[id_]))}
    meta = {
        (row["account_id"], reports[row["account_id"]].name, row["report_date"]): row
        for row in reference
        if row["account_id"] in reports
    }
    days = DayRange(min(row["report_date"] for row in reference), max(row["report_date"] for row in reference))
    totals = read_stored_totals(warehouse, {each.name: each for each in reports.values()}.values(), reports, days)
    stored = {key: totals.get(key, {}).get("spend") or Decimal(0) for key in meta}
    differing = [key for key, row in meta.items() if row["spend"] != stored[key]]
    waived = Ledger(warehouse).unavailable((key[0] for key in differing), (key[2] for key in differing))
    checks: dict[str, Row] = {}
    for key, row in meta.items():
        check = checks.setdefault(key[0], {**row, "spend": 0, "warehouse_spend": 0})
        if key not in waived:
            check["spend"] += row["spend"] or 0
            check["warehouse_spend"] += stored[key]
    return list(checks.values())


def _variance(check: Row, currency: str | None) -> float:
    return spend_variance(Decimal(check["spend"] or 0), Decimal(check["warehouse_spend"] or 0), currency)
