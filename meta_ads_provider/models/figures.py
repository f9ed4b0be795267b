"""The queries of ads' and campaigns' figures. The rebuild stores their rows, and the views use them for newer days."""

from collections.abc import Callable
from typing import NamedTuple

from meta_ads_provider.config import MetaAdsConfig
from meta_ads_provider.families.builtin import BASE_REPORT
from meta_ads_provider.families.conversions import count_sql
from meta_ads_provider.families.results import RESULT_COUNT, RESULT_INDICATOR, RESULTS
from meta_ads_provider.ledger.queries import Ledger
from meta_ads_provider.models.settings import with_settings
from meta_ads_provider.warehouse.base import Warehouse
from meta_ads_provider.warehouse.reporting_tables import CAMPAIGN_PERFORMANCE


class Exchange(NamedTuple):
    """The names of the columns that belong to one of the two currencies that amounts are converted to."""

    prefix: str
    currency: str
    rate: str
    millionths: str
    about_rate: tuple[str, ...] = ()


EXCHANGES = (
    Exchange("converted", "reporting_currency", "fx_rate", "millionths", ("fx_rate_date", "fx_source")),
    Exchange("agency", "agency_currency", "agency_fx_rate", "agency_millionths"),
)
CONVERTED_AMOUNTS = {
    f"{exchange.prefix}_{amount}": (amount, exchange)
    for exchange in EXCHANGES
    for amount in ("spend", "purchase_value", "lead_value")
}
"""For each converted column, the amount that it converts and the currency that it is in."""
SUMMED = [
    column.name
    for column in CAMPAIGN_PERFORMANCE.columns
    if column.type in ("INT64", "NUMERIC") and column.name not in CONVERTED_AMOUNTS
]
"""The figures that add up from ads to campaigns and accounts."""
_CONVERSION_COLUMNS = {
    "purchases": ("is_purchase", "value"),
    "purchase_value": ("is_purchase", "action_value"),
    "leads": ("is_lead", "value"),
    "lead_value": ("is_lead", "action_value"),
}
"""For each column, the rows of counted_actions.sql that count, and the column that it adds up."""


def ad_figures(
    config: MetaAdsConfig, warehouse: Warehouse, report: str, rows_of: Callable[[str], str], *, on_days: bool = False
) -> str:
    """`report` is ad_insights_daily or ad_insights_today. `rows_of` gives the query of a named table's rows.

    With `on_days` the ledger is read only on the days that the caller binds with `day_bounds`.
    """
    has_results = RESULTS in config.all_reports[BASE_REPORT.name].fields
    results = {
        column.name: f"i.{column.name}" if has_results else f"CAST(NULL AS {column.type})"
        for column in (RESULT_INDICATOR, RESULT_COUNT)
    }
    figures = warehouse.sql(
        "models/ad_figures",
        rows=with_settings(warehouse, rows_of(report)),
        actions=counted_actions(config, warehouse, report, rows_of),
        conversions=",\n      ".join(f"{count_sql(*parts)} AS {name}" for name, parts in _CONVERSION_COLUMNS.items()),
        pulled=Ledger(warehouse).pulled_days_sql(BASE_REPORT.name, on_days=on_days),
        **results,
    )
    return _with_converted(warehouse, figures.text)


def counted_actions(config: MetaAdsConfig, warehouse: Warehouse, report: str, rows_of: Callable[[str], str]) -> str:
    def in_window(column: str) -> str:
        windows = config.all_reports[BASE_REPORT.name].attribution_windows
        cases = " ".join(f"WHEN '{window}' THEN {column}_{window}" for window in windows)
        return f"CASE conversion_window {cases} ELSE {column} END" if cases else column

    return warehouse.sql(
        "models/counted_actions",
        actions=with_settings(warehouse, rows_of(f"{report}_actions")),
        window_value=in_window("value"),
        window_action_value=in_window("action_value"),
    ).text


def campaign_figures(warehouse: Warehouse, ads: str) -> str:
    """`ads` is a query of stored ad figures. Amounts are summed first and converted then, so they are rounded once."""
    sums = ", ".join(f"SUM(i.{name}) AS {name}" for name in SUMMED)
    return _with_converted(warehouse, warehouse.sql("models/campaign_figures", ads=ads, sums=sums).text)


def _with_converted(warehouse: Warehouse, figures: str) -> str:
    # A view also converts days that no rebuild has checked, and one huge amount must not fail the whole query.
    columns = ",\n  ".join(
        f"IF(ABS(CAST(x.{amount} AS FLOAT64)) * GREATEST(x.{to.rate}, 1) < 1e24, "
        f"{times_rate(f'x.{amount}', f'x.{to.millionths}')}, NULL) AS {name}"
        for name, (amount, to) in CONVERTED_AMOUNTS.items()
    )
    return warehouse.sql("models/with_converted", figures=figures, converted=columns).text


def times_rate(amount: str, millionths: str) -> str:
    """The SQL of an amount below 1e24 times a rate, exact to nine places.

    NUMERIC has too few places for a rate such as the dong's, so rates come in millionths. DuckDB keeps 18 places of a
    product of two NUMERICs, and so overflows at 1e20. The amount's millions and whole units are therefore multiplied
    as integers, apart from its fraction.
    """
    millions = f"CAST(TRUNC(TRUNC({amount}) * NUMERIC '0.000001') AS INT64)"
    units = f"CAST(TRUNC({amount}) - {millions} * NUMERIC '1000000' AS INT64)"
    fraction = f"({amount} - TRUNC({amount}))"
    rest = f"({units} * {millionths} + CAST({fraction} * {millionths} AS NUMERIC)) * NUMERIC '0.000001'"
    return f"IF({millionths} IS NULL, NULL, {millions} * {millionths} + CAST({rest} AS NUMERIC))"
