"""The tables of the reporting DAG: figures for dashboards, exchange rates, and the records of each build."""

from dataclasses import replace

from meta_ads_provider.families.results import RESULT_COUNT, RESULT_INDICATOR
from meta_ads_provider.families.tables import ACCOUNT_ID, CURRENCY, Column, Table, non_additive

DATE_START = Column("date_start", "DATE", "The day, in the account's time zone.")
ACCOUNT_NAME = Column("account_name", "STRING", "The account's current name.")
CAMPAIGN_ID = Column("campaign_id", "STRING", "Key of `campaigns`.")
CAMPAIGN_NAME = Column("campaign_name", "STRING", "The campaign's current name.")
_FIGURES = (
    Column("spend", "NUMERIC", "Amount spent, in whole currency units."),
    Column("impressions", "INT64", "How often the ads were shown."),
    Column("clicks", "INT64", "Clicks of every kind, not only those on links."),
    Column("purchases", "NUMERIC", "Purchases as the config's `conversions` defines them, each counted once."),
    Column("purchase_value", "NUMERIC", "What the purchases are worth, in `currency`."),
    Column("leads", "NUMERIC", "Leads as the config's `conversions` defines them, each counted once."),
    Column("lead_value", "NUMERIC", "What the leads are worth, in `currency`."),
    Column(
        "currency", "STRING", "The account's currency, which all but the `converted_` and `agency_` amounts are in."
    ),
)
_REPORTING_CURRENCY = Column("reporting_currency", "STRING", "The currency of the account's client, else the config's.")
_CONVERTED = (
    Column("converted_spend", "NUMERIC", "`spend` in `reporting_currency`; NULL without a rate."),
    Column("converted_purchase_value", "NUMERIC", "`purchase_value` in `reporting_currency`; NULL without a rate."),
    Column("converted_lead_value", "NUMERIC", "`lead_value` in `reporting_currency`; NULL without a rate."),
    _REPORTING_CURRENCY,
    non_additive("fx_rate", "FLOAT64", "What 1 of `currency` is worth in `reporting_currency`."),
    Column("fx_rate_date", "DATE", "The day that the rate was quoted for; NULL if none was needed or found."),
)
_FX_SOURCE = Column("fx_source", "STRING", "The rate's source: imported, ECB or ECB cross rate; NULL without one.")
_LINK_CLICKS = Column("link_clicks", "INT64", "Clicks on the ad's links: Meta's `inline_link_clicks`.")
_AGENCY_CURRENCY = Column("agency_currency", "STRING", "The config's own `reporting_currency`, whatever the client's.")
AGENCY_COLUMNS = (
    Column("agency_spend", "NUMERIC", "`spend` in `agency_currency`; NULL without a rate."),
    Column("agency_purchase_value", "NUMERIC", "`purchase_value` in `agency_currency`; NULL without a rate."),
    Column("agency_lead_value", "NUMERIC", "`lead_value` in `agency_currency`; NULL without a rate."),
    _AGENCY_CURRENCY,
    non_additive("agency_fx_rate", "FLOAT64", "What 1 of `currency` is worth in `agency_currency`."),
)
BUILT_AT = Column("loaded_at", "TIMESTAMP", "When the row was built.")

