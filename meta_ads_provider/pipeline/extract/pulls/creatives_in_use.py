"""A snapshot of only the creatives that ads use, read through those ads.

It only saves calls. If anything goes wrong with it, the pull lists every creative instead.
"""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from math import ceil
from typing import Any, TypeGuard

from meta_ads_provider.days import DayRange
from meta_ads_provider.errors import MetaAdsError
from meta_ads_provider.families.entity import IN_USE, Entity
from meta_ads_provider.graph.client import GraphClient
from meta_ads_provider.graph.paging import Page
from meta_ads_provider.pipeline.extract.narrowing.shared import NOT_ABOUT_THE_REQUEST, TRIES_OF_A_SUSPECT
from meta_ads_provider.pipeline.extract.pulls.context import PullContext, keep_batch, snapshot_result
from meta_ads_provider.pipeline.extract.reading.sources import Campaigns, Converted, EntitySource
from meta_ads_provider.pipeline.extract.rows.entities import EntityRows, Node
from meta_ads_provider.staging.records import FullListing, Manifest

log = logging.getLogger(__name__)

USERS_ON_A_PAGE = 200


class InUseSource(EntitySource):
    """Asks for `ads?fields=creative{...}`."""

    smallest_page = USERS_ON_A_PAGE // 2

    def __init__(self, client: GraphClient, rows: EntityRows) -> None:
        super().__init__(client, rows)
        assert rows.entity.used_by
        self._users = rows.entity.used_by
        self.path = f"act_{rows.account.account_id}/{self._users.edge}"
        self.page_size = USERS_ON_A_PAGE

    def params(self, days: DayRange, campaigns: Campaigns = ()) -> dict[str, Any]:
        return {
            "fields": f"{self._entity.field_of_users}{{{','.join(self._entity.fields)}}}",
            "effective_status": list(self._users.statuses),
        }

    def fetch(self, path: str, params: Mapping[str, Any], tries: int) -> Page[Any]:
        return super().fetch(path, params, min(tries, TRIES_OF_A_SUSPECT))

    def convert(self, batch_id: str, pages: list[Page[Any]], days: DayRange) -> Converted:
        inner = [replace(page, rows=objects_inside(self._entity, page.rows)) for page in pages]
        return super().convert(batch_id, inner, days)


def objects_inside(entity: Entity, users: Iterable[Node]) -> list[Node]:
    """Each one once. A bare id is left out, since it would blank the stored values."""
    named = (user.get(entity.field_of_users) for user in users)
    return list({str(node["id"]): node for node in named if _has_id(node) and len(node) > 1}.values())


def pull_in_use(context: PullContext, manifest: Manifest, entity: Entity, needed: set[str]) -> bool:
    """False if every object must be listed after all. The `needed` ids are read even if no listed ad gives them."""
    work = context.work.families[entity.name]
    if not (work.full_listing and entity.used_by and entity.used_by.name in context.work.families):
        return False
    try:
        return _pull(context, manifest, entity, entity.used_by, work.full_listing, needed)
    except NOT_ABOUT_THE_REQUEST:
        raise
    except MetaAdsError as error:
        log.warning("Account %s: listing all %s, as those in use failed: %s", context.work.label, entity.name, error)
        return False


def _pull(
    context: PullContext, manifest: Manifest, entity: Entity, users: Entity, last: FullListing, needed: set[str]
) -> bool:
    reader, day, listed = context.reader, context.work.snapshot_date, context.listing_of(users)
    calls_to_list_all = count_pages(last.row_count, entity.page_size)
    has_culprit = reader.culprits.of(entity.name).keys() & listed.all_references.get(entity.name, set())
    if has_culprit or calls_to_list_all <= count_pages(len(listed.ids), USERS_ON_A_PAGE):
        return False
    rows = context.entity_rows(entity, manifest)
    batch = reader.read(InUseSource(reader.client, rows), manifest.pull_id + IN_USE, [DayRange(day, day)])
    manifest.raw_files += batch.raw_files
    batch.raise_if_failed()
    ids = {row[entity.id_column] for row in reader.rows_of(batch, entity.name, [entity.id_column])}
    lacking = (needed | _of_unlisted_users(context, entity, users)) - ids
    if len(lacking) > calls_to_list_all:
        return False
    if lacking:
        context.parents.stage(manifest, rows, batch.batch_id, {object_id: {} for object_id in lacking})
    keep_batch(manifest, batch, [])
    # A field that only unused objects have is not absent, so the full listings alone judge that.
    manifest.absent_fields = last.absent_fields
    notes = [
        f"only the {entity.name} that {users.name} use; all were last listed on {last.day}",
        f"{len(lacking)} were read by id" if lacking else None,
    ]
    manifest.days = [snapshot_result(manifest, day, batch.batch_id, len(ids) + len(lacking), *notes)]
    return True


def _of_unlisted_users(context: PullContext, entity: Entity, users: Entity) -> set[str]:
    """An ad that was made and deleted since the last run is in no listing, and only the reports name it."""
    context.wait_for_children(users)
    is_stored = context.work.families[entity.name].used_before
    named = (user.get(entity.field_of_users) for user in context.parents.read_so_far(users))
    return {str(node["id"]) for node in named if _has_id(node) and not is_stored.get(str(node["id"]))}


def _has_id(node: object) -> TypeGuard[Node]:
    return isinstance(node, dict) and node.get("id") is not None


def count_pages(objects: int, page_size: int) -> int:
    return max(ceil(objects / page_size), 1)
