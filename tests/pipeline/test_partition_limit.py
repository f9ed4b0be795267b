"""A merge that would change more partitions than BigQuery allows a transaction is written in several."""

from dataclasses import replace

import pytest

from meta_ads_provider.errors import WarehouseError
from meta_ads_provider.families.activities import ACTIVITIES
from meta_ads_provider.families.builtin import BASE_REPORT, BUILTIN_REPORTS
from meta_ads_provider.families.entities import ENTITIES
from meta_ads_provider.families.family import LONGEST_RETENTION_MONTHS
from meta_ads_provider.pipeline.load import partition_limit
from meta_ads_provider.pipeline.load.partition_limit import pulls_by_transaction
from meta_ads_provider.staging.records import DayResult, Manifest
from meta_ads_provider.warehouse.duckdb import DuckDBWarehouse
from tests.support.pipeline import REPORT, START, ago

DAYS_AT_META = LONGEST_RETENTION_MONTHS * 31
BUILT_IN = {**BUILTIN_REPORTS, ACTIVITIES.name: ACTIVITIES, **ENTITIES}
WITH_CUSTOM = {**{f"custom_{n}": replace(BASE_REPORT, name=f"custom_{n}") for n in range(20)}, **BUILT_IN}
REPORTS = [REPORT, "ad_insights_country", "campaign_insights_daily"]


def pulls_of(names, days):
    """Two accounts, which lack different days."""
    results = [DayResult(day=ago(number), outcome="empty") for number in range(days)]
    return [
        Manifest(pull_id=f"{id_}-{name}", account_id=id_, family=name, definition="", pulled_at=START, days=own)
        for id_, own in (("101", results[::2]), ("102", results[1::2]))
        for name in names
    ]


@pytest.mark.parametrize(("families", "days"), [(BUILT_IN, DAYS_AT_META), (WITH_CUSTOM, 366), (WITH_CUSTOM, 0)])
def test_what_fits_is_one_transaction(families, days):
    pulls = pulls_of([*families, "dropped_from_the_config"], days)
    assert pulls_by_transaction(pulls, families) == [pulls]


@pytest.mark.parametrize("days", [700, DAYS_AT_META, 3653])
def test_no_transaction_passes_the_limit_and_each_family_is_in_one(days):
    pulls = pulls_of(WITH_CUSTOM, days)

    groups = pulls_by_transaction(pulls, WITH_CUSTOM)

    names = [{pull.family for pull in group} for group in groups]
    assert sorted(name for own in names for name in own) == sorted(WITH_CUSTOM)
    assert sum(map(len, groups)) == len(pulls)
    assert names[0] >= ENTITIES.keys()
    for own in names:
        tables = [table for name in own for table in WITH_CUSTOM[name].tables if table.partition]
        assert 2 * days * (len(tables) + len(["collection_ledger", "accepted_differences"])) <= 100_000


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_a_merge_in_several_transactions_stores_and_announces_everything(pipeline, monkeypatch, is_interrupted):
    monkeypatch.setattr(partition_limit, "MOST_PARTITION_CHANGES", 1)
    pipeline.configure(reports=REPORTS)
    account = pipeline.account()
    run = pipeline.start().plan().extract()
    if is_interrupted:
        write = DuckDBWarehouse.write

        def fail_the_second(warehouse, *statements, sequence=0):
            if sequence == 2:
                raise WarehouseError("the connection was lost")
            write(warehouse, *statements, sequence=sequence)

        with monkeypatch.context() as patch, pytest.raises(WarehouseError, match="was lost"):  # noqa: PT012
            patch.setattr(DuckDBWarehouse, "write", fail_the_second)
            run.load()
        stored = {name: bool(pipeline.table(name)) for name in REPORTS}
        assert stored == {name: "complete" in pipeline.statuses(family=name).values() for name in REPORTS}
        assert sum(stored.values()) == 1

    assert run.load().green

    assert pipeline.value("SELECT sequence FROM {ds}.warehouse_state") == len(REPORTS)
    spend = sum(row["spend"] for row in account.truth(ago(3), ago(1)))
    for name in REPORTS:
        assert sum(row["spend"] for row in pipeline.table(name)) == spend > 0
    assert {row["status"] for row in pipeline.table("collection_status")} <= {"complete", "empty"}
    assert len(pipeline.table("ads_history")) == len(account.ads)
    assert run.receipt.changes.families == sorted([*REPORTS, *ENTITIES])
    assert run.receipt.changes.invalidations == 3 * len(REPORTS) + len(ENTITIES)
