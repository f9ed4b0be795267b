"""What the pipeline needs from an engine."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
from fsspec import AbstractFileSystem

from meta_ads_provider.families.arrow import arrow_schema
from meta_ads_provider.families.tables import Table
from meta_ads_provider.problems import Problem
from meta_ads_provider.warehouse.other_dataset import OtherDataset

Row = dict[str, Any]
Parameter = str | int | bool | float | Decimal | date | datetime | list[str] | list[date]
"""An empty list is taken for one of strings."""
UNION_ALL = "\nUNION ALL\n"
CONCURRENT_WRITE = "another writer committed first"
"""What our SQL raises through ERROR() in that case. An engine passes on nothing but this text."""


@dataclass(frozen=True)
class Statement:
    """GoogleSQL, which may be a script, and the values of its @parameters."""

    text: str
    params: Mapping[str, Parameter] = field(default_factory=dict)

    def bind(self, **params: Parameter) -> Statement:
        return Statement(self.text, {**self.params, **params})


class Warehouse(ABC):
    """A session: enter it, work, leave it. What was staged goes when it ends."""

    queries_at_once = 1

    is_embedded = False
    """Whether its queries run in this process, and so in our memory."""

    def __init__(self, dataset: str, raw_dataset: str) -> None:
        self.dataset = dataset
        self.raw_dataset = raw_dataset
        self.stored_today_tables: list[Table] = []
        """The tables of provisional figures that exist, even if the config has dropped one. `ensure_schema` sets it."""
        self.purged: frozenset[str] = frozenset()
        """The accounts that were purged when the session began. `stage_rows` leaves out their rows."""
        self.refused: dict[str, Problem] = {}
        """Why, for each report whose new definition does not fit its stored tables. `ensure_schema` adds to it."""

    @abstractmethod
    def __enter__(self) -> Self: ...

    @abstractmethod
    def __exit__(self, *exception: object) -> None: ...

    @abstractmethod
    def query(self, statement: Statement) -> list[Row]: ...

    def query_all(self, parts: Sequence[Statement]) -> list[Row]:
        """The rows of queries of one shape, in one job. With no query, no job is run."""
        return self.query(union(parts)) if parts else []

    def query_arrow(self, statement: Statement) -> pa.Table:
        """For a result that is too large to be handled row by row."""
        return pa.Table.from_pylist(self.query(statement))

    @abstractmethod
    def transact(self, statements: Sequence[Statement]) -> None:
        """All or nothing. May run more than once, so the statements must be safe to repeat."""

    @abstractmethod
    def stage_files(self, table: Table, fs: AbstractFileSystem, paths: Sequence[str]) -> str:
        """Make Parquet files of the shape `table` readable, and return their name in SQL."""

    @abstractmethod
    def stage_arrow(self, table: Table, rows: pa.Table) -> str:
        """The same for rows in memory."""

    @abstractmethod
    def existing_columns(self) -> dict[tuple[str, str], set[str]]:
        """Column names by (dataset, table or view), for our two datasets."""

    @abstractmethod
    def stored_tables(self) -> set[tuple[str, str]]:
        """Those of `existing_columns` that are tables, and not views."""

    @abstractmethod
    def create_table(self, table: Table) -> None:
        """Create it, and its dataset, unless they exist."""

    @abstractmethod
    def add_columns(self, table: Table, names: Sequence[str]) -> None: ...

    @abstractmethod
    def replace_view(self, name: str, select: Statement) -> None: ...

    @abstractmethod
    def other_dataset(self, name: str) -> OtherDataset:
        """A dataset beside our two, which need not exist. It can be used while this session lasts."""

    def lacks_partitions(self, table: Table) -> bool:
        """Whether the table exists without partitions, on an engine that has them."""
        return False

    def expire_raw(self, before: datetime) -> None:  # noqa: B027
        """For engines that do not expire partitions by themselves."""

    def compact(self, tables: Sequence[Table]) -> None:  # noqa: B027
        """For engines that do not reclaim the space of replaced rows by themselves."""

    def erase_deleted(self) -> None:  # noqa: B027
        """For engines that keep the bytes of deleted rows for good. It must be the last thing that a session does."""

    def raw_batches(self, fs: AbstractFileSystem, paths: Sequence[str]) -> list[list[str]]:
        """Staged files of raw pages, in groups that one transaction can load."""
        return [list(paths)]

    def qualified(self, dataset: str) -> str:
        return quoted(dataset)

    def dataset_of(self, table: Table) -> str:
        return self.raw_dataset if table.raw else self.dataset

    def name_of(self, table: Table | str) -> str:
        """The name in SQL. A bare name is that of a table or view in our main dataset."""
        if isinstance(table, str):
            return f"{self.qualified(self.dataset)}.{quoted(table)}"
        return f"{self.qualified(self.dataset_of(table))}.{quoted(table.name)}"

    def sql(self, name: str, /, **fragments: str) -> Statement:
        """The file `name` with its {placeholders} filled. These take identifiers and SQL, never values."""
        datasets = {"ds": self.qualified(self.dataset), "raw": self.qualified(self.raw_dataset)}
        return Statement(_template(name).format(**datasets, **fragments))

    def write(self, *statements: Statement, sequence: int = 0) -> None:
        """One transaction. It touches the state row first, so that two writers always conflict.

        It is refused if an account has been purged since the session began, as it may hold that account's rows.
        A merge gives its `sequence`, and is refused unless that is the next one.
        """
        # A merge has decided from what it read before this transaction, which must still be current.
        is_next = f"(SELECT MAX(sequence) FROM {self.qualified(self.dataset)}.warehouse_state) = @sequence - 1"
        advance = f", sequence = IF({is_next}, @sequence, ERROR('{CONCURRENT_WRITE}'))"
        lock = self.sql("warehouse/take_write_lock", advance_sequence=advance if sequence else "")
        self.transact([lock.bind(sequence=sequence, purged=" ".join(sorted(self.purged))), *statements])

    def side_by_side(self, reads: Sequence[Callable[[], Any]]) -> list[Any]:
        """The result of each. They overlap on an engine where a query is mostly waiting."""
        if self.queries_at_once == 1:
            return [read() for read in reads]
        with ThreadPoolExecutor(self.queries_at_once) as pool:
            return list(pool.map(lambda read: read(), reads))

    def last_merge(self) -> int:
        """The `sequence` of the newest merge."""
        sequence: int = self.query(self.sql("warehouse/read_state"))[0]["sequence"]
        return sequence

    def read_table(self, table: Table) -> list[Row]:
        return self.query(Statement(f"SELECT * FROM {self.name_of(table)}"))

    def stage_rows(self, table: Table, rows: Sequence[Mapping[str, Any]]) -> str:
        kept = [row for row in rows if row.get("account_id") not in self.purged]
        return self.stage_arrow(table, pa.Table.from_pylist(kept, schema=arrow_schema(table)))

    def upsert(self, table: Table, rows: Sequence[Mapping[str, Any]]) -> Statement:
        """The statement that replaces rows by the table's key, in which no column may be NULL."""
        return self.sql(
            "warehouse/upsert",
            table=self.name_of(table),
            staged=self.stage_rows(table, rows),
            columns=column_list(table.names),
            same_key=same_key(table.key),
        )


def union(parts: Sequence[Statement]) -> Statement:
    """The parts become one query, so a parameter must have the same value in all of them."""
    params = {name: value for part in parts for name, value in part.params.items()}
    return Statement(UNION_ALL.join(part.text for part in parts), params)


def same_key(key: Sequence[str]) -> str:
    """The condition that joins staged rows, `s`, to stored ones, `t`."""
    return " AND ".join(f"s.{name} = t.{name}" for name in map(quoted, key))


def quoted(name: str) -> str:
    return f"`{name}`"


def column_list(names: Sequence[str], alias: str = "") -> str:
    return ", ".join(f"{alias}.{quoted(name)}" if alias else quoted(name) for name in names)


@cache
def _template(name: str) -> str:
    package = Path(__file__).parents[1]
    # The wheel holds the files inside the package; a checkout has them beside it.
    folder = package / "sql" if (package / "sql").is_dir() else package.parent / "include" / "sql"
    return (folder / f"{name}.sql").read_text(encoding="utf-8")
