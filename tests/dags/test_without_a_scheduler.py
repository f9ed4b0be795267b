"""Whole runs as `airflow dags test` makes them."""

import re
from types import SimpleNamespace

import pytest

from tests.support.airflow import DAGS_FOLDER, ROOT
from tests.support.scene import Scene

pytestmark = pytest.mark.dag_run

BROKEN = "extract[101 Account 101]"
TABLES = ("accounts", "campaigns", "adsets", "ads", "creatives", "ad_insights_daily", "ad_insights_daily_actions")
# Which of the two depends on the figures of today's date.
NAMES_SETTLED = {("custom_conversions", "complete"), ("custom_conversions", "empty")}


def stored(scene, account_id):
    return {
        table: [row for row in scene.table(table) if row["account_id"] == account_id]
        for table in (*TABLES, "collection_status", "invalidations")
    }


@pytest.fixture(scope="module")
def story(make_airflow, tmp_path_factory):
    """The second page of one account's campaigns keeps failing. It is mended, and its task alone is cleared."""
    scene = Scene(tmp_path_factory.mktemp("scene"), max_page_size=3)
    broken, healthy = scene.account("101", campaigns=4, ads_per_adset=1), scene.account("102")
    scene.configure(task_retries=1, breaker={"failures": 100})
    scene.fault("error", account="101", edge="campaigns", page=2)
    with scene.sandbox:
        airflow = make_airflow(
            DAGS_FOLDER / "meta_ads_daily.py", config=scene.write_config(), connections=scene.connections
        )
        failed = airflow.run_dag("meta_ads_daily")
        before = {account_id: stored(scene, account_id) for account_id in ("101", "102")}
        scene.sandbox.clear_faults()
        scene.sandbox.requests.clear()
        mended = airflow.clear_and_continue(failed, BROKEN)
    return SimpleNamespace(scene=scene, broken=broken, healthy=healthy, failed=failed, before=before, mended=mended)


def test_a_page_that_keeps_failing_is_retried_and_fails_the_run(story):
    run = story.failed
    assert run.state == "failed"
    assert run.states == {
        "check_token[meta_ads_default]": "success",
        "plan": "success",
        BROKEN: "failed",
        "extract[102 Account 102]": "success",
        "load_raw": "success",
        "merge": "success",
        "publish_changed": "success",
        "publish_complete": "skipped",
        "verdict": "failed",
    }
    assert (run.task(BROKEN).try_number, run.task("verdict").try_number) == (2, 1)
    assert re.search(r"101.*campaigns", run.task("verdict").error)
    assert [event.asset for event in run.asset_events] == ["meta_ads_changed"]


def test_nothing_that_depends_on_the_broken_listing_is_loaded(story):
    rows = story.before["101"]
    assert {table for table in TABLES if rows[table]} == {"accounts", "creatives"}
    statuses = {(row["family"], row["status"]) for row in rows["collection_status"]}
    assert statuses - NAMES_SETTLED == {
        *((family, "complete") for family in ("accounts", "creatives")),
        *((family, "failed") for family in ("campaigns", "adsets", "ads", "ad_insights_daily")),
    }


def test_the_other_account_loads_and_a_clear_leaves_it_alone(story):
    scene, before = story.scene, story.before["102"]
    assert all(before.values())
    statuses = {(row["family"], row["status"]) for row in before["collection_status"]}
    assert {status for _, status in statuses - NAMES_SETTLED} == {"complete"}
    assert stored(scene, "102") == before
    assert scene.held(story.healthy) == scene.truth(story.healthy)
    assert {request.account for request in scene.sandbox.requests} == {"101"}


def test_clearing_the_mended_account_turns_the_run_green(story):
    scene, run = story.scene, story.mended
    assert (run.run_id, run.state, set(run.states.values())) == (story.failed.run_id, "success", {"success"})
    assert run.task("extract[102 Account 102]").try_number == 1
    statuses = {(row["family"], row["status"]) for row in scene.table("collection_status")}
    assert {status for _, status in statuses - NAMES_SETTLED} == {"complete"}
    assert scene.held(story.broken) == scene.truth(story.broken) != []
    assert sorted(event.asset for event in run.asset_events[1:]) == ["meta_ads_changed", "meta_ads_complete"]
    assert all("101" in event.extra["account_ids"] for event in run.asset_events[1:])
    assert all(event.extra["older_days_due"] == 0 for event in run.asset_events[1:])


def test_the_documented_dag_of_single_operators_waits_without_deferring(make_airflow, scene):
    _, source = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/reference/operators.md").read_text(encoding="utf-8"), re.DOTALL
    )
    accounts = [scene.account("101"), scene.account("102")]
    scene.configure(max_backoff_seconds=10)
    scene.fault("error", account="102", edge="campaigns", code=17, subcode=2446079, times=1)

    run = make_airflow(source, config=scene.write_config(), connections=scene.connections).run_dag("my_meta_ads")

    assert run.state == "success"
    assert run.states == dict.fromkeys(["check_token", "plan", "extract", "load_raw", "merge", "verdict"], "success")
    log = run.log_file.read_text(encoding="utf-8")
    assert "Waiting until" in log
    assert "DEFERRED" not in log
    for account in accounts:
        assert scene.statuses(account.id) == scene.window("complete")
        assert scene.held(account) == scene.truth(account) != []
