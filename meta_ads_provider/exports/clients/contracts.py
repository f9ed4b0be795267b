"""Writes what the config's clients contracted for to the warehouse, where `client_pacing` joins it."""

from collections.abc import Mapping

from meta_ads_provider.config import MetaAdsConfig
from meta_ads_provider.errors import ConfigError
from meta_ads_provider.problems import Problem
from meta_ads_provider.warehouse.base import Statement, Warehouse
from meta_ads_provider.warehouse.client_tables import CLIENT_BUDGETS


def store_contracts(config: MetaAdsConfig, warehouse: Warehouse) -> None:
    """Rows of another `prefix` stay."""
    wanted = [
        {
            "client": name,
            "month_start": month,
            "budget": budget,
            "currency": client.reporting_currency or config.reporting_currency,
            "prefix": config.prefix,
        }
        for name, client in sorted(config.clients.items())
        for month, budget in sorted(client.budgets.items())
    ]
    stored = (row for row in warehouse.read_table(CLIENT_BUDGETS) if row["prefix"] == config.prefix)
    if sorted(stored, key=lambda row: (row["client"], row["month_start"])) != wanted:
        forget = f"DELETE FROM {warehouse.name_of(CLIENT_BUDGETS)} WHERE prefix = @prefix"
        insert = [warehouse.upsert(CLIENT_BUDGETS, wanted)] if wanted else []
        warehouse.write(Statement(forget, {"prefix": config.prefix}), *insert)


def contracts_without_currency(config: MetaAdsConfig, currency_of: Mapping[str, str | None]) -> list[Problem]:
    """The config cannot refuse these when it is read, because only Meta knows an account's currency."""
    problems = []
    for name, client in config.clients.items():
        currencies = sorted({*filter(None, map(currency_of.get, client.accounts))})
        if client.budgets and len(currencies) > 1 and not (client.reporting_currency or config.reporting_currency):
            message = (
                f"clients.{name}.budgets: the accounts are in {' and '.join(currencies)}, so the amounts have no one "
                f"currency; add clients.{name}.reporting_currency"
            )
            problems.append(Problem.of(ConfigError(message)))
    return problems
