"""Reads by id the objects that a listing leaves out although rows name them or the warehouse stores them."""

import threading
from collections.abc import Collection, Mapping
from contextlib import suppress

from pydantic import BaseModel

from meta_ads_provider.days import DayRange
from meta_ads_provider.errors import MetaAdsError, PermanentError, TransientError
from meta_ads_provider.families.entities import HIERARCHY
from meta_ads_provider.families.entity import REMOVED_AT, Entity
from meta_ads_provider.graph.accounts import read_account_node
from meta_ads_provider.graph.batch import BATCH_SIZE, Answers, read_batch
from meta_ads_provider.pipeline.extract.narrowing.fields import Node, Reply, flagged, readable_part, suspects_for
from meta_ads_provider.pipeline.extract.narrowing.objects import CALLS_FOR_A_SEARCH
from meta_ads_provider.pipeline.extract.reader import Reader
from meta_ads_provider.pipeline.extract.rows.entities import UNREAD, EntityRows
from meta_ads_provider.problems import Problem
from meta_ads_provider.staging.records import Manifest

_NO_SUCH_OBJECT = (100, 33)
_OBJECTS_ON_A_RAW_PAGE = 1000


class _Answers(BaseModel):
    nodes: dict[str, Node] = {}
    problems: dict[str, Problem] = {}
    """The errors of objects that could not be read in a batch and have yet to be asked for alone."""
    placeholders: dict[str, Node] = {}
    failed_calls: int = 0


