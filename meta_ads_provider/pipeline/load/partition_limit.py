"""Which pulls one transaction of the merge can write. All of them, unless a run has years of very many reports."""

from collections.abc import Iterable, Mapping

from meta_ads_provider.families.family import Family
from meta_ads_provider.families.tables import Table
from meta_ads_provider.families.today import POSSIBLE_TODAY_TABLES
from meta_ads_provider.staging.records import Manifest
from meta_ads_provider.warehouse.tables import ACCEPTED_DIFFERENCES, LEDGER

MOST_PARTITION_CHANGES = 100_000
"""What BigQuery allows a transaction. DuckDB has no limit, but is written to in the same way."""
_CHANGES_FOR_A_DAY = 2
"""A day is deleted and then inserted, and we count each statement."""
_WRITTEN_WITH_ANY_FAMILY = (LEDGER, ACCEPTED_DIFFERENCES, *POSSIBLE_TODAY_TABLES)


def pulls_by_transaction(pulls: list[Manifest], families: Mapping[str, Family]) -> list[list[Manifest]]:
    """Groups that stay within the limit even if every pulled day changes in every table.

    The pulls of a family stay together, and in their order. A family that the config has dropped has no tables here.
    """
    days = len({result.day for pull in pulls for result in pull.days})
    room = MOST_PARTITION_CHANGES // (_CHANGES_FOR_A_DAY * max(days, 1)) - _partitioned(_WRITTEN_WITH_ANY_FAMILY)
    sizes = {name: _partitioned(family.tables) for name, family in families.items()}
    groups: list[set[str]] = [set()]
    taken = 0
    # Entities have no partitions, so their snapshots are recorded by the first transaction, which writes all objects.
    for size, name in sorted({(sizes.get(pull.family, 0), pull.family) for pull in pulls}):
        if taken and taken + size > room:
            groups.append(set())
            taken = 0
        groups[-1].add(name)
        taken += size
    return [[pull for pull in pulls if pull.family in group] for group in groups]


def _partitioned(tables: Iterable[Table]) -> int:
    return sum(bool(table.partition) for table in tables)
