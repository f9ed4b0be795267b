"""What a purge removes and leaves, and how the rest of the product then treats the account."""

import shutil
from contextlib import suppress
from unittest.mock import Mock

import pytest

from meta_ads_provider.config.recovery import RecoveryRequest
from meta_ads_provider.errors import ConfigError, WarehouseChangedError
from meta_ads_provider.exports.compare.comparison import compare
from meta_ads_provider.exports.compare.request import ComparisonRequest
from meta_ads_provider.exports.fivetran.views import keep_fivetran_views
from meta_ads_provider.families.tables import ACCOUNT_ID, Column, Table
from meta_ads_provider.health.doctor import diagnose
from meta_ads_provider.health.monitor import run_checks
from meta_ads_provider.health.overview import read_activity
from meta_ads_provider.ledger.read_coverage import read_coverage
from meta_ads_provider.ledger.waiting import Wanted, still_missing
from meta_ads_provider.models.campaign_performance import rebuild
from meta_ads_provider.models.handoff import acknowledge, read_pending
from meta_ads_provider.pipeline.recovery.jobs import settle
from meta_ads_provider.pipeline.recovery.planner import RecoveryPlanner
from meta_ads_provider.purge import steps
from meta_ads_provider.purge.request import PurgeRequest
from meta_ads_provider.warehouse.base import Statement
from tests.exports.switching.conftest import BASIC_AD, Peers, fivetran_rows
from tests.pipeline.today.conftest import run_today
from tests.purge.conftest import GONE, KEPT, assert_gone
from tests.purge.remains import all_rows, in_staging, in_tables, purge, rows_of
from tests.support.pipeline import REPORT, ago

CONSUMER = "meta_ads_reporting"
USERS_TABLES = ("_invoices", "my_notes", "videos")


def consume(runtime):
    through = read_pending(runtime, CONSUMER)["through"]
    rebuild(runtime, CONSUMER, through)
    acknowledge(runtime, CONSUMER, through)


def add_table(pipeline, name):
    table = Table(name, "", (ACCOUNT_ID, Column("note", "STRING")), key=("account_id",))
    with pipeline.runtime.warehouse() as warehouse:
        warehouse.create_table(table)
        warehouse.write(warehouse.upsert(table, [{"account_id": id_, "note": "a note"} for id_ in (GONE, KEPT)]))
    return table


