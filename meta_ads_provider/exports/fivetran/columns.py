"""Fivetran's columns, each with the SQL that makes it from a row `t` of ours. docs/guides/switching.md lists them."""

from typing import NamedTuple

from meta_ads_provider.families.entities import ACCOUNTS, ADS, ADSETS, CAMPAIGNS, CREATIVES
from meta_ads_provider.families.entity import Entity
from meta_ads_provider.families.money import WITHOUT_CENTS
from meta_ads_provider.families.tables import ColumnType

Columns = dict[str, tuple[ColumnType, str]]
"""The type and the SQL of each, by Fivetran's name. The SQL is NULL for one that we do not collect."""

PLACEHOLDER_TIME = "TIMESTAMP '1970-01-01 00:00:00+00'"
"""The `updated_time` of a placeholder. Any version of the object in Fivetran's old tables is newer, and so wins."""
WINDOWS = {
    "1d_click": "_1_d_click",
    "7d_click": "_7_d_click",
    "28d_click": "_28_d_click",
    "1d_view": "_1_d_view",
    "1d_ev": "_1_d_ev",
    # Meta no longer serves these, so only Fivetran's old rows have them.
    "7d_view": "_7_d_view",
    "28d_view": "_28_d_view",
    "inline": "inline",
}
_ACCOUNT_STATUSES = {
    1: "ACTIVE",
    2: "DISABLED",
    3: "UNSETTLED",
    7: "PENDING_RISK_REVIEW",
    8: "PENDING_SETTLEMENT",
    9: "IN_GRACE_PERIOD",
    100: "PENDING_CLOSURE",
    101: "CLOSED",
}
# We store a creative's URL tags as a query string, and Fivetran as a JSON list of keys and values.
_URL_TAGS = """(
  SELECT CONCAT('[', STRING_AGG(TO_JSON_STRING(STRUCT(
    SUBSTR(tag, 1, STRPOS(CONCAT(tag, '='), '=') - 1) AS `key`,
    SUBSTR(tag, STRPOS(CONCAT(tag, '='), '=') + 1) AS `value`,
    'AD' AS `type`
  )), ',' ORDER BY tag), ']')
  FROM UNNEST(SPLIT(LTRIM(t.url_tags, '? '), '&')) AS tag
  WHERE tag != ''
)"""


class Objects(NamedTuple):
    entity: Entity
    version: str
    """The column by which Fivetran's package finds the newest version of an object."""
    columns: Columns


def _same(kind: ColumnType, *names: str) -> Columns:
    return {name: (kind, f"t.{name}") for name in names}


def _not_collected(kind: ColumnType, *names: str) -> Columns:
    return dict.fromkeys(names, (kind, "NULL"))


def _budgets(kind: ColumnType, *names: str) -> Columns:
    """Fivetran keeps Meta's own figure, which counts cents where the currency has them."""
    factor = f"IF(t.currency IN ({', '.join(map(repr, sorted(WITHOUT_CENTS)))}), 1, 100)"
    return {name: (kind, f"t.{name} * {factor}") for name in names}


