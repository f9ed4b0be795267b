"""The purge and its lifting. Every step can be repeated, so a purge that crashed is finished by running it again."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal

from tenacity import retry, retry_if_exception_type, stop_after_attempt

from meta_ads_provider.alerts.erasure import erase_from_alerts
from meta_ads_provider.errors import ConfigError, Kind, WarehouseChangedError
from meta_ads_provider.pipeline.receipt import Changes
from meta_ads_provider.purge.catalogue import FIXED_TABLES, PURGE_PLAN_ID, find_tables
from meta_ads_provider.purge.inventory import Inventory, take_inventory, with_files
from meta_ads_provider.purge.request import MOST_ACCOUNTS, PurgeRequest
from meta_ads_provider.runtime import Runtime
from meta_ads_provider.staging.purged import ever_purged, mark_lifted, mark_purged
from meta_ads_provider.staging.traces import Traces
from meta_ads_provider.warehouse.base import Statement
from meta_ads_provider.warehouse.purges import clear_staged, name_in_sql
from meta_ads_provider.warehouse.tables import PURGES

_PARTITIONS_PER_TRANSACTION, _MOST_DAYS = 100_000, 4_000
"""BigQuery's limits: the partitions that one transaction may change, and those that one statement may."""
TABLES_AT_ONCE = _PARTITIONS_PER_TRANSACTION // _MOST_DAYS - sum(bool(table.partition) for table in FIXED_TABLES)
"""The optional tables in one transaction. This leaves room for the fixed tables, which join the last one."""

# On BigQuery another purge may commit during this one.
_despite_concurrent_writes = retry(
    retry=retry_if_exception_type(WarehouseChangedError), stop=stop_after_attempt(5), reraise=True
)


@dataclass(frozen=True)
class Purge:
    runtime: Runtime
    request: PurgeRequest
    dag_id: str = ""
    run_id: str = ""

    def perform(self) -> list[Inventory]:
        """Does what the request asks, and returns what was stored before. A refusal comes before any write."""
        if self.request.lift:
            self._lift()
            return []
        inventories = take_inventory(self.runtime, self.request.account_ids)
        # A purge counts the files as it deletes them. It looks beforehand only if they may be all that is stored.
        if not self.request.confirm or any(stored.is_empty for stored in inventories):
            inventories = with_files(inventories, Traces.find(self.runtime.staging, self.request.account_ids).count())
        unknown = [
            stored.account_id
            for stored in inventories
            if stored.is_empty
            and not (stored.is_in_fivetran_history or stored.is_purged)
            and stored.account_id not in ever_purged(self.runtime.staging)
        ]
        # A typed id may be a slip, but a client may well have an account that was never collected.
        if unknown and (not self.request.client or len(unknown) == len(inventories)):
            raise _refusal(
                f"Nothing is stored of account {unknown[0]}",
                "check the id and the config. To keep an account from being collected, use exclude_accounts",
            )
        return with_files(inventories, self._purge()) if self.request.confirm else inventories

    def changes(self) -> Changes:
        """The invalidations that purges have left for these accounts."""
        ids = self.request.account_ids
        with self.runtime.warehouse() as warehouse:
            rows = warehouse.query(warehouse.sql("purge/summarise").bind(accounts=ids, plan_id=PURGE_PLAN_ID))
        summary = {**rows[0], "families": sorted((rows[0]["families"] or "").split())}
        return Changes(**summary, accounts=len(ids), account_ids=ids[:MOST_ACCOUNTS])

    def _purge(self) -> Counter[str]:
        """Returns the number of files in staging that each account had."""
        self._record_and_delete_rows()
        files = Traces.find(self.runtime.staging, self.request.account_ids).erase(opaque_too=True)
        with self.runtime.new_warehouse() as warehouse:
            warehouse.erase_deleted()
        self._set_time("finished_at")
        return files

    @_despite_concurrent_writes
    def _record_and_delete_rows(self) -> None:
        runtime, ids = self.runtime, self.request.account_ids
        values: dict[str, Any] = {"now": runtime.clock.now(), "dag_id": self.dag_id, "run_id": self.run_id}
        with runtime.warehouse() as warehouse:
            # Nothing is deleted until every writer can know of the purge: see pipeline/purge_guard.py.
            warehouse.write(warehouse.sql("purge/record").bind(accounts=ids, **values))
            warehouse.purged = warehouse.purged.union(ids)
            mark_purged(runtime.staging, ids)
            tables = find_tables(runtime.config, warehouse, warehouse.existing_columns())
            optional, fixed = (
                [Statement(f"DELETE FROM {name_in_sql(warehouse, at)} WHERE {tables.condition(at)}") for at in group]
                for group in (tables.optional, tables.fixed)
            )
            # The ledger and the entities are in the last transaction, so that no crash leaves a row without its parent.
            early, last = optional[:-TABLES_AT_ONCE], [*optional[-TABLES_AT_ONCE:], *fixed]
            transactions = [early[start : start + TABLES_AT_ONCE] for start in range(0, len(early), TABLES_AT_ONCE)]
            erase_from_alerts(runtime, warehouse, set(ids))
            for statements in [*transactions, [warehouse.sql("purge/invalidate"), *last]]:
                warehouse.write(*(each.bind(accounts=ids, plan_id=PURGE_PLAN_ID, **values) for each in statements))
            clear_staged(warehouse, ids)

    def _lift(self) -> None:
        ids, marked = self.request.account_ids, self.runtime.purged_accounts()
        with self.runtime.new_warehouse() as warehouse:
            has_records = (warehouse.dataset, PURGES.name) in warehouse.existing_columns()
            records = sorted(warehouse.read_table(PURGES) if has_records else [], key=lambda row: row["purged_at"])
        for account_id in ids:
            newest = next((row for row in reversed(records) if row["account_id"] == account_id), None)
            if not newest and account_id not in marked:
                raise _refusal(f"Account {account_id} is not purged, so there is nothing to lift", "check the id")
            # What an unfinished purge has left would be taken for complete data.
            if not newest or not newest["finished_at"]:
                raise _refusal(f"The purge of account {account_id} has not finished", "run it again, then lift it")
        self._set_time("lifted_at")
        mark_lifted(self.runtime.staging, ids)

    @_despite_concurrent_writes
    def _set_time(self, column: Literal["finished_at", "lifted_at"]) -> None:
        """Sets that column of the accounts' records to now, where it is not set yet."""
        with self.runtime.warehouse() as warehouse:
            table = warehouse.name_of(PURGES)
            update = f"UPDATE {table} SET {column} = @now WHERE account_id IN UNNEST(@accounts) AND {column} IS NULL"
            warehouse.write(Statement(update).bind(accounts=self.request.account_ids, now=self.runtime.clock.now()))


def _refusal(cause: str, remedy: str) -> ConfigError:
    return ConfigError(f"{cause}, and nothing was changed", remedy=remedy, kind=Kind.PARAMS)
