"""One story under Airflow 2.11's scheduler and triggerer. `make compat-airflow2` runs it; its tests run in order."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pytest

from meta_ads_provider.local_airflow.processes import Process, supervised
from tests.purge.remains import all_rows, in_staging, in_tables
from tests.support.pipeline import TOKEN
from tests.support.receivers import http_receiver
from tests.support.scene import FAR_OFF, Scene

ROOT = Path(__file__).parents[2]
FINE, DENIED = "10153456789012345", "238512345678901234"

SENSOR_DAG = """
from datetime import datetime
from airflow import DAG
from meta_ads_provider.sensors import MetaAdsCompleteSensor

with DAG("waiting", schedule=None, start_date=datetime(2020, 1, 1)):
    MetaAdsCompleteSensor(task_id="wait", poke_interval=20)
"""

# Each task is a fork of the scheduler, so what is imported here is imported once.
SCHEDULER = """
from airflow.__main__ import main
import meta_ads_provider.dags, meta_ads_provider.hooks.runtime, meta_ads_provider.pipeline.extract.task
import meta_ads_provider.pipeline.load.merge, pandas, sqlglot.dialects.bigquery, sqlglot.dialects.duckdb
main()
"""

FILL_IN_THE_FORM = """
import json, sys
from airflow.www.app import create_app

browser = create_app(testing=True).test_client()
print(browser.get("/connection/add").text)
for fields in json.loads(sys.argv[1]):
    assert browser.post("/connection/add", data=fields).status_code == 302
"""

WITHOUT_A_SCHEDULER = """
from datetime import UTC, datetime
from airflow import DAG
from airflow.models import DagRun
from airflow.notifications.basenotifier import BaseNotifier
from meta_ads_provider.airflow_compat import call_notifier, run_time

day, next_day = datetime(2026, 3, 1, 6, tzinfo=UTC), datetime(2026, 3, 2, 6, tzinfo=UTC)
for kind, expected in (("scheduled", next_day), ("manual", day)):
    run = DagRun("daily", "run", execution_date=day, run_type=kind, data_interval=(day, next_day))
    assert run_time({"dag_run": run}) == expected, kind

class Refusing(BaseNotifier):
    template_fields = ("text",)
    text = "{{ alert }}"

    def notify(self, context):
        raise OSError(f"refused {self.text}")

try:
    call_notifier(Refusing(), {"dag": DAG("daily", schedule=None), "alert": "the alert"})
except OSError as error:
    print(error)
"""


class Airflow2:
    def __init__(self, home):
        self.home = home
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("AIRFLOW", "META_ADS"))}
        self.env = inherited | {
            "PYTHONPATH": f"{ROOT}{os.pathsep}{home}",
            "NO_GCE_CHECK": "true",
            "AIRFLOW_HOME": str(home),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
            "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "false",
            # SQLite's usual executor starts Python anew for each task, which takes several times as long.
            "AIRFLOW__CORE__EXECUTOR": "LocalExecutor",
            "_AIRFLOW__SKIP_DATABASE_EXECUTOR_COMPATIBILITY_CHECK": "1",
            "AIRFLOW__CORE__PARALLELISM": "2",
            "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{home}/airflow.db?timeout=60",
            "AIRFLOW__SCHEDULER__MIN_FILE_PROCESS_INTERVAL": "3600",
            "AIRFLOW__SCHEDULER__SCHEDULE_AFTER_TASK_EXECUTION": "false",
            "AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "0.3",
        }

    def python(self, *arguments, code=0):
        command = [sys.executable, *arguments]
        done = subprocess.run(command, env=self.env, cwd=self.home, capture_output=True, text=True, check=False)
        assert done.returncode == code, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout

    def command(self, *arguments, code=0):
        return self.python(Path(sys.executable).with_name("meta-ads"), *arguments, code=code)

    def start(self, name, module):
        return Process(name, [module, name, "--skip-serve-logs"], self.env, self.home / f"{name}.log")

    def query(self, sql, *values):
        with closing(sqlite3.connect(self.home / "airflow.db", timeout=60)) as database:
            return database.execute(sql, values).fetchall()

    def trigger(self, dag_id, **conf):
        self.python("-m", "airflow", "dags", "trigger", dag_id, "--conf", json.dumps(conf, default=str))

    def runs(self, dag_id, count=1):
        """The states of the DAG's runs, once there are that many and all have ended."""

        def ended():
            states = [state for (state,) in self.query("SELECT state FROM dag_run WHERE dag_id=? ORDER BY id", dag_id)]
            return len(states) >= count and set(states) <= {"success", "failed"} and states

        return wait_for(ended)

    def log(self, dag_id, task_id):
        files = (self.home / "logs" / f"dag_id={dag_id}").glob(f"*/task_id={task_id}/**/*.log")
        return "".join(file.read_text() for file in files)


