"""What an account's pulls share."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from datetime import date
from typing import Any

from pydantic import BaseModel

from meta_ads_provider.config import MetaAdsConfig
from meta_ads_provider.days import DayRange
from meta_ads_provider.families.entity import Entity
from meta_ads_provider.families.family import DatedFamily
from meta_ads_provider.graph.accounts import Account
from meta_ads_provider.pipeline.extract.checks.totals import AccountFigures
from meta_ads_provider.pipeline.extract.parents import Parents
from meta_ads_provider.pipeline.extract.reader import Reader
from meta_ads_provider.pipeline.extract.reading.batch import Batch
from meta_ads_provider.pipeline.extract.rows.entities import EntityRows
from meta_ads_provider.problems import Problem
from meta_ads_provider.staging.records import AccountWork, DayResult, Manifest

DAY_NOT_OVER = Problem(message="the day is not over in the account's time zone")


class Listing(BaseModel):
    """The ids in a complete listing. It outlives the load, for a later try that needs only reports."""

    ids: set[str]
    unarchived: int
    references: dict[str, set[str]] = {}
    """The ids of other entities that its unarchived objects use, such as the ads' creatives, by entity."""
    all_references: dict[str, set[str]] = {}


@dataclass(frozen=True)
class PullContext:
    config: MetaAdsConfig
    work: AccountWork
    account: Account
    reader: Reader
    parents: Parents
    last_finished_day: date
    node: dict[str, Any]
    """The account as Meta described it."""
    listing_of: Callable[[Entity], Listing]
    """Waits for the entity's pull, and raises if that failed."""
    wait_for_children: Callable[[Entity], None]
    """Waits for the pulls whose rows name this entity's objects, whether they fail or not."""
    figures: Mapping[bool, Future[AccountFigures | None]]
    """The account's own figures, for the days that are healing and for the others. None if no report needs them."""
    must_ask: set[str]
    """Families to ask Meta for even if the account's figures show nothing for them."""

    def all_figures(self) -> list[AccountFigures]:
        return [figures for future in list(self.figures.values()) if (figures := future.result())]

    def covered(self, family: DatedFamily, day: date) -> DayRange:
        """The finished days of the period that begins on `day`."""
        return DayRange(day, min(family.period_end(day), self.last_finished_day))

    def entity_rows(self, entity: Entity, manifest: Manifest) -> EntityRows:
        return EntityRows(entity, self.account, manifest.pulled_at, self.work.snapshot_date, self.config.all_entities)


def listing_path(account_id: str, entity: Entity) -> str:
    return f"listings/{account_id}/{entity.name}.json"


def describe_unread(manifest: Manifest) -> str | None:
    if not manifest.unread:
        return None
    (first, why), *others = sorted(manifest.unread.items())
    return (
        f"Meta would not give all of {first}{f' and {len(others)} more' if others else ''} ({why}); see unread_fields"
    )


def joined_notes(*notes: object) -> str | None:
    """The note of a day, from those of the given ones that apply."""
    return "; ".join(str(note) for note in notes if note) or None


def snapshot_result(manifest: Manifest, day: date, batch_id: str, objects: int, *notes: object) -> DayResult:
    return DayResult(
        day=day,
        outcome="complete" if objects else "empty",
        note=joined_notes(*notes, describe_unread(manifest)),
        batch_id=batch_id,
        row_count=objects,
        is_final=True,
    )


def keep_batch(manifest: Manifest, batch: Batch, asked: list[str]) -> None:
    """Make a batch's rows part of the pull, and note the keys that were new or absent in it."""
    for table, paths in batch.files.items():
        manifest.files.setdefault(table, []).extend(paths)
    manifest.new_keys = sorted({*manifest.new_keys, *batch.new_keys})
    if batch.row_count and not manifest.absent_fields:
        manifest.absent_fields = sorted(set(asked) - batch.present_fields)
