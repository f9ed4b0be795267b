"""The view `account_performance_daily`, which has a row for every expected day, so that a gap shows as a gap."""

from meta_ads_provider.families.builtin import BASE_REPORT
from meta_ads_provider.families.tables import ACCOUNT_ID, Column, Table
from meta_ads_provider.families.today import TODAY_TOTALS
from meta_ads_provider.ledger.queries import Ledger
from meta_ads_provider.models.figures import CONVERTED_AMOUNTS, SUMMED
from meta_ads_provider.models.provisional import provisional_rows
from meta_ads_provider.models.settings import with_settings
from meta_ads_provider.warehouse.base import Warehouse, column_list
from meta_ads_provider.warehouse.client_tables import CLIENT
from meta_ads_provider.warehouse.reporting_tables import (
    ACCOUNT_NAME,
    BUILT_AT,
    CAMPAIGN_ID,
    CAMPAIGN_NAME,
    CAMPAIGN_PERFORMANCE,
    DATE_START,
)
from meta_ads_provider.warehouse.tables import TRACKED_ACCOUNTS

_FIGURES = [
    column
    for column in CAMPAIGN_PERFORMANCE.columns
    if column not in (ACCOUNT_ID, ACCOUNT_NAME, DATE_START, CAMPAIGN_ID, CAMPAIGN_NAME, BUILT_AT)
]

ACCOUNT_PERFORMANCE = Table(
    "account_performance_daily",
    "Every expected account and day, with provisional days. Figures are NULL in a gap, and 0 on an empty day.",
    (
        ACCOUNT_ID,
        ACCOUNT_NAME,
        CLIENT,
        DATE_START,
        Column("status", "STRING", "That of `ad_insights_daily` that day; provisional if the day is not expected yet."),
        Column("is_provisional", "BOOL", "No version of the day is stored, so its figures are `ad_insights_today`'s."),
        *_FIGURES,
    ),
    key=("account_id", "date_start"),
    known_by=("status", "is_provisional", "fx_source"),
)


def account_select(warehouse: Warehouse, unbuilt: str, provisional: str) -> str:
    """The view's query, from those of the ads' figures on the days that are not built yet and on provisional days."""
    return warehouse.sql(
        f"models/dashboards/{ACCOUNT_PERFORMANCE.name}",
        columns=column_list(ACCOUNT_PERFORMANCE.names),
        figures=column_list([column.name for column in _FIGURES]),
        no_figures=", ".join(f"CAST(NULL AS {column.type}) AS {column.name}" for column in _FIGURES),
        sums=",\n    ".join(f"{_for_the_day(column)} AS {column.name}" for column in _FIGURES),
        amounts=",\n    ".join(f"{_or_zero(name)} AS {name}" for name in (*SUMMED, *CONVERTED_AMOUNTS)),
        unbuilt=unbuilt,
        provisional=provisional,
        provisional_totals=provisional_rows(warehouse, TODAY_TOTALS.name),
        statuses=Ledger(warehouse).statuses_sql(BASE_REPORT.name),
        settings=with_settings(warehouse, f"SELECT DISTINCT account_id FROM {warehouse.name_of(TRACKED_ACCOUNTS)}"),
    ).text


def _for_the_day(column: Column) -> str:
    """An aggregate over the rows of an account-day, all of which have the same currencies and rates."""
    if column.name in CONVERTED_AMOUNTS:
        # One amount can be too large to convert, and the others must not pass for the whole.
        return f"IF(COUNT({column.name}) = COUNT({CONVERTED_AMOUNTS[column.name][0]}), SUM({column.name}), NULL)"
    return f"CAST(SUM({column.name}) AS {column.type})" if column.name in SUMMED else f"MAX({column.name})"


def _or_zero(name: str) -> str:
    """A day without rows is 0 in every currency, so it needs no rate."""
    has_currency = f" AND s.{CONVERTED_AMOUNTS[name][1].currency} IS NOT NULL" if name in CONVERTED_AMOUNTS else ""
    return f"IF(d.has_no_rows{has_currency}, 0, d.{name})"
