from datetime import UTC, datetime, timedelta

import pytest

from meta_ads_provider.alerts.sender import Sender
from meta_ads_provider.errors import ConfigError, WarehouseError
from meta_ads_provider.health.checks.access import check_access
from meta_ads_provider.health.checks.connections import check_connections
from meta_ads_provider.health.checks.days import check_freshness, check_healing
from meta_ads_provider.health.checks.drift import check_drift
from meta_ads_provider.health.checks.integrity import check_integrity
from meta_ads_provider.health.checks.row_counts import check_row_counts
from meta_ads_provider.health.doctor import diagnose
from meta_ads_provider.health.monitor import CHECKS, combine, doctors_outcome, run_checks
from meta_ads_provider.health.runs import RunEnd, StepFailure, collection_outcome
from meta_ads_provider.ledger.read_coverage import read_coverage
from meta_ads_provider.pipeline.plan.backfill import BackfillPlanner
from meta_ads_provider.problems import Problem
from tests.health.conftest import found, mend, severities
from tests.support.pipeline import REPORT, START, TODAY, ago


def monitor(pipeline):
    return combine(run_checks(pipeline.runtime), doctors_outcome(diagnose(pipeline.runtime)))


def causes(pipeline):
    return {finding.cause for finding in monitor(pipeline).findings}


def test_a_healthy_pipeline_of_unlike_accounts_raises_nothing(pipeline):
    pipeline.account("101", timezone="Asia/Dubai", currency="JPY", deleted_ads=1)
    pipeline.account("102", generated=False)
    pipeline.account("103", created=ago(2), sparse=True)
    for account_id in ("104", "105", "106"):
        pipeline.account(account_id)
    settings = {
        "104": {"end_date": ago(5)},
        "105": {"reports": ["campaign_insights_daily"]},
        "106": {"reports": ["account_reach_weekly"]},
    }
    pipeline.configure(start_date=ago(10), account_settings=settings)
    for _ in range(2):
        assert pipeline.run().green
        pipeline.clock.advance(hours=23)
        outcome = monitor(pipeline)
        assert outcome.findings == []
        assert outcome.examined.keys() >= CHECKS.keys()
    assert {row["account_id"] for row in pipeline.table("spend_reference")} == {"101", "102", "103", "105"}


def test_a_refused_token_is_one_finding_and_hides_no_other_check_and_an_outage_is_one_error(pipeline):
    pipeline.account()
    pipeline.run()
    pipeline.fault("error", edge="adaccounts", code=190)  # Though debug_token calls it valid.
    assert causes(pipeline) == {"token/invalid/meta_ads_default"}
    pipeline.sandbox.clear_faults()
    pipeline.token.expired = True
    pipeline.clock.advance(days=3)
    assert causes(pipeline) == {"token/invalid/meta_ads_default", "freshness/late"}
    pipeline.token.expired = False
    pipeline.fault("html")
    assert {(f.cause, f.severity) for f in monitor(pipeline).findings} == {
        ("circuit/meta_ads_default", "error"),
        ("freshness/late", "error"),
    }


def test_the_doctor_alerts_only_for_an_account_that_needs_a_person(pipeline):
    def doctor():
        return doctors_outcome(diagnose(pipeline.runtime))

    pipeline.account()
    pipeline.token.denied.add("101")
    (denied,) = doctor().findings
    pipeline.token.expired = True
    assert not doctor().clears(denied)
    pipeline.token.expired = False
    pipeline.configure(account_settings={"101": {"end_date": ago(2)}})
    assert doctor().clears(denied)
    pipeline.configure(account_settings={})
    pipeline.token.denied.clear()
    pipeline.fault("error", edge="campaigns", code=17)
    throttled = doctor()
    assert (throttled.findings, throttled.clears(denied)) == ([], False)


@pytest.mark.closes_duckdb
def test_checks_that_cannot_run_are_one_error_and_clear_nothing(pipeline):
    pipeline.account()
    earlier = found(check_freshness, pipeline)["freshness/never"]
    pipeline.token.expires_at = START + timedelta(days=1)
    pipeline.configure(warehouse={"type": "duckdb", "path": str(pipeline.folder)})
    outcome = monitor(pipeline)
    assert {(f.cause, f.severity) for f in outcome.findings} == {
        ("setup/warehouse", "error"),
        ("token/expiring/meta_ads_default", "warning"),
    }
    assert not outcome.clears(earlier)
    pipeline.configure(warehouse=pipeline.engine.settings)
    assert monitor(pipeline).clears(*outcome.errors)


