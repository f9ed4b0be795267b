"""The steps of the reporting DAG, which keeps `campaign_performance_daily` and the views for dashboards."""

from typing import Any

from meta_ads_provider.errors import ConfigError, PermanentWarehouseError
from meta_ads_provider.families.builtin import BASE_REPORT
from meta_ads_provider.models.dashboards import keep_views, outdated_views
from meta_ads_provider.models.due import Due
from meta_ads_provider.models.handoff import read_pending
from meta_ads_provider.models.pacing_extracts import keep_pacing_extracts
from meta_ads_provider.models.rebuild import build, describe_faults
from meta_ads_provider.runtime import Runtime
from meta_ads_provider.warehouse.reporting_tables import CAMPAIGN_PERFORMANCE


def read_due(runtime: Runtime, consumer: str) -> dict[str, Any] | None:
    """Like `read_pending`, but there is also work without an invalidation, as when a rate is corrected."""
    pending = read_pending(runtime, consumer)
    if pending or BASE_REPORT.name not in runtime.config.all_reports:
        return pending
    with runtime.warehouse() as warehouse:
        due = Due(runtime, warehouse, consumer, 0)
        if not (due.has_work or outdated_views(runtime.config, warehouse, due.marks)):
            return None
        days = sorted({str(day) for _, day in due.days})
    return {"invalidations": 0, "through": 0, "first_day": min(days, default=None), "last_day": max(days, default=None)}


def rebuild(runtime: Runtime, consumer: str, through: int) -> int:
    """Rebuild the account-days that are outdated, or pending up to `through`, and return their number.

    If some cannot be built, the others are committed, and then an error names those. They stay due.
    """
    name = CAMPAIGN_PERFORMANCE.name
    if BASE_REPORT.name not in runtime.config.all_reports:
        raise ConfigError(f"reports: {name} is built from {BASE_REPORT.name}; list that report")
    with runtime.warehouse() as warehouse:
        due = Due(runtime, warehouse, consumer, through)
        if statements := due.record():
            warehouse.write(*statements)
        faults = build(runtime, warehouse, due.days)
        keep_pacing_extracts(runtime.config, warehouse, due.marks)
        keep_views(runtime.config, warehouse, due.marks)
        described = describe_faults(warehouse, faults) if faults else []
    rebuilt = len(due.days) - len(faults)
    if not faults:
        return rebuilt
    headline = f"{name}: {len(faults):,} account-day(s) cannot be rebuilt and stay due; {rebuilt:,} were rebuilt"
    raise PermanentWarehouseError("\n".join([headline, *described]))
