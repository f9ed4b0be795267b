"""What is stored of the accounts that a purge names. Nothing here writes."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace

from meta_ads_provider.alerts.erasure import alerts_about
from meta_ads_provider.exports.peers import FIVETRAN, PeerTables
from meta_ads_provider.purge.catalogue import AccountTables, find_tables
from meta_ads_provider.runtime import Runtime
from meta_ads_provider.warehouse.base import Statement, Warehouse
from meta_ads_provider.warehouse.monitor_tables import ALERTS
from meta_ads_provider.warehouse.purges import account_column, name_in_sql, read_state
from meta_ads_provider.warehouse.tables import TRACKED_ACCOUNTS


@dataclass(frozen=True)
class Inventory:
    account_id: str
    name: str | None
    rows: dict[str, int]
    """By table, for the tables that have any."""
    alerts: int
    is_purged: bool
    is_in_fivetran_history: bool
    """Our views in Fivetran's shape show such an account, even if we never collected it."""
    out_of_reach: list[str]
    """The tables that may have rows of it and are not ours."""
    files: int = 0
    """Filled in by `with_files`, as counting them takes a pass over all of staging."""

    @property
    def is_empty(self) -> bool:
        return not (self.rows or self.files or self.alerts)


def take_inventory(runtime: Runtime, account_ids: list[str]) -> list[Inventory]:
    history = runtime.config.fivetran.history_dataset if runtime.config.fivetran else []
    # Not `runtime.warehouse()`, which would create tables.
    with runtime.new_warehouse() as warehouse:
        existing = warehouse.existing_columns()
        read_state(warehouse, existing)
        tables = find_tables(runtime.config, warehouse, existing)
        rows = _count_rows(warehouse, tables, account_ids)
        is_tracked = (warehouse.dataset, TRACKED_ACCOUNTS.name) in tables.ours
        names = (
            {row["account_id"]: row["label"] for row in warehouse.read_table(TRACKED_ACCOUNTS)} if is_tracked else {}
        )
        alert_rows = warehouse.read_table(ALERTS) if (warehouse.dataset, ALERTS.name) in tables.ours else []
        in_history = {id_ for dataset in history for id_ in _accounts_in_fivetran_history(warehouse, dataset)}
        purged = warehouse.purged | runtime.purged_accounts()
    return [
        Inventory(
            account_id,
            names.get(account_id),
            rows[account_id],
            alerts=len(alerts_about(runtime, account_id, alert_rows)),
            is_purged=account_id in purged,
            is_in_fivetran_history=account_id in in_history,
            out_of_reach=[*map(".".join, tables.foreign), *(f"{dataset}.*" for dataset in history)],
        )
        for account_id in account_ids
    ]


def with_files(inventories: list[Inventory], files: Counter[str]) -> list[Inventory]:
    return [replace(stored, files=files[stored.account_id]) for stored in inventories]


def _accounts_in_fivetran_history(warehouse: Warehouse, dataset: str) -> set[str]:
    if not (old := PeerTables(FIVETRAN, warehouse.other_dataset(dataset))).has(FIVETRAN.table):
        return set()
    query = Statement(f"SELECT DISTINCT account_id FROM {old.dataset.name_of(FIVETRAN.table)}")
    return {str(row["account_id"]) for row in warehouse.query(query)}


def _count_rows(warehouse: Warehouse, tables: AccountTables, account_ids: list[str]) -> dict[str, dict[str, int]]:
    """By account, and then by table."""
    places, counts = sorted(tables.ours), defaultdict[str, dict[str, int]](dict)
    queries = [
        Statement(
            f"SELECT {number} AS number, {account_column(tables.ours[place])} AS id, COUNT(*) AS row_count "
            f"FROM {name_in_sql(warehouse, place)} AS t WHERE {tables.condition(place)} GROUP BY 2"
        )
        for number, place in enumerate(places)
    ]
    rows = warehouse.query_all([query.bind(accounts=account_ids) for query in queries])
    for row in sorted(rows, key=lambda row: row["number"]):
        counts[row["id"]][".".join(places[row["number"]])] = row["row_count"]
    return counts
