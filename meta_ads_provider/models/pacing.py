"""The views that hold spend against campaigns' budgets and clients' contracts. docs/guides/budgets.md explains them.

Each view's query is the file of its name in include/sql/models/dashboards/, and reads those of models/pacing/.
"""

from collections.abc import Mapping

from meta_ads_provider.families.builtin import BASE_REPORT
from meta_ads_provider.families.tables import ACCOUNT_ID, CURRENCY, Column, Table, non_additive
from meta_ads_provider.families.today import TODAY, TODAY_TOTALS
from meta_ads_provider.ledger.queries import Ledger
from meta_ads_provider.models.provisional import provisional_rows
from meta_ads_provider.warehouse.base import Warehouse
from meta_ads_provider.warehouse.client_tables import CLIENT
from meta_ads_provider.warehouse.pacing_tables import MONTH_START
from meta_ads_provider.warehouse.reporting_tables import ACCOUNT_NAME, CAMPAIGN_ID, CAMPAIGN_NAME, DATE_START

ACCOUNT_DAYS = "account_performance_daily"
"""The view from which `client_pacing` takes each account's spend and status."""
_EVER = "DATE '1970-01-01'"

_BUDGET_LEVEL = Column("budget_level", "STRING", "campaign, or adset if the budgets are those of its ad sets.")
_PROJECTED_SPEND = Column("projected_spend", "NUMERIC", "The whole month's spend at this pace.")

CAMPAIGN_BUDGETS = Table(
    "campaign_budget_daily",
    "Each campaign's spend by day beside the budget that was in force, from the month in which its history began.",
    (
        ACCOUNT_ID,
        ACCOUNT_NAME,
        CLIENT,
        DATE_START,
        CAMPAIGN_ID,
        CAMPAIGN_NAME,
        Column("status", "STRING", "The campaign's own status at the end of the day."),
        _BUDGET_LEVEL,
        Column("budget", "NUMERIC", "What it could spend that day: 0 if it could not run, NULL if that is not known."),
        Column("budget_to_date", "NUMERIC", "The part of `budget` for the time that `spend` covers."),
        Column("spend", "NUMERIC", "Amount spent; NULL if the day has no figures."),
        Column("is_provisional", "BOOL", "The day is not complete yet, and its spend is from `ad_insights_today`."),
        CURRENCY,
    ),
    key=("account_id", "date_start", "campaign_id"),
    known_by=("budget_level", "budget_to_date"),
)
BUDGET_PACING = Table(
    "budget_pacing",
    "Each campaign that has a budget or spend this month, in the account's time zone and currency.",
    (
        ACCOUNT_ID,
        ACCOUNT_NAME,
        CLIENT,
        CAMPAIGN_ID,
        CAMPAIGN_NAME,
        Column("effective_status", "STRING", "The campaign's status in force."),
        MONTH_START,
        Column("today", "DATE", "Today."),
        _BUDGET_LEVEL,
        Column("daily_budget", "NUMERIC", "The sum of the daily budgets that run now or start later this month."),
        Column("lifetime_budget", "NUMERIC", "The sum of the lifetime budgets that count this month, as last set."),
        Column("month_budget", "NUMERIC", "What those budgets allow in the whole month; NULL if one is not known."),
        Column("budget_to_date", "NUMERIC", "What they allowed in the time that `month_spend` covers."),
        Column("month_spend", "NUMERIC", "Spend this month, with provisional days."),
        Column("spend_today", "NUMERIC", "The part of `month_spend` that is today's."),
        Column("provisional_spend", "NUMERIC", "The part of `month_spend` that is provisional."),
        non_additive("pace", "FLOAT64", "`month_spend` divided by `budget_to_date`."),
        CURRENCY,
        Column("lifetime_remaining", "NUMERIC", "What is left of its lifetime budgets; NULL if it has none."),
        _PROJECTED_SPEND,
        Column("incomplete_days", "INT64", "Past days of this month without figures. `pace` leaves them out."),
    ),
    key=("account_id", "campaign_id"),
    known_by=("budget_level", "provisional_spend"),
)
CLIENT_PACING = Table(
    "client_pacing",
    "Each month in a client's `budgets`, with the spend of its accounts.",
    (
        Column("client", "STRING", "The client's name in the config."),
        MONTH_START,
        Column("currency", "STRING", "The client's reporting currency, else the one currency of its accounts."),
        Column("budget", "NUMERIC", "What the client contracted for."),
        Column("spend", "NUMERIC", "Spend in the month, with provisional days; NULL if no day has figures."),
        non_additive("pace", "FLOAT64", "`projected_spend` divided by `budget`."),
        _PROJECTED_SPEND,
        Column("incomplete_days", "INT64", "Days on which an account is not complete, or lacks an exchange rate."),
    ),
    key=("client", "month_start"),
    known_by=("projected_spend", "incomplete_days"),
)
PACING_VIEWS = (CAMPAIGN_BUDGETS, BUDGET_PACING, CLIENT_PACING)


def pacing_selects(warehouse: Warehouse, views: Mapping[str, str], now: str = "CURRENT_TIMESTAMP()") -> dict[str, str]:
    """The query of each pacing view. `views` has those of the other views for dashboards, and `now` is SQL."""

    def select(view: Table, since: str) -> str:
        parts = _parts(warehouse, now, since)
        return warehouse.sql(f"models/dashboards/{view.name}", **parts).text

    return {
        CAMPAIGN_BUDGETS.name: select(CAMPAIGN_BUDGETS, _EVER),
        BUDGET_PACING.name: select(BUDGET_PACING, _this_month(now)),
        CLIENT_PACING.name: _client_months(warehouse, views[ACCOUNT_DAYS], now, _EVER),
    }


def recent_client_months(warehouse: Warehouse) -> str:
    """The query of the rows of `client_pacing` at the time @now, for this month and at most the one before."""
    account_days = f"SELECT * FROM {warehouse.name_of(ACCOUNT_DAYS)}"
    return _client_months(warehouse, account_days, "@now", _this_month("@now"))


def _client_months(warehouse: Warehouse, account_days: str, now: str, since: str) -> str:
    parts = _parts(warehouse, now, since)
    return warehouse.sql(f"models/dashboards/{CLIENT_PACING.name}", account_days=account_days, **parts).text


def _this_month(now: str) -> str:
    """The first day of the month that it is in the westernmost time zone. BigQuery skips the partitions before it."""
    return f"CAST(DATE_TRUNC(DATE_SUB(DATE({now}), INTERVAL 1 DAY), MONTH) AS DATE)"


def _parts(warehouse: Warehouse, now: str, since: str) -> dict[str, str]:
    """The text for every placeholder. `since` is the SQL of the first day of the oldest month to read."""
    parts = {
        "now": now,
        "since": since,
        "stored_days": Ledger(warehouse).stored_days_sql(BASE_REPORT.name),
        "provisional": provisional_rows(warehouse, TODAY),
        "provisional_totals": provisional_rows(warehouse, TODAY_TOTALS.name),
    }
    # Each of these reads only those before it.
    for name in ("accounts", "calendar", "objects", "periods", "shares", "spend", "known_days", "campaign_days"):
        parts[name] = warehouse.sql(f"models/pacing/{name}", **parts).text
    return parts
