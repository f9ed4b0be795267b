"""What an earlier release stored opens whole, and the pipeline carries on from it."""

import json
from collections import Counter
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from meta_ads_provider.alerts.findings import Outcome
from meta_ads_provider.alerts.sender import Sender
from meta_ads_provider.errors import WarehouseError
from meta_ads_provider.health.doctor import diagnose
from meta_ads_provider.health.monitor import run_checks
from meta_ads_provider.health.overview import read_totals
from meta_ads_provider.ledger.read_coverage import read_coverage
from meta_ads_provider.warehouse.base import Statement
from meta_ads_provider.warehouse.schema import all_tables
from tests.pipeline.recovery.conftest import start_recovery
from tests.pipeline.today.conftest import provisional, run_today
from tests.release.stored import DATASET, RAW_DATASET, RELEASES, move_clock

ENTITIES = ["accounts", "campaigns", "adsets", "ads", "creatives", "custom_conversions"]
MOVED_BY_A_MIGRATION = {"warehouse_state": {"schema_version", "layout_digest", "writes"}}
MAY_GAIN_ROWS = {"report_keys"}
UNFILLED = {"_ecb_rates", "_reporting_backlog"}
FOLLOW_THE_REAL_DATE = {"budget_pacing", "campaign_budget_daily", "client_pacing"}


@pytest.fixture(scope="module", params=RELEASES, ids=lambda release: release.name)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def stored(release, tmp_path_factory):
    return release.read(tmp_path_factory.mktemp("stored"))


@pytest.fixture
def upgraded(pipeline, release, stored):
    release.restore(pipeline, stored)
    return pipeline


@pytest.fixture
def scenario(release):
    return release.scenario


def only(name):
    return pytest.mark.parametrize(
        "release", [each for each in RELEASES if each.name == name], ids=[name], indirect=True
    )


def counted(rows, columns):
    """The engines spell a JSON document differently, so it is compared in one spelling."""

    def value(row, column):
        return json.dumps(json.loads(row[column]), sort_keys=True) if column == "response_json" else row[column]

    return Counter(tuple((column, value(row, column)) for column in columns) for row in rows)


def assert_still_holds(warehouse, name, rows, *, dataset=DATASET, apart_from=()):
    """Columns that the table has gained since are not looked at."""
    columns = [column for column in rows[0] if column not in apart_from]
    place = warehouse.qualified(warehouse.raw_dataset if dataset == RAW_DATASET else warehouse.dataset)
    before, now = counted(rows, columns), counted(warehouse.query(Statement(f"SELECT * FROM {place}.{name}")), columns)
    lost, gained = [dict(row) for row in before - now], [dict(row) for row in now - before]
    assert not lost, f"{name} has lost or changed {len(lost)} rows, such as\n{lost[0]}\nIt has instead\n{gained[:1]}"
    assert name in MAY_GAIN_ROWS or not gained, f"{name} has gained rows"


def assert_opens_whole(pipeline, stored):
    with pipeline.runtime.warehouse():
        pass  # A session migrates the warehouse.
    with pipeline.runtime.new_warehouse() as warehouse:
        for (dataset, name), rows in stored.items():
            if dataset in (DATASET, RAW_DATASET) and name not in UNFILLED | FOLLOW_THE_REAL_DATE:
                moved = MOVED_BY_A_MIGRATION.get(name, ())
                assert_still_holds(warehouse, name, rows, dataset=dataset, apart_from=moved)


def assert_from_raw_restores(pipeline, scenario, stored):
    account_id = scenario.WHOLE_ACCOUNT
    reports = [row["table_name"] for row in stored[DATASET, "report_keys"]]
    tables = [*ENTITIES, *reports]
    deletes = (f"DELETE FROM {{ds}}.{name} WHERE account_id = @account" for name in tables)
    pipeline.execute("; ".join(deletes), account=account_id)
    assert pipeline.held(pipeline.world.accounts[account_id]) == []

    days = {"start_date": scenario.FIRST_DAY, "end_date": scenario.LAST_DAY}
    run = start_recovery(pipeline, account_ids=account_id, from_raw=True, **days).finish()

    assert run.green, run.error
    assert pipeline.sandbox.requests == []
    with pipeline.runtime.new_warehouse() as warehouse:
        for name in tables:
            assert_still_holds(warehouse, name, stored[DATASET, name], apart_from={"loaded_at"})


