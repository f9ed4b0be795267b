"""What an entity is, and the tables that follow from its declaration."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from meta_ads_provider.families.family import KeyedFamily
from meta_ads_provider.families.tables import ACCOUNT_ID, BATCH_ID, CURRENCY, LOADED_AT, Column, ColumnType, Table

IN_USE = "-in-use"
"""Ends the batch id of a snapshot that has only the objects in use."""

ValueKind = Literal["text", "integer", "number", "flag", "budget", "cap", "instant", "json", "any"]
"""A `cap` is a budget whose zero means none. `any` is text, or JSON text if Meta gives a list or an object."""
_COLUMN_TYPES: dict[ValueKind, ColumnType] = {
    "text": "STRING",
    "integer": "INT64",
    "number": "FLOAT64",
    "flag": "BOOL",
    "budget": "NUMERIC",
    "cap": "NUMERIC",
    "instant": "TIMESTAMP",
    "json": "STRING",
    "any": "STRING",
}


@dataclass(frozen=True)
class Attribute:
    name: str
    description: str
    kind: ValueKind = "text"
    field: str = ""
    """Meta's name, where it is not ours; a dot reaches into an object."""
    derived_from: tuple[str, ...] | None = None
    """For a value that is not one field of Meta's, the fields that it is made from. The first is its main one."""
    is_extra: bool = False
    """Nothing depends on it, so a value that does not fit is left out and named, and fails no pull.

    NULL then means "not known". History makes no version for it, and fills in the first value that is read.
    """
    is_signed: bool = False
    """It may hold URLs whose host and signature change by themselves."""

    @property
    def fields(self) -> tuple[str, ...]:
        """The Graph fields that its value comes from."""
        return ((self.field or self.name).partition(".")[0],) if self.derived_from is None else self.derived_from


def signed_url(name: str, what: str) -> Attribute:
    return Attribute(name, f"{what} The URL is signed, and expires within days.", is_extra=True, is_signed=True)


REMOVED_AT = Attribute(
    "removed_at", "When Meta stopped listing it; NULL while it is listed.", "instant", derived_from=()
)
"""For objects that have no status to show a deletion. The pull sets it, and Meta is not asked for it."""


@dataclass(frozen=True)
class Entity(KeyedFamily):
    """Objects with an id. A pull lists them all, and the merge adds or updates them and deletes none."""

    name: str
    description: str
    edge: str
    """Below the account's path; empty for the account itself."""
    sdk_class: str
    """The class of Meta's SDK that lists its fields."""
    id_column: str
    attributes: tuple[Attribute, ...]
    parents: tuple[Entity, ...] = ()
    statuses: tuple[str, ...] = ()
    """Every `effective_status` but DELETED, which listings refuse."""
    page_size: int = 500
    counted: bool = True
    """Whether the edge is known to give a `total_count`."""
    tracked: tuple[str, ...] = ()
    """Columns whose changes are kept in `history`."""
    used_by: Entity | None = None
    """The entity whose objects name these by id.

    Their ids reveal objects that a listing left out. Between full listings, the daily run reads only those in use.
    """
    names_actions: str | None = None
    """The start of the action types that these objects give a name to.

    They then come along with every report that has actions. To spare the quota, they are listed only if the
    account's own figures have such an action.
    """
    chosen_by: Literal["entities"] | None = None
    id_separator: str | None = None
    """Set where Meta's id has the account's before this sign, and only the rest is the key."""
    added_fields: tuple[str, ...] = ()
    """Those of its fields that come from the config's `entity_fields`."""
    derive: Callable[[Mapping[str, Any]], Mapping[str, object]] | None = None
    """Computes, from one of Meta's objects, the values of the attributes that are `derived_from` its fields."""
    period = "snapshot"
    day_column = "snapshot_date"

    @property
    def pull_order(self) -> int:
        return 2 if self.chosen_by else 0

    @property
    def definition(self) -> str:
        """Tells apart pulls with different columns. A change turns no snapshot stale, as the next one replaces it."""
        return ",".join(self.added_fields)

    @property
    def fields(self) -> list[str]:
        named = (field for attribute in self.attributes for field in attribute.fields)
        return list(dict.fromkeys(["id", *(parent.id_column for parent in self.parents), *named]))

    @property
    def fields_by_column(self) -> dict[str, tuple[str, ...]]:
        """The Graph fields that each column's value comes from."""
        parents = {parent.id_column: (parent.id_column,) for parent in self.parents}
        return {**parents, **{attribute.name: attribute.fields for attribute in self.attributes}}

    @property
    def extra_fields(self) -> list[str]:
        """The Graph fields of extra columns, and those that other columns only fall back on."""
        main = {field for attribute in self.attributes if not attribute.is_extra for field in attribute.fields[:1]}
        return list(dict.fromkeys(field for a in self.attributes for field in a.fields if field not in main))

    @property
    def field_of_users(self) -> str:
        """The Graph field in which an object of `used_by` holds one of these."""
        assert self.used_by
        return next(a.fields[0] for a in self.used_by.attributes if a.name == self.id_column)

    @property
    def removal_columns(self) -> list[str]:
        """The columns that show that an object is deleted. The first one decides."""
        if REMOVED_AT in self.attributes:
            return [REMOVED_AT.name]
        own = {attribute.name for attribute in self.attributes if not attribute.is_extra}
        return [name for name in ("effective_status", "status") if name in own]

    @property
    def shown(self) -> list[str]:
        """The columns that dashboards show. A change to one of them invalidates the object's days."""
        return ["name", *(parent.id_column for parent in self.parents)]

    @cached_property
    def table(self) -> Table:
        ids = [Column(e.id_column, "STRING", f"Key of `{e.name}`.") for e in (*self.parents, self)]
        columns = (
            ACCOUNT_ID,
            *(column for column in ids if column.name != ACCOUNT_ID.name),
            *(Column(a.name, _COLUMN_TYPES[a.kind], a.description) for a in self.attributes),
            CURRENCY,
            Column("is_placeholder", "BOOL", "Meta names this id but will not show the object."),
            Column(
                "unread_fields",
                "STRING",
                "The fields that Meta would not give, and its words. They keep their last known value.",
            ),
            LOADED_AT,
        )
        key = tuple(dict.fromkeys(["account_id", self.id_column]))
        return Table(self.name, self.description, columns, key, cluster=("account_id",))

    @cached_property
    def history(self) -> Table | None:
        if not self.tracked:
            return None
        kept = {*self.table.key, *(parent.id_column for parent in self.parents), *self.tracked, CURRENCY.name}
        columns = (
            *(column for column in self.table.columns if column.name in kept),
            Column("valid_from", "TIMESTAMP", "When a pull first showed this version."),
            Column("valid_to", "TIMESTAMP", "When a pull first showed the next one; NULL for the current version."),
            Column("is_partial", "BOOL", "It began with unread fields, which take the first value that is read."),
        )
        about = f"Every version of `{self.name}` that a pull has shown. Never sum across versions."
        # The merge reads only the open versions, which this order keeps together.
        cluster = ("valid_to", "account_id")
        return Table(f"{self.name}_history", about, columns, (*self.table.key, "valid_from"), cluster=cluster)

    @property
    def tables(self) -> list[Table]:
        return [table for table in (self.table, self.history) if table]

    @cached_property
    def staged(self) -> Table:
        return self.table.staged(BATCH_ID, Column("pulled_at", "TIMESTAMP"), Column("snapshot_date", "DATE"))

    @property
    def staged_tables(self) -> list[Table]:
        return [self.staged]
