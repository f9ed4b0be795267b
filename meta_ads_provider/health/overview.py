"""What the coverage page shows. Nothing is written, and the number of queries does not grow with the data."""

import json
from collections import defaultdict
from datetime import date
from functools import partial
from typing import Any

from meta_ads_provider.alerts.for_clients import row_for_client
from meta_ads_provider.alerts.repairs import gap_scopes
from meta_ads_provider.alerts.store import AlertStore
from meta_ads_provider.days import DAY, DayRange, local_day
from meta_ads_provider.families.reports import DELIVERY
from meta_ads_provider.families.today import TODAY_TOTALS
from meta_ads_provider.health.client_coverage import read_client_coverage
from meta_ads_provider.health.deadlines import Deadline
from meta_ads_provider.health.stored_spend import read_stored_totals, read_variance
from meta_ads_provider.ledger.coverage import Coverage
from meta_ads_provider.ledger.differences import read_differences
from meta_ads_provider.ledger.expectations import read_tracked
from meta_ads_provider.ledger.queries import Ledger
from meta_ads_provider.ledger.status import Status
from meta_ads_provider.runtime import Runtime
from meta_ads_provider.warehouse.base import Row, Warehouse
from meta_ads_provider.warehouse.handoff_tables import CONSUMERS
from meta_ads_provider.warehouse.schema import is_ready_to_read

WINDOW_DAYS = 90
VARIANCE_DAYS = 30
_PANELS = {
    "alerts": ("alerts", "account_ids"),
    "deadlines": ("deadlines", "ends_at"),
    "variance": ("spend_reference", "spend"),
    "jobs": ("recovery_jobs", "job_id"),
    "rebuilds": ("pending_invalidations", "sequence"),
    "provisional": (TODAY_TOTALS.name, "control_spend"),
}
"""The table that each panel needs, and a column that tells it from a user's table of that name."""


def read_grid(runtime: Runtime, until: date = date.max, client: str | None = None) -> dict[str, Any]:
    """The verdict and the gaps of all days, and the settled ranges of the window that ends at `until`."""
    # The time is taken first, so that the page reads again after any recovery that ends later.
    now, coverage = runtime.clock.now(), read_client_coverage(runtime, client)
    ranges = [each for account in coverage.accounts for each in account.ranges]
    oldest = min((each.days.first for each in ranges), default=now.date())
    newest = max((each.days.last for each in ranges), default=now.date())
    last = max(min(until, newest), oldest)
    first = max(last - DAY * WINDOW_DAYS, oldest)
    accepted = _days_with_differences(runtime, coverage, DayRange(first, last))
    accounts = [
        {
            "account_id": account.account_id,
            "label": account.label,
            "timezone_name": account.timezone_name,
            "last_finished": min(local_day(now, account.timezone_name) - DAY, account.end_date or date.max),
            "accepted": accepted[account.account_id],
            "gap_scopes": gap_scopes(runtime.config, account),
            "spans": [
                (each.family, each.status, each.reason, *each.days)
                for each in account.ranges
                if each.status.is_gap or each.days.overlaps(DayRange(first, last))
            ],
        }
        for account in coverage.accounts
    ]
    entities = {each.family for each in ranges if each.is_snapshot}
    return {
        "complete": coverage.complete,
        "headline": coverage.headline,
        "history_progress": coverage.history_progress(runtime.config.heal_days),
        "problems": coverage.problems,
        "notices": coverage.notices,
        "counts": coverage.counts,
        "statuses": list(Status),
        "settled": [status for status in Status if not status.is_gap],
        "reports": sorted({each.family for each in ranges} - entities),
        "entities": [name for name in runtime.config.families if name in entities],
        "window": {"first": first, "last": last, "oldest": oldest, "newest": newest, "days": WINDOW_DAYS},
        "accounts": accounts,
        "read_at": now,
    }


def _days_with_differences(runtime: Runtime, coverage: Coverage, days: DayRange) -> dict[str, list[tuple[str, date]]]:
    """Each account's families and days that were accepted with a difference from Meta's totals."""
    found = defaultdict(list)
    if ids := [account.account_id for account in coverage.accounts if account.differences]:
        with runtime.new_warehouse() as warehouse:
            for account_id, family, day in read_differences(warehouse, ids, days.days):
                found[account_id].append((family, day))
    return found