@pytest.mark.parametrize("date", ["expires_at", "data_access_expires_at"])
def test_a_token_warns_seven_days_before_either_end(pipeline, date):
    pipeline.account()
    end = START + timedelta(days=7, minutes=1)
    setattr(pipeline.token, date, end)
    assert not found(check_connections, pipeline)
    pipeline.clock.advance(minutes=2)
    (finding,) = found(check_connections, pipeline).values()
    assert (finding.kind, finding.severity) == ("token_expiry", "warning")
    assert "system user" in finding.message
    assert {row["ends_at"] for row in pipeline.table("deadlines") if row["kind"] != "api_version"} == {end, None}
    pipeline.clock.advance(days=7)
    outcome = run_checks(pipeline.runtime)
    assert [error.kind for error in outcome.errors] == ["token_expiry"]
    assert not outcome.clears(finding)
    pipeline.world.add_token("EAAnewToken")
    pipeline.tokens["meta_ads_default"] = "EAAnewToken"
    assert not found(check_connections, pipeline)


def test_a_version_warns_six_months_before_its_end_and_is_an_error_from_then(pipeline):
    pipeline.account()
    for end, severity in {"2027-06-16": None, "2027-06-15": "warning", ago(-1): "warning", TODAY: "error"}.items():
        pipeline.configure(monitor={"version_end_dates": {27: end}})
        assert severities(check_connections, pipeline) == ({"version/ends/v27.0": severity} if severity else {})


def test_an_unannounced_end_is_labelled_and_an_upgrade_or_a_refusal_is_noticed(pipeline):
    pipeline.account()
    pipeline.sandbox.served_version = "v28.0"
    assert severities(check_connections, pipeline) == {"version/served/v27.0/v28.0": "warning"}
    (row,) = (row for row in pipeline.table("deadlines") if row["kind"] == "api_version")
    assert (row["subject"], row["ends_at"], row["certainty"]) == (
        "v27.0",
        datetime(2027, 11, 4, tzinfo=UTC),
        "estimated",
    )
    pipeline.sandbox.served_version = None
    pipeline.clock.advance(days=400)
    finding = found(check_connections, pipeline)["version/ends/v27.0"]
    assert (finding.severity, "estimated" in finding.message) == ("warning", True)
    pipeline.sandbox.oldest_version = 28
    assert severities(check_connections, pipeline) == {"version/ends/v27.0": "error"}


def test_rows_warn_at_a_fifth_below_the_average_but_not_at_weekends_or_in_tiny_accounts(pipeline):
    # For each account: its usual rows, then the rows and the impressions of each on the days that differ.
    stories = {
        "101": (20, {1: (17, 100)}),
        "102": (20, {1: (16, 100)}),
        "103": (20, {1: (16, 125)}),
        "104": (20, {1: (5, 100), 8: (5, 100)}),
        "105": (9, {1: (1, 100)}),
    }
    for account_id, (usual, unusual) in stories.items():
        account = pipeline.account(account_id, generated=False, ads_per_adset=10)
        for age in range(1, 9):
            rows, impressions = unusual.get(age, (usual, 100))
            for ad_id in list(account.ads)[:rows]:
                account.set_row(ad_id, ago(age), spend=1, impressions=impressions)
    pipeline.configure(start_date=ago(8))
    pipeline.run()
    findings = found(check_row_counts, pipeline)
    assert {cause: f.account_ids for cause, f in findings.items()} == {
        "rows/confirmed": ["102"],
        "rows/unconfirmed": ["103"],
    }
    assert "confirm a real drop" in findings["rows/confirmed"].message
    mend(pipeline, findings["rows/unconfirmed"])


