"""The queries of a comparison, for the figures that the other connector's tables have."""

from datetime import date
from typing import NamedTuple

from meta_ads_provider.days import DayRange
from meta_ads_provider.errors import ConfigError
from meta_ads_provider.exports.compare.request import ComparisonRequest
from meta_ads_provider.exports.peers import PeerTables
from meta_ads_provider.families.builtin import BASE_REPORT
from meta_ads_provider.families.conversions import Conversions
from meta_ads_provider.families.reports import ACTIONS, DELIVERY
from meta_ads_provider.ledger.queries import Ledger
from meta_ads_provider.warehouse.base import UNION_ALL, Parameter, Row, Statement, Warehouse, quoted

_BREAKDOWNS = ("age", "gender", "country", "region", "dma", "publisher_platform", "device_platform")


class Metric(NamedTuple):
    noun: str
    field: str
    """The field of Meta's that it comes from."""
    is_money: bool = False
    conversion: str | None = None


METRICS = {
    "spend": Metric("spend", "spend", is_money=True),
    "impressions": Metric("impression", "impressions"),
    "clicks": Metric("click", "clicks"),
    "link_clicks": Metric("link click", "inline_link_clicks"),
    "purchases": Metric("purchase", "actions", conversion="purchases"),
    "purchase_value": Metric("purchase value", "action_values", is_money=True, conversion="purchases"),
    "leads": Metric("lead", "actions", conversion="leads"),
    "lead_value": Metric("lead value", "action_values", is_money=True, conversion="leads"),
}


