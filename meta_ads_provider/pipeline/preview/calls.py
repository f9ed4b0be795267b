"""About how many calls a daily run takes, if nothing fails and each account stays as large as it was last seen."""

from collections.abc import Mapping
from datetime import date

from meta_ads_provider.days import ranges
from meta_ads_provider.families.builtin import BASE_REPORT
from meta_ads_provider.families.control import CONVERSION_LAG
from meta_ads_provider.families.entity import Entity
from meta_ads_provider.families.family import Family
from meta_ads_provider.families.reports import Report
from meta_ads_provider.pipeline.extract.account import LONGEST_SCOPE_DAYS
from meta_ads_provider.pipeline.extract.pulls.creatives_in_use import USERS_ON_A_PAGE, count_pages
from meta_ads_provider.pipeline.extract.pulls.report import SYNC_ROWS
from meta_ads_provider.pipeline.extract.reading.sources import REPORT_PAGE_SIZE
from meta_ads_provider.staging.records import AccountWork, FamilyWork

CALLS_FOR_A_CONNECTION = 2
"""The token's check, and the listing of accounts."""
_CALLS_FOR_THE_FIGURES = 2
"""The control totals and the fingerprint, which are read once for the newest days and once for the older gaps."""
_CALLS_FOR_A_JOB = 3
"""One to submit it, and two to learn that it has finished."""


def estimate_calls(families: Mapping[str, Family], work: AccountWork, row_counts: Mapping[str, int]) -> int:
    """`row_counts` has the size of each family's newest stored day. It is empty for an account that is new."""
    reports = [own for name, own in work.families.items() if isinstance(families[name], Report)]
    calls = _CALLS_FOR_THE_FIGURES * (
        any(own.window or own.settling for own in reports) + any(own.healing for own in reports)
    )
    for name, own in work.families.items():
        if isinstance(family := families[name], Entity):
            calls += _calls_to_list(family, own, row_counts)
            continue
        for days in (own.window, [*own.healing, *own.settling]):
            calls += sum(
                _calls_to_pull(family, each.days, work, row_counts) for each in ranges(days, LONGEST_SCOPE_DAYS)
            )
    return calls


def _calls_to_list(entity: Entity, work: FamilyWork, row_counts: Mapping[str, int]) -> int:
    rows = row_counts.get(entity.name, 0)
    if not entity.edge or (entity.names_actions and not rows and not work.must_ask):
        return 0
    if work.full_listing and entity.used_by:
        through_users = count_pages(row_counts.get(entity.used_by.name, 0), USERS_ON_A_PAGE)
        return min(through_users, count_pages(work.full_listing.row_count, entity.page_size))
    return count_pages(rows, entity.page_size)


def _calls_to_pull(family: Family, days: list[date], work: AccountWork, row_counts: Mapping[str, int]) -> int:
    if not isinstance(family, Report):
        return 1
    if row_counts and not (work.last_spend and work.last_spend >= days[0] - CONVERSION_LAG):
        return 0  # The account's figures will show that it is dormant.
    objects = row_counts.get(family.parents[-1].name, 0) if family.parents else 1
    rows = row_counts.get(family.name, min(objects, row_counts.get(BASE_REPORT.name, objects)) * family.fanout)
    is_job = objects * len(days) * family.fanout > SYNC_ROWS
    return count_pages(rows * len(days), REPORT_PAGE_SIZE) + _CALLS_FOR_A_JOB * is_job