def test_it_leaves_nothing_of_the_account_and_all_of_the_other(pipeline, kept, monkeypatch):
    pipeline.configure(reports=[REPORT, {"name": "by_age", "breakdowns": ["age"]}], entities=["creatives", "images"])
    assert pipeline.run().green
    scopes = [f"{GONE} {ago(3)}", f"{KEPT} {ago(1)}"]
    recovery = pipeline.run(RecoveryPlanner(RecoveryRequest.checked({"scopes": scopes}, pipeline.runtime.config)))
    replay = RecoveryRequest.checked({"scopes": scopes, "from_raw": True}, pipeline.runtime.config)
    assert pipeline.run(RecoveryPlanner(replay)).green
    consume(pipeline.runtime)
    run_checks(pipeline.runtime)
    pipeline.configure(reports=[REPORT], entities=["creatives"], accounts=[GONE, KEPT])
    pipeline.start().plan().extract()
    for name in ("culprits/{}.json", "departed/{}.json.1a.unfinished", "connections/c/pauses/{}-low.json"):
        pipeline.staging.write_json(f"state/{name.format(GONE)}", {})
    pipeline.staging.write_json(f"state/connections/c/points/{GONE}/1-1-a.json", {})
    for name in USERS_TABLES:
        add_table(pipeline, name)
    runtime = pipeline.runtime
    before, files = all_rows(runtime), pipeline.staging.list("")

    (listed,) = purge(runtime, f"act_{GONE}", confirm=False)

    assert (all_rows(runtime), pipeline.staging.list("")) == (before, files)
    assert listed.out_of_reach == [f"meta_ads.{name}" for name in USERS_TABLES]
    held = {name: len(rows) for name, rows in rows_of(GONE, before).items() if name not in USERS_TABLES}
    assert {name.partition(".")[2]: rows for name, rows in listed.rows.items()} == held
    assert {"by_age", "images", "ads_history", "recovery_scopes", "spend_reference", "api_responses"} < held.keys()

    monkeypatch.setattr(steps, "TABLES_AT_ONCE", 2)
    assert purge(runtime, GONE) == [listed]

    after = all_rows(runtime)
    assert rows_of(KEPT, after) == rows_of(KEPT, before)
    assert [len(after.pop(name)) for name in USERS_TABLES] == [2, 2, 2]
    assert_gone(pipeline, after)
    assert {path for path in files if KEPT in path} < set(pipeline.staging.list(""))
    pending = {
        (r["account_id"], r["report_date"]) for r in pipeline.table("pending_invalidations") if r["family"] == REPORT
    }
    assert pending == {(GONE, ago(days)) for days in (1, 2, 3)}
    assert purge(runtime, GONE)[0].is_empty
    assert [pipeline.table(name) for name in ("_purges", "invalidations")] == [
        sorted(after[name], key=repr) for name in ("_purges", "invalidations")
    ]

    # The config still names the account.
    asked = pipeline.sandbox.counts["by_account", GONE]
    consume(runtime)
    assert settle(runtime, recovery.folder).request.account_ids == [KEPT]
    assert pipeline.run().green
    assert [account.account_id for account in read_coverage(runtime).accounts] == [KEPT]
    assert read_coverage(runtime).complete
    assert not run_checks(runtime).findings
    assert "Zwyczajna" not in repr(read_activity(runtime))
    assert not [check for check in diagnose(runtime) if check.outcome == "failed" or check.subject == GONE]
    assert still_missing(runtime, Wanted(), pipeline.clock.now()) is None
    request = RecoveryRequest.checked({"scopes": scopes}, runtime.config)
    for refused in (
        lambda: still_missing(runtime, Wanted(account_ids=[GONE]), pipeline.clock.now()),
        lambda: read_coverage(runtime, account_ids=[GONE]),
        lambda: pipeline.run(RecoveryPlanner(request)),
    ):
        with pytest.raises(ConfigError, match=f"account {GONE} is purged; .* --lift"):
            refused()
    shutil.rmtree(pipeline.staging.root)
    assert pipeline.sandbox.counts["by_account", GONE] == asked
    assert pipeline.start().plan().account_ids == [KEPT]
    assert runtime.purged_accounts() == {GONE}

    purge(runtime, GONE, lift=True)
    assert pipeline.run().green
    consume(runtime)
    assert pipeline.held(pipeline.world.accounts[GONE]) == pipeline.truth(pipeline.world.accounts[GONE])
    assert read_coverage(runtime).complete


@pytest.mark.both_engines
def test_on_each_engine_with_old_history_and_a_writer_that_began_earlier(pipeline, kept):
    peers, gone = Peers(pipeline), pipeline.world.accounts[GONE]
    pipeline.configure(start_date=ago(1), daily_days=1, fivetran={"dataset": peers.views, "history_dataset": peers.old})
    assert pipeline.run().green
    peers.put("basic_ad", BASIC_AD, [row for each in (gone, kept) for row in fivetran_rows(each, ago(3), ago(2))])
    runtime, notes = pipeline.runtime, add_table(pipeline, "_notes")
    keep_fivetran_views(runtime)
    shown = [row for row in peers.view("basic_ad") if row["account_id"] == int(KEPT)]
    late = [{"account_id": id_, "note": "late"} for id_ in (GONE, KEPT)]
    with suppress(InterruptedError), runtime.warehouse() as failed:  # On BigQuery it leaves its staged table.
        failed.query(Statement(f"SELECT * FROM {failed.stage_rows(notes, late)}"))
        raise InterruptedError

    (held,) = purge(runtime, GONE)

    assert held.out_of_reach == [f"{runtime.config.warehouse.dataset}._notes", f"{peers.old}.*"]
    pipeline.execute("DELETE FROM {ds}._notes WHERE account_id = @account", account=GONE)
    assert_gone(pipeline)
    assert sorted(peers.view("basic_ad"), key=repr) == sorted(shown, key=repr)
    changes = steps.Purge(runtime, PurgeRequest(account_ids=[GONE])).changes()
    assert (REPORT in changes.families, changes.first_day) == (True, ago(1))
    with runtime.warehouse() as warehouse:
        warehouse.write(warehouse.upsert(notes, late))
        warehouse.purged = frozenset()  # As in a session that began before the purge.
        with pytest.raises(WarehouseChangedError):
            warehouse.write(warehouse.upsert(notes, late))
    assert pipeline.table("_notes") == late[1:]
    purge(runtime, GONE, lift=True)
    assert all(pipeline.table("_purges")[0][name] for name in ("purged_at", "finished_at", "lifted_at"))