def assert_daily_run_carries_on(pipeline, scenario):
    move_clock(pipeline, scenario.NEXT_RUN)

    run = pipeline.run()

    assert run.green, run.error
    # An account's own totals are one small request, whatever the range. No stored report is at that level.
    history = {
        (request.account, request.since, request.until, request.breakdowns)
        for request in pipeline.sandbox.requests
        if request.level not in (None, "account") and request.since < scenario.NEXT_WINDOW_STARTS
    }
    account_id, _, stale_day = scenario.STALE
    assert history == {(account_id, stale_day, stale_day, ())}, "only the stale day was due"
    others = pipeline.rows("SELECT * FROM {ds}.collection_status WHERE status NOT IN ('complete', 'empty')")
    assert [(row["account_id"], row["family"], row["report_date"], row["status"]) for row in others] == [
        (*scenario.WAIVED, "unavailable")
    ]
    for account in pipeline.world.accounts.values():
        truth = pipeline.truth(account, scenario.FIRST_DAY, account.today() - timedelta(days=1))
        assert pipeline.held(account) == [
            row
            for row in truth
            if (account.id, "ad_insights_daily", row[0]) != scenario.WAIVED and account.id != scenario.PURGED
        ]


def test_the_stored_warehouse_has_something_of_everything(scenario, stored):
    assert {name for (_, name), rows in stored.items() if not rows} <= UNFILLED
    days = {(r["account_id"], r["family"], r["report_date"]): r["status"] for r in stored[DATASET, "collection_status"]}
    assert (days[scenario.STALE], days[scenario.WAIVED]) == ("stale", "unavailable")
    assert len(stored[DATASET, "campaigns_history"]) > len(stored[DATASET, "campaigns"])
    assert {row["job_status"] for row in stored[DATASET, "recovery_jobs"]} == {"failed", "recovered", "waived"}
    assert {row["resolved_at"] is None for row in stored[DATASET, "alerts"]} == {True, False}


@pytest.mark.duckdb_only
def test_it_opens_whole(upgraded, stored):
    assert_opens_whole(upgraded, stored)


@pytest.mark.duckdb_only
def test_status_and_the_page_say_what_migrates_it_and_do_not_do_so_themselves(upgraded, scenario):
    totals = partial(read_totals, account_id=scenario.WHOLE_ACCOUNT, until=scenario.LAST_DAY)
    for read in (read_coverage, totals):
        with pytest.raises(WarehouseError, match=r"has not been migrated.*meta-ads doctor"):
            read(upgraded.runtime)
    assert upgraded.value("SELECT schema_version FROM {ds}.warehouse_state") == 1

    assert [check.outcome for check in diagnose(upgraded.runtime) if check.name == "warehouse"] == ["ok"]

    gaps = {
        (each.account_id, gap.family, gap.days.first)
        for each in read_coverage(upgraded.runtime).accounts
        for gap in each.gaps
    }
    assert scenario.STALE in gaps
    assert totals(upgraded.runtime)["days"]


@pytest.mark.duckdb_only
def test_a_table_of_the_users_whose_name_this_release_takes_is_named_and_kept(upgraded, stored):
    upgraded.execute("CREATE TABLE {ds}.accepted_differences AS SELECT 'agreed by phone' AS note")

    with pytest.raises(WarehouseError, match=r"accepted_differences exists but is not ours.*rename it"):
        assert_opens_whole(upgraded, stored)
    upgraded.execute("ALTER TABLE {ds}.accepted_differences RENAME TO my_differences")

    assert_opens_whole(upgraded, stored)
    assert upgraded.rows("SELECT * FROM {ds}.my_differences") == [{"note": "agreed by phone"}]


@pytest.mark.duckdb_only
def test_from_raw_restores_rows_from_its_pages(upgraded, scenario, stored):
    assert_from_raw_restores(upgraded, scenario, stored)


@pytest.mark.duckdb_only
def test_a_daily_run_is_green_and_pulls_no_history_again(upgraded, scenario, stored):
    assert_daily_run_carries_on(upgraded, scenario)

    for name in (f"{entity}_history" for entity in ENTITIES if (DATASET, f"{entity}_history") in stored):
        assert len(upgraded.table(name)) == len(stored[DATASET, name]), "no object has changed at Meta"


