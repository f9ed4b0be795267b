"""One run under Airflow's real services, in which each account meets another fate, and the run after it."""

import json
import socket
from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest
import requests
from cryptography.fernet import Fernet

from tests.support.pipeline import TOKEN

APP_SECRET = "appSecretThatMustNotLeak"
UNREACHABLE_TOKEN = "EAAunreachableTokenThatMustNotLeak"
PAUSE_SECONDS = 15
FINE, DENIED, KILLED, THROTTLED, ECHOED = "101", "102", "103", "104", "105"


def extract(account_id):
    return f"extract[{account_id} Account {account_id}]"


def contents(folder):
    """The text of every file, with Parquet unpacked."""
    return {
        str(path): str(pq.read_table(path).to_pylist())
        if path.suffix == ".parquet"
        else path.read_bytes().decode("latin-1")
        for path in folder.rglob("*")
        if path.is_file()
    }


def query(scheduler, sql):
    return scheduler.airflow.database._query(sql)


@pytest.fixture(scope="module")
def story(scheduler):
    scene = scheduler.new_scene(max_page_size=3)
    accounts = {account_id: scene.account(account_id) for account_id in (FINE, DENIED, KILLED, THROTTLED, ECHOED)}
    scene.configure(max_backoff_seconds=PAUSE_SECONDS, breaker={"failures": 1})
    scene.token.denied.add(DENIED)
    scene.fault("delay", account=KILLED, edge="insights", seconds=600)
    # Without a hint from Meta, the pause is `max_backoff_seconds`.
    scene.fault("error", account=THROTTLED, edge="insights", level="ad", page=2, code=17, subcode=2446079, times=1)
    scene.fault("error", account=ECHOED, edge="adcreatives", code=100, message=f"Malformed access token {TOKEN}")
    scene.token.app_secret = APP_SECRET
    scene.connection_fields["meta_ads_default"] = {"extra": {"app_id": scene.world.app_id, "app_secret": APP_SECRET}}

    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))  # It never listens.
        scene.tokens["unreachable"] = UNREACHABLE_TOKEN
        scene.connection_fields["unreachable"] = {"host": f"http://127.0.0.1:{refusing.getsockname()[1]}"}
        run = scheduler.trigger()
        scheduler.wait_for_task(run, extract(THROTTLED), "deferred")
        triggers = query(scheduler, "SELECT classpath, kwargs FROM trigger")
        scheduler.api.wait_until(lambda: scene.requests(account=KILLED, edge="insights"), "the slow request")
        for account_id, state in {FINE: "success", THROTTLED: "success", DENIED: "failed", ECHOED: "failed"}.items():
            scheduler.wait_for_task(run, extract(account_id), state)
        staged = contents(scene.folder / "staging")  # The hanging task holds back the load, which empties it.
        scheduler.kill(run, extract(KILLED))
        run = scheduler.api.wait(run)

    first = SimpleNamespace(
        run=run,
        requests=list(scene.sandbox.requests),
        status={account_id: scene.status(account_id) for account_id in accounts},
        ledger=scene.table("collection_status"),
        held={account_id: scene.held(account) for account_id, account in accounts.items()},
    )
    scene.sandbox.clear_faults()
    scene.token.denied.clear()
    del scene.tokens["unreachable"], scene.connection_fields["unreachable"]
    return SimpleNamespace(
        scene=scene, accounts=accounts, triggers=triggers, staged=staged, first=first, second=scheduler.run()
    )


def test_the_run_fails_and_only_the_troubled_tasks_with_it(story):
    assert story.first.run.states == {
        "check_token[meta_ads_default]": "success",
        "check_token[unreachable]": "failed",
        "plan": "success",
        extract(FINE): "success",
        extract(DENIED): "failed",
        "extract[2]": "failed",  # Airflow drops the label of a task that was killed.
        extract(THROTTLED): "success",
        extract(ECHOED): "failed",
        "load_raw": "success",
        "merge": "success",
        "publish_changed": "success",
        "publish_complete": "skipped",
        "verdict": "failed",
    }
    assert story.first.run.state == "failed"
    (event,) = story.first.run.asset_events
    assert event.asset == "meta_ads_changed"
    assert {FINE, THROTTLED} <= set(event.extra["account_ids"])


