"""Which pull of an object counts: the newest, whichever DAG made it and whenever it is loaded."""

from collections.abc import Mapping
from datetime import datetime

from meta_ads_provider.families.entity import Entity
from meta_ads_provider.families.today import REFRESHED
from meta_ads_provider.ledger.queries import Ledger
from meta_ads_provider.pipeline.load.objects import StagedObjects
from meta_ads_provider.pipeline.provisional import ProvisionalDays
from meta_ads_provider.staging.records import Manifest
from meta_ads_provider.warehouse.base import Warehouse, quoted, same_key


def staged_objects(
    warehouse: Warehouse,
    entities: Mapping[str, Entity],
    staged: Mapping[str, str],
    accepted: Mapping[str, set[str]],
    pulls: list[Manifest],
    refreshes: Mapping[str, datetime],
    *,
    with_extra_fields: bool = True,
) -> list[StagedObjects]:
    """`accepted` has the batches that may be written, by entity. `with_extra_fields` says what the pulls asked for."""
    if not any(accepted.values()):
        return []
    snapshot_times = Ledger(warehouse).snapshot_times(accepted)
    overtaken = {
        batch
        for pull in pulls
        if pull.account_id in refreshes and (pull.refreshed_at or pull.pulled_at) < refreshes[pull.account_id]
        for batch in _batches_of(pull)
    }
    return [
        StagedObjects(
            warehouse,
            entities[name],
            _with_newer_values(warehouse, entities[name], staged[name], batches & overtaken, with_extra_fields),
            batches,
            batches & _current_batches(name, pulls, snapshot_times),
        )
        for name, batches in accepted.items()
        if batches
    ]


def _current_batches(name: str, pulls: list[Manifest], snapshot_times: Mapping[tuple[str, str], datetime]) -> set[str]:
    """Those that no stored snapshot of the entity is newer than."""
    return {
        batch
        for pull in pulls
        if pull.pulled_at >= snapshot_times.get((pull.account_id, name), pull.pulled_at)
        for batch in _batches_of(pull)
    }


def _batches_of(pull: Manifest) -> list[str]:
    return [batch for batch in (pull.parents_batch, *(result.batch_id for result in pull.days)) if batch]


def refresh_times(provisional: ProvisionalDays) -> dict[str, datetime]:
    """When a today run last refreshed each account's objects, even if it found no change."""
    stamps = [(row["refreshed_at"], row["account_id"]) for row in provisional.values() if row.get("refreshed_at")]
    return {account_id: moment for moment, account_id in sorted(stamps)}


def _with_newer_values(
    warehouse: Warehouse, entity: Entity, staged: str, overtaken: set[str], with_extra_fields: bool
) -> str:
    """Objects are also read one by one between snapshots. The open version of each says when it was pulled.

    `overtaken` has the batches that are older than a stored refresh, which may have changed nothing.
    """
    if not entity.history:
        return staged
    extras = {attribute.name for attribute in entity.attributes if attribute.is_extra}
    of_the_object = set(entity.table.names) - {*entity.table.key, "is_placeholder"}
    is_refreshed = "FALSE"
    if overtaken and entity.name in {each.name for each in REFRESHED}:
        # A refresh does not list archived and deleted objects, so it has no newer word on them.
        is_refreshed = (
            f"t._pulled_at IS NOT NULL AND s.batch_id IN ({', '.join(map(repr, sorted(overtaken)))}) "
            "AND COALESCE(s.effective_status, '') NOT IN ('ARCHIVED', 'DELETED')"
        )

    def value(name: str) -> str:
        pulled, stored = f"s.{quoted(name)}", f"t.{quoted(name)}"
        if name not in of_the_object:
            return pulled
        if name not in extras and name != "unread_fields":
            chosen = f"IF(t._pulled_at > s.pulled_at OR ({is_refreshed}), {stored}, {pulled})"
        # A today run does not ask for the extra fields, so they and their faults come from the other pull, however old.
        elif with_extra_fields:
            kept = f"COALESCE({stored}, {pulled})" if name in extras else stored
            chosen = f"IF(t._pulled_at > s.pulled_at AND NOT ({is_refreshed}), {kept}, {pulled})"
        else:
            chosen = f"COALESCE({stored}, {pulled})"
        return f"{chosen} AS {quoted(name)}"

    query = warehouse.sql(
        "pipeline/load/with_newer_values",
        columns=", ".join(map(value, entity.staged.names)),
        staged=staged,
        table=warehouse.name_of(entity.table),
        history=warehouse.name_of(entity.history),
        id=entity.id_column,
        same_key=same_key(entity.table.key),
    )
    return f"({query.text})"
