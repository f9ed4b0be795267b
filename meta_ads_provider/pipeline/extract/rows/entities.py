"""Meta's objects as typed rows."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

import pyarrow as pa

from meta_ads_provider.errors import IncompleteError
from meta_ads_provider.families.arrow import arrow_schema
from meta_ads_provider.families.entity import Attribute, Entity, ValueKind
from meta_ads_provider.families.money import smallest_unit
from meta_ads_provider.graph.accounts import Account

Node = Mapping[str, Any]
UNREAD = "_unread"
"""Our own key in an object, for the fields that Meta would not give and its words."""
_LARGEST_NUMBER = 2**63 - 1
_FIRST_REAL_MOMENT = datetime(1970, 1, 2, tzinfo=UTC)
"""Meta writes a moment around the Unix epoch where it means none."""


def note_unread(earlier: str | None, fields: Iterable[str], why: str) -> str:
    """An object's `unread_fields`, with these added. The form is stored, and `is_unread` reads it in the merge."""
    return "; ".join(filter(None, [earlier, f"{', '.join(dict.fromkeys(fields))}: {why}"]))


@dataclass(frozen=True)
class EntityRows:
    entity: Entity
    account: Account
    pulled_at: datetime
    snapshot_date: date
    declared: Mapping[str, Entity] = field(default_factory=dict)
    """Every entity as the config has it, which may be with more fields than its children know of."""

    def of(self, entity: Entity) -> "EntityRows":
        return replace(self, entity=self.declared[entity.name])

    def table(self, batch_id: str, nodes: Iterable[Node], placeholders: Iterable[Node] = ()) -> pa.Table:
        common = {
            "account_id": self.account.account_id,
            "currency": self.account.currency,
            "batch_id": batch_id,
            "pulled_at": self.pulled_at,
            "snapshot_date": self.snapshot_date,
        }
        rows = [
            {**self._row(node), **common, "is_placeholder": is_placeholder}
            for group, is_placeholder in ((nodes, False), (placeholders, True))
            for node in group
        ]
        return pa.Table.from_pylist(rows, schema=arrow_schema(self.entity.staged))

    def _row(self, node: Node) -> dict[str, Any]:
        row: dict[str, Any] = {self.entity.id_column: self._id(node, "id"), "unread_fields": node.get(UNREAD)}
        for column in (parent.id_column for parent in self.entity.parents):
            row[column] = None if UNREAD in node and column not in node else self._id(node, column)
        if self.entity.derive:
            node = {**node, **self.entity.derive(node)}
        misfits = []
        for attribute in self.entity.attributes:
            try:
                row[attribute.name] = self._value(attribute, node)
            except (ValueError, TypeError, ArithmeticError, AttributeError, OSError):
                misfits.append(attribute.fields[0])
        if misfits:
            row["unread_fields"] = note_unread(row["unread_fields"], misfits, "Meta's value does not fit the column")
        return row

    def _id(self, node: Node, name: str) -> str:
        text = str(node.get(name))
        if self.entity.id_separator:
            text = text.rpartition(self.entity.id_separator)[2]
        if not text.removeprefix("act_").isalnum() or node.get(name) is None:
            raise IncompleteError(
                f"the field {name!r} of {self.entity.name} {node.get('id')} in account {self.account.account_id} "
                f"is not an id ({node.get(name)!r:.80}), which does not fit its column"
            )
        return text

    def _value(self, attribute: Attribute, node: Node) -> Any:
        value: Any = node
        for step in (attribute.field or attribute.name).split("."):
            value = None if value is None else value.get(step)
        return None if value is None else self._typed(attribute.kind, value)

    def _typed(self, kind: ValueKind, value: Any) -> Any:
        if kind == "text" and type(value) is str:  # Most values are, so this comes first.
            return value
        if kind == "json" or (kind == "any" and not isinstance(value, str)):
            return json.dumps(value, sort_keys=True)
        if isinstance(value, list | dict) or (kind == "flag" and not isinstance(value, bool)):
            raise TypeError
        match kind:
            case "text" | "any":
                return str(value)
            case "flag":
                return value
            case "number":
                return float(value)
            case "instant":
                is_seconds = str(value).isdecimal()
                moment = datetime.fromtimestamp(int(value), UTC) if is_seconds else datetime.fromisoformat(value)
                return moment if moment.timestamp() >= _FIRST_REAL_MOMENT.timestamp() else None
        if abs(number := int(str(value))) > _LARGEST_NUMBER:
            raise OverflowError
        if kind == "integer":
            return number
        return Decimal(number) * smallest_unit(self.account.currency) if number or kind == "budget" else None