def objects() -> dict[str, Objects]:
    """By the name of Fivetran's table."""
    synced: Columns = {"_fivetran_synced": ("TIMESTAMP", "COALESCE(pulls.pulled_at, t.loaded_at)")}
    hierarchy: Columns = {
        **_same("INT64", "account_id"),
        **_same("STRING", "name", "status", "effective_status"),
        **_same("TIMESTAMP", "created_time"),
        "updated_time": ("TIMESTAMP", f"IF(t.is_placeholder, {PLACEHOLDER_TIME}, t.updated_time)"),
        "_fivetran_synced": (
            "TIMESTAMP",
            "IF(t.is_current AND pulls.pulled_at > t.loaded_at, pulls.pulled_at, t.loaded_at)",
        ),
    }
    statuses = " ".join(f"WHEN {number} THEN '{name}'" for number, name in _ACCOUNT_STATUSES.items())
    account: Columns = {
        "id": ("INT64", "t.account_id"),
        **_same("STRING", "name", "currency", "timezone_name"),
        "account_status": ("STRING", f"CASE t.account_status {statuses} ELSE CAST(t.account_status AS STRING) END"),
        **_same("TIMESTAMP", "created_time"),
        **_not_collected("STRING", "business_country_code", "business_state"),
        **_not_collected("FLOAT64", "timezone_offset_hours_utc"),
        **_not_collected("INT64", "min_daily_budget"),
    }
    campaign: Columns = {
        "id": ("INT64", "t.campaign_id"),
        **hierarchy,
        **_same("STRING", "objective"),
        **_same("TIMESTAMP", "start_time", "stop_time"),
        **_budgets("INT64", "daily_budget", "lifetime_budget"),
        **_budgets("FLOAT64", "budget_remaining"),
    }
    ad_set: Columns = {
        "id": ("INT64", "t.adset_id"),
        **_same("INT64", "campaign_id"),
        **hierarchy,
        **_same("STRING", "bid_strategy", "optimization_goal"),
        **_same("TIMESTAMP", "start_time", "end_time"),
        **_budgets("INT64", "daily_budget", "lifetime_budget", "budget_remaining"),
    }
    ad: Columns = {
        "id": ("INT64", "t.ad_id"),
        "ad_set_id": ("INT64", "t.adset_id"),
        **_same("INT64", "campaign_id", "creative_id"),
        **hierarchy,
        **_not_collected("STRING", "conversion_domain"),
    }
    creative: Columns = {
        "id": ("INT64", "t.creative_id"),
        **_same("INT64", "account_id"),
        **_same("STRING", "name"),
        "page_link": ("STRING", "t.landing_url"),
        "url_tags": ("STRING", _URL_TAGS),
        "asset_feed_spec_link_urls": ("STRING", "JSON_QUERY(t.asset_feed_spec, '$.link_urls')"),
        "object_story_link_data_child_attachments": (
            "STRING",
            "JSON_QUERY(t.object_story_spec, '$.link_data.child_attachments')",
        ),
        **{
            f"object_story_link_data_{key}": ("STRING", f"JSON_VALUE(t.object_story_spec, '$.link_data.{key}')")
            for key in ("caption", "description", "link", "message")
        },
        **_not_collected("STRING", "template_page_link"),
        **_not_collected("STRING", *(f"template_app_link_spec_{on}" for on in ("android", "ios", "ipad", "iphone"))),
        "_fivetran_id": ("STRING", "CONCAT(t.account_id, '/', t.creative_id)"),
    }
    return {
        "account_history": Objects(ACCOUNTS, "_fivetran_synced", account | synced),
        "campaign_history": Objects(CAMPAIGNS, "updated_time", campaign),
        "ad_set_history": Objects(ADSETS, "updated_time", ad_set),
        "ad_history": Objects(ADS, "updated_time", ad),
        "creative_history": Objects(CREATIVES, "_fivetran_synced", creative | synced),
    }


def _day(subject: str) -> Columns:
    """`subject` is what a row is about, beside its account and day: `ad_id`, `country` or `region`."""
    return {
        **_same("INT64", "account_id"),
        "date": ("DATE", "t.date_start"),
        # Meta gives some rows no country or region, and their actions must still find them by this id.
        "_fivetran_id": ("STRING", f"COALESCE(CONCAT('{subject}=', t.{subject}), '{subject}')"),
        "_fivetran_synced": ("TIMESTAMP", "t.loaded_at"),
    }


def delivery(subject: str) -> Columns:
    return {
        **_same("STRING", subject),
        **_day(subject),
        **_same("FLOAT64", "spend"),
        **_same("INT64", "impressions", "inline_link_clicks", "reach"),
        "frequency": ("FLOAT64", "t.impressions / NULLIF(t.reach, 0)"),
        "cpc": ("FLOAT64", "CAST(t.spend AS FLOAT64) / NULLIF(t.clicks, 0)"),
        "cpm": ("FLOAT64", "1000 * CAST(t.spend AS FLOAT64) / NULLIF(t.impressions, 0)"),
        "ctr": ("FLOAT64", "100 * t.clicks / NULLIF(t.impressions, 0)"),
        "cost_per_inline_link_click": ("FLOAT64", "CAST(t.spend AS FLOAT64) / NULLIF(t.inline_link_clicks, 0)"),
        "inline_link_click_ctr": ("FLOAT64", "100 * t.inline_link_clicks / NULLIF(t.impressions, 0)"),
    }


BASIC_AD: Columns = {**delivery("ad_id"), "ad_name": ("STRING", "ad.name"), "adset_name": ("STRING", "adset.name")}


def actions(subject: str, value: str, windows: tuple[str, ...]) -> Columns:
    """`value` is our column of the counts or of the worth, and `windows` are those that the report has."""
    position = f"ROW_NUMBER() OVER (PARTITION BY t.account_id, t.date_start, t.{subject} ORDER BY t.action_type) - 1"
    return {
        **(_same("STRING", subject) if subject == "ad_id" else {}),
        **_day(subject),
        "index": ("INT64", position),
        **_same("STRING", "action_type"),
        "value": ("FLOAT64", f"t.{value}"),
        **{name: ("FLOAT64", f"t.{value}_{ours}" if ours in windows else "NULL") for ours, name in WINDOWS.items()},
    }
