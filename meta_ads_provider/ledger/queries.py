"""How other packages read and write the ledger. Its SQL is in include/sql/ledger/."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any, cast

from meta_ads_provider.days import DayRange
from meta_ads_provider.families.tables import ACCOUNT_ID, Column, Table
from meta_ads_provider.ledger.decisions import Decision
from meta_ads_provider.ledger.rows import CoverageRow, DayTotals, DueRange, GapRow, LastActivity, PullShape
from meta_ads_provider.ledger.status import Days, Key, LedgerRow, Status
from meta_ads_provider.ledger.summary import Summary, day_bounds, days_to_recheck, joined, status_rules
from meta_ads_provider.warehouse.base import Parameter, Row, Statement, Warehouse, column_list
from meta_ads_provider.warehouse.tables import LEDGER, LEDGER_CHANGES

_CUTOFFS = Table(
    "cutoffs",
    "For each account and family, the days before which gaps and final pulls are looked for.",
    (ACCOUNT_ID, Column("family", "STRING"), Column("due_before", "DATE"), Column("settled_before", "DATE")),
)
_CHANGE_COLUMNS = (Column(name, "NUMERIC") for name in ("spend_before", "conversions_before", "conversions_after"))
_DECISIONS = replace(
    LEDGER.staged(Column("is_new", "BOOL"), Column("replaces", "BOOL"), *_CHANGE_COLUMNS), name="decisions"
)
_STATUS_COLUMNS = (
    *("account_id", "family", "report_date", "status", "reason", "is_final", "fingerprint", "batch_id", "pulled_at"),
    *("definition", "partial_through", "dag_id", "run_id", "failing_since"),
)
_ON_DAYS = "report_date BETWEEN @lo AND @hi AND report_date IN UNNEST(@days)"


@dataclass(frozen=True)
class Ledger:
    warehouse: Warehouse

    def summarise(self, now: datetime) -> None:
        """Keeps later reads cheap. They are right without it."""
        Summary.read(self.warehouse).write(now)

    def days(self, account_ids: Iterable[str], days: Iterable[date]) -> Days:
        """As `collection_status` judges them, against what is expected."""
        return _by_key(self._status(_STATUS_COLUMNS, set(account_ids), set(days)))

    def unavailable(self, account_ids: Iterable[str], days: Iterable[date]) -> set[Key]:
        """The account, family and day of everything on `days` that is waived or out of Meta's reach."""
        rows = self._status(LEDGER.key, set(account_ids), set(days), where=f"status = '{Status.UNAVAILABLE}'")
        return {(row["account_id"], row["family"], row["report_date"]) for row in rows}

    def totals(self, account_id: str, since: date, until: date) -> list[DayTotals]:
        rows = self._status(DayTotals.__annotations__, [account_id], DayRange(since, until).days)
        return cast(list[DayTotals], rows)

    def stored(self, account_ids: Iterable[str], days: Iterable[date]) -> Days:
        """As the last merge left them."""
        return _by_key(self.read("read_rows", accounts=sorted(set(account_ids)), **day_bounds(set(days))))

    def stored_days_of(self, account_id: str) -> Days:
        """The days of which a version is stored."""
        query = f"SELECT * FROM {self._table} WHERE account_id = @account AND pulled_at IS NOT NULL"
        return _by_key(self.warehouse.query(Statement(query, {"account": account_id})))

    def newest(
        self, account_ids: Iterable[str], families: Iterable[str], *, only_stored: bool
    ) -> dict[tuple[str, str], LedgerRow]:
        """The newest day that was tried, or of which a version is stored, by account and family."""
        chosen: dict[str, Parameter] = {"accounts": sorted(account_ids), "families": sorted(families)}
        rows = self._query_stored("newest_days", only_stored=only_stored, **chosen)
        keys = [(row["account_id"], row["family"], row["report_date"]) for row in rows]
        stored = self.stored((key[0] for key in keys), (key[2] for key in keys)) if keys else Days()
        return {key[:2]: stored[key] for key in keys if key in stored}

    def snapshot_times(self, families: Iterable[str]) -> dict[tuple[str, str], datetime]:
        """When the newest stored snapshot was pulled, by account and family."""
        rows = self._query_stored("read_snapshot_times", families=list(families))
        return {(row["account_id"], row["family"]): row["pulled_at"] for row in rows}

    def coverage(self) -> list[CoverageRow]:
        """Runs of consecutive days with one status and reason, in order."""
        return cast(list[CoverageRow], self._runs(self._over_ranges("read_coverage"), "status", "reason"))

    def gaps(self, stuck_before: datetime, *, heals: bool) -> list[GapRow]:
        """The runs of `coverage` that are gaps, parted by whether they have waited too long."""
        query = self._over_ranges("gap_ranges").bind(before=stuck_before, before_day=stuck_before.date(), heals=heals)
        return cast(list[GapRow], self._runs(query, "status", "reason", "is_stuck"))

    def count_older_gaps(self, daily_days: int) -> int:
        return int(self.warehouse.query(self._over_ranges("count_older_gaps").bind(daily_days=daily_days))[0]["days"])

    def last_activity(self) -> dict[str, LastActivity]:
        rows = cast(list[LastActivity], self.warehouse.query(self._over_ranges("read_last_activity")))
        return {row["account_id"]: row for row in rows}

    def accounts_with_days_due(self, account_ids: Iterable[str]) -> set[str]:
        rows = self.warehouse.query(self._over_ranges("accounts_with_days_due").bind(accounts=list(account_ids)))
        return {row["account_id"] for row in rows}

    def older_days(
        self, cutoffs: list[dict[str, Any]], *, gaps: bool, **params: Parameter
    ) -> dict[tuple[str, str], list[DueRange]]:
        """The days that lack their final pull and, with `gaps`, the gaps, most urgent first."""
        query = self._over_ranges("read_older_days", cutoffs=self.warehouse.stage_rows(_CUTOFFS, cutoffs))
        statuses = [status.value for status in Status if gaps and status.is_gap]
        due: dict[tuple[str, str], list[DueRange]] = defaultdict(list)
        for row in self.warehouse.query(query.bind(statuses=statuses, **params)):
            days = DayRange(row["first_day"], row["last_day"])
            due[row["account_id"], row["family"]].append(DueRange(days, row["is_gap"]))
        return due

    def changed_days(self, since: datetime) -> dict[str, set[date]]:
        """By family, as far back as changes are kept."""
        days: dict[str, set[date]] = defaultdict(set)
        changes = self.warehouse.name_of(LEDGER_CHANGES)
        query = f"SELECT DISTINCT family, report_date FROM {changes} WHERE changed_at >= @since AND family IS NOT NULL"
        for row in self.warehouse.query(Statement(query, {"since": since})):
            days[row["family"]].add(row["report_date"])
        return days

    def todays_share(self, today: date) -> list[date]:
        """Today's share of all the days that were ever tried, for a check that covers a few of them each day."""
        stored = Summary.read(self.warehouse).stored()
        query = f"SELECT MIN(first_day) AS oldest, MAX(last_day) AS newest FROM ({stored.text}) AS stored"
        (row,) = self.warehouse.query(Statement(query, stored.params))
        return days_to_recheck(DayRange(row["oldest"], row["newest"]), today) if row["oldest"] else []

    def pull_shapes(self, since: date) -> list[PullShape]:
        return cast(list[PullShape], self.read("pull_shapes", since=since))

    def daily_figures(self, stored: Statement, families: list[str]) -> list[Row]:
        """`stored` gives the rows and spend that the tables store now. The ledger is read from its `since` on."""
        query = self.warehouse.sql("ledger/daily_figures", stored=stored.text)
        return self.warehouse.query(query.bind(families=families, **stored.params))

    def pulled_days_sql(self, family: str, *, on_days: bool = False) -> str:
        """For a model that checks itself against the ledger inside its own transaction.

        With `on_days` it reads only the days that the model binds with `day_bounds`.
        """
        condition = f"family = '{family}' AND {_ON_DAYS if on_days else 'TRUE'}"
        return f"SELECT account_id, report_date, row_count, spend, definition FROM {self._table} WHERE {condition}"

    def stored_days_sql(self, family: str) -> str:
        """For a view that must know of which days a version is stored, and when each was pulled."""
        condition = f"family = '{family}' AND pulled_at IS NOT NULL"
        return f"SELECT account_id, report_date, pulled_at FROM {self._table} WHERE {condition}"

    def statuses_sql(self, family: str) -> str:
        """For a view that shows the status of each day that a daily report expects or has stored."""
        return self.warehouse.sql(
            "ledger/status_of_report", family=family, judged_days=status_rules(self.warehouse)
        ).text

    def control_totals_sql(self) -> str:
        """For a comparison, which binds the family, the accounts and the days."""
        return self.warehouse.sql("ledger/read_control_totals").text

    def stage_decisions(self, decisions: Iterable[Decision]) -> str:
        return self.warehouse.stage_rows(_DECISIONS, [vars(decision) for decision in decisions])

    def record(self, staged_decisions: str, days: Collection[date] = ()) -> Statement:
        """The statement that writes them, with their invalidations. Given their `days`, BigQuery scans no others."""
        names = {"decisions": staged_decisions, "columns": column_list(LEDGER.names)}
        statement = self.warehouse.sql("ledger/record_days", on_days=_ON_DAYS if days else "TRUE", **names)
        return statement.bind(**day_bounds(days))

    def note_no_change(self) -> Statement:
        """For a write that takes a sequence and decides no day. The summary is trusted only if each one is noted."""
        changes = self.warehouse.name_of(LEDGER_CHANGES)
        return Statement(f"INSERT INTO {changes} (sequence, changed_at, rows_added) VALUES (@sequence, @now, 0)")

    def read(self, name: str, **params: Parameter) -> list[Row]:
        """The rows of include/sql/ledger/<name>.sql, for a query that needs neither the ranges nor a row type."""
        return self.warehouse.query(self.warehouse.sql(f"ledger/{name}").bind(**params))

    @property
    def _table(self) -> str:
        return self.warehouse.name_of(LEDGER)

    def _query_stored(self, name: str, **params: Parameter) -> list[Row]:
        stored = Summary.read(self.warehouse).stored()
        query = self.warehouse.sql(f"ledger/{name}", stored=stored.text)
        return self.warehouse.query(query.bind(**stored.params, **params))

    def _over_ranges(self, name: str, **fragments: str) -> Statement:
        judged = Summary.read(self.warehouse).judged()
        return self.warehouse.sql(f"ledger/{name}", judged=judged.text, **fragments).bind(**judged.params)

    def _runs(self, ranges: Statement, *alike: str) -> list[Row]:
        return self.warehouse.query(Statement(joined(self.warehouse, ranges.text, list(alike)), ranges.params))

    def _status(
        self, columns: Iterable[str], account_ids: Collection[str], days: Collection[date], where: str = "TRUE"
    ) -> list[Row]:
        if not account_ids or not days:
            return []
        stored = Summary.read(self.warehouse).stored()
        parts = {"stored": stored.text, "judged_days": status_rules(self.warehouse), "where": where}
        query = self.warehouse.sql("ledger/status_of_days", columns=column_list(list(columns)), **parts).bind(
            **stored.params
        )
        return self.warehouse.query(query.bind(accounts=sorted(account_ids), **day_bounds(days)))


def _by_key(rows: list[Row]) -> Days:
    return Days({(row["account_id"], row["family"], row["report_date"]): LedgerRow(**row) for row in rows})
