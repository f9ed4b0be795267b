"""What to compare, as people type it for the command and the operator."""

import re
from dataclasses import dataclass
from datetime import date
from typing import Self

from meta_ads_provider.days import DayRange
from meta_ads_provider.errors import ConfigError
from meta_ads_provider.exports.peers import AIRBYTE, FIVETRAN, Peer
from meta_ads_provider.parsing import parse_account_ids, parse_day

_DATASET = r"(?:(?:[a-z0-9.-]+:)?[a-z][a-z0-9-]*\.)?\w{1,1024}"


@dataclass(frozen=True)
class ComparisonRequest:
    peer: Peer
    tables: list[tuple[str, str]]
    """Each dataset and table. Their rows are read as those of one table."""
    account_ids: list[str]
    since: date | None
    until: date | None

    @classmethod
    def parse(cls, fivetran: object, airbyte: object, account_ids: object, since: object, until: object) -> Self:
        if bool(fivetran) == bool(airbyte):
            raise ConfigError(
                "Name one connector: `fivetran` with its dataset, such as facebook_ads, or `airbyte` with its table, "
                "such as airbyte.ads_insights"
            )
        try:
            ids = parse_account_ids(account_ids)
            first, last = (parse_day(day) if day else None for day in (since, until))
        except ValueError as error:
            raise ConfigError(str(error)) from None
        if first and last and last < first:
            raise ConfigError(f"The last day, {last}, is before the first, {first}; swap them")
        given = fivetran or airbyte
        names = [
            name for each in (given if isinstance(given, list | tuple) else [given]) for name in str(each).split(",")
        ]
        peer = FIVETRAN if fivetran else AIRBYTE
        return cls(peer, list(dict.fromkeys(_table(peer, name) for name in names)), ids, first, last)

    @property
    def days(self) -> DayRange:
        return DayRange(self.since or date.min, self.until or date.max)

    @property
    def source(self) -> str:
        return ", ".join(map(".".join, self.tables))


def _table(peer: Peer, typed: str) -> tuple[str, str]:
    # Names are often pasted from SQL, with their quotes.
    name = re.sub("[`\"']", "", typed).strip()
    if peer is FIVETRAN:
        name = f"{name.removesuffix(f'.{FIVETRAN.table}')}.{FIVETRAN.table}"
    if not (match := re.fullmatch(rf"({_DATASET})\.([\w-]{{1,1024}})", name, re.ASCII)):
        wanted = (
            "a dataset, such as facebook_ads" if peer is FIVETRAN else "dataset.table, such as airbyte.ads_insights"
        )
        raise ConfigError(f"{peer.name.lower()}: write {wanted}, not {typed!r:.60}")
    return match[1], match[2]
