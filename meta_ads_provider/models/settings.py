"""What the config says about each account's figures: its conversions and the currencies that it is converted to.

They are written to `_reporting_settings`, which the models join, so that no SQL grows with the number of accounts.
"""

from meta_ads_provider.config import MetaAdsConfig
from meta_ads_provider.digests import digest
from meta_ads_provider.families.builtin import BASE_REPORT
from meta_ads_provider.warehouse.base import Row, Statement, Warehouse
from meta_ads_provider.warehouse.reporting_tables import REPORTING_SETTINGS

_ANY_OTHER_ACCOUNT = ""
"""The `account_id` of the row that applies to every account without one of its own."""


def settings_digest(config: MetaAdsConfig, account_id: str) -> str:
    """Changes whenever the config would give the account other figures, so that its days are rebuilt."""
    conversions = config.all_conversions.of(account_id)
    counted = sorted((name, sorted(kinds)) for name, kinds in conversions.items())
    optional = filter(None, (config.reporting_currency, config.conversion_window_of(account_id)))
    return digest(repr([config.reporting_currency_of(account_id), counted, *optional]))


def changed_settings(config: MetaAdsConfig, warehouse: Warehouse) -> list[Row]:
    """All the rows that the table should have, or none if it has them."""
    default = _settings(config, _ANY_OTHER_ACCOUNT)
    named = {*config.account_settings, *(id_ for client in config.clients.values() for id_ in client.accounts)}
    own = {
        id_: settings for id_ in named.difference(warehouse.purged) if (settings := _settings(config, id_)) != default
    }
    wanted = [{"account_id": id_, **settings} for id_, settings in sorted({_ANY_OTHER_ACCOUNT: default, **own}.items())]
    stored = sorted(warehouse.read_table(REPORTING_SETTINGS), key=lambda row: row["account_id"])
    return [] if stored == wanted else wanted


def replace_settings(warehouse: Warehouse, rows: list[Row]) -> list[Statement]:
    clear = Statement(f"DELETE FROM {warehouse.name_of(REPORTING_SETTINGS)} WHERE TRUE")
    return [clear, warehouse.upsert(REPORTING_SETTINGS, rows)]


def with_settings(warehouse: Warehouse, rows: str) -> str:
    """The query `rows`, with the settings of each row's account as further columns."""
    return warehouse.sql("models/with_settings", rows=rows).text


def _settings(config: MetaAdsConfig, account_id: str) -> Row:
    conversions = config.all_conversions.of(account_id)
    return {
        "reporting_currency": config.reporting_currency_of(account_id),
        "agency_currency": config.reporting_currency,
        "purchase_types": " ".join(conversions["purchases"]),
        "lead_types": " ".join(conversions["leads"]),
        "conversion_window": config.conversion_window_of(account_id),
        "report_definition": config.all_reports[BASE_REPORT.name].definition,
    }
