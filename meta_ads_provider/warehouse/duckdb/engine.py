"""A session on DuckDB: one file, one process at a time."""

import re
import shutil
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Self

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout
from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

from meta_ads_provider.clock import Clock
from meta_ads_provider.config import DuckDBConfig
from meta_ads_provider.errors import PermanentWarehouseError, StagingError, WarehouseChangedError, WarehouseError
from meta_ads_provider.families.tables import Column, Table
from meta_ads_provider.warehouse.base import CONCURRENT_WRITE, Parameter, Row, Statement, Warehouse, quoted
from meta_ads_provider.warehouse.duckdb.dataset import DuckDBDataset
from meta_ads_provider.warehouse.duckdb.rewrite import Rewrite
from meta_ads_provider.warehouse.duckdb.transpile import to_duckdb
from meta_ads_provider.warehouse.tables import API_RESPONSES

OWN_LOCK_SECONDS = 1800
_MEMORY_PER_RAW_BYTE = 32
SPARE_ROW_GROUPS = 8
_ROW_GROUP_ROWS = 122_880
_DOWNLOADS_AT_ONCE = 8
_TYPES = {"STRING": "VARCHAR", "NUMERIC": "DECIMAL(38, 9)", "FLOAT64": "DOUBLE", "TIMESTAMP": "TIMESTAMPTZ"}

# DuckDB advises `sql` over `execute` to save a copy of the rows, but that plans each query twice, which costs more.
warnings.filterwarnings("ignore", "Arrow output on a DB-API result", module=__name__)