class ComparisonQueries:
    def __init__(self, warehouse: Warehouse, request: ComparisonRequest, conversions: Conversions) -> None:
        self._warehouse, self._request, self._conversions = warehouse, request, conversions
        sources = [self._source(dataset, table) for dataset, table in request.tables]
        fields = set.intersection(*(fields for _, fields, _ in sources))
        self.metrics = [name for name, metric in METRICS.items() if metric.field in fields]
        """Those that every one of the connector's tables has."""
        self._ads = UNION_ALL.join(ads for ads, _, _ in sources)
        self._action_tables = [
            self._sql("table_actions", list=name, table=table, ads=self._ads)
            for _, _, tables in sources
            for name, table in tables.items()
        ]
        lists = [] if request.peer.has_action_tables else ACTIONS
        self._actions = self._action_tables + [self._sql("listed_actions", list=name, ads=self._ads) for name in lists]
        self._our_actions = f"SELECT *, date_start AS day FROM {warehouse.name_of(BASE_REPORT.tables[1])}"

    def their_first_day(self) -> date:
        """An empty table has no first day, and lacks every one of ours."""
        first: date | None = self._query(f"SELECT MIN(a.day) AS day FROM ({self._ads}) AS a")[0]["day"]
        return first or date.min

    def days(self, period: DayRange, their_first: date) -> list[Row]:
        """A figure's column starts with its side: `our`, `their`, or the ledger's `pulled` and `control`."""
        figures = {f"{side}_{name}": f"{side[0]}.{name}" for side in ("our", "their") for name in self.metrics}
        figures |= {f"pulled_{name}": f"l.{name}" for name in DELIVERY}
        figures |= {f"control_{name}": f"l.control_{name}" for name in DELIVERY}
        pairs = [(f"o.{name}", f"t.{name}") for name in self.metrics] + [
            (f"o.{name}", f"l.{name}") for name in DELIVERY
        ]
        our_ads = (
            "SELECT *, date_start AS day, inline_link_clicks AS link_clicks, 0 AS doubled, 0 AS superseded "
            f"FROM {self._warehouse.name_of(BASE_REPORT.table)}"
        )
        query = self._sql(
            "match_days",
            ledger=Ledger(self._warehouse).control_totals_sql(),
            ours=self._sql("sum_days", ads=our_ads, actions=self._our_actions, **self._counts()),
            theirs=self._sql(
                "sum_days",
                ads=self._sql("counted_peer_ads", ads=self._ads),
                actions=self._their_actions,
                **self._counts(),
            ),
            any_differs=" OR ".join(f"ABS(COALESCE({a}, 0) - COALESCE({b}, 0)) >= 0.005" for a, b in pairs),
            figures=", ".join(f"{column} AS {name}" for name, column in figures.items()),
            sums=", ".join(f"COALESCE(SUM(CAST(m.{name} AS NUMERIC)), 0) AS {name}" for name in figures),
        )
        return self._query(query, since=period.first, until=period.last, their_first=their_first)

    def account_excesses(self) -> list[Row]:
        of_ads = self._counts("IF(is_of_ads, {}, NULL)")
        excesses = ", ".join(f"({count}) - ({of_ads[name]}) AS {name}" for name, count in self._counts().items())
        return self._query(self._sql("account_conversions", actions=self._our_actions, excesses=excesses))

    def unplaced_rows(self) -> list[Row]:
        rows = [f"SELECT 'ads' AS kind, account_id, day, ad_id, spend FROM ({self._ads}) AS a"]
        rows += [f"SELECT list, account_id, day, ad_id, NULL FROM ({table}) AS a" for table in self._action_tables]
        return self._query(self._sql("find_unplaced_rows", rows=UNION_ALL.join(rows)))

    @property
    def _their_actions(self) -> str:
        """In the shape of our table of actions."""
        if not self._actions:
            return f"{self._our_actions} WHERE FALSE"
        return (
            "SELECT *, IF(list = 'actions', amount, NULL) AS value, IF(list = 'actions', NULL, amount) AS action_value "
            f"FROM ({UNION_ALL.join(self._actions)}) AS entries"
        )

    def _counts(self, amount: str = "{}") -> dict[str, str]:
        return {
            name: self._conversions.sql(
                metric.conversion, amount.format("action_value" if metric.is_money else "value")
            )
            for name, metric in METRICS.items()
            if metric.conversion
        }

    def _source(self, dataset_name: str, table: str) -> tuple[str, set[str], dict[str, str]]:
        """The query of one table's ads, the fields that it has, and the tables of actions beside it."""
        peer, dataset = self._request.peer, self._warehouse.other_dataset(dataset_name)
        tables = PeerTables(peer, dataset)
        columns = tables.columns(table, peer.columns)
        synced = next((name for name in peer.sync_columns if name in columns), None)
        if peer.appends and not synced:
            tables.columns(table, peer.sync_columns[:1])
        if split_by := [name for name in _BREAKDOWNS if name in columns]:
            raise ConfigError(
                f"{dataset_name}.{table} is broken down by {', '.join(split_by)}",
                remedy=f"name the table that has one row for an ad and day, which {peer.name} calls {peer.table}",
            )
        action_tables = {}
        for name in ACTIONS:
            if peer.has_action_tables and tables.has(child := f"{table}_{name}"):
                tables.columns(child, ("ad_id", peer.day_column, "action_type", "value"))
                action_tables[name] = dataset.name_of(child)
        optional = {name: f"t.{name}" if name in columns else "NULL" for name in ("clicks", "inline_link_clicks")}
        optional |= {name: _json_text(name, columns.get(name)) for name in ACTIONS}
        day = quoted(peer.day_column)
        ads = self._sql(
            "peer_ads", table=dataset.name_of(table), day=day, synced=quoted(synced) if synced else day, **optional
        )
        return ads, {*columns, *action_tables}, action_tables

    def _sql(self, file: str, /, **parts: str) -> str:
        return self._warehouse.sql(f"exports/compare/{file}", **parts).text

    def _query(self, text: str, **more: Parameter) -> list[Row]:
        request = self._request
        params: dict[str, Parameter] = {
            "every_account": not request.account_ids,
            "accounts": request.account_ids,
            "since": request.days.first,
            "until": request.days.last,
            "first_requested": request.days.first,
            "last_requested": request.days.last,
            "family": BASE_REPORT.name,
            "appends": request.peer.appends,
            **self._conversions.parameters,
        }
        return self._warehouse.query(Statement(text, params | more))


def _json_text(column: str, engine_type: str | None) -> str:
    """Airbyte's destinations store a list as JSON or as its text."""
    if not engine_type:
        return "CAST(NULL AS STRING)"
    return f"t.{column}" if engine_type in ("STRING", "VARCHAR") else f"TO_JSON_STRING(t.{column})"
