"""Reads a page of objects in parts: first its ids, then any fields of any run of neighbouring objects."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from meta_ads_provider.families.entity import Entity
from meta_ads_provider.graph.client import TRIES
from meta_ads_provider.graph.paging import parse_page
from meta_ads_provider.pipeline.extract.narrowing.fields import Prober, Reply
from meta_ads_provider.pipeline.extract.narrowing.shared import TRIES_OF_A_SUSPECT
from meta_ads_provider.problems import Problem


class PageParts:
    """Collects what has been read of one page, whose objects are known by their position in it."""

    def __init__(self, prober: Prober, entity: Entity, path: str, params: Mapping[str, Any], key: str) -> None:
        self._prober, self._path, self._params, self._key = prober, path, params, key
        self._answers_by_id = bool(entity.statuses or entity.used_by)  # Campaigns, ad sets, ads and creatives do.
        self._costs: dict[object, int] = {}
        self._cursors: dict[int, str | None] = {}
        self.listed = Reply()
        """The page's objects. Each read adds its fields to them."""
        self.read_fields: dict[int, set[str]] = defaultdict(set)

    @property
    def calls(self) -> int:
        """What the reads have cost. A request that is made twice is sent, and counted, once."""
        return sum(self._costs.values())

    def list_objects(self, fields: list[str] | None) -> None:
        """Fill `listed` with these fields of every object, or with only the ids if that fails."""
        limit, after = self._params["limit"], self._params.get("after")
        if fields is not None and not (reply := self.ask(["id", *fields], limit, after)).problem:
            self.read_fields.update({at: set(fields) for at in range(len(reply.nodes))})
            self.listed = reply
        else:
            self.listed = self.ask(["id"], limit, after, TRIES)

    def read(self, positions: list[int], fields: list[str]) -> Reply:
        """Add these fields to the objects at these consecutive positions."""
        nodes, after = [self.listed.nodes[at] for at in positions], self._params.get("after")
        if len(nodes) == 1 and self._answers_by_id:
            object_id = str(nodes[0].get("id"))
            reply = self._counted((object_id, *fields), self._prober.ask_by_id(object_id, fields))
        else:
            if start := positions[0]:  # A listing of the ids that come before gives the cursor to start from.
                after = self._cursors.get(start) or self.ask(["id"], start, after).after
            reply = self.ask(fields, len(nodes), after)
        if reply.problem:
            return reply
        if [node.get("id") for node in reply.nodes] != [node.get("id") for node in nodes]:
            return Reply(problem=Problem(message="Meta answered with other objects than were asked for"))
        for at, node in zip(positions, reply.nodes, strict=True):
            self.listed.nodes[at].update(node)
            self.read_fields[at].update(fields)
        self._cursors[positions[-1] + 1] = reply.after
        return reply

    def ask(self, fields: list[str], limit: int, after: str | None = None, tries: int = TRIES_OF_A_SUSPECT) -> Reply:
        """One request to the listing, which adds nothing to `listed`."""

        def request() -> Reply:
            params = {**self._params, "fields": ",".join(fields), "limit": limit, "after": after}
            params = {name: value for name, value in params.items() if value is not None}
            page = self._prober.client.call("GET", self._path, params, parse_page, tries=tries)
            return Reply(nodes=page.rows, after=page.after, total_count=page.total_count)

        key = f"{self._key}{fields}:{limit}:{after}"
        return self._counted(key, self._prober.ask_once(key, request))

    def _counted(self, request: object, reply: Reply) -> Reply:
        self._costs[request] = TRIES_OF_A_SUSPECT if reply.problem and reply.problem.is_transient else 1
        return reply
