"""The SQL that compares an entity's staged objects with the stored ones, and writes the ones that differ."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from meta_ads_provider.families.entity import Entity
from meta_ads_provider.families.tables import Table
from meta_ads_provider.pipeline.load.adjusted import is_unread
from meta_ads_provider.warehouse.base import Statement, Warehouse, column_list, quoted, same_key

_SIGNATURE = '//[^/"]+[.]fbcdn[.]net|[?]([^"]*&)?oe=[0-9A-Fa-f]+[^"]*'
"""What changes by itself in a signed URL, alone or inside JSON: the host, and the query with its expiry."""
_MAY_REPLACE = "NOT s.is_placeholder AND (t.is_placeholder OR s._is_current)"
"""A late pull may only add objects, and a placeholder never replaces a real one."""


@dataclass(frozen=True)
class StagedObjects:
    """Objects of `accepted` batches are added; only `current` ones may change what is stored."""

    warehouse: Warehouse
    entity: Entity
    staged: str
    accepted: set[str]
    current: set[str]

    def audits(self) -> list[Statement]:
        """Queries for the names of the tables that `writes` would change, and whether consumers must hear of it."""
        audits = [self._sql("audit_objects", table_name=self.entity.name, **self._comparison)]
        if history := self.entity.history:
            audits.append(self._sql("audit_versions", table_name=history.name, steps=self._steps(history)))
            audits.append(self._first_values("audit_first_values", history, name=self._first_values_name))
        return audits

    def invalidated(self) -> Statement:
        """A query for the accounts and days to invalidate. It finds none once the objects are written."""
        return self._sql("invalidated_objects", table_name=self.entity.name, **self._comparison)

    def writes(self, changed_tables: Collection[str]) -> list[Statement]:
        history, writes = self.entity.history, []
        # This comes first, as it reads the stored `unread_fields`, which the upsert replaces.
        if history and self._first_values_name in changed_tables:
            writes.append(self._first_values("fill_first_values", history))
        if self.entity.name in changed_tables:
            writes.append(self._upsert())
        if history and history.name in changed_tables:
            writes.append(self._extend(history))
        return writes

    @property
    def _first_values_name(self) -> str:
        """Stands among the changed tables when old versions must be filled in. That reads all history, and is rare."""
        return f"first values of {self.entity.name}"

    def _first_values(self, file: str, history: Table, **fragments: str) -> Statement:
        is_first = {
            quoted(name): f"t.{quoted(name)} IS NULL AND s.{quoted(name)} IS NOT NULL AND {is_unread('t', fields)}"
            for name, fields in self.entity.fields_by_column.items()
            if name in history.names
        }
        return self._sql(
            file,
            table=self.warehouse.name_of(self.entity.table),
            history=self.warehouse.name_of(history),
            key=column_list(self.entity.table.key, "s"),
            has_first_value=" OR ".join(is_first.values()),
            first_values=", ".join(f"IF({condition}, s.{c}, NULL) AS {c}" for c, condition in is_first.items()),
            fills=", ".join(f"{c} = COALESCE(t.{c}, s.{c})" for c in is_first),
            **fragments,
        )

    def _upsert(self) -> Statement:
        table = self.entity.table
        columns = table.staged().names
        return self._sql(
            "merge_entities",
            assignments=", ".join(f"{quoted(name)} = s.{quoted(name)}" for name in columns if name not in table.key),
            is_edited=_differs(columns, signed={a.name for a in self.entity.attributes if a.is_signed}),
            columns=column_list(columns),
            staged_columns=column_list(columns, "s"),
            **self._comparison,
        )

    def _extend(self, history: Table) -> Statement:
        columns = [name for name in history.names if name in self.entity.table.names]
        return self._sql(
            "merge_history",
            history=self.warehouse.name_of(history),
            steps=self._steps(history),
            fills="".join(f", {c} = IF(s._step = 'fill', COALESCE(t.{c}, s.{c}), t.{c})" for c in self._tracked_extras),
            columns=column_list(columns),
            staged_columns=column_list(columns, "s"),
        )

    def _steps(self, history: Table) -> str:
        extras = self._tracked_extras
        always_known = [name for name in self.entity.tracked if quoted(name) not in extras]
        return self._sql(
            "version_steps",
            history=self.warehouse.name_of(history),
            key=column_list(self.entity.table.key, "s"),
            differs=" OR ".join([_differs(always_known), *(f"s.{name} != t.{name}" for name in extras)]),
            has_first_value=" OR ".join(f"t.{name} IS NULL AND s.{name} IS NOT NULL" for name in extras) or "FALSE",
        ).text

    @property
    def _tracked_extras(self) -> list[str]:
        return [quoted(a.name) for a in self.entity.attributes if a.is_extra and a.name in self.entity.tracked]

    @cached_property
    def _comparison(self) -> dict[str, str]:
        return {
            "table": self.warehouse.name_of(self.entity.table),
            "may_replace": _MAY_REPLACE,
            "differs": _differs(self.entity.table.staged().names),
            "shown_differs": _differs(self.entity.shown),
        }

    def _sql(self, file: str, /, **fragments: str) -> Statement:
        sql, name, key = self.warehouse.sql, self.entity.name, self.entity.table.key
        newest = sql("pipeline/load/newest_objects", family=name, staged=self.staged, key=column_list(key)).text
        text = sql(
            f"pipeline/load/{file}", newest=newest, id=self.entity.id_column, same_key=same_key(key), **fragments
        )
        return text.bind(**{f"accepted_{name}": sorted(self.accepted), f"current_{name}": sorted(self.current)})


def _differs(columns: Sequence[str], signed: Collection[str] = ()) -> str:
    def value(alias: str, name: str) -> str:
        column = f"{alias}.{quoted(name)}"
        return f"REGEXP_REPLACE({column}, '{_SIGNATURE}', '')" if name in signed else column

    return " OR ".join(f"{value('s', name)} IS DISTINCT FROM {value('t', name)}" for name in columns)
