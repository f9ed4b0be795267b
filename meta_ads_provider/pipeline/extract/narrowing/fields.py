"""Finds the fields for which Meta fails, so that an object's other fields can still be read.

The object then gets the key `UNREAD`, which holds the failing fields and Meta's words.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from meta_ads_provider.errors import MetaAdsError, StaleCursorError
from meta_ads_provider.graph.client import GraphClient
from meta_ads_provider.graph.replies import parse_object
from meta_ads_provider.pipeline.extract.narrowing.culprits import Culprits
from meta_ads_provider.pipeline.extract.narrowing.shared import NOT_ABOUT_THE_REQUEST, TRIES_OF_A_SUSPECT, halves
from meta_ads_provider.pipeline.extract.reading.resume import ResumeState
from meta_ads_provider.pipeline.extract.rows.entities import UNREAD, note_unread
from meta_ads_provider.problems import Problem

Node = dict[str, Any]


class Reply(BaseModel):
    """The objects that a request brought, or the problem that it met."""

    nodes: list[Node] = []
    after: str | None = None
    total_count: int | None = None
    problem: Problem | None = None


@dataclass(frozen=True)
class Prober:
    """Sends the requests of a search. Each reply is kept, so a search that waits for quota goes on where it was."""

    client: GraphClient
    resume: ResumeState
    culprits: Culprits
    require_time: Callable[[], None]

    def ask_once(self, key: str, request: Callable[[], Reply]) -> Reply:
        def ask() -> Reply:
            self.require_time()
            try:
                return request()
            except (*NOT_ABOUT_THE_REQUEST, StaleCursorError):
                raise
            except MetaAdsError as error:
                return Reply(problem=Problem.of(error))

        return self.resume.once(key, Reply, ask)

    def ask_by_id(self, path: str, fields: list[str]) -> Reply:
        def request() -> Reply:
            params = {"fields": ",".join(fields)}
            node = self.client.call(
                "GET", path, params, lambda body: parse_object(body, "id"), tries=TRIES_OF_A_SUSPECT
            )
            return Reply(nodes=[node])

        return self.ask_once(f"by_id:{path}:{fields}", request)


def failing_fields(answers: Callable[[list[str]], bool], groups: list[list[str]]) -> list[str]:
    """Halves each group that gets no answer, down to the fields that fail alone."""
    failing = []
    for names in groups:
        if names and not answers(names):
            failing += failing_fields(answers, halves(names)) if names[1:] else names
    return failing


def readable_part(ask: Callable[[list[str]], Reply], fields: list[str], suspects: list[str]) -> tuple[Node, list[str]]:
    """What can be read of one object whose request failed, and the fields that cannot. Each suspect is asked alone."""
    node = Node()

    def answers(names: list[str]) -> bool:
        nodes = ask(["id", *names]).nodes
        node.update(*nodes)
        return bool(nodes)

    others = [name for name in fields if name not in (*suspects, "id")]
    alone = [[name] for name in fields if name in suspects]
    unread = failing_fields(answers, [others, *alone] if alone else halves(others))
    return node, [name for name in fields if name in unread]


def suspects_for(object_id: str, known: dict[str, list[str]]) -> list[str]:
    """The fields that failed on this object before, or else a single one that failed on another."""
    return known.get(object_id) or next((fields for fields in known.values() if len(fields) == 1), [])


def flagged(node: Node, unread: list[str], problem: Problem) -> Node:
    """The object with its `unread` fields named under `UNREAD`."""
    # The trace id is left out, as it would make the row differ on every pull.
    why = problem.meta_words or problem.message
    return {**node, UNREAD: note_unread(node.get(UNREAD), unread, why)} if unread else node
