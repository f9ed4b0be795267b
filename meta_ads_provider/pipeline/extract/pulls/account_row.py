"""The snapshot of the account itself, which the listing of accounts has usually brought already."""

from functools import partial

from meta_ads_provider.days import DayRange
from meta_ads_provider.families.entity import Entity
from meta_ads_provider.pipeline.extract.narrowing.fields import Node, flagged, readable_part
from meta_ads_provider.pipeline.extract.pulls.context import PullContext, snapshot_result
from meta_ads_provider.staging.records import Manifest


def keep_account(context: PullContext, manifest: Manifest, entity: Entity) -> None:
    files, day = context.reader.files, context.work.snapshot_date
    batch_id, path = f"{manifest.pull_id}-1", f"act_{manifest.account_id}"
    lacking = [name for name in entity.extra_fields if name not in context.node]
    node = {**context.node, **_read_fields(context, path, lacking)} if lacking else context.node
    request = {"path": path, "params": {"fields": ",".join(entity.fields)}}
    page = context.reader.own_page(node, request)
    manifest.raw_files.append(files.write_raw(batch_id, entity.name, batch_id, DayRange(day, day), [page]))
    rows = context.entity_rows(entity, manifest).table(batch_id, [node])
    manifest.files[entity.name] = [files.write(batch_id, rows)]
    if unread := rows["unread_fields"][0].as_py():
        manifest.unread[f"{entity.name} {manifest.account_id}"] = unread
    manifest.days = [snapshot_result(manifest, day, batch_id, 1)]


def _read_fields(context: PullContext, path: str, fields: list[str]) -> Node:
    """Those that Meta gives, and a flag that names the others."""
    ask = partial(context.reader.prober.ask_by_id, path)
    whole = ask(["id", *fields])
    return flagged(*readable_part(ask, fields, []), whole.problem) if whole.problem else whole.nodes[0]
