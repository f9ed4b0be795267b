"""Keeps the tables of warehouse/pacing_tables.py up to date with the days that merges have changed."""

from collections.abc import Mapping

from meta_ads_provider.config import MetaAdsConfig
from meta_ads_provider.days import DAY, DayRange, months_before
from meta_ads_provider.families.activities import ACTIVITIES
from meta_ads_provider.families.builtin import BASE_REPORT
from meta_ads_provider.ledger.summary import day_bounds
from meta_ads_provider.warehouse.base import Warehouse
from meta_ads_provider.warehouse.reporting_tables import REPORTING_STATE

_MARK = "pacing"
"""Names the row of `_reporting_state` with the last merge that the tables hold. Without it, they are filled whole."""


def keep_pacing_extracts(config: MetaAdsConfig, warehouse: Warehouse, marks: Mapping[str, str]) -> None:
    query = warehouse.sql("models/pacing/changed_days").bind(acknowledged=int(marks.get(_MARK, 0)))
    if not (changes := warehouse.query(query)):
        return
    statements = []
    if months := {row["day"].replace(day=1) for row in changes if row["family"] == BASE_REPORT.name}:
        days = {day for first in months for day in DayRange(first, months_before(first, -1) - DAY).days}
        statements.append(warehouse.sql("models/pacing/sum_months").bind(**day_bounds(days)))
    days = {row["day"] for row in changes if row["family"] == ACTIVITIES.name}
    if days and config.families.get(ACTIVITIES.name) == ACTIVITIES:  # A custom report can have the log's name.
        statements.append(warehouse.sql("models/pacing/copy_edits").bind(**day_bounds(days)))
    mark = {"name": _MARK, "mark": str(max(row["sequence"] for row in changes))}
    warehouse.write(*statements, warehouse.upsert(REPORTING_STATE, [mark]))