def test_freshness_is_lost_after_48_hours_and_a_backlog_counts_only_if_nothing_heals_it(pipeline):
    pipeline.account()
    pipeline.configure(start_date=ago(20), heal_days=1)
    pipeline.run()
    pipeline.clock.advance(hours=47.9)
    assert not found(check_freshness, pipeline)
    pipeline.clock.advance(hours=0.2)
    assert severities(check_freshness, pipeline) == {"freshness/late": "error"}
    assert not found(check_healing, pipeline)
    pipeline.configure(heal_days=0)
    assert found(check_healing, pipeline)
    pipeline.configure(account_settings={"101": {"end_date": ago(1)}})
    assert not found(check_freshness, pipeline)


def test_after_a_long_stop_a_daily_run_ends_the_alert_and_the_backfill_takes_the_days_left(pipeline):
    pipeline.account(campaigns=1)
    pipeline.configure(heal_days=1)
    assert found(check_freshness, pipeline)["freshness/never"]
    assert pipeline.run().green
    assert not found(check_freshness, pipeline)
    pipeline.clock.advance(days=6)
    assert "meta_ads_backfill takes all that are left" in found(check_freshness, pipeline)["freshness/late"].advice

    assert pipeline.run().green
    assert (found(check_freshness, pipeline), read_coverage(pipeline.runtime).complete) == ({}, False)
    assert pipeline.run(BackfillPlanner()).green
    assert read_coverage(pipeline.runtime).complete


def test_days_that_keep_failing_for_48_hours_are_named_with_params_that_mend_them(pipeline):
    pipeline.account()
    pipeline.fault("drop_rows", edge="insights", level="ad", where={"date_start": str(ago(2))})
    assert not pipeline.run().green
    pipeline.clock.advance(hours=47.9)
    assert not found(check_healing, pipeline)
    pipeline.clock.advance(hours=0.2)
    finding = found(check_healing, pipeline)["days/incomplete"]
    assert f"ad_insights_daily, {ago(2)}: " in finding.message
    pipeline.sandbox.clear_faults()
    mend(pipeline, finding)
    assert not found(check_healing, pipeline)


def test_the_portfolios_unreadable_accounts_are_named(pipeline):
    pipeline.account("101")
    pipeline.account("102", client=True)
    pipeline.account("103")
    pipeline.token.accounts = ["101"]
    pipeline.token.scopes = ["ads_read", "business_management"]
    pipeline.configure(exclude_accounts=["103"])
    assert not found(check_access, pipeline)
    pipeline.credential_options = {"business_id": pipeline.world.business_id}
    assert found(check_access, pipeline)["access/portfolio"].account_ids == ["102"]
    pipeline.configure(exclude_accounts=["102", "103"])
    assert not found(check_access, pipeline)
    pipeline.configure(exclude_accounts=["103"])
    pipeline.token.accounts.append("102")
    assert not found(check_access, pipeline)


def test_orphans_and_duplicates_are_found_and_mended(pipeline):
    pipeline.account("101")
    pipeline.account("102")
    pipeline.run()
    pipeline.execute("INSERT INTO {ds}.ad_insights_daily SELECT * FROM {ds}.ad_insights_daily WHERE account_id = '101'")
    pipeline.execute("DELETE FROM {ds}.ads WHERE account_id = '102'")
    finding = found(check_integrity, pipeline)["integrity/broken"]
    assert "ad_insights_daily has 12 repeated key(s)" in finding.message
    assert "ad_insights_daily has 12 row(s) with an unknown ad_id" in finding.message
    mend(pipeline, finding)
    assert not found(check_integrity, pipeline)

    pipeline.execute("INSERT INTO {ds}.accounts SELECT * REPLACE ('copy' AS name) FROM {ds}.accounts")
    assert "Delete repeated rows of entity tables" in found(check_integrity, pipeline)["integrity/broken"].message
    pipeline.execute("DELETE FROM {ds}.accounts WHERE name = 'copy'")
    assert not found(check_integrity, pipeline)


def test_an_old_duplicate_is_found_in_its_turn_and_then_by_every_check(pipeline):
    pipeline.account(campaigns=1)
    pipeline.configure(start_date=ago(34))
    pipeline.run()
    pipeline.clock.advance(days=1)
    assert not found(check_integrity, pipeline)
    copy = "INSERT INTO {ds}.ad_insights_daily SELECT * FROM {ds}.ad_insights_daily WHERE date_start = @day"
    # The oldest 30 days have their turn on every second day, which today is not.
    pipeline.clock.advance(days=1 - pipeline.clock.now().toordinal() % 2)
    pipeline.execute(copy, day=ago(20))
    sightings = []
    for _ in range(3):
        sightings.append(bool(found(check_integrity, pipeline)))
        pipeline.clock.advance(days=1)
    assert sightings == [False, True, True]


