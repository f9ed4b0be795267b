"""Staged rows that the merge reads through a query. Most runs have none."""

from collections.abc import Mapping

from meta_ads_provider.families.entity import Entity
from meta_ads_provider.families.family import Family
from meta_ads_provider.families.tables import BATCH_ID, Column, Table
from meta_ads_provider.staging.records import Manifest
from meta_ads_provider.warehouse.base import Warehouse, column_list, quoted, same_key


def adjusted_sources(
    warehouse: Warehouse, staged: Mapping[str, str], pulls: list[Manifest], families: Mapping[str, Family]
) -> dict[str, str]:
    """SQL to use in place of the staged tables' names, by table."""
    sources = {}
    for name in {name for pull in pulls if pull.unread for name in pull.files}:
        if isinstance(entity := families.get(name), Entity):
            sources[name] = _with_stored_values(warehouse, entity, staged[name])
    for family in {families[pull.family] for pull in pulls if pull.repeats_keys}:
        sources |= {table.name: _added_up(table, staged[table.name]) for table in family.tables if table.name in staged}
    return sources


def _with_stored_values(warehouse: Warehouse, entity: Entity, staged: str) -> str:
    """A field that Meta would not give keeps its stored value. The others are taken as they came, NULL too."""
    fields = entity.fields_by_column
    columns = [_stored_if_unread(quoted(name), fields.get(name, ())) for name in entity.staged.names]
    joined = f"{staged} AS s LEFT JOIN {warehouse.name_of(entity.table)} AS t ON {same_key(entity.table.key)}"
    return f"(SELECT {', '.join(columns)} FROM {joined})"


def _stored_if_unread(column: str, fields: tuple[str, ...]) -> str:
    if not fields:
        return f"s.{column}"
    return f"IF({is_unread('s', fields)}, COALESCE(s.{column}, t.{column}), s.{column}) AS {column}"


def is_unread(alias: str, fields: tuple[str, ...]) -> str:
    """SQL for whether Meta would not give one of these fields of the object.

    `note_unread` writes `unread_fields` as "first, second: Meta's words; third: other words". That text is the only
    record of the fields in stored rows, staged files and raw pages, those of 0.2.0 too, so it is read back here.
    """
    return f"REGEXP_CONTAINS({alias}.unread_fields, '(^|; )([a-z0-9_]+, )*({'|'.join(fields)})(, [a-z0-9_]+)*: ')"


def _added_up(table: Table, staged: str) -> str:
    key = [BATCH_ID.name, *table.key]
    values = ", ".join(
        f"{_total(table, column)} AS {quoted(column.name)}"
        for column in table.staged().columns
        if column.name not in key
    )
    return f"(SELECT {column_list(key)}, {values} FROM {staged} AS s GROUP BY {column_list(key)})"


def _total(table: Table, column: Column) -> str:
    """Counts of people and ratios do not add up, so they are NULL where two rows share a key."""
    name = f"s.{quoted(column.name)}"
    if column.type not in ("INT64", "NUMERIC", "FLOAT64"):
        return f"MIN({name})"
    if not column.adds_up:
        return f"IF(COUNT(*) = 1, MIN({name}), NULL)"
    total = f"CAST(SUM({name}) AS {column.type})"
    if table.ratio_fields:
        ratios = ", ".join(f"'{field}'" for field in table.ratio_fields)
        return f"IF(COUNT(*) > 1 AND MIN(s.field) IN ({ratios}), NULL, {total})"
    return total
