"""Objects that replayed rows name and the newest snapshot lacks, such as ads that were deleted since."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress

import pyarrow as pa

from meta_ads_provider.errors import IncompleteError
from meta_ads_provider.families.entity import Entity
from meta_ads_provider.graph.accounts import Account
from meta_ads_provider.pipeline.extract.rows.entities import EntityRows
from meta_ads_provider.warehouse.base import Row


def find_unlisted(
    entity: Entity, account: Account, batch_id: str, wanted: set[str], pages: Iterable[Row]
) -> Iterator[pa.Table]:
    """Each wanted object from the first page that has it, with any placeholder met on the way.

    The merge prefers a real object to its placeholder.
    """
    wanted = set(wanted)
    for page in pages:
        nodes = [node for node in json.loads(page["response_json"])["data"] if str(node.get("id")) in wanted]
        placeholders = [node for node in json.loads(page["request"]).get("placeholders", ()) if node["id"] in wanted]
        rows = EntityRows(entity, account, page["ingestion_timestamp"], page["report_date"])
        if nodes or placeholders:
            # Raw also holds the pages of listings that failed. An object that is never found fails its days.
            with suppress(IncompleteError):
                yield rows.table(batch_id, nodes, placeholders)
                wanted -= {str(node["id"]) for node in nodes}
        if not wanted:
            return
