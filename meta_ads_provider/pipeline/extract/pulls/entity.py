"""One snapshot of an entity collection."""

from contextlib import suppress
from datetime import date
from random import Random
from typing import Any

from meta_ads_provider.days import DayRange
from meta_ads_provider.errors import IncompleteError
from meta_ads_provider.families.entities import ENTITIES
from meta_ads_provider.families.entity import REMOVED_AT, Entity
from meta_ads_provider.pipeline.extract.narrowing.objects import NarrowingEntitySource
from meta_ads_provider.pipeline.extract.pulls.account_row import keep_account
from meta_ads_provider.pipeline.extract.pulls.context import (
    Listing,
    PullContext,
    keep_batch,
    listing_path,
    snapshot_result,
)
from meta_ads_provider.pipeline.extract.pulls.creatives_in_use import pull_in_use
from meta_ads_provider.pipeline.extract.reading.batch import Batch
from meta_ads_provider.problems import ProblemError
from meta_ads_provider.staging.records import DayResult, Manifest

MOST_UNLISTED_READS = 200
"""Of stored objects in one pull. Each read is a call, and the account's reports wait for them."""


def pull_entity(context: PullContext, manifest: Manifest, entity: Entity, days: list[date]) -> None:
    if not entity.edge:
        keep_account(context, manifest, entity)
    elif _is_ruled_out(context, entity):
        note = (
            f"not asked for, as the account's figures show no {entity.id_column.removesuffix('_id').replace('_', ' ')}"
        )
        manifest.days = [DayResult(day=day, outcome="empty", note=note, is_final=True) for day in days]
    else:
        _list(context, manifest, entity)


def _is_ruled_out(context: PullContext, entity: Entity) -> bool:
    """Whether the account's figures show that no action needs a name from this entity."""
    if not entity.names_actions or entity.name in context.must_ask:
        return False
    with suppress(ProblemError):  # If the figures failed, the reports say so.
        if (figures := context.all_figures()) and not any(each.fingerprints.problems for each in figures):
            return not any(
                kind.startswith(entity.names_actions) for each in figures for kind in each.fingerprints.action_types
            )
    return False


def _list(context: PullContext, manifest: Manifest, entity: Entity) -> None:
    must_show, must_hold = _ids_in_use(context, entity)
    if pull_in_use(context, manifest, entity, must_show | must_hold):
        return
    stored = set(context.work.families[entity.name].stored_ids.split())
    # Only the listing can show that an object without a status is removed, so a second one must confirm it.
    expected = stored if REMOVED_AT in entity.attributes else must_show
    batch, objects, note = _read_whole(context, manifest, entity, expected)
    # Earlier pulls may not have asked for an extra field, so its absence is no sign that it has stopped arriving.
    keep_batch(manifest, batch, [name for name in entity.fields if name not in entity.extra_fields])
    rows, ids = context.entity_rows(entity, manifest), {row[entity.id_column] for row in objects}
    manifest.unread |= {
        f"{entity.name} {row[entity.id_column]}": row["unread_fields"] for row in objects if row["unread_fields"]
    }
    missing = stored - ids
    unlisted = ((must_show | must_hold) - ids) | _to_read_now(missing, context.work.snapshot_date)
    read_by_id = []
    if unlisted:
        prefix = f"{manifest.account_id}{entity.id_separator}" if entity.id_separator else ""
        wanted: dict[str, dict[str, str]] = {prefix + id_: {} for id_ in unlisted}
        read_by_id = context.parents.stage(manifest, rows, batch.batch_id, wanted, {prefix + id_ for id_ in missing})
    listed = {parent.id_column: context.listing_of(parent).ids for parent in entity.parents}
    references = [
        {column: str(row[column]) for column in listed if row.get(column)}
        for row in (*objects, *read_by_id)
        if any(row.get(column) not in parents for column, parents in listed.items())
    ]
    context.parents.attach(manifest, rows, references, listed)

    live = [row for row in objects if row.get("effective_status") != "ARCHIVED"]
    listing = Listing(
        ids=ids,
        unarchived=len(live),
        references={used.name: {row[used.id_column] for row in live} - {None} for used in _used_by(entity)},
        all_references={used.name: {row[used.id_column] for row in objects} - {None} for used in _used_by(entity)},
    )
    context.reader.files.run.write(listing_path(manifest.account_id, entity), listing)
    notes = [
        note,
        unlisted and f"{len(unlisted)} that the listing left out were read by id",
        missing - unlisted and f"{len(missing - unlisted)} more that it left out keep their status until a later run",
    ]
    count = len(objects) + len(unlisted)
    manifest.days = [snapshot_result(manifest, context.work.snapshot_date, batch.batch_id, count, *notes)]


def _to_read_now(missing: set[str], day: date) -> set[str]:
    """The choice differs by day, so that objects which every listing skips cannot keep the others from being read."""
    return set(Random(day.toordinal()).sample(sorted(missing), min(len(missing), MOST_UNLISTED_READS)))


def _ids_in_use(context: PullContext, entity: Entity) -> tuple[set[str], set[str]]:
    """Those that live objects use, which are read on every pull, and the others in use that the warehouse lacks."""
    if entity.used_by and entity.used_by.name in context.work.families:
        with suppress(ProblemError):  # If that listing failed, its own manifest says so.
            users, is_stored = context.listing_of(entity.used_by), context.work.families[entity.name].used_before
            every = users.all_references.get(entity.name, set()) | is_stored.keys()
            lacking = {object_id for object_id in every if not is_stored.get(object_id)}
            return users.references.get(entity.name, set()), lacking
    return set(), set()


def _used_by(entity: Entity) -> list[Entity]:
    return [other for other in ENTITIES.values() if other.used_by and other.used_by.name == entity.name]


def _read_whole(
    context: PullContext, manifest: Manifest, entity: Entity, expected: set[str]
) -> tuple[Batch, list[dict[str, Any]], str | None]:
    """The listing, read a second time if the first has duplicates, disagrees with its count or lacks `expected` ids."""
    day = context.work.snapshot_date
    wanted = {"effective_status", "unread_fields", *(e.id_column for e in (*entity.parents, entity, *_used_by(entity)))}
    columns = [name for name in entity.table.names if name in wanted]
    earlier, short = None, []
    for batch_id in (f"{manifest.pull_id}-1", f"{manifest.pull_id}-2"):
        source = NarrowingEntitySource(context.reader.prober, context.entity_rows(entity, manifest), batch_id)
        batch = context.reader.read(source, batch_id, [DayRange(day, day)])
        manifest.raw_files += batch.raw_files
        batch.raise_if_failed()
        objects = list(context.reader.rows_of(batch, entity.name, columns))
        ids, counted = {row[entity.id_column] for row in objects}, batch.parts[0].total_count
        if len(ids) < len(objects):
            mismatch = f"{len(objects) - len(ids)} {entity.name} are listed twice"
        elif counted not in (None, len(ids)):
            mismatch = f"Meta counts {counted} {entity.name} but lists {len(ids)}"
            # Meta hides some objects from every listing, so the same result twice is accepted.
            if earlier == (ids, counted):
                return batch, objects, f"accepted after two identical listings: {mismatch}"
        elif expected <= ids:
            return batch, objects, None
        else:
            short.append((batch, objects))
        earlier = (ids, counted)
    if short:  # Meta's listings of creatives vary for no known reason. Those still lacking are then read by id.
        return *max(short, key=lambda listing: len(listing[1])), None
    raise IncompleteError(f"{mismatch}, also in a second listing")
