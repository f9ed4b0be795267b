"""Views of our tables in the shape of Fivetran's, with Fivetran's old rows for what we have not stored."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from meta_ads_provider.config import MetaAdsConfig
from meta_ads_provider.errors import ConfigError, MetaAdsError
from meta_ads_provider.exports.fivetran import columns as shape
from meta_ads_provider.exports.fivetran.columns import Columns
from meta_ads_provider.exports.peers import FIVETRAN, PeerTables
from meta_ads_provider.families.builtin import BASE_REPORT
from meta_ads_provider.families.entity import Entity
from meta_ads_provider.families.reports import DELIVERY, Report
from meta_ads_provider.families.tables import Column, Table
from meta_ads_provider.ledger.queries import Ledger
from meta_ads_provider.runtime import Runtime
from meta_ads_provider.warehouse.base import UNION_ALL, Warehouse, column_list, quoted

log = logging.getLogger(__name__)

_ACCOUNT_DAY = ("account_id", "date")


def keep_fivetran_views(runtime: Runtime) -> list[str]:
    """Returns the names of the views that were written or dropped. Our own tables must exist."""
    if not (settings := runtime.config.fivetran):
        return []
    if BASE_REPORT.name not in runtime.config.all_reports:
        raise ConfigError(f"fivetran: basic_ad is made from {BASE_REPORT.name}", remedy="list that report in `reports`")
    # Not `runtime.warehouse()`, whose look at our tables is billed on BigQuery.
    with runtime.new_warehouse() as warehouse:
        with _about("fivetran.history_dataset"):
            old = [PeerTables(FIVETRAN, warehouse.other_dataset(name)) for name in settings.history_dataset]
            selects = _Views(runtime.config, warehouse, old).selects()
        with _about("fivetran.dataset"):
            changed = warehouse.other_dataset(settings.dataset).keep_views("fivetran", selects)
    log.info("Views written or dropped in %s: %s", settings.dataset, ", ".join(changed) or "none")
    return changed


@contextmanager
def _about(key: str) -> Iterator[None]:
    try:
        yield
    except MetaAdsError as error:
        raise type(error)(f"{key}: {error.message}", remedy=error.remedy) from error


@dataclass(frozen=True)
class _Views:
    config: MetaAdsConfig
    warehouse: Warehouse
    old: list[PeerTables]

    def selects(self) -> dict[str, str]:
        return {**self._ads(), **self._objects(), **self._demographics("country"), **self._demographics("region")}

    def _objects(self) -> dict[str, str]:
        selects = {}
        for name, (entity, version, columns) in shape.objects().items():
            table = self._versions(entity)
            parts = [
                self._sql("objects", columns=_typed(columns), table=table, stored_days=self._stored_days([entity.name]))
            ]
            key = ["id", version]
            if old := self._from_first_dataset(self._old_rows(name, columns, key), key):
                names = {"version": version, "placeholder_time": shape.PLACEHOLDER_TIME}
                parts.append(self._sql("old_objects", old=old, ours=parts[0], **names))
            selects[name] = UNION_ALL.join(parts)
        return selects

    def _versions(self, entity: Entity) -> str:
        """The entity's table, with a row for each earlier version if it has a history."""
        table = self.warehouse.name_of(entity.table)
        if not (history := entity.history):
            return table
        columns = [column for column in entity.table.columns if column.name not in ("updated_time", "loaded_at")]

        def earlier(column: Column) -> str:
            name = quoted(column.name)
            if column.name in history.names:
                return f"h.{name}"
            return f"o.{name}" if column.name in ("created_time", "is_placeholder") else f"CAST(NULL AS {column.type})"

        rows = self._sql(
            "versions",
            current=column_list([column.name for column in columns], "o"),
            earlier=", ".join(map(earlier, columns)),
            table=table,
            history=self.warehouse.name_of(history),
            id=entity.id_column,
            placeholder_time=shape.PLACEHOLDER_TIME,
        )
        return f"({rows})"

    def _ads(self) -> dict[str, str]:
        report = self.config.all_reports[BASE_REPORT.name]
        ours = self._sql("ads_by_day", columns=_typed(shape.BASIC_AD), table=self.warehouse.name_of(report.table))
        old_ads = self._old_rows(FIVETRAN.table, shape.BASIC_AD, FIVETRAN.columns, required=True)
        selects = {FIVETRAN.table: self._each_day_once({report.name: ours}, old_ads)}
        for name, value in (("basic_ad_actions", "value"), ("basic_ad_action_values", "action_value")):
            columns = shape.actions("ad_id", value, report.attribution_windows)
            theirs = {column: made for column, made in columns.items() if column != "account_id"}
            old = self._old_rows(name, theirs, ["ad_id", "date", "action_type", "value"])
            names = column_list(list(columns))
            old = {
                dataset: self._sql("old_ad_actions", columns=names, actions=actions, ads=old_ads[dataset])
                for dataset, actions in old.items()
            }
            rows = f"SELECT * FROM {self.warehouse.name_of(_actions_of(report))}"
            selects[name] = self._each_day_once({report.name: self._actions(report, columns, value, rows)}, old)
        return selects

    def _demographics(self, breakdown: str) -> dict[str, str]:
        """The views by country or region, if a report is broken down so. One with the account's reach is preferred."""
        reports = [report for report in self.config.all_reports.values() if _can_give(report, breakdown)]
        if not reports:
            return {}
        key, columns = ["account_id", "date_start", breakdown], shape.delivery(breakdown)
        delivery, actions = {}, {}
        for report in sorted(reports, key=lambda report: (not _has_account_reach(report), report.name)):
            # Reach counts people, so that of ads does not add up to the account's.
            reach = "SUM(t.reach)" if _has_account_reach(report) else "CAST(NULL AS INT64)"
            rows = self._sums(report.table, key, [*DELIVERY, "inline_link_clicks"], f"{reach} AS reach")
            delivery[report.name] = f"SELECT {_typed(columns)} FROM ({rows}) AS t"
            rows = self._sums(_actions_of(report), [*key, "action_type"], _values(report, "value"))
            own = shape.actions(breakdown, "value", report.attribution_windows)
            actions[report.name] = self._actions(report, own, "value", rows)
        name = f"demographics_{breakdown}"
        old = self._old_rows(name, columns, ["account_id", "date", "_fivetran_id", breakdown, "spend"])
        needed = ["account_id", "date", "_fivetran_id", "action_type", "value"]
        old_actions = self._old_rows(f"{name}_actions", shape.actions(breakdown, "value", ()), needed)
        return {name: self._each_day_once(delivery, old), f"{name}_actions": self._each_day_once(actions, old_actions)}

    def _each_day_once(self, ours: dict[str, str], old: dict[str, str]) -> str:
        """An account's day comes whole from the first report of `ours` that has stored it, else from the old table."""
        reports, parts = list(ours), []
        for position, rows in enumerate(ours.values()):
            parts.append(
                self._sql("other_days", rows=rows, stored_days=self._stored_days(reports[:position]))
                if position
                else rows
            )
        if theirs := self._from_first_dataset(old, _ACCOUNT_DAY):
            rows = self._sql("not_after_ours", rows=theirs, stored_days=self._stored_days(reports))
            parts.append(self._sql("other_days", rows=rows, stored_days=self._stored_days(reports)))
        return UNION_ALL.join(parts)

    def _from_first_dataset(self, old: dict[str, str], key: Sequence[str]) -> str | None:
        if len(old) < 2:
            return next(iter(old.values()), None)
        numbered = (f"SELECT *, {number} AS _dataset FROM ({rows}) AS s" for number, rows in enumerate(old.values()))
        return self._sql("first_dataset", numbered=UNION_ALL.join(numbered), key=column_list(key))

    def _old_rows(
        self, table: str, columns: Columns, needed: Sequence[str], *, required: bool = False
    ) -> dict[str, str]:
        """By the name of each old dataset that has the table."""
        rows = {}
        for old in self.old:
            if required or old.has(table):
                rows[old.dataset.name] = self._in_our_shape(old, table, columns, needed)
            else:
                log.warning("There is no table %s.%s, so that view has no rows from there", old.dataset.name, table)
        return rows

    def _in_our_shape(self, old: PeerTables, table: str, columns: Columns, needed: Sequence[str]) -> str:
        """Fivetran's table with the columns and types of our view. Which of them it has depends on its set-up."""
        types = old.columns(table, needed)

        def read(name: str) -> str:
            column = f"t.{quoted(name)}" if name in types else "NULL"
            return f"NULLIF(TO_JSON_STRING({column}), 'null')" if types.get(name) == "JSON" else column

        theirs = {name: (kind, read(name)) for name, (kind, _) in columns.items()}
        rows = f"SELECT {_typed(theirs)} FROM {old.dataset.name_of(table)} AS t"
        account = "id" if table == "account_history" else "account_id"
        return self._sql("not_purged", rows=rows, account=account) if account in columns else rows

    def _actions(self, report: Report, columns: Columns, value: str, rows: str) -> str:
        """One row of ours holds an action's count and its worth. Meta may give only one, and the other has no row."""
        values = column_list(_values(report, value), "t")
        return f"SELECT {_typed(columns)} FROM ({rows}) AS t WHERE COALESCE({values}) IS NOT NULL"

    def _sums(self, table: Table, key: list[str], summed: list[str], *more: str) -> str:
        sums = ", ".join([*(f"SUM(t.{name}) AS {name}" for name in summed), *more])
        name, keys = self.warehouse.name_of(table), column_list(key, "t")
        return f"SELECT {keys}, {sums}, MAX(t.loaded_at) AS loaded_at FROM {name} AS t GROUP BY {keys}"

    def _stored_days(self, families: Iterable[str]) -> str:
        return UNION_ALL.join(map(Ledger(self.warehouse).stored_days_sql, families))

    def _sql(self, name: str, **parts: str) -> str:
        return self.warehouse.sql(f"exports/fivetran/{name}", **parts).text


def _can_give(report: Report, breakdown: str) -> bool:
    is_split_so = report.period == "day" and report.breakdowns == (breakdown,) and not report.action_breakdowns
    return is_split_so and {"inline_link_clicks", "actions"} <= set(report.fields)


def _has_account_reach(report: Report) -> bool:
    return report.level == "account" and "reach" in report.fields


def _actions_of(report: Report) -> Table:
    return next(table for table in report.tables if table.holds == "actions")


def _values(report: Report, value: str) -> list[str]:
    return [value, *(f"{value}_{window}" for window in report.attribution_windows)]


def _typed(columns: Columns) -> str:
    return ",\n  ".join(f"CAST({sql} AS {kind}) AS {quoted(name)}" for name, (kind, sql) in columns.items())