def test_a_number_that_only_occurs_in_times_is_no_account_and_a_short_id_spoils_none(pipeline, kept):
    pipeline.account("12", campaigns=1)
    run = pipeline.start().plan().extract()
    with pytest.raises(ConfigError, match="Nothing is stored of account 2026"):
        purge(pipeline.runtime, "2026")

    purge(pipeline.runtime, "12")

    assert run.load().green
    assert pipeline.run().green


def test_it_reads_a_runs_record_once_and_knows_an_account_by_its_files_alone(pipeline, kept, monkeypatch):
    staging, plan = pipeline.staging, pipeline.start().plan().folder.path("plan.json")
    staging.write_json("state/culprits/555.json", {})
    monkeypatch.setattr(staging, "read", Mock(wraps=staging.read))

    assert purge(pipeline.runtime, GONE)[0].files == 2  # Its work, and the plan.
    assert [call.args[0] for call in staging.read.call_args_list].count(plan) == 1

    (stored,) = purge(pipeline.runtime, "555")
    assert (stored.rows, stored.files, staging.list("state/culprits")) == ({}, 1, [])


def test_it_finds_provisional_tables_that_the_config_no_longer_has(pipeline, kept):
    pipeline.configure(reports=[{"name": REPORT, "add_fields": ["outbound_clicks"]}], start_date=ago(1))
    assert pipeline.run().green
    assert not run_today(pipeline).lines
    assert rows_of(GONE, all_rows(pipeline.runtime))["ad_insights_today_lists"]
    pipeline.configure(reports=[REPORT])

    purge(pipeline.runtime, GONE)

    assert_gone(pipeline)


def test_an_account_that_only_the_old_tables_hold_leaves_the_views_and_fails_no_comparison(pipeline, kept):
    peers, gone = Peers(pipeline), pipeline.world.accounts[GONE]
    pipeline.token.accounts = [KEPT]
    pipeline.configure(fivetran={"dataset": peers.views, "history_dataset": peers.old})
    assert pipeline.run().green
    peers.put("basic_ad", BASIC_AD, [row for each in (gone, kept) for row in fivetran_rows(each, ago(3), ago(1))])
    keep_fivetran_views(pipeline.runtime)
    request = ComparisonRequest.parse(peers.old, None, [], None, None)
    assert not compare(pipeline.runtime, request).agrees

    purge(pipeline.runtime, GONE)

    assert {row["account_id"] for row in peers.view("basic_ad")} == {int(KEPT)}
    assert compare(pipeline.runtime, request).agrees


def test_several_accounts_go_at_once_and_a_refusal_that_names_one_goes_too(pipeline, kept):
    third = pipeline.account("2847561029384756", campaigns=1).id
    assert pipeline.run().green
    with pytest.raises(ConfigError), pipeline.start().folder.planning():
        raise ConfigError(f"account {GONE} is not collected")

    inventories = purge(pipeline.runtime, [GONE, third])

    assert [bool(each.rows and each.files) for each in inventories] == [True, True]
    assert_gone(pipeline)
    assert not in_tables(third, all_rows(pipeline.runtime))
    assert not in_staging(third, pipeline.staging.root)
    assert {row["account_id"] for row in pipeline.table("invalidations") if row["plan_id"] == "purge"} == {GONE, third}
    assert pipeline.held(kept) == pipeline.truth(kept) != []