def wait_for(condition):
    deadline = time.monotonic() + 240
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time; the logs are in the test's Airflow home"
        time.sleep(0.3)
    return result


@pytest.fixture(scope="module")
def receiver():
    with http_receiver() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    scene = Scene(tmp_path_factory.mktemp("scene"))
    scene.accounts = [scene.account(FINE), scene.account(DENIED)]
    scene.configure(alert_connections=["hook"], max_backoff_seconds=12, start_date=scene.ago(9), backfill_days=4)
    scene.configure(monitor=FAR_OFF)
    scene.configure(
        schedules=scene.settings["schedules"] | {"today": None}, clients={"acme": [FINE], "globex": [DENIED]}
    )
    with scene.sandbox:
        yield scene


@pytest.fixture(scope="module")
def airflow(tmp_path_factory, scene, receiver):
    airflow = Airflow2(home := tmp_path_factory.mktemp("airflow"))
    shutil.copytree(ROOT / "dags", home / "dags", ignore=shutil.ignore_patterns("*.yaml", "__pycache__"))
    shutil.copy(ROOT / "tests/exports/clients/dags/client_models.py", home / "dags")
    (home / "dags/waiting.py").write_text(SENSOR_DAG)
    (home / "plugins").mkdir()
    scene.write_config(home / "plugins/meta_ads.yaml")  # As on Cloud Composer.
    (home / "webserver_config.py").write_text("AUTH_ROLE_PUBLIC = 'Admin'\nWTF_CSRF_ENABLED = False\n")
    airflow.query("PRAGMA journal_mode = WAL")
    airflow.python("-m", "airflow", "db", "migrate")

    scene.token.app_secret = "appSecretThatMustNotLeak"
    extra = {"app_id": scene.world.app_id, "app_secret": scene.token.app_secret, "business_id": "", "api_version": ""}
    ours = scene.connections["meta_ads_default"] | {f"extra__meta_ads__{name}": extra[name] for name in extra}
    forms = [{"conn_id": "meta_ads_default", **ours}, {"conn_id": "hook", **receiver.connection}]
    airflow.form = airflow.python("-c", FILL_IN_THE_FORM, json.dumps(forms))
    (airflow.home / "our_scheduler.py").write_text(SCHEDULER)
    with supervised() as services:
        services.append(airflow.start("scheduler", "our_scheduler"))
        services.append(airflow.start("triggerer", "airflow"))
        files = len(list((home / "dags").glob("*.py"))) + 1  # client_models.py has two DAGs.
        parsed = "SELECT dag_id FROM serialized_dag UNION ALL SELECT filename FROM import_error"
        wait_for(lambda: len(airflow.query(parsed)) >= files)
        assert airflow.query("SELECT stacktrace FROM import_error") == []
        yield airflow


def test_the_connection_form_has_our_fields_and_doctor_accepts_what_it_saved(airflow):
    assert "Access token" in airflow.form
    assert 'name="extra__meta_ads__allow_http"' in airflow.form
    assert "Ready to run" in airflow.command("doctor")
    assert airflow.query("SELECT dag_id FROM dag_run") == [], "no DAG may have Airflow 2's default schedule"


def test_a_daily_run_defers_loads_what_it_can_and_sends_an_alert(airflow, scene, receiver):
    scene.fault("error", account=FINE, edge="campaigns", code=17, subcode=2446079, times=1)
    scene.fault("error", account=DENIED, code=200, message=f"No permission for {TOKEN}")
    airflow.trigger("meta_ads_daily")
    assert airflow.runs("meta_ads_daily") == ["failed"]

    log = airflow.log("meta_ads_daily", "extract")
    assert "Pausing task as DEFERRED" in log
    assert re.search(rf"ERROR - Incomplete:\s.*{DENIED}", log)
    assert "No permission for" in log
    assert TOKEN not in log
    assert {scene.statuses(FINE)[scene.ago(1)], scene.statuses(DENIED)[scene.ago(1)]} == {"complete", "failed"}
    alert = wait_for(lambda: [body for body in receiver.bodies if DENIED in body["message"]])[0]
    assert "/dags/meta_ads_daily/grid?dag_run_id=manual__" in alert["run_url"]
    assert json.loads(airflow.command("status", "--json", code=1))["complete"] is False
    assert airflow.runs("models_of_acme") == ["success"]
    assert airflow.query("SELECT 1 FROM dag_run WHERE dag_id = 'models_of_globex'") == []