class DuckDBWarehouse(Warehouse):
    is_embedded = True

    def __init__(self, config: DuckDBConfig, path: Path, clock: Clock | None = None) -> None:
        super().__init__(config.dataset, config.raw_dataset)
        self._config = config
        self._path = path
        self._clock = clock or Clock()
        self._times_staged: Counter[str] = Counter()

    def __enter__(self) -> Self:
        if self._path.stem.lower() in (self.dataset.lower(), self.raw_dataset.lower()):
            raise PermanentWarehouseError(
                f"warehouse.path: DuckDB cannot tell the file {self._path.name} from the dataset of the same "
                "name; call the file warehouse.duckdb"
            )
        with ExitStack() as stack:
            try:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                stack.enter_context(FileLock(f"{self._path}.lock", timeout=OWN_LOCK_SECONDS))
            except Timeout:
                raise WarehouseError(f"Another task has held {self._path} for {OWN_LOCK_SECONDS} s") from None
            except OSError as error:
                raise PermanentWarehouseError(f"warehouse.path cannot be written: {error}") from error
            self._scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="meta_ads_")))
            self._connection = stack.enter_context(self._connect())
            self._connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            self._session = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._session.close()

    def _connect(self) -> duckdb.DuckDBPyConnection:
        """Our own tasks queue on the lock file; a person's SQL client does not, so wait for it here."""
        settings: dict[str, str | bool | int | float | list[str]] = {
            "autoinstall_known_extensions": False,
            # Keeps the file readable by the older DuckDB inside many SQL clients.
            "storage_compatibility_version": "v1.4.0",
            "memory_limit": f"{self._config.memory_limit_mb}MB",
            "threads": 2,
            "preserve_insertion_order": False,
            # A vacuum would join the row groups of raw pages, with gigabytes of them in memory. See `compact`.
            "max_vacuum_tasks": 0,
        }
        give_up_at = self._clock.after(self._config.lock_wait_seconds)
        while True:
            try:
                return duckdb.connect(self._path, config=settings)
            except duckdb.Error as error:
                if "Could not set lock" not in str(error):
                    raise PermanentWarehouseError(
                        f"{self._path} cannot be opened as DuckDB: {error}",
                        remedy="check `warehouse.path` and the file's permissions, or restore a copy",
                    ) from error
                if self._clock.now() >= give_up_at:
                    holder = re.search(r"held in (.*?\(PID \d+\))", str(error))
                    raise WarehouseError(
                        f"{self._path} is open in {holder[1] if holder else 'another program'}, and stayed so "
                        f"for {self._config.lock_wait_seconds:g} s",
                        remedy="close it there (read-only blocks us too)",
                    ) from None
            self._clock.sleep(0.25)

    def query(self, statement: Statement) -> list[Row]:
        rows: list[Row] = self.query_arrow(statement).to_pylist()
        return rows

    def query_arrow(self, statement: Statement) -> pa.Table:
        ((sql, params),) = _prepared(statement)
        with _translated_errors():
            result = self._connection.execute(sql, params)
            # DuckDB 1.4 has only the second name.
            fetch = getattr(result, "to_arrow_table", None) or getattr(result, "fetch_arrow_table")  # noqa: B009
            return fetch()

    def transact(self, statements: Sequence[Statement]) -> None:
        with _translated_errors():
            self._connection.begin()
            try:
                for statement in statements:
                    for sql, params in _prepared(statement):
                        self._connection.execute(sql, params)
            except BaseException:
                self._connection.rollback()
                raise
            self._connection.commit()

    def stage_files(self, table: Table, fs: AbstractFileSystem, paths: Sequence[str]) -> str:
        name = self._staged_name(table)
        local = list(paths)
        if not isinstance(fs, LocalFileSystem):
            local = [str(self._scratch / f"{name}_{n}.parquet") for n in range(len(paths))]
            with ThreadPoolExecutor(_DOWNLOADS_AT_ONCE) as pool:
                list(pool.map(partial(_download, fs), paths, local))
        files = ", ".join(_text(re.sub(r"([*?\[])", r"[\1]", path)) for path in local)
        with _translated_errors():
            self._connection.execute(
                f"CREATE TEMP VIEW {name} AS FROM read_parquet([{files}], hive_partitioning = false)"
            )
        return quoted(name)

    def stage_arrow(self, table: Table, rows: pa.Table) -> str:
        name = self._staged_name(table)
        self._connection.register(name, rows)
        return quoted(name)

    def _staged_name(self, table: Table) -> str:
        """Each table has its own numbers, so that a statement's text recurs and its translation can be reused."""
        self._times_staged[table.name] += 1
        return f"staged_{table.name}_{self._times_staged[table.name]}"

    def existing_columns(self) -> dict[tuple[str, str], set[str]]:
        with _translated_errors():
            found = self._connection.execute(
                "SELECT schema_name, table_name, list(column_name) FROM duckdb_columns() "
                "WHERE database_name = current_database() AND NOT internal GROUP BY ALL"
            ).fetchall()
        datasets = {name.lower(): name for name in (self.dataset, self.raw_dataset)}
        return {(datasets[ds.lower()], table): set(names) for ds, table, names in found if ds.lower() in datasets}

    def stored_tables(self) -> set[tuple[str, str]]:
        with _translated_errors():
            found = self._connection.execute(
                "SELECT schema_name, table_name FROM duckdb_tables() WHERE database_name = current_database()"
            ).fetchall()
        return {(ds, name) for ds in (self.dataset, self.raw_dataset) for at, name in found if at.lower() == ds.lower()}

    def create_table(self, table: Table) -> None:
        columns = ", ".join(map(_definition, table.columns))
        with _translated_errors():
            self._connection.execute(
                f'BEGIN; CREATE SCHEMA IF NOT EXISTS "{self.dataset_of(table)}"; '
                f"CREATE TABLE IF NOT EXISTS {self._own_name(table)} ({columns}); "
                f"COMMENT ON TABLE {self._own_name(table)} IS {_text(table.description)}; COMMIT"
            )

    def add_columns(self, table: Table, names: Sequence[str]) -> None:
        with _translated_errors():
            for column in table.columns:
                if column.name in names:
                    self._connection.execute(f"ALTER TABLE {self._own_name(table)} ADD {_definition(column)}")

    def replace_view(self, name: str, select: Statement) -> None:
        self.transact([Statement(f"CREATE OR REPLACE VIEW {self.name_of(name)} AS\n{select.text}")])

    def other_dataset(self, name: str) -> DuckDBDataset:
        return DuckDBDataset(self, name)

    def expire_raw(self, before: datetime) -> None:
        delete = f"DELETE FROM {self.name_of(API_RESPONSES)} WHERE ingestion_timestamp < @before"
        self.write(Statement(delete, {"before": before}))

    def compact(self, tables: Sequence[Table]) -> None:
        """Each session adds a row group. Rewrite a table once it has twice those that its rows need."""
        execute = self._connection.execute
        for name in (self._own_name(table) for table in tables if not table.raw):
            with _translated_errors():
                ((rows, last),) = execute(f"SELECT count(*), max(rowid) FROM {name}").fetchall()
                if not rows:
                    continue
                ((groups,),) = execute(
                    "SELECT count(DISTINCT row_group_id) FROM pragma_storage_info(?)", [name]
                ).fetchall()
                if groups > 2 * (rows // _ROW_GROUP_ROWS) + SPARE_ROW_GROUPS:
                    execute(f"BEGIN; INSERT INTO {name} FROM {name}; DELETE FROM {name} WHERE rowid <= {last}; COMMIT")

    def erase_deleted(self) -> None:
        with _translated_errors():
            Rewrite(self._connection, self._path, (self.raw_dataset, API_RESPONSES.name), self._raw_bytes_at_once).run()
        self._connection.close()
        # DuckDB spills rows to this folder, and a process that is killed leaves them there.
        with suppress(FileNotFoundError):
            shutil.rmtree(f"{self._path.resolve()}.tmp")

    @property
    def _raw_bytes_at_once(self) -> int:
        return self._config.memory_limit_mb * 2**20 // _MEMORY_PER_RAW_BYTE

    def raw_batches(self, fs: AbstractFileSystem, paths: Sequence[str]) -> list[list[str]]:
        """DuckDB counts its buffers in rows, and a page is a row of a megabyte."""
        batches: list[list[str]] = []
        room = 0
        for path in paths:
            if room <= 0:
                batches.append([])
                room = self._raw_bytes_at_once
            batches[-1].append(path)
            with fs.open(path, "rb") as file:
                room -= pq.read_metadata(file).row_group(0).total_byte_size
        return batches

    def _own_name(self, table: Table) -> str:
        return f'"{self.dataset_of(table)}"."{table.name}"'


def _download(fs: AbstractFileSystem, path: str, copy: str) -> None:
    try:
        fs.get_file(path, copy)
    except Exception as error:  # The clients of object stores have error trees of their own.
        raise StagingError(
            f"{path} cannot be copied to {copy} ({error}); check `staging`, and the space on this worker"
        ) from error


def _prepared(statement: Statement) -> list[tuple[str, dict[str, Parameter]]]:
    return [(sql, {name: statement.params[name] for name in names}) for sql, names in to_duckdb(statement.text)]


def _definition(column: Column) -> str:
    return f'"{column.name}" {_TYPES.get(column.type, column.type)}'


def _text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"


@contextmanager
def _translated_errors() -> Iterator[None]:
    try:
        yield
    except duckdb.OutOfMemoryException as error:
        raise WarehouseError("DuckDB needs more memory", remedy=f"raise warehouse.memory_limit_mb ({error})") from error
    except duckdb.Error as error:
        kind = WarehouseChangedError if CONCURRENT_WRITE in str(error) else WarehouseError
        raise kind(f"DuckDB: {error}") from error
