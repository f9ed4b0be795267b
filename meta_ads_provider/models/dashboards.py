"""The views for dashboards: their columns, and keeping them up to date with the config.

Each view's query is the file of its name in include/sql/models/dashboards/.
"""

import logging
from collections.abc import Mapping
from functools import partial

from meta_ads_provider.config import MetaAdsConfig
from meta_ads_provider.digests import digest
from meta_ads_provider.families.builtin import BASE_REPORT, RESULTS_REPORT
from meta_ads_provider.families.entities import CREATIVES
from meta_ads_provider.families.links import UTM_TAGS
from meta_ads_provider.families.results import RESULTS
from meta_ads_provider.families.tables import ACCOUNT_ID, Column, Table
from meta_ads_provider.families.today import TODAY
from meta_ads_provider.models.account_performance import ACCOUNT_PERFORMANCE, account_select
from meta_ads_provider.models.figures import ad_figures
from meta_ads_provider.models.pacing import PACING_VIEWS, pacing_selects
from meta_ads_provider.models.provisional import provisional_rows
from meta_ads_provider.warehouse.base import Statement, Warehouse, column_list
from meta_ads_provider.warehouse.client_tables import CLIENT
from meta_ads_provider.warehouse.reporting_tables import (
    ACCOUNT_NAME,
    AD_FIGURES,
    BUILT_AT,
    CAMPAIGN_ID,
    CAMPAIGN_NAME,
    DATE_START,
    REPORTING_STATE,
)

log = logging.getLogger(__name__)

_AD_IDS = ("account_id", "date_start", "campaign_id", "adset_id", "ad_id")

AD_PERFORMANCE = Table(
    "ad_performance_daily",
    "Delivery, conversions and the creative by ad and day, with provisional days.",
    (
        ACCOUNT_ID,
        ACCOUNT_NAME,
        CLIENT,
        DATE_START,
        Column("is_provisional", "BOOL", "The day is not complete yet, and its figures are from `ad_insights_today`."),
        CAMPAIGN_ID,
        CAMPAIGN_NAME,
        Column("adset_id", "STRING", "Key of `adsets`."),
        Column("adset_name", "STRING", "The ad set's current name."),
        Column("ad_id", "STRING", "Key of `ads`."),
        Column("ad_name", "STRING", "The ad's current name."),
        Column("creative_id", "STRING", "The creative that the ad had on that day, by `ads_history`."),
        Column("creative_name", "STRING", "The creative's current name."),
        *(c for c in CREATIVES.table.columns if c.name in ("thumbnail_url", "image_url")),
        *(c for c in CREATIVES.table.columns if c.name == "landing_url"),
        *(Column(tag, "STRING", "The creative's, with the macros for ids filled in.") for tag in UTM_TAGS),
        *(c for c in AD_FIGURES.columns if c.name not in (*_AD_IDS, BUILT_AT.name)),
    ),
    key=AD_FIGURES.key,
    known_by=("is_provisional", "fx_source"),
)
DASHBOARD_VIEWS = (AD_PERFORMANCE, ACCOUNT_PERFORMANCE, *PACING_VIEWS)
"""A table or view that has one of these names, and lacks the columns of `known_by`, is the user's own."""


def outdated_views(config: MetaAdsConfig, warehouse: Warehouse, marks: Mapping[str, str]) -> dict[str, str]:
    """The SQL of each view that is absent, or that was made for another config or release."""
    existing, selects = warehouse.existing_columns(), _selects(config, warehouse)
    outdated = {}
    for view in DASHBOARD_VIEWS:
        columns = existing.get((warehouse.dataset, view.name))
        if columns is not None and not columns.issuperset(view.known_by):
            log.warning(
                "%s is a report or table of your own, so our view is not made; rename it to have both", view.name
            )
        elif columns is None or marks.get(view.name) != digest(selects[view.name]):
            outdated[view.name] = selects[view.name]
    return outdated


def keep_views(config: MetaAdsConfig, warehouse: Warehouse, marks: Mapping[str, str]) -> None:
    if outdated := outdated_views(config, warehouse, marks):
        for name, select in outdated.items():
            warehouse.replace_view(name, Statement(select))
        rows = [{"name": name, "mark": digest(select)} for name, select in outdated.items()]
        warehouse.write(warehouse.upsert(REPORTING_STATE, rows))


def _selects(config: MetaAdsConfig, warehouse: Warehouse) -> dict[str, str]:
    def sql(file: str, **parts: str) -> str:
        return warehouse.sql(f"models/dashboards/{file}", **parts).text

    def unbuilt_rows(table: str) -> str:
        return sql("unbuilt_rows", table=warehouse.name_of(table))

    results = _results_table(config)
    unbuilt = ad_figures(config, warehouse, BASE_REPORT.name, unbuilt_rows)
    provisional = ad_figures(config, warehouse, TODAY, partial(provisional_rows, warehouse))
    selects = {
        AD_PERFORMANCE.name: sql(
            "ad_performance_daily",
            columns=column_list(AD_PERFORMANCE.names),
            figures=column_list([name for name in AD_FIGURES.names if name != BUILT_AT.name]),
            utm_tags=", ".join(map(_with_ids_filled, UTM_TAGS)),
            unbuilt=unbuilt,
            provisional=provisional,
            results=f"SELECT * FROM {warehouse.name_of(results)}" if results else sql("no_results"),
        ),
        ACCOUNT_PERFORMANCE.name: account_select(warehouse, unbuilt, provisional),
    }
    return selects | pacing_selects(warehouse, selects)


def _with_ids_filled(tag: str) -> str:
    """Macros for names stay as text, since Meta may fill them with an earlier name than the one that is stored."""
    value = f"v.{tag}"
    for level in ("campaign", "adset", "ad"):
        value = f"REPLACE({value}, '{{{{{level}.id}}}}', i.{level}_id)"
    return f"{value} AS {tag}"


def _results_table(config: MetaAdsConfig) -> Table | None:
    """That of ad_insights_results, unless a custom report has that name and other fields or rows."""
    report = config.all_reports.get(RESULTS_REPORT.name)
    if report and RESULTS in report.fields and (report.key, report.period) == (RESULTS_REPORT.key, "day"):
        return report.table
    return None
