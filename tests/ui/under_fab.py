"""The page's rights under the FAB auth manager. `make fab-test` runs this, in an environment that has FAB."""

import json
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial

import pytest
import requests
from playwright.sync_api import expect

from meta_ads_provider.cli.run import DAG_SOURCE
from meta_ads_provider.local_airflow.instance import LOOPBACK, LocalAirflow, _free_port
from meta_ads_provider.local_airflow.processes import supervised
from tests.support.scene import Scene
from tests.ui.browser import chromium, log_in

ACCOUNT, PASSWORD = "10153456789012345", "only-for-this-test"
READ_DAILY = [("can_read", "DAG:meta_ads_daily")]
RUN_RECOVERY = [("can_edit", "DAG:meta_ads_recovery"), ("can_create", "DAG Runs")]
OWN_ROLES = {"Reader": READ_DAILY, "Mender": READ_DAILY + RUN_RECOVERY, "Other": [("can_read", "DAG:meta_ads_monitor")]}
ADD_USERS = """
import json, sys
from airflow.providers.fab.auth_manager.cli_commands.utils import get_application_builder

roles, password = json.load(sys.stdin)
with get_application_builder() as builder:
    manager = builder.sm
    manager.sync_roles()
    for name, rights in roles.items():
        role = manager.find_role(name) or manager.add_role(name)
        for action, resource in rights:
            manager.add_permission_to_role(role, manager.create_permission(action, resource))
        assert manager.add_user(name, name, name, f"{name}@example.com", role, password)
"""


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    """An API server with a user named after each role, and a warehouse that has gaps."""
    scene = Scene(tmp_path_factory.mktemp("scene"))
    scene.account(ACCOUNT)
    with scene.sandbox:
        scene.start().plan()
    port = _free_port(None)
    url = f"http://{LOOPBACK}:{port}"
    env = {
        "META_ADS_CONFIG": str(scene.write_config()),
        "AIRFLOW__CORE__AUTH_MANAGER": "airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager",
        "AIRFLOW__API__HOST": LOOPBACK,
        "AIRFLOW__API__PORT": str(port),
        "AIRFLOW__API__BASE_URL": url,
    }
    airflow = LocalAirflow.with_dag_source(tmp_path_factory.mktemp("airflow"), DAG_SOURCE, env)
    airflow.migrate()
    run = partial(subprocess.run, env=airflow._environment(), check=True, text=True, timeout=300)
    run([sys.executable, "-m", "airflow", "dags", "reserialize"])
    roles = {"Viewer": [], "User": [("can_read", "Plugins")], "Public": [], **OWN_ROLES}
    run([sys.executable, "-c", ADD_USERS], input=json.dumps([roles, PASSWORD]))
    with supervised() as processes:
        processes.append(server := airflow._start_airflow("api-server"))
        deadline = time.monotonic() + 180
        while not is_up(url):
            assert server.child.poll() is None, server.failure()
            assert time.monotonic() < deadline, f"the API server did not start; see {server.log_file}"
            time.sleep(0.5)
        yield url


def session(url=None, role=None):
    client = requests.Session()
    client.trust_env = False
    if role:
        login = client.post(f"{url}/auth/token", json={"username": role, "password": PASSWORD})
        client.headers["Authorization"] = f"Bearer {login.json()['access_token']}"
    return client


def is_up(url):
    with suppress(requests.ConnectionError):
        return session().get(f"{url}/api/v2/version").ok
    return False


@pytest.mark.parametrize(("role", "status"), [(None, 401), ("Public", 403), ("Other", 403), ("Reader", 200)])
def test_only_a_role_that_may_read_the_daily_dag_is_let_in(url, role, status):
    client = session(url, role)
    paths = ["", "static/page.js", "api/coverage", "api/activity", f"api/totals?account_id={ACCOUNT}&until=2026-01-05"]

    assert {client.get(f"{url}/meta-ads/{path}").status_code for path in paths} == {status}
    assert client.post(f"{url}/meta-ads/api/check", json={}).status_code == status


@pytest.mark.parametrize(("role", "may"), [("Viewer", False), ("Reader", False), ("User", True), ("Mender", True)])
def test_the_page_foretells_whether_airflow_lets_the_role_recover(url, role, may):
    client = session(url, role)
    body = {"logical_date": None, "conf": {"scopes": f"{ACCOUNT} 2026-01-05"}}

    assert client.get(f"{url}/meta-ads/api/coverage").json()["may_recover"] is may
    assert client.post(f"{url}/meta-ads/api/check", json=body["conf"]).json()["may_recover"] is may
    assert client.post(f"{url}/api/v2/dags/meta_ads_recovery/dagRuns", json=body).status_code == (200 if may else 403)


def test_a_role_that_may_not_read_plugins_reaches_the_page_by_its_address(url):
    with chromium() as browser:
        tab = log_in(browser, url, "Viewer", PASSWORD)
        assert tab.request.get(f"{url}/api/v2/plugins").status == 403
        tab.goto(f"{url}/meta-ads/")
        expect(tab.locator("#verdict")).to_contain_text("Your role may not trigger meta_ads_recovery", timeout=60_000)


def test_a_role_that_may_read_plugins_finds_the_page_in_the_navigation(url):
    with chromium() as browser:
        tab = log_in(browser, url, "User", PASSWORD)
        tab.get_by_role("link", name="Meta Ads").click()
        expect(tab.frame_locator("iframe").get_by_role("button", name="Recover account")).to_be_enabled(timeout=60_000)
