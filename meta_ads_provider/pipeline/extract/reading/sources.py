"""What a reader can stream, and its two usual kinds: an entity's edge and a report."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from meta_ads_provider.days import DayRange
from meta_ads_provider.errors import IncompleteError
from meta_ads_provider.families.entities import CAMPAIGNS
from meta_ads_provider.families.entity import Entity
from meta_ads_provider.families.family import Family
from meta_ads_provider.families.reports import Report
from meta_ads_provider.families.results import RESULT_INDICATOR, RESULTS, UNREADABLE
from meta_ads_provider.graph.accounts import Account
from meta_ads_provider.graph.client import SMALLEST_PAGE, GraphClient
from meta_ads_provider.graph.paging import Page, parse_page
from meta_ads_provider.pipeline.extract.rows.entities import UNREAD, EntityRows
from meta_ads_provider.pipeline.extract.rows.odd_entries import mend_entries
from meta_ads_provider.pipeline.extract.rows.report_pages import ReportPages, TextRows
from meta_ads_provider.pipeline.extract.rows.reports import OddEntryError, ReportRows

REPORT_PAGE_SIZE = 1000
Campaigns = tuple[str, ...]
"""The ids of the campaigns that a request is limited to. With none, it covers the whole account."""


@dataclass
class Converted:
    tables: dict[str, pa.Table]
    new_keys: set[str] = field(default_factory=set)
    present_fields: set[str] = field(default_factory=set)
    notes: dict[date, set[str]] = field(default_factory=dict)


class PageSource(ABC):
    family: Family
    path: str
    page_size: int
    smallest_page = SMALLEST_PAGE

    @property
    def splits_by_day(self) -> bool:
        return self.family.period == "day"

    @abstractmethod
    def params(self, days: DayRange, campaigns: Campaigns = ()) -> dict[str, Any]: ...

    @abstractmethod
    def fetch(self, path: str, params: Mapping[str, Any], tries: int) -> Page[Any]: ...

    @abstractmethod
    def convert(self, batch_id: str, pages: list[Page[Any]], days: DayRange) -> Converted: ...

    def split_campaigns(self, days: DayRange, campaigns: Campaigns) -> list[Campaigns]:
        """Smaller groups that together cover the same rows, or none if the request cannot be split by campaign."""
        return []


class EntitySource(PageSource):
    smallest_page = 1

    def __init__(self, client: GraphClient, rows: EntityRows) -> None:
        self._client = client
        self._rows = rows
        self._entity = rows.entity
        self.family = rows.entity
        self.path = f"act_{rows.account.account_id}/{rows.entity.edge}"
        self.page_size = rows.entity.page_size

    def params(self, days: DayRange, campaigns: Campaigns = ()) -> dict[str, Any]:
        params: dict[str, Any] = {"fields": ",".join(self._entity.fields)}
        if self._entity.statuses:
            params["effective_status"] = list(self._entity.statuses)
        if self._entity.counted:
            params["summary"] = "total_count"
        return params

    def fetch(self, path: str, params: Mapping[str, Any], tries: int) -> Page[Any]:
        return self._client.call("GET", path, params, parse_page, can_shrink=True, tries=tries)

    def convert(self, batch_id: str, pages: list[Page[Any]], days: DayRange) -> Converted:
        nodes = [node for page in pages for node in page.rows]
        keys = {key for node in nodes for key in node}
        asked = set(self._entity.fields)
        return Converted({self.family.name: self._rows.table(batch_id, nodes)}, keys - asked - {UNREAD}, keys & asked)


class ReportSource(PageSource):
    page_size = REPORT_PAGE_SIZE

    def __init__(self, client: GraphClient, report: Report, account: Account, campaign_ids: Iterable[str] = ()) -> None:
        self._client = client
        self._report = report
        self._account = account
        self._campaign_ids = campaign_ids
        self._pages = ReportPages(report, account.account_id)
        self.family = report
        self.path = f"act_{account.account_id}/insights"

    def params(self, days: DayRange, campaigns: Campaigns = ()) -> dict[str, Any]:
        report = self._report
        params: dict[str, Any] = {
            "level": report.level,
            "fields": ",".join(["account_id", *report.id_columns, *report.fields]),
            "time_range": {"since": str(days.first), "until": str(days.last)},
            "time_increment": 1 if report.period == "day" else "all_days",
            "breakdowns": list(report.breakdowns),
            "action_breakdowns": ["action_type", *report.action_breakdowns] if report.action_breakdowns else [],
            "action_attribution_windows": list(report.attribution_windows),
            "filtering": [_every_status(report.parents[-1])] if report.parents else [],
        }
        if campaigns:
            params["filtering"].append({"field": "campaign.id", "operator": "IN", "value": list(campaigns)})
        return {key: value for key, value in params.items() if value}

    def fetch(self, path: str, params: Mapping[str, Any], tries: int) -> Page[Any]:
        return self._client.call("GET", path, params, self._pages.parse, can_shrink=True, tries=tries)

    def convert(self, batch_id: str, pages: list[Page[Any]], days: DayRange) -> Converted:
        return convert_report(ReportRows(self._report, self._account), batch_id, [page.rows for page in pages], days)

    def split_campaigns(self, days: DayRange, campaigns: Campaigns) -> list[Campaigns]:
        if not self._report.parents:
            return []
        campaigns = campaigns or self._campaigns_in(days)
        half = len(campaigns) // 2
        return [campaigns[:half], campaigns[half:]] if half else []

    def _campaigns_in(self, days: DayRange) -> tuple[str, ...]:
        """Meta's listing leaves out deleted campaigns, so we add those that had rows on these days."""
        params = {
            "level": "campaign",
            "fields": "campaign_id,impressions,actions",
            "time_range": {"since": str(days.first), "until": str(days.last)},
            "filtering": [_every_status(CAMPAIGNS)],
        }
        active = {str(row["campaign_id"]) for row in self._client.list_all(self.path, params) if "campaign_id" in row}
        return tuple(sorted(active | set(self._campaign_ids)))


def convert_report(rows: ReportRows, batch_id: str, pages: list[TextRows], days: DayRange) -> Converted:
    text = _joined(pages)
    asked = (*rows.report.fields, *rows.report.breakdowns)
    notes: dict[date, set[str]] = {}
    try:
        tables = rows.tables(batch_id, text, *days)
    except OddEntryError:
        whole = [page.with_other_keys().rows if page.with_other_keys else page for page in pages]
        text, notes = mend_entries(rows.report, _joined(whole))
        tables = rows.tables(batch_id, text, *days)
    if RESULTS in rows.report.fields:
        own = tables[rows.report.name]
        for day in own.filter(pc.equal(own[RESULT_INDICATOR.name], UNREADABLE))["date_start"].to_pylist():
            notes.setdefault(day, set()).add(f"some rows have {RESULTS} of an unknown shape, and so no result_count")
    return Converted(
        tables,
        {key for page in pages for key in page.new_keys},
        {name for name in asked if text.field(name).null_count < len(text)},
        notes,
    )


def _joined(pages: list[TextRows]) -> pa.StructArray:
    for page in pages:
        if isinstance(page.rows, IncompleteError):
            raise page.rows
    return pa.concat_arrays([page.rows for page in pages])


def _every_status(entity: Entity) -> dict[str, Any]:
    """Without this, Meta leaves out deleted objects, whose spend is still in the account's totals."""
    level = entity.id_column.removesuffix("_id")
    return {"field": f"{level}.effective_status", "operator": "IN", "value": [*entity.statuses, "DELETED"]}
