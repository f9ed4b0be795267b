import os
import socket
from contextlib import suppress
from pathlib import Path

import pytest
from filelock import FileLock

from meta_ads_provider.alerts.store import AlertStore
from meta_ads_provider.local_airflow.instance import LocalAirflow
from tests.support.receivers import HOSTILE
from tests.support.scene import FAR_OFF, Scene

OWN_DAG = """
from airflow.sdk import DAG
from meta_ads_provider.config import load_config
from meta_ads_provider.dags import reporting_dag
from meta_ads_provider.operators import meta_ads_task_group

with DAG("own") as own:
    meta_ads_task_group(load_config())
reporting = reporting_dag(load_config())
"""


def test_a_failed_run_delivers_one_message_to_each_destination_which_ends_when_its_days_are_mended(
    scheduler, hook, mailbox
):
    scene = scheduler.new_scene()
    scene.account(name=HOSTILE)
    scene.configure(alert_connections=["hook", "mail"], monitor=FAR_OFF)
    scene.connection_fields |= {"hook": hook.connection, "mail": mailbox.connection}
    scene.fault("error", edge="insights", level="ad", code=200)
    run = scheduler.run()
    (body,), (mail,), (row,) = hook.bodies, mailbox.mails, scene.table("alerts")
    assert (run.state, body["kind"], body["account_id"]) == ("failed", "run_failed", "101")
    assert body == {**row, "raised_at": row["raised_at"].isoformat()}
    assert "<!channel> {{ 7*7 }} Bcc" in body["message"]
    assert "/dags/meta_ads_daily/runs/" in body["run_url"]
    assert "&lt;script&gt;" in mail.get_body().get_content()
    assert "<script>" not in mail.get_body().get_content()

    run = scheduler.run("meta_ads_monitor")
    assert (run.state, run.states) == ("failed", {"doctor": "success", "checks": "failed", "verdict": "failed"})
    assert [body["kind"] for body in hook.bodies] == ["run_failed"], "the missing spend has the same cause"

    scene.sandbox.clear_faults()
    scene.run()
    assert scheduler.run("meta_ads_monitor").state == "success"
    assert [bool(body["resolved_at"]) for body in hook.bodies] == [False, True]
    assert len(mailbox.mails) == 2


def test_a_verdict_alerts_while_the_warehouse_stalls_and_also_when_it_is_killed(scheduler, hook):
    scene = scheduler.new_scene()
    scene.account()
    scene.configure(alert_connections=["hook"])
    scene.connection_fields["hook"] = hook.connection
    run = scheduler.run()
    assert (run.state, hook.bodies) == ("success", [])
    (published,) = Path(scene.staging.root).glob("runs/*/published/changed.json")
    # Our tasks queue for this lock, so they wait for as long as the test holds it.
    stall = FileLock(scene.engine.settings["path"] + ".lock")

    with stall:
        published.unlink()
        scheduler.api.clear(run, "verdict")
        scheduler.api.wait_until(lambda: hook.bodies, "the task's alert", timeout=120)
        assert scheduler.api.run(run.dag_id, run.run_id).states["verdict"] == "running"
    assert scheduler.api.wait(run).state == "failed"
    assert [row["message"] for row in scene.table("alerts")] == [body["message"] for body in hook.bodies]

    assert scheduler.api.xcom_keys(run, "verdict") == ["failure"]
    scene.staging.delete_folder("state/alerts")
    with stall:
        os.mkfifo(published)  # The verdict reads this file, and waits for ever on a pipe in its place.
        scheduler.api.clear(run, "verdict")
        scheduler.wait_for_task(run, "verdict", "running")
        # A task that is killed as it starts keeps the last try's error, and that error has been announced already.
        scheduler.api.wait_until(lambda: not scheduler.api.xcom_keys(run, "verdict"), "the last try's error to go")
        scheduler.kill(run, "verdict")
        store = AlertStore(scene.runtime)
        scheduler.api.wait_until(
            lambda: any(any(alert.deliveries.values()) for alert in store.load()), "the callback to end", timeout=120
        )
    assert ["verdict: the task was killed" in body["message"] for body in hook.bodies] == [False, True]


@pytest.mark.dag_run
def test_without_a_scheduler_a_users_dag_and_reporting_alert_and_count(make_airflow, tmp_path, hook):
    scene = Scene(tmp_path)
    scene.account()
    scene.configure(alert_connections=["hook"])
    scene.tokens["dead"] = "EAAunknown"
    with scene.sandbox, socket.socket(type=socket.SOCK_DGRAM) as statsd:
        statsd.bind(("127.0.0.1", 0))
        metrics = {"ON": "true", "HOST": "127.0.0.1", "PORT": str(statsd.getsockname()[1])}
        env = {f"AIRFLOW__METRICS__STATSD_{name}": value for name, value in metrics.items()}
        env["AIRFLOW__METRICS__METRICS_ALLOW_LIST"] = "^meta_ads"
        connections = {**scene.connections, "hook": hook.connection}
        airflow = make_airflow(OWN_DAG, config=scene.write_config(), connections=connections, env=env)
        airflow.runner_module = LocalAirflow.runner_module  # This run starts Airflow just as the command does.
        scene.fault("error", edge="campaigns", times=1)
        assert airflow.run_dag("own").state == "failed"
        statsd.setblocking(False)
        counts = {}
        with suppress(BlockingIOError):
            while True:
                name, _, amount = statsd.recv(1000).decode().removesuffix("|c").partition(":")
                counts[name] = counts.get(name, 0) + int(amount)
    assert [body["kind"] for body in hook.bodies] == ["token_expiry"]
    assert counts.pop("airflow.meta_ads.rows") >= 12
    assert counts == {
        "airflow.meta_ads.requests": len(scene.requests(in_batch=False)),
        "airflow.meta_ads.retries": 1,
        "airflow.meta_ads.incomplete_scopes": 0,
    }

    airflow = make_airflow(OWN_DAG, config=scene.write_config(), connections=connections)
    file = Path(scene.engine.settings["path"])
    file.write_text("not a database")
    assert airflow.run_dag("meta_ads_reporting").state == "failed"
    assert "meta_ads_reporting failed" in hook.bodies[1]["message"]
    file.unlink()
    assert airflow.run_dag("meta_ads_reporting").state == "success"
    assert [bool(body["resolved_at"]) for body in hook.bodies] == [False, False, True]


@pytest.mark.dag_run
def test_an_outage_is_announced_once_and_before_the_retries(make_airflow, tmp_path, hook):
    scene = Scene(tmp_path)
    for account_id in ("101", "102", "103"):
        scene.account(account_id)
        scene.fault("html", account=account_id)
    scene.configure(alert_connections=["hook"], task_retries=1, max_extract_tasks=1)
    with scene.sandbox:
        connections = {**scene.connections, "hook": hook.connection}
        run = make_airflow(OWN_DAG, config=scene.write_config(), connections=connections).run_dag("own")

    (body,) = hook.bodies
    assert (run.state, body["kind"]) == ("failed", "circuit_open")
    assert "None of its accounts is being collected" in body["message"]