CAMPAIGN_PERFORMANCE = Table(
    "campaign_performance_daily",
    "Delivery and conversions by campaign and day, built by the reporting DAG.",
    # Newer columns come last, where they also are in a table that an earlier release made.
    (
        ACCOUNT_ID,
        DATE_START,
        CAMPAIGN_ID,
        CAMPAIGN_NAME,
        *_FIGURES,
        *_CONVERTED,
        BUILT_AT,
        ACCOUNT_NAME,
        _LINK_CLICKS,
        _FX_SOURCE,
        *AGENCY_COLUMNS,
    ),
    key=("account_id", "date_start", "campaign_id"),
    partition="date_start",
    cluster=("account_id",),
)
AD_FIGURES = Table(
    "_ad_performance_daily",
    "Internal. The figures of `ad_performance_daily` that the reporting DAG has built and checked.",
    (
        ACCOUNT_ID,
        DATE_START,
        CAMPAIGN_ID,
        Column("adset_id", "STRING", "Key of `adsets`."),
        Column("ad_id", "STRING", "Key of `ads`."),
        *_FIGURES,
        _LINK_CLICKS,
        RESULT_INDICATOR,
        RESULT_COUNT,
        *_CONVERTED,
        _FX_SOURCE,
        BUILT_AT,
        *AGENCY_COLUMNS,
    ),
    key=("account_id", "date_start", "ad_id"),
    partition="date_start",
    cluster=("account_id",),
)
REPORTING_SETTINGS = Table(
    "_reporting_settings",
    "Internal. Each account's settings for dashboards. The row with an empty id is for all other accounts.",
    (
        ACCOUNT_ID,
        _REPORTING_CURRENCY,
        _AGENCY_CURRENCY,
        Column("purchase_types", "STRING", "The action types that count as purchases, with spaces between them."),
        Column("lead_types", "STRING", "Those that count as leads."),
        Column("conversion_window", "STRING", "Their attribution window; NULL for each ad set's own setting."),
        Column("report_definition", "STRING", "The `definition` of `ad_insights_daily` that collects that window."),
    ),
    key=("account_id",),
)
BUILT_WITH = Table(
    "_reporting_built_with",
    "Internal. The names and settings that each campaign's days were built with.",
    (
        ACCOUNT_ID,
        CAMPAIGN_ID,
        Column("account_name", "STRING", "The account's name in those rows."),
        Column("campaign_name", "STRING", "The campaign's name in those rows."),
        CURRENCY,
        Column("settings", "STRING", "Digest of the account's currencies and conversions."),
        Column("first_day", "DATE", "The first day built so."),
        Column("last_day", "DATE", "The last."),
    ),
    known_by=("account_id", "campaign_id", "settings"),
)
BACKLOG = Table(
    "_reporting_backlog",
    "Internal. The account-days that are outdated or at fault, until they are rebuilt.",
    (
        ACCOUNT_ID,
        Column("day", "DATE", DATE_START.description),
        Column("fault", "STRING", "What held it back, if anything."),
    ),
    key=("account_id", "day"),
)
APPLIED_RATES = Table(
    "_reporting_rates",
    "Internal. The exchange rate that applies to each pair of currencies and day.",
    (
        Column("from_currency", "STRING", "An account's currency."),
        Column("to_currency", "STRING", "A reporting currency."),
        Column("day", "DATE", "The day that it applies to."),
        non_additive("rate", "FLOAT64", "NULL if none applies any more."),
        non_additive("millionths", "NUMERIC", "The rate times a million."),
        Column("rate_date", "DATE", "The day that it was quoted for."),
        _FX_SOURCE,
    ),
    key=("from_currency", "to_currency", "day"),
)
REPORTING_STATE = Table(
    "_reporting_state",
    "Internal. How the tables for dashboards, their views and those of clients were left.",
    (
        Column("name", "STRING", "A table or view, or the clients of a config."),
        Column("mark", "STRING", "The table's number of rows, or a digest of what the views were made from."),
    ),
    key=("name",),
)
FX_RATES = Table(
    "fx_rates",
    "Exchange rates, filled by `meta-ads rates import`.",
    (
        Column("rate_date", "DATE", "The day that the rate is quoted for."),
        Column("from_currency", "STRING", "A three-letter code."),
        Column("to_currency", "STRING", "A three-letter code."),
        non_additive("rate", "FLOAT64", "What 1 of `from_currency` is worth in `to_currency`."),
    ),
    key=("rate_date", "from_currency", "to_currency"),
)
ECB_RATES = replace(
    FX_RATES,
    name="_ecb_rates",
    description="Euro reference rates, fetched if `fx_source` is ecb. Source: European Central Bank, free of charge.",
)

_BUILD_RECORDS = [REPORTING_SETTINGS, BUILT_WITH, BACKLOG, APPLIED_RATES, REPORTING_STATE]
REPORTING = [CAMPAIGN_PERFORMANCE, FX_RATES, ECB_RATES, AD_FIGURES, *_BUILD_RECORDS]
