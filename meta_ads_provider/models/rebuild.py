"""Rebuilding the stored models, one account-day at a time, so that a day at fault holds back no other."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import date

from meta_ads_provider.days import DaySet
from meta_ads_provider.families.builtin import BASE_REPORT
from meta_ads_provider.families.tables import ACCOUNT_ID, Column, Table
from meta_ads_provider.ledger.queries import Ledger
from meta_ads_provider.ledger.summary import day_bounds
from meta_ads_provider.models.figures import (
    CONVERTED_AMOUNTS,
    EXCHANGES,
    Exchange,
    ad_figures,
    campaign_figures,
    counted_actions,
)
from meta_ads_provider.models.settings import settings_digest
from meta_ads_provider.runtime import Runtime
from meta_ads_provider.warehouse.base import Statement, Warehouse, column_list
from meta_ads_provider.warehouse.reporting_tables import AD_FIGURES, BACKLOG, BUILT_AT, CAMPAIGN_PERFORMANCE
from meta_ads_provider.warehouse.tables import TRACKED_ACCOUNTS

AccountDay = tuple[str, date]

DAYS_AT_ONCE = 92
"""A longer rebuild takes several transactions, which bounds DuckDB's memory and what a failure undoes."""
_TARGETS = Table(
    "targets",
    "The account-days to build, with the account's settings.",
    (
        ACCOUNT_ID,
        Column("day", "DATE"),
        *(Column(name, "STRING") for name in ("reporting_currency", "agency_currency", "settings")),
    ),
)
_RECOVER = "run a recovery with from_raw for these days, or without it if their raw pages have expired"
# The message for each fault that find_faults.sql names.
_FAULTS = {
    "rows": f"ad_insights_daily no longer holds the rows that were pulled; {_RECOVER}",
    "campaigns": f"a campaign is missing from campaigns, or is there twice; delete any copy, and {_RECOVER}",
    "size": "a figure is too large to hold; correct the exchange rate if it is wrong, or else run a recovery "
    "for these days once Meta has corrected the figure",
}


def build(runtime: Runtime, warehouse: Warehouse, due: Collection[AccountDay]) -> dict[AccountDay, str]:
    """Build these account-days, newest first. Returns those at fault, which stay in the backlog."""
    dates = sorted({day for _, day in due}, reverse=True)
    faults: dict[AccountDay, str] = {}
    for start in range(0, len(dates), DAYS_AT_ONCE):
        chosen = set(dates[start : start + DAYS_AT_ONCE])
        days = {(account_id, day) for account_id, day in due if day in chosen}
        targets = _Targets(runtime, warehouse, days)
        if found := targets.faults():
            sound = days - found.keys()
            replace = _Targets(runtime, warehouse, sound).replace() if sound else []
            rows = [{"account_id": id_, "day": day, "fault": fault} for (id_, day), fault in found.items()]
            withdraw = _Targets(runtime, warehouse, found).withdraw_converted()
            warehouse.write(*withdraw, warehouse.upsert(BACKLOG, rows), *replace)
            faults |= found
        else:
            warehouse.write(*targets.replace())
    return faults


def describe_faults(warehouse: Warehouse, faults: Mapping[AccountDay, str]) -> list[str]:
    labels = {row["account_id"]: row["label"] for row in warehouse.read_table(TRACKED_ACCOUNTS)}
    days = defaultdict(list)
    for (account_id, day), fault in sorted(faults.items()):
        label = f" ({labels[account_id]})" if labels.get(account_id) else ""
        days[f"account {account_id}{label}", fault].append(day)
    return [f"{account}, {DaySet.of(own)}: {_FAULTS[fault]}" for (account, fault), own in days.items()]


class _Targets:
    """The SQL for some account-days, in which every read of a dated table is bounded by those days."""

    def __init__(self, runtime: Runtime, warehouse: Warehouse, days: Collection[AccountDay]) -> None:
        config = runtime.config
        self._config, self._warehouse = config, warehouse
        accounts = {
            id_: {
                "account_id": id_,
                "reporting_currency": config.reporting_currency_of(id_),
                "agency_currency": config.reporting_currency,
                "settings": settings_digest(config, id_),
            }
            for id_ in {id_ for id_, _ in days}
        }
        targets = warehouse.stage_rows(_TARGETS, [{**accounts[id_], "day": day} for id_, day in days])
        self._parts = {"targets": targets, "pulled": Ledger(warehouse).pulled_days_sql(BASE_REPORT.name, on_days=True)}
        self._values = {"now": runtime.clock.now(), **day_bounds({day for _, day in days})}

    def faults(self) -> dict[AccountDay, str]:
        actions = counted_actions(self._config, self._warehouse, BASE_REPORT.name, self._rows_of)
        query = self._sql("find_faults", actions=actions)
        return {(row["account_id"], row["day"]): row["fault"] for row in self._warehouse.query(query)}

    def replace(self) -> list[Statement]:
        """The checks are in the same transaction, so a result that fails them is never visible."""
        ads = ad_figures(self._config, self._warehouse, BASE_REPORT.name, self._rows_of, on_days=True)
        built_ads = self._rows_of(AD_FIGURES.name)
        return [
            self._replace(AD_FIGURES, ads),
            self._replace(CAMPAIGN_PERFORMANCE, campaign_figures(self._warehouse, built_ads)),
            self._sql("validate"),
            self._sql("record_build", count_rows=self._warehouse.sql("models/due/count_rows").text),
        ]

    def withdraw_converted(self) -> list[Statement]:
        return [self._withdraw(table, to) for table in (AD_FIGURES, CAMPAIGN_PERFORMANCE) for to in EXCHANGES]

    def _withdraw(self, table: Table, to: Exchange) -> Statement:
        amounts = (name for name, (_, exchange) in CONVERTED_AMOUNTS.items() if exchange == to)
        cleared = ", ".join(f"{name} = NULL" for name in (*amounts, to.currency, to.rate, *to.about_rate))
        name = self._warehouse.name_of(table)
        return self._sql("withdraw_converted", table=name, cleared=cleared, currency=to.currency, rate=to.rate)

    def _rows_of(self, table: str) -> str:
        return self._sql("target_rows", table=self._warehouse.name_of(table)).text

    def _replace(self, table: Table, rows: str) -> Statement:
        columns = column_list([name for name in table.names if name != BUILT_AT.name])
        return self._sql("replace_targets", table=self._warehouse.name_of(table), columns=columns, rows=rows)

    def _sql(self, file: str, **parts: str) -> Statement:
        return self._warehouse.sql(f"models/rebuild/{file}", **self._parts, **parts).bind(**self._values)
