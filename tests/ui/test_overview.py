"""What the page reads."""

from dataclasses import replace
from pathlib import Path

import pytest

from meta_ads_provider.alerts.for_clients import ClientDestination
from meta_ads_provider.alerts.sender import Sender
from meta_ads_provider.alerts.store import AlertStore
from meta_ads_provider.config.recovery import RecoveryRequest
from meta_ads_provider.config.scope_list import newest_lines, parse_scopes
from meta_ads_provider.errors import PermanentError, WarehouseError
from meta_ads_provider.health.monitor import run_checks
from meta_ads_provider.health.overview import read_activity, read_grid, read_totals
from meta_ads_provider.health.runs import RunEnd, StepFailure, plain_outcome
from meta_ads_provider.ledger.read_coverage import OVERDUE
from meta_ads_provider.pipeline.recovery.planner import RecoveryPlanner
from meta_ads_provider.problems import Problem
from meta_ads_provider.warehouse.duckdb.reader import DuckDBReader
from tests.alerts.conftest import broken
from tests.support.pipeline import REPORT, TODAY, ago
from tests.ui.conftest import run_recovery


def report_spans(grid):
    return [span[1:] for span in grid["accounts"][0]["spans"] if span[0] == REPORT]


@pytest.mark.both_engines
def test_panels_and_totals_show_what_the_warehouse_holds(pipeline, monitored):
    account = pipeline.account()
    pipeline.run()
    monitored(pipeline, TODAY)
    request = RecoveryRequest(account_ids=["101"], start_date=ago(2), end_date=ago(1), reason="A check")
    pipeline.start(RecoveryPlanner(request)).plan()

    activity = read_activity(pipeline.runtime)
    days = read_totals(pipeline.runtime, "101", ago(2))["days"]

    assert report_spans(read_grid(pipeline.runtime)) == [("complete", None, ago(3), ago(1))]
    assert [alert["message"] for alert in activity["alerts"]] == ["Spend differs"]
    pipeline.configure(clients={"other": ["100"]})
    narrowed = read_activity(pipeline.runtime, "other")
    assert [narrowed[name] for name in ("variance", "jobs", "alerts", "deadlines")] == [[]] * 4
    assert narrowed["rebuilds"][0]["changes"] == 0
    assert [row["kind"] for row in activity["deadlines"]] == ["token", "api_version"]
    assert [(row["account_id"], row["variance"]) for row in activity["variance"]] == [
        ("101", 0),
        ("101", -0.5),
    ]
    assert [(job["statuses"], job["job_reason"], job["accounts"]) for job in activity["jobs"]] == [
        (["claimed"], "A check", 1)
    ]
    assert (activity["jobs"][0]["first_day"], activity["jobs"][0]["last_day"]) == (ago(2), ago(1))
    assert [(row["consumer"], row["changes"]) for row in activity["rebuilds"]] == [
        ("meta_ads_reporting", len(pipeline.table("invalidations")))
    ]
    assert {row["report_date"]: (row["spend"], row["control_spend"]) for row in days} == {
        day: (account.totals(day)[0],) * 2 for day in (ago(3), ago(2))
    }


def recover_all(pipeline):
    scopes = [line for account in read_grid(pipeline.runtime)["accounts"] for line in account["gap_scopes"]]
    request = RecoveryRequest.checked({"scopes": scopes, "only_incomplete": True}, pipeline.runtime.config)
    return request, pipeline.start(RecoveryPlanner(request))


def lose(pipeline, account_id, day):
    pipeline.fault("drop_rows", account=account_id, level="ad", where={"date_start": str(day)})


def test_a_client_gets_only_its_own_part_of_what_clients_share(pipeline):
    ours, theirs = "10153456789012345", "238512345670918"
    for account_id in (ours, theirs):
        pipeline.account(account_id)
    lose(pipeline, ours, ago(1))
    lose(pipeline, theirs, ago(3))
    pipeline.configure(clients={"acme": [ours], "globex": [theirs, "990099009900"]})
    pipeline.run()
    Sender({}, "", pipeline.clock).announce(pipeline.runtime, run_checks(pipeline.runtime))
    pipeline.sandbox.clear_faults()
    lose(pipeline, theirs, ago(3))
    run_recovery(pipeline, scopes=[f"{ours} {ago(2)}", f"{theirs} {ago(3)}"])

    everyone, acme = read_activity(pipeline.runtime), read_activity(pipeline.runtime, "acme")

    assert any(ours in row["message"] and theirs in row["message"] for row in everyone["alerts"])
    assert f'"scopes": ["{ours} {ago(1)}"]' in acme["alerts"][0]["recovery_params"]
    assert "in 1 account" in acme["alerts"][0]["message"]
    assert "failed" in everyone["jobs"][0]["statuses"]
    assert [(job["statuses"], job["first_day"], job["last_day"]) for job in acme["jobs"]] == [
        (["recovered"], ago(2), ago(2))
    ]
    shown = repr([acme, read_grid(pipeline.runtime, client="acme")])
    assert theirs not in shown
    assert "globex" not in shown

    with AlertStore(pipeline.runtime).editing() as records:
        records.clear()
    without_records = read_activity(pipeline.runtime, "acme")["alerts"]
    assert len(without_records) == len(acme["alerts"])
    assert theirs not in repr([(row["message"], row["recovery_params"]) for row in without_records])


