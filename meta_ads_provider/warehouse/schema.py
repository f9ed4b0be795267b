"""Bringing a warehouse to the current layout. Safe to repeat, and nothing is ever dropped."""

from collections.abc import Iterable

from meta_ads_provider.digests import digest
from meta_ads_provider.errors import ConfigError, PermanentWarehouseError
from meta_ads_provider.families.entities import ENTITIES
from meta_ads_provider.families.family import DatedFamily, Family
from meta_ads_provider.families.tables import Table
from meta_ads_provider.families.today import POSSIBLE_TODAY_TABLES, today_tables
from meta_ads_provider.warehouse.base import Row, Statement, Warehouse
from meta_ads_provider.warehouse.client_tables import CLIENT_TABLES
from meta_ads_provider.warehouse.ensure_table import ensure_table, refuse_foreign_table
from meta_ads_provider.warehouse.handoff_tables import HANDOFF
from meta_ads_provider.warehouse.migrations import latest_version, run_migrations
from meta_ads_provider.warehouse.monitor_tables import MONITORING
from meta_ads_provider.warehouse.pacing_tables import PACING_TABLES
from meta_ads_provider.warehouse.purges import Catalogue, read_state
from meta_ads_provider.warehouse.refused_changes import find_refused_changes, report_keys
from meta_ads_provider.warehouse.reporting_tables import REPORTING
from meta_ads_provider.warehouse.tables import BOOKKEEPING, PURGES, REPORT_KEYS, STATE, STATUS_RULES, VIEWS

_FIXED_TABLES = [*BOOKKEEPING, *HANDOFF, *REPORTING, *MONITORING, *CLIENT_TABLES, *PACING_TABLES]


def required_tables(families: Iterable[Family]) -> list[Table]:
    """The tables that every warehouse has, and those of these families."""
    by_name = {family.name: family for family in (*ENTITIES.values(), *families)}
    return [*_FIXED_TABLES, *(table for family in by_name.values() for table in family.tables)]


def all_tables(families: Iterable[Family]) -> list[Table]:
    """Those that are required, and the tables of provisional figures."""
    by_name = {family.name: family for family in families}
    return [*required_tables(by_name.values()), *today_tables(by_name)]


def ensure_schema(warehouse: Warehouse, families: Iterable[Family]) -> None:
    """The tables of a report whose new definition is refused stay as they are, and `warehouse.refused` says why."""
    families = list(families)
    _refuse_taken_names(families)
    existing = warehouse.existing_columns()
    if (warehouse.dataset, STATE.name) in existing:
        # Reading the state needs these two tables, and so does each write of a migration.
        for table in (STATE, PURGES):
            ensure_table(warehouse, table, existing)
            existing[warehouse.dataset, table.name] = set(table.names)
    state = read_state(warehouse, existing)
    version = _known_version(state)
    if version < latest_version():
        run_migrations(warehouse, version)
        existing = warehouse.existing_columns()
    judged_days = warehouse.sql(STATUS_RULES).text
    views = {name: warehouse.sql(file, judged_days=judged_days) for name, file in VIEWS.items()}
    stored_digest = state.get("layout_digest") if version == latest_version() else None
    if _layout_digest(families, views) != stored_digest:
        warehouse.refused |= find_refused_changes(warehouse, families, existing)
    # The stored digest leaves out a refused report, so every session judges that report again.
    families = [family for family in families if family.name not in warehouse.refused]
    layout = _layout_digest(families, views)
    current = layout == stored_digest

    for table in required_tables(families):
        ensure_table(warehouse, table, existing)
    _ensure_today_tables(warehouse, families, existing)
    for name, select in views.items():
        if not current or (warehouse.dataset, name) not in existing:
            warehouse.replace_view(name, select)
    if current:
        return
    rows = [{"table_name": name, "key_columns": key} for name, key in report_keys(families).items()]
    record = warehouse.sql("warehouse/record_layout").bind(version=latest_version(), digest=layout)
    warehouse.write(record, *([warehouse.upsert(REPORT_KEYS, rows)] if rows else []))


def inspect_schema(warehouse: Warehouse, families: Iterable[Family]) -> Catalogue:
    """Refuses what `ensure_schema` would, and changes nothing. Returns the columns that exist."""
    families, existing = list(families), warehouse.existing_columns()
    _refuse_taken_names(families)
    warehouse.refused |= find_refused_changes(warehouse, families, existing)
    for table in required_tables(family for family in families if family.name not in warehouse.refused):
        refuse_foreign_table(warehouse, table, existing)
    warehouse.stored_today_tables = _stored_today_tables(warehouse, existing)
    return existing


def is_ready_to_read(warehouse: Warehouse) -> bool:
    """For a session that may not create or migrate tables. False before the first run.

    The session learns which accounts are purged, as it does from `ensure_schema`.
    """
    existing = warehouse.existing_columns()
    if (warehouse.dataset, "collection_status") not in existing:
        return False
    has_columns = all(
        existing.get((warehouse.dataset, table.name), set()).issuperset(table.names)
        for table in BOOKKEEPING
        if not table.raw
    )
    if not has_columns or _known_version(read_state(warehouse, existing)) < latest_version():
        raise PermanentWarehouseError(
            "The warehouse has not been migrated to this release yet",
            remedy="run `meta-ads doctor` or any of the DAGs, which migrates it",
        )
    return True


def _layout_digest(families: list[Family], views: dict[str, Statement]) -> str:
    retention = sorted((family.name, family.retention_months) for family in families if isinstance(family, DatedFamily))
    return digest(repr([sorted(report_keys(families).items()), retention, views]))


def _ensure_today_tables(
    warehouse: Warehouse, families: list[Family], existing: dict[tuple[str, str], set[str]]
) -> None:
    """Only the today DAG needs them, so a table of the user's with one of their names holds back nothing else."""
    ours = {table.name for table in _stored_today_tables(warehouse, existing)}
    wanted = today_tables({family.name: family for family in families})
    if all(table.name in ours or (warehouse.dataset, table.name) not in existing for table in wanted):
        for table in wanted:
            ensure_table(warehouse, table, existing)
            ours.add(table.name)
    warehouse.stored_today_tables = [table for table in POSSIBLE_TODAY_TABLES if table.name in ours]


def _stored_today_tables(warehouse: Warehouse, existing: Catalogue) -> list[Table]:
    return [
        table
        for table in POSSIBLE_TODAY_TABLES
        if existing.get((warehouse.dataset, table.name), set()).issuperset(table.known_by)
    ]


def _known_version(state: Row) -> int:
    """A new warehouse, which has no state yet, gets the latest layout at once."""
    version: int = state.get("schema_version") or latest_version()
    if version > latest_version():
        raise PermanentWarehouseError(
            f"The warehouse has schema version {version} and this release knows {latest_version()}; "
            "upgrade airflow-provider-meta-ads"
        )
    return version


def _refuse_taken_names(families: list[Family]) -> None:
    ours = {*VIEWS, *(table.name for table in _FIXED_TABLES)}
    if taken := sorted(ours.intersection(table.name for family in families for table in family.tables)):
        raise ConfigError(f"reports: the name {taken[0]!r} is taken by a built-in table or view; choose another")