@pytest.mark.duckdb_only
@only("v2")
def test_provisional_days_are_refreshed_and_then_give_way_to_complete_ones(upgraded, scenario):
    move_clock(upgraded, scenario.NEXT_RUN)
    seattle = upgraded.world.accounts[scenario.SEATTLE]
    today, yesterday = seattle.today(), seattle.today() - timedelta(days=1)
    assert provisional(upgraded, seattle) == upgraded.truth(seattle, yesterday, yesterday)

    assert not run_today(upgraded).lines
    assert provisional(upgraded, seattle) == upgraded.truth(seattle, yesterday, today)
    assert upgraded.run().green
    assert provisional(upgraded, seattle) == upgraded.truth(seattle, today, today)
    assert upgraded.requests(account=scenario.PURGED) == []


@pytest.mark.bigquery
@pytest.mark.xdist_group("bigquery")
def test_the_same_holds_on_bigquery(upgraded, scenario, stored):
    """One test, because filling the emulator takes seconds."""
    assert_opens_whole(upgraded, stored)
    with upgraded.runtime.new_warehouse() as warehouse:
        assert [table.name for table in all_tables([]) if table.partition and warehouse.lacks_partitions(table)] == []
    assert_from_raw_restores(upgraded, scenario, stored)
    assert_daily_run_carries_on(upgraded, scenario)


@pytest.mark.duckdb_only
def test_an_open_circuit_and_a_pause_are_still_kept_to(upgraded, scenario):
    pause = upgraded.staging.read_json(f"state/connections/meta_ads_default/pauses/{scenario.PAUSED_ACCOUNT}.json")

    run = upgraded.start().plan().extract(scenario.OPEN_CIRCUIT_ACCOUNT, scenario.PAUSED_ACCOUNT)

    assert "circuit open" in str(run.extract_errors[scenario.OPEN_CIRCUIT_ACCOUNT])
    assert upgraded.requests(account=scenario.OPEN_CIRCUIT_ACCOUNT) == []
    first_request = upgraded.requests(account=scenario.PAUSED_ACCOUNT)[0]
    assert first_request.time >= datetime.fromtimestamp(pause["until"], UTC)


@pytest.mark.duckdb_only
def test_an_open_alert_is_not_sent_again_and_its_end_is_announced(upgraded, stored):
    (alert_id,) = (row["alert_id"] for row in stored[DATASET, "alerts"] if row["kind"] == "token_expiry")

    def monitor():
        sent = []
        courier = Sender({"inbox": sent.append}, "https://airflow.example.com/run", upgraded.clock)
        courier.announce(upgraded.runtime, run_checks(upgraded.runtime))
        return [(alert.alert_id, bool(alert.resolved_at)) for alert in sent if alert.finding.kind == "token_expiry"]

    assert monitor() == []
    upgraded.token.expires_at = None
    assert monitor() == [(alert_id, True)]
    assert upgraded.value("SELECT resolved_at FROM {ds}.alerts WHERE alert_id = @id", id=alert_id)


@pytest.mark.duckdb_only
@only("v1")
def test_alerts_about_days_that_name_only_their_accounts_end_when_those_are_mended(upgraded, scenario):
    """0.1.0 stored them in the shape of the one that it left, with one for each DAG and one for the monitor."""
    account_id, _, day = scenario.STALE
    (path,) = upgraded.staging.list("state/alerts/meta_ads")
    left = upgraded.staging.read_json(path)
    told = {"at": upgraded.clock.now().isoformat(), "severity": "error", "about": [account_id], "was_resolved": False}
    for alert_id, cause in {"run": "run/meta_ads_recovery/meta_ads", "monitor": "healing/stuck"}.items():
        finding = left["finding"] | {"cause": cause, "severity": "error", "account_ids": [account_id], "subjects": []}
        alert = left | {"alert_id": alert_id, "finding": finding, "deliveries": {"inbox": told}}
        upgraded.staging.write_json(f"state/alerts/meta_ads/{alert_id}.json", alert)
    sent = []
    courier = Sender({"inbox": sent.append}, "https://airflow.example.com/run", upgraded.clock)

    courier.announce(upgraded.runtime, Outcome(examined={"run/meta_ads_recovery": []}))
    assert [alert.closed_because for alert in sent] == ["Another alert takes its place"]
    assert str(day) in upgraded.value(
        "SELECT message FROM {ds}.alerts WHERE resolved_at IS NULL AND severity = 'error'"
    )

    assert start_recovery(upgraded, account_ids=account_id, start_date=day, end_date=day).finish().green
    courier.announce(upgraded.runtime, Outcome())
    assert {alert.alert_id for alert in sent if alert.resolved_at} == {"run", "monitor"}
    assert len(sent) == 2