@pytest.mark.parametrize("account_id", [FINE, THROTTLED, ECHOED])
def test_reports_of_the_other_accounts_are_complete(story, account_id):
    statuses = {day: row["status"] for day, row in story.first.status[account_id].items()}
    assert statuses == story.scene.window("complete")
    assert story.first.held[account_id] == story.scene.truth(story.accounts[account_id]) != []


@pytest.mark.parametrize(
    ("account_id", "cause", "other"), [(DENIED, "permission", "killed"), (KILLED, "killed", "permission")]
)
def test_a_denied_account_and_a_killed_task_each_fail_with_their_own_reason(story, account_id, cause, other):
    status = story.first.status[account_id]
    assert {day: row["status"] for day, row in status.items()} == story.scene.window("failed")
    assert all(cause in row["reason"] and other not in row["reason"] for row in status.values()), status
    assert story.first.held[account_id] == []


def test_the_verdict_names_the_failed_accounts_alone(story, scheduler):
    log = str(scheduler.api.log(story.first.run, "verdict"))
    assert [id_ for id_ in story.accounts if f"account {id_}" in log] == [DENIED, KILLED, ECHOED]


def test_a_throttled_task_is_deferred_and_goes_on_from_its_cursor(story):
    assert [classpath.rpartition(".")[2] for classpath, _ in story.triggers] == ["DateTimeTrigger"]
    assert story.first.run.task(extract(THROTTLED)).try_number == 1
    pages = [r for r in story.first.requests if (r.account, r.edge, r.level) == (THROTTLED, "insights", "ad")]
    assert [request.page for request in pages] == [1, 2, 2, 3, 4]
    assert (pages[2].time - pages[1].time).total_seconds() >= PAUSE_SECONDS


def test_the_next_run_is_green_and_has_every_row(story):
    assert story.second.state == "success"
    assert set(story.second.states.values()) == {"success"}
    assert {event.asset for event in story.second.asset_events} == {"meta_ads_changed", "meta_ads_complete"}
    for account_id, account in story.accounts.items():
        assert story.scene.statuses(account_id) == story.scene.window("complete")
        assert story.scene.held(account) == story.scene.truth(account)


def test_no_secret_is_logged_or_stored(story, scheduler):
    scene, fernet = story.scene, Fernet(scheduler.fernet_key)
    scene.token.app_secret = None
    page = requests.get(
        f"{scene.sandbox.url}/v27.0/act_{FINE}/ads", headers={"Authorization": f"Bearer {TOKEN}"}, timeout=30
    )
    assert TOKEN in page.json()["paging"]["next"]

    home = scheduler.airflow.home
    # Each place is paired with text that it must hold, so that an empty search cannot pass.
    places = {
        "task logs": (contents(home / "logs" / "dag_id=meta_ads_daily"), "Malformed access token"),
        "the refused task's log": (scheduler.api.log(story.first.run, "check_token[unreachable]"), "127.0.0.1"),
        "service logs": (contents(home / "logs"), "triggerer"),
        "XCom": (query(scheduler, "SELECT CAST(value AS TEXT) FROM xcom"), "account_ids"),
        "trigger rows": ([k if k.startswith("{") else fernet.decrypt(k).decode() for _, k in story.triggers], "moment"),
        "the metadata database": ([f.read_bytes().decode("latin-1") for f in home.glob("airflow.db*")], "unreachable"),
        "staged files": ([story.staged, contents(scene.folder / "staging")], "response_json"),
        "raw rows": (scene.rows("SELECT * FROM {raw}.api_responses"), "paging"),
        "statuses": (story.first.ledger, "Malformed access token"),
    }
    for place, (content, expected) in places.items():
        text = json.dumps(content, default=str)
        holds = [wanted for wanted in (expected, TOKEN, UNREACHABLE_TOKEN, APP_SECRET) if wanted in text]
        assert holds == [expected], place