def test_a_client_is_shown_neither_the_token_of_another_nor_an_error_that_may_name_it(pipeline):
    ours, theirs = (pipeline.account(id_).id for id_ in ("10153456789012345", "238512345670918"))
    pipeline.token.accounts = [ours]
    pipeline.tokens["globex"] = "EAAglobex"
    pipeline.world.add_token("EAAglobex", accounts=[theirs])
    pipeline.configure(clients={"acme": [ours], "globex": [theirs]})
    pipeline.run()
    pipeline.tokens["globex"] = "EAArevoked"
    failure = StepFailure("plan", Problem.of(PermanentError(f"account {theirs} is not known")))
    for outcome in (run_checks(pipeline.runtime), plain_outcome(RunEnd("meta_ads_recovery", failures=[failure]))):
        Sender({}, "", pipeline.clock).announce(pipeline.runtime, outcome)

    everyone, acme, globex = (
        "\n".join(row["message"] for row in read_activity(pipeline.runtime, client)["alerts"])
        for client in (None, "acme", "globex")
    )

    assert f"account {theirs} is not known" in everyone
    assert "The token of connection globex does not work" in globex
    assert "meta_ads_recovery failed\n- This alert may also be about other clients' accounts" in acme
    assert theirs not in acme
    assert "globex" not in acme


def test_the_page_and_the_messages_agree_on_whose_alert_it_is_while_the_table_lags(pipeline):
    ours, theirs = "10153456789012345", "238512345670918"
    pipeline.configure(clients={"acme": [ours], "globex": [theirs]})
    Sender({}, "", pipeline.clock).announce(pipeline.runtime, broken(accounts=[theirs]))
    heard = []
    acme = ClientDestination("acme", frozenset([ours]), heard.append)

    # A callback changes the record and sends the messages, but leaves the table to the next task.
    Sender({"acme": acme}, "", pipeline.clock).announce_briefly(pipeline.runtime, broken(accounts=[theirs, ours]))

    assert [row["account_id"] for row in pipeline.table("alerts")] == [theirs]
    assert [alert.row()["account_id"] for alert in heard] == [ours]
    assert [row["account_id"] for row in read_activity(pipeline.runtime, "acme")["alerts"]] == [ours]


def test_spend_is_what_the_tables_store_now_whatever_the_ledger_and_the_last_check_say(pipeline):
    account = pipeline.account()
    lose(pipeline, "101", ago(3))
    pipeline.run()
    run_checks(pipeline.runtime)

    def spend():
        [check] = read_activity(pipeline.runtime)["variance"]
        return check["warehouse_spend"], check["spend"]

    stored = account.totals(ago(2))[0] + account.totals(ago(1))[0]
    assert spend() == (stored, stored + account.totals(ago(3))[0])
    run_recovery(pipeline, scopes=f"101 {REPORT} {ago(3)}", waive=True, reason="Lost")
    assert spend() == (stored, stored)

    pipeline.execute("DELETE FROM {ds}.ad_insights_daily WHERE date_start = @day", day=ago(1))
    assert spend() == (account.totals(ago(2))[0], stored)
    [day] = [row for row in read_totals(pipeline.runtime, "101", ago(1))["days"] if row["report_date"] == ago(1)]
    assert (day["spend"], day["row_count"], day["control_spend"]) == (0, 0, account.totals(ago(1))[0])

    run_recovery(pipeline, scopes=f"101 {REPORT} {ago(1)}", from_raw=True)
    assert spend() == (stored, stored)


def test_a_few_cents_on_a_tiny_spend_are_no_variance_as_in_the_monitor(pipeline, monitored):
    pipeline.account()
    pipeline.run()
    pipeline.execute("UPDATE {ds}.ad_insights_daily SET spend = 0.001 WHERE TRUE")
    monitored(pipeline, TODAY)

    newest = read_activity(pipeline.runtime)["variance"][-1]

    assert 0 < newest["warehouse_spend"] * 2 == newest["spend"]
    assert newest["variance"] == 0


