"""An account's raw pages, read back from the warehouse."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import singledispatch

import pyarrow as pa

from meta_ads_provider.days import DayRange
from meta_ads_provider.families.activities import ActivityLog
from meta_ads_provider.families.entity import Entity
from meta_ads_provider.families.family import Family
from meta_ads_provider.families.reports import Report
from meta_ads_provider.graph.accounts import Account
from meta_ads_provider.pipeline.extract.pulls.creatives_in_use import objects_inside
from meta_ads_provider.pipeline.extract.reading.sources import convert_report
from meta_ads_provider.pipeline.extract.rows.entities import EntityRows
from meta_ads_provider.pipeline.extract.rows.events import activity_rows
from meta_ads_provider.pipeline.extract.rows.report_pages import ReportPages
from meta_ads_provider.pipeline.extract.rows.reports import ReportRows
from meta_ads_provider.warehouse.base import Row, Warehouse

_PAGES_AT_ONCE = 32


@dataclass(frozen=True)
class StoredPages:
    warehouse: Warehouse
    account_id: str

    def find(
        self, since: datetime, *, batches: Iterable[str] = (), family: str = "", runs: Iterable[str] = ()
    ) -> list[Row]:
        """Pages of these batches, or of a family in these runs, oldest first and without their bodies."""
        query = self.warehouse.sql("pipeline/recovery/list_raw_pages").bind(account=self.account_id, since=since)
        return self.warehouse.query(query.bind(batches=sorted(batches), family=family, runs=sorted(runs)))

    def read(self, found: list[Row]) -> Iterator[Row]:
        """In the order given, a few at a time, since a batch can be larger than memory."""
        for start in range(0, len(found), _PAGES_AT_ONCE):
            times = {page["page_id"]: page["ingestion_timestamp"] for page in found[start : start + _PAGES_AT_ONCE]}
            query = self.warehouse.sql("pipeline/recovery/read_raw_pages").bind(
                account=self.account_id, pages=list(times), since=min(times.values()), until=max(times.values())
            )
            pages = {page["page_id"]: page for page in self.warehouse.query(query)}
            yield from ({**pages[id_], "ingestion_timestamp": at} for id_, at in times.items() if id_ in pages)


@singledispatch
def convert_stored(family: Family, account: Account, pulled_at: datetime, page: Row) -> dict[str, pa.Table]:
    """A stored page as staged rows, by table. Each kind of family registers its own way."""
    raise NotImplementedError


@convert_stored.register
def _convert_objects(entity: Entity, account: Account, pulled_at: datetime, page: Row) -> dict[str, pa.Table]:
    document, rows = json.loads(page["response_json"]), EntityRows(entity, account, pulled_at, page["report_date"])
    request, nodes = json.loads(page["request"]), document["data"] if entity.edge else [document]
    if entity.used_by and request.get("path", "").endswith(f"/{entity.used_by.edge}"):
        nodes = objects_inside(entity, nodes)
    return {entity.name: rows.table(page["batch_id"], nodes, request.get("placeholders", ()))}


@convert_stored.register
def _convert_report(report: Report, account: Account, pulled_at: datetime, page: Row) -> dict[str, pa.Table]:
    text = ReportPages(report, account.account_id).parse(page["response_json"].encode()).rows
    days = DayRange(page["report_date"], page["report_date_end"])
    return convert_report(ReportRows(report, account), page["batch_id"], [text], days).tables


@convert_stored.register
def _convert_events(log: ActivityLog, account: Account, pulled_at: datetime, page: Row) -> dict[str, pa.Table]:
    days = DayRange(page["report_date"], page["report_date_end"])
    return {log.name: activity_rows(account, page["batch_id"], json.loads(page["response_json"])["data"], days)}