class Parents:
    """Shared by an account's pulls, so that each object is asked for once."""

    def __init__(self, reader: Reader, *, with_extra_fields: bool = True) -> None:
        self._reader, self._with_extra_fields = reader, with_extra_fields
        self._lock = threading.Lock()

    def read_together(self, references: list[dict[str, str]], listed: Mapping[str, set[str]]) -> None:
        """Read the unlisted objects of all levels in one batch, if they fit. `attach` reads any that this misses."""
        wanted = {
            id_: entity
            for entity in HIERARCHY
            for id_ in sorted({ids[entity.id_column] for ids in references} - listed[entity.id_column])
        }
        if len(wanted) > BATCH_SIZE or len({entity.name for entity in wanted.values()}) < 2:
            return
        with suppress(TransientError):
            answers = read_batch(self._reader.client, {id_: self._fields(entity) for id_, entity in wanted.items()})
            for entity in HIERARCHY:
                nodes = {id_: node for id_, node in answers.items() if wanted[id_] is entity and isinstance(node, dict)}
                self._reader.resume.put(f"by_id:{entity.name}", _Answers(nodes=nodes))

    def _fields(self, entity: Entity) -> list[str]:
        return [name for name in entity.fields if self._with_extra_fields or name not in entity.extra_fields]

    def attach(
        self, manifest: Manifest, rows: EntityRows, references: list[dict[str, str]], listed: Mapping[str, set[str]]
    ) -> None:
        """Stage, as part of the pull, every object in `references` that is not `listed`, and its ancestors."""
        references = list(references)
        for entity in reversed(HIERARCHY):
            column = entity.id_column
            if wanted := {
                ids[column]: ids for ids in references if ids.get(column) and ids[column] not in listed[column]
            }:
                manifest.parents_batch = f"{manifest.pull_id}-parents"
                nodes = self.stage(manifest, rows.of(entity), manifest.parents_batch, wanted)
                references += [
                    {p.id_column: str(node[p.id_column]) for p in entity.parents if p.id_column in node}
                    for node in nodes
                ]

    def stage(
        self,
        manifest: Manifest,
        rows: EntityRows,
        batch_id: str,
        wanted: Mapping[str, dict[str, str]],
        stored: Collection[str] = (),
    ) -> list[Node]:
        """Read these objects into the batch. `wanted` gives the parents that other rows name for each.

        A `stored` object that Meta says does not exist is staged as deleted. Audiences, images and videos have no
        status that shows a deletion, so a stored one is staged as removed even if Meta still gives it by id.
        """
        files, entity = self._reader.files, rows.entity
        answers = self._read(entity, sorted(wanted))
        parents = {
            id_: {p.id_column: ids[p.id_column] for p in entity.parents if ids.get(p.id_column)}
            for id_, ids in wanted.items()
        }
        unseen = {id_: node for id_, node in answers.placeholders.items() if id_ in wanted}
        gone = wanted if REMOVED_AT in entity.attributes else [id_ for id_ in unseen if UNREAD not in unseen[id_]]
        deleted = {id_: _deleted(rows, id_, answers.nodes.get(id_)) for id_ in gone if id_ in stored}
        found = answers.nodes | deleted
        nodes = [parents[id_] | found[id_] for id_ in sorted(wanted) if id_ in found]
        placeholders = [parents[id_] | unseen[id_] for id_ in sorted(unseen.keys() - deleted.keys())]
        name = f"{batch_id}-{entity.name}-by-id"
        pages = [
            self._reader.own_page(
                {"data": nodes[start : start + _OBJECTS_ON_A_RAW_PAGE]},
                {"read_by_id": True, "placeholders": [] if start else placeholders},
            )
            for start in range(0, max(len(nodes), 1), _OBJECTS_ON_A_RAW_PAGE)
        ]
        days = DayRange(rows.snapshot_date, rows.snapshot_date)
        manifest.raw_files.append(files.write_raw(name, entity.name, batch_id, days, pages))
        manifest.files.setdefault(entity.name, []).append(files.write(name, rows.table(batch_id, nodes, placeholders)))
        manifest.unread |= {
            f"{entity.name} {node['id']}": node[UNREAD] for node in (*nodes, *placeholders) if UNREAD in node
        }
        return nodes

    def read_so_far(self, entity: Entity) -> list[Node]:
        return list((self._reader.resume.get(f"by_id:{entity.name}", _Answers) or _Answers()).nodes.values())

    def _read(self, entity: Entity, ids: list[str]) -> _Answers:
        client, resume, key = self._reader.client, self._reader.resume, f"by_id:{entity.name}"
        with self._lock:
            known = resume.get(key, _Answers) or _Answers()
            asked = {*known.nodes, *known.problems, *known.placeholders}
            new = [id_ for id_ in ids if id_ not in asked]
            for start in range(0, len(new), BATCH_SIZE):
                answers = self._read_batch(entity, new[start : start + BATCH_SIZE])
                problems = {id_: Problem.of(each) for id_, each in answers.items() if isinstance(each, MetaAdsError)}
                if problems:
                    # This raises if the whole account has become unreadable, and then no object is to blame.
                    read_account_node(client, self._reader.files.account_id)
                known.nodes |= {id_: each for id_, each in answers.items() if isinstance(each, dict)}
                known.problems |= problems
                for object_id in answers.keys() - problems.keys():
                    self._reader.culprits.forget(entity.name, object_id)
                resume.put(key, known)
            # New culprits come first, then those tested longest ago, so that in time each is tested again.
            ranks = {object_id: rank for rank, object_id in enumerate(self._reader.culprits.of(entity.name))}
            for object_id in sorted(known.problems, key=lambda object_id: ranks.get(object_id, -1)):
                self._narrow(entity, object_id, known.problems.pop(object_id), known)
                resume.put(key, known)
        return known

    def _read_batch(self, entity: Entity, ids: list[str]) -> Answers:
        """One object can keep a whole batch from being answered. Each then has that error, and is asked for alone."""
        try:
            return read_batch(self._reader.client, dict.fromkeys(ids, self._fields(entity)))
        except TransientError as error:
            with suppress(PermanentError):  # This raises if single reads are down too, and then no object is to blame.
                self._reader.client.get(ids[0], {"fields": "id"})
            return dict.fromkeys(ids, error)

    def _narrow(self, entity: Entity, object_id: str, problem: Problem, known: _Answers) -> None:
        def ask(fields: list[str]) -> Reply:
            reply = self._reader.prober.ask_by_id(object_id, fields)
            known.failed_calls += bool(reply.problem)
            return reply if reply.nodes and str(reply.nodes[0]["id"]) == object_id else Reply(problem=reply.problem)

        may_search = known.failed_calls < CALLS_FOR_A_SEARCH
        if problem.is_transient and may_search:  # Another object of the batch may have caused the error.
            alone = ask(self._fields(entity))
            if alone.nodes:
                known.nodes[object_id] = alone.nodes[0]
                return
            problem = alone.problem or problem
        if (problem.code, problem.subcode) == _NO_SUCH_OBJECT:
            known.placeholders[object_id] = {"id": object_id}
            return
        if not may_search or not ask(["id"]).nodes:
            known.placeholders[object_id] = flagged({"id": object_id}, ["every field"], problem)
            return
        culprits = self._reader.culprits
        node, unread = readable_part(ask, self._fields(entity), suspects_for(object_id, culprits.of(entity.name)))
        if unread:
            culprits.remember(entity.name, object_id, unread)
        known.nodes[object_id] = flagged({"id": object_id, **node}, unread, problem)


def _deleted(rows: EntityRows, object_id: str, answer: Node | None) -> Node:
    """The object, marked as deleted. With no answer, its other fields are flagged, and keep their stored values."""
    marks = {
        name: rows.pulled_at.isoformat() if name == REMOVED_AT.name else "DELETED"
        for name in rows.entity.removal_columns
    }
    if answer:
        return answer | marks
    unread = [name for name in rows.entity.fields if name not in ("id", *marks)]
    return flagged({"id": object_id, **marks}, unread, Problem(message="Meta no longer lists or shows this object"))