def read_totals(runtime: Runtime, account_id: str, until: date) -> dict[str, Any]:
    """One account's days in the window that ends at `until`: as loaded, as stored now, and with what differences."""
    window = DayRange(until - DAY * WINDOW_DAYS, until)
    reports = {report.name: report for report in runtime.config.reports_of(account_id) if report.sums}
    with runtime.new_warehouse() as warehouse:
        if not is_ready_to_read(warehouse):
            return {"days": []}
        days, accepted, stored = warehouse.side_by_side(
            [
                partial(Ledger(warehouse).totals, account_id, *window),
                partial(read_differences, warehouse, [account_id], window.days),
                partial(read_stored_totals, warehouse, reports.values(), [account_id], window),
            ]
        )
    for day in days:
        key = (account_id, day["family"], day["report_date"])
        day["differences"] = list(map(dict, accepted.get(key, [])))
        if day["family"] in reports and day["pulled_at"]:
            day["loaded_rows"] = day["row_count"]
            day.update(stored.get(key) or dict.fromkeys(("row_count", *DELIVERY), 0))
    return {"days": days}


def read_activity(runtime: Runtime, client: str | None = None) -> dict[str, Any]:
    """The rows of each panel; None for one whose table no run has made yet."""
    now = runtime.clock.now()
    panels: dict[str, Any] = dict.fromkeys(_PANELS)
    ids = runtime.config.accounts_of(client) if client else []
    with runtime.new_warehouse() as warehouse:
        existing = warehouse.existing_columns()
        names = [
            name for name, (table, column) in _PANELS.items() if column in existing.get((warehouse.dataset, table), ())
        ]
        rows = warehouse.side_by_side([partial(_read_panel, runtime, warehouse, name, ids) for name in names])
        tracked = read_tracked(warehouse) if client and names else {}
    panels |= zip(names, rows, strict=True)
    checked_at = max((row["checked_at"] for row in panels["deadlines"] or ()), default=None)
    if client and names:
        connections = {tracked[id_].connection_id for id_ in ids if id_ in tracked}
        panels["deadlines"] = [row for row in panels["deadlines"] or () if row["connection_id"] in connections]
        records = {alert.alert_id: alert for alert in AlertStore(runtime).load()} if panels["alerts"] else {}
        shares = (row_for_client(row, records.get(row["alert_id"]), ids, connections) for row in panels["alerts"] or ())
        panels["alerts"] = [*filter(None, shares)]
    for job in panels["jobs"] or ():
        job.update(statuses=job["statuses"].split(), is_exact="scope_lines" in json.loads(job.pop("settings")))
    for row in panels["deadlines"] or ():
        deadline = Deadline(row["kind"], row["connection_id"], row["subject"], row["ends_at"], row["certainty"])
        row["is_near"] = deadline.is_near(runtime.config.monitor, now)
    return {
        **panels,
        "variance_days": VARIANCE_DAYS,
        "thresholds": runtime.config.monitor,
        "checked_at": checked_at,
        "read_at": now,
    }


def _read_panel(runtime: Runtime, warehouse: Warehouse, name: str, account_ids: list[str]) -> list[Row]:
    """With no `account_ids`, the panel shows all accounts. Alerts and deadlines are narrowed afterwards."""
    config = runtime.config
    if name == "variance":
        return read_variance(runtime, warehouse, runtime.clock.now().date() - DAY * VARIANCE_DAYS, account_ids)
    if name == "provisional":
        rows = sorted(warehouse.read_table(TODAY_TOTALS), key=lambda row: (row["pulled_at"], row["account_id"]))
        return [row for row in rows if not account_ids or row["account_id"] in account_ids]
    query = warehouse.sql(f"health/page/{name}")
    if name == "jobs":
        snapshots = [family.name for family in config.families.values() if family.is_snapshot]
        query = query.bind(all_accounts=not account_ids, accounts=account_ids, snapshots=snapshots)
    elif name == "rebuilds":
        # As a constant, it lets BigQuery skip the invalidations that every consumer has dealt with.
        reached = min((row["acknowledged_through"] for row in warehouse.read_table(CONSUMERS)), default=0)
        query = query.bind(all_accounts=not account_ids, accounts=account_ids, acknowledged=reached)
    return warehouse.query(query)