def test_a_recovery_ends_the_sensors_wait_and_its_dataset_starts_the_consumer(airflow, scene):
    airflow.trigger("waiting")
    wait_for(lambda: airflow.query("SELECT 1 FROM task_instance WHERE task_id = 'wait' AND state = 'deferred'"))
    scene.sandbox.clear_faults()
    airflow.trigger("meta_ads_recovery", account_ids=[f"act_{DENIED}"], start_date=scene.ago(3), end_date=scene.ago(1))

    assert airflow.runs("meta_ads_recovery") == airflow.runs("waiting") == ["success"]
    assert airflow.runs("meta_ads_reporting", 2) == ["success", "success"]
    assert {row["account_id"] for row in scene.table("campaign_performance_daily")} == {FINE, DENIED}
    assert {row["job_status"] for row in scene.table("recovery_jobs")} == {"repaired"}


def test_a_backfill_starts_its_own_next_slice_and_leaves_the_newest_days_to_the_daily_run(airflow, scene):
    scene.accounts.append(scene.account("120210987654321098"))
    airflow.trigger("meta_ads_backfill")

    assert set(airflow.runs("meta_ads_backfill", 2)) == {"success"}
    assert scene.held(scene.accounts[-1]) == scene.truth(scene.accounts[-1], scene.ago(9), scene.ago(4))

    airflow.trigger("meta_ads_daily")
    assert airflow.runs("meta_ads_daily", 2) == ["failed", "success"]
    assert airflow.runs("models_of_acme", 2)[1:] == airflow.runs("models_of_globex") == ["success"]
    for account in scene.accounts:
        assert scene.held(account) == scene.truth(account, scene.ago(9)) != []


def test_the_monitor_and_status_find_all_complete(airflow):
    airflow.trigger("meta_ads_monitor")

    assert airflow.runs("meta_ads_monitor") == ["success"]
    assert json.loads(airflow.command("status", "--json"))["complete"] is True


def test_the_today_dag_starts_paused_and_loads_provisional_figures(airflow, scene):
    account = scene.accounts[0]
    # The sandbox's own figures for today grow every quarter of an hour. Those that a test sets stay as they are.
    for number, ad_id in enumerate(account.ads):
        account.set_row(ad_id, scene.today, Decimal("12.34") + number, 900, 30)
    assert airflow.query("SELECT is_paused FROM dag WHERE dag_id = 'meta_ads_today'") == [(1,)]
    airflow.python("-m", "airflow", "dags", "unpause", "meta_ads_today")
    airflow.trigger("meta_ads_today")

    assert airflow.runs("meta_ads_today") == ["success"]
    rows = scene.rows("SELECT ad_id, spend FROM {ds}.ad_insights_today WHERE account_id = @id", id=FINE)
    truth = account.truth(scene.today, scene.today)
    assert sorted((row["ad_id"], row["spend"]) for row in rows) == sorted((row["ad_id"], row["spend"]) for row in truth)
    assert Decimal("12.34") in [row["spend"] for row in rows]
    assert scene.today not in scene.statuses(FINE)


def test_a_purge_deletes_one_account_and_its_dataset_starts_the_consumer(airflow, scene):
    earlier = len(airflow.runs("meta_ads_reporting"))
    kept = scene.held(scene.accounts[0])
    assert in_tables(DENIED, all_rows(scene.runtime)) >= {"ad_insights_daily", "campaign_performance_daily"}
    airflow.trigger("meta_ads_purge", account_ids=f"act_{DENIED}", confirm=True)

    assert airflow.runs("meta_ads_purge") == ["success"]
    assert airflow.runs("meta_ads_reporting", earlier + 1)[earlier:] == ["success"]
    assert in_tables(DENIED, all_rows(scene.runtime)) == set()
    assert in_staging(DENIED, scene.staging.root) == []
    assert scene.held(scene.accounts[0]) == kept != []


def test_a_scheduled_run_is_for_its_intervals_end_and_a_notifiers_failure_is_seen(airflow):
    assert "refused the alert" in airflow.python("-c", WITHOUT_A_SCHEDULER)