def test_recover_all_closes_gaps_in_every_time_zone_in_snapshots_and_before_an_end_date(pipeline):
    pipeline.clock.advance(hours=-6)  # At noon in UTC, Auckland's day is over and Tokyo's is not.
    tokyo, auckland, ended, unlisted = (str(10153456789012345 + n) for n in range(4))
    for account_id, zone in {tokyo: "Asia/Tokyo", auckland: "Pacific/Auckland", ended: "UTC", unlisted: "UTC"}.items():
        pipeline.account(account_id, timezone=zone)
    for account_id, age in [(tokyo, 1), (auckland, 0), (ended, 3), (ended, 1)]:
        lose(pipeline, account_id, ago(age))
    pipeline.fault("error", account=unlisted, edge="adcreatives", code=200)
    pipeline.run()
    pipeline.sandbox.clear_faults()
    pipeline.configure(account_settings={ended: {"end_date": ago(2)}})

    request, run = recover_all(pipeline)

    assert request.scopes[:3] == [
        f"{tokyo} {REPORT} {ago(1)}",
        f"{auckland} {REPORT} {ago(0)}",
        f"{ended} {REPORT} {ago(3)}",
    ]
    assert request.days_of(unlisted, "creatives") == [TODAY]
    assert run.finish().green, run.error
    assert read_grid(pipeline.runtime)["headline"] == f"Complete: 4 accounts, {ago(3)} to {ago(1)} (1 with an end date)"


def test_recover_all_counts_only_the_days_that_are_lacking(pipeline):
    ids = [str(10153456789012345 + n) for n in range(60)]
    for account_id in ids:
        pipeline.account(account_id, campaigns=0)
    pipeline.configure(start_date=ago(1), account_settings={ids[0]: {"start_date": ago(128)}})
    pipeline.start().plan()
    pipeline.execute(
        "INSERT INTO {ds}.collection_ledger (account_id, family, report_date, status) "
        "SELECT account_id, family, report_date, 'empty' FROM {ds}.collection_status "
        "WHERE report_date BETWEEN @first AND @last",
        first=ago(127),
        last=ago(2),
    )

    request, run = recover_all(pipeline)

    assert [request.days_of(id_, REPORT) for id_ in ids] == [[ago(128), ago(1)], *[[ago(1)]] * 59]
    assert run.plan().account_ids == ids


def test_a_list_over_the_limit_keeps_its_newest_account_days_and_counts_each_once():
    lines = [
        f"101 {REPORT} {ago(9)}, {ago(4)}..{ago(1)}",
        f"101 ads {ago(1)}",
        f"102 {ago(5)}..{ago(2)}",
        f"103 {ago(7)}",
    ]

    assert newest_lines(parse_scopes(lines), 4) == [
        f"101 {REPORT} {ago(2)}..{ago(1)}",
        f"101 ads {ago(1)}",
        f"102 {ago(3)}..{ago(2)}",
    ]


def test_a_pipeline_that_stopped_is_incomplete_and_its_old_days_are_a_window_away(pipeline):
    pipeline.account()
    pipeline.run()
    assert read_grid(pipeline.runtime)["complete"]

    pipeline.clock.advance(days=100)
    newest, earlier = read_grid(pipeline.runtime), read_grid(pipeline.runtime, ago(1))

    gap = ("missing", OVERDUE, TODAY, ago(-98))
    assert not newest["complete"]
    assert not earlier["complete"]
    assert report_spans(newest) == [gap]
    assert report_spans(earlier) == [("complete", None, ago(3), ago(1)), gap]


def test_a_warehouse_without_tables_is_incomplete_and_gets_none(pipeline):
    grid, activity = read_grid(pipeline.runtime), read_activity(pipeline.runtime)

    assert not grid["complete"]
    assert "holds nothing yet" in grid["problems"][0]
    assert activity["alerts"] is None
    with pipeline.runtime.new_warehouse() as warehouse:
        assert not warehouse.existing_columns()


@pytest.mark.duckdb_only
@pytest.mark.closes_duckdb
def test_the_reader_neither_creates_nor_changes_a_file(pipeline):
    settings = pipeline.runtime.config.warehouse
    file = Path(settings.path)
    reading = replace(pipeline.runtime, new_warehouse=lambda: DuckDBReader(settings, file))
    with pytest.raises(WarehouseError, match="cannot be opened"):
        read_grid(reading)
    assert not file.exists()

    pipeline.account()
    pipeline.run()
    assert read_grid(reading)["complete"]
    with reading.new_warehouse() as warehouse, pytest.raises(WarehouseError, match="read-only"):
        warehouse.write()
