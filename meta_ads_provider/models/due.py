"""Which account-days must be rebuilt.

Each rebuild records the names, settings and rates that it used. Comparing those with today's is cheap, whereas reading
the built rows would cost more with every day of history.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from functools import cached_property

from meta_ads_provider.days import DAY, DayRange
from meta_ads_provider.families.builtin import BASE_REPORT
from meta_ads_provider.families.entities import ACCOUNTS
from meta_ads_provider.families.tables import ACCOUNT_ID, Column, Table
from meta_ads_provider.ledger.queries import Ledger
from meta_ads_provider.models.handoff import since_acknowledged
from meta_ads_provider.models.rates.applied import Pair, changed_rates, target_currencies
from meta_ads_provider.models.rebuild import AccountDay
from meta_ads_provider.models.settings import changed_settings, replace_settings, settings_digest
from meta_ads_provider.runtime import Runtime
from meta_ads_provider.warehouse.base import Row, Statement, Warehouse
from meta_ads_provider.warehouse.reporting_tables import APPLIED_RATES, BACKLOG, REPORTING_STATE

_RANGES = Table("ranges", "Ranges of days.", (ACCOUNT_ID, Column("first_day", "DATE"), Column("last_day", "DATE")))


class Due:
    """What is outdated now, or pending for `consumer` up to `through`."""

    def __init__(self, runtime: Runtime, warehouse: Warehouse, consumer: str, through: int) -> None:
        self._config, self._warehouse, self._today = runtime.config, warehouse, runtime.clock.now().date()
        self.marks: dict[str, str] = {row["name"]: row["mark"] for row in warehouse.read_table(REPORTING_STATE)}
        self._miscounted = [row for row in self._read("count_rows") if self.marks.get(row["name"]) != row["mark"]]
        pulled = Ledger(warehouse).pulled_days_sql(BASE_REPORT.name)
        self._lacking = self._read("lacking", pulled=pulled) if self._miscounted else []
        self._built = self._read("built_with")
        self._backlog = _account_days(warehouse.read_table(BACKLOG))
        self._invalidated = (
            warehouse.query(since_acknowledged(warehouse, "models/due/invalidated", consumer).bind(through=through))
            if through
            else []
        )

    @cached_property
    def days(self) -> set[AccountDay]:
        return _account_days(self._invalidated) | self._backlog | self._outdated

    @property
    def has_work(self) -> bool:
        return bool(self.days or self._rates or self._miscounted or self._settings)

    @cached_property
    def pairs(self) -> set[Pair]:
        """The currencies to convert from and to. An account that has no rows yet may have provisional ones."""
        if not self._config.reporting_currencies:
            return set()
        query = Statement(f"SELECT account_id, currency FROM {self._warehouse.name_of(ACCOUNTS.table)}")
        rows = (*self._built, *self._invalidated, *self._lacking, *self._warehouse.query(query))
        accounts = {(row["account_id"], row["currency"]) for row in rows}
        pairs = ((currency, target) for id_, currency in accounts for target in target_currencies(self._config, id_))
        return {(source, target) for source, target in pairs if source and source != target}

    @cached_property
    def first_day(self) -> date:
        """The oldest day that may need a rate. Two days ago is before today in every time zone."""
        waiting = self._backlog | _account_days([*self._invalidated, *self._lacking])
        return min([self._today - DAY * 2, *(row["first_day"] for row in self._built), *(day for _, day in waiting)])

    def record(self) -> list[Statement]:
        """The statements that store the new settings, rates and row counts, and put the outdated days in the backlog.

        They belong in one transaction: once the new values are stored, only the backlog says that those days are due.
        """
        new = [{"account_id": account_id, "day": day} for account_id, day in self._outdated - self._backlog]
        changes = ((BACKLOG, new), (APPLIED_RATES, self._rates), (REPORTING_STATE, self._miscounted))
        statements = [self._warehouse.upsert(table, rows) for table, rows in changes if rows]
        if self._settings:
            statements += replace_settings(self._warehouse, self._settings)
        if self._superseded:
            ranges = self._warehouse.stage_rows(_RANGES, self._superseded)
            statements.append(self._warehouse.sql("models/due/forget", ranges=ranges))
        return statements

    @cached_property
    def _outdated(self) -> set[AccountDay]:
        superseded = {(row["account_id"], day) for row in self._superseded for day in _range_of(row).days}
        return {*_account_days(self._lacking), *superseded, *self._at_an_old_rate()}

    @cached_property
    def _superseded(self) -> list[Row]:
        """The ranges that show an old name, or were built with other settings."""
        return [
            row
            for row in self._built
            if row["is_renamed"] or row["settings"] != settings_digest(self._config, row["account_id"])
        ]

    @cached_property
    def _settings(self) -> list[Row]:
        return changed_settings(self._config, self._warehouse)

    @cached_property
    def _rates(self) -> list[Row]:
        return changed_rates(self._config, self._warehouse, self.pairs, DayRange(self.first_day, self._today + DAY))

    def _at_an_old_rate(self) -> Iterator[AccountDay]:
        changed = defaultdict(list)
        for rate in self._rates:
            changed[rate["from_currency"], rate["to_currency"]].append(rate["day"])
        for row in self._built:
            targets = target_currencies(self._config, row["account_id"])
            days = (day for target in targets for day in changed[row["currency"], target])
            yield from ((row["account_id"], day) for day in days if _range_of(row).covers(day))

    def _read(self, file: str, **parts: str) -> list[Row]:
        return self._warehouse.query(self._warehouse.sql(f"models/due/{file}", **parts))


def _range_of(row: Row) -> DayRange:
    return DayRange(row["first_day"], row["last_day"])


def _account_days(rows: list[Row]) -> set[AccountDay]:
    return {(row["account_id"], row["day"]) for row in rows}