def sell_until_the_window(pipeline, *streaks):
    """Accounts whose purchases had a value on so many days in a row, and have none in the newest pull."""
    for account_id, days in enumerate(streaks, 101):
        account = pipeline.account(str(account_id), generated=False)
        for age in range(10):
            worth = {"omni_purchase": 5} if 3 <= age < 3 + days else None
            account.set_row(next(iter(account.ads)), ago(age), 1, 10, 1, {"omni_purchase": 1}, worth)
    pipeline.configure(start_date=ago(9))
    assert pipeline.run().green
    pipeline.clock.advance(days=1)


def test_drift_is_a_new_key_or_a_field_that_stops_but_a_list_only_if_it_came_every_day(pipeline):
    sell_until_the_window(pipeline, 6, 7)
    pipeline.fault("remove_keys", edge="insights", level="ad", keys=["reach"])
    pipeline.fault("set_key", edge="insights", level="ad", key="novelty", value="1")
    assert pipeline.run().green
    findings = found(check_drift, pipeline)
    assert "ad_insights_daily: novelty" in findings["drift/new"].message
    assert "- 102: ad_insights_daily: action_values" in findings["drift/stopped"].message
    assert "- 101, 102: ad_insights_daily: reach" in findings["drift/stopped"].message
    pipeline.configure(monitor={"known_keys": ["novelty"]})
    assert list(found(check_drift, pipeline)) == ["drift/stopped"]


def test_a_new_key_that_is_a_known_field_is_added_to_the_report(pipeline):
    pipeline.account(campaigns=1)
    pipeline.fault("set_key", edge="insights", level="ad", key="cpm", value="1.5")
    assert pipeline.run().green
    assert "a report's fields if this release knows them" in found(check_drift, pipeline)["drift/new"].advice

    pipeline.configure(reports=[{"name": REPORT, "add_fields": ["novelty"]}])
    with pytest.raises(ConfigError, match="unknown field 'novelty'"):
        pipeline.run()
    pipeline.configure(reports=[{"name": REPORT, "add_fields": ["cpm"]}])
    assert pipeline.run().green
    assert ({float(row["cpm"]) for row in pipeline.table(REPORT)}, found(check_drift, pipeline)) == ({1.5}, {})


def test_a_run_that_failed_on_the_warehouse_is_cleared_from_plan(pipeline):
    account = pipeline.account(campaigns=1)
    pipeline.configure(warehouse={"type": "duckdb", "path": str(pipeline.folder)})
    run = pipeline.start()

    def outcome(*failures):
        return collection_outcome(pipeline.runtime, run.folder, RunEnd(run.folder.dag_id, "", list(failures), {}))

    with pytest.raises(WarehouseError) as error:
        run.plan()
    (finding,) = outcome(StepFailure("plan", Problem.of(error.value))).findings
    assert "clear the failed runs from plan" in finding.advice

    pipeline.configure(warehouse=pipeline.engine.settings)
    assert run.finish().green
    assert outcome().clears(finding)
    assert pipeline.held(account) == pipeline.truth(account) != []


@pytest.mark.both_engines
def test_every_query_of_the_monitor_runs(pipeline):
    sell_until_the_window(pipeline, 7)
    pipeline.execute(
        "UPDATE {ds}.collection_ledger SET absent_fields = 'action_values' WHERE report_date = @day", day=ago(1)
    )
    pipeline.execute("UPDATE {ds}.ad_insights_daily SET spend = 0 WHERE TRUE")
    assert not found(check_integrity, pipeline)  # The first check reads no days from the ledger; the next does.
    outcome = run_checks(pipeline.runtime)
    assert {finding.cause for finding in outcome.findings} == {"spend/altered", "drift/stopped"}
    Sender({}, "url", pipeline.clock).announce(pipeline.runtime, outcome)
    assert {row["kind"] for row in pipeline.table("alerts")} == {"spend_variance", "schema_drift"}
