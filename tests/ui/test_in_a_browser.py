"""The page inside a real Airflow, through its login."""

import json
import re
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import pytest
import requests
from filelock import FileLock
from playwright.sync_api import expect

from meta_ads_provider.alerts.sender import Sender
from meta_ads_provider.config.recovery import RecoveryRequest
from meta_ads_provider.config.scope_list import count_account_days
from meta_ads_provider.days import DAY
from meta_ads_provider.health.monitor import run_checks
from meta_ads_provider.local_airflow.instance import VIEWER
from meta_ads_provider.local_airflow.results import LocalAirflowError
from tests.pipeline.today.conftest import run_today
from tests.support.differences import accepting, difference
from tests.support.pipeline import REPORT
from tests.ui.browser import WIDE, chromium, click_as_the_login_ends, log_in, with_token
from tests.ui.conftest import run_recovery

pytestmark = pytest.mark.browser
expect.set_options(timeout=60_000)

MARKUP = "<script>parent.hit=1</script><img src=x onerror=parent.hit=1>"
RECOVERY = "meta_ads_recovery"
# The first is beyond the whole numbers that JavaScript holds exactly.
BAKERY, OUTFITTER = "10153456789012345", "238512345670918"
NAMES = {
    BAKERY: "Bäckerei Müller & Söhne GmbH (Onlineshop DACH)",
    OUTFITTER: "Harbor Outfitters | US & Canada | Retargeting",
}


@pytest.fixture(scope="module")
def tab(scheduler):
    scheduler.new_scene()
    api = scheduler.api
    with chromium() as browser:
        yield log_in(browser, api.url, api.username, api.password)


def open_page(tab):
    # By way of a light page: loading Airflow's UI anew, or its home page, takes seconds.
    tab.evaluate("history.pushState(null, '', '/providers'); dispatchEvent(new PopStateEvent('popstate'))")
    expect(tab.locator("iframe")).to_have_count(0)
    tab.get_by_role("link", name="Meta Ads", exact=True).click()
    return tab.frame_locator("iframe")


def lose(scene, account_id, day):
    scene.fault("drop_rows", account=account_id, level="ad", where={"date_start": str(day)})


def scene_with_a_gap(scheduler, name=NAMES[BAKERY]):
    scene = scheduler.new_scene()
    scene.account(OUTFITTER, name=NAMES[OUTFITTER])
    account = scene.account(BAKERY, name=name)
    lose(scene, BAKERY, scene.ago(2))
    scene.run()
    scene.sandbox.clear_faults()
    scheduler.apply()
    return scene, account


def open_while_held(scheduler, tab):
    """Load the page anew while a pause keeps the recovery from ending."""
    scheduler.api.request("PATCH", f"/dags/{RECOVERY}", json={"is_paused": True})
    page = open_page(tab)
    expect(page.locator("#progress")).to_contain_text(re.compile("is (queued|running)"))
    scheduler.api.unpause(RECOVERY)
    expect(page.locator("#progress")).not_to_contain_text(re.compile("is (queued|running)"), timeout=240_000)
    return page


def test_recover_all_closes_gaps_across_the_date_line_and_is_followed_after_a_reload(scheduler, tab):
    scene = scheduler.new_scene()
    # The zones of each pair are a day apart. The first pair's midnight is at 10:00 UTC, and must not fall in the test.
    zones = {BAKERY: "Pacific/Kiritimati", OUTFITTER: "Pacific/Honolulu"}
    if datetime.now(UTC).hour == 9:
        zones = {BAKERY: "Pacific/Tongatapu", OUTFITTER: "Pacific/Pago_Pago"}
    gaps = {
        scene.account(id_, name=NAMES[id_], timezone=zone): scene.world.accounts[id_].today() - DAY
        for id_, zone in zones.items()
    }
    for account, day in gaps.items():
        lose(scene, account.id, day)
    scene.run()
    scene.sandbox.clear_faults()
    scheduler.apply()
    page = open_page(tab)

    expect(page.locator("#verdict")).to_contain_text("Incomplete: 2 of 2 accounts")
    page.get_by_role("button", name="Recover all").click()
    lines = [f"{account.id} {REPORT} {day}" for account, day in reversed(gaps.items())]
    expect(page.locator("[name=scopes]")).to_have_value("\n".join(lines))
    page.locator("[name=reason]").fill(MARKUP)
    page.get_by_role("button", name="Trigger").click()
    expect(page.locator("#progress")).to_contain_text("The recovery is")
    page = open_while_held(scheduler, tab)

    expect(page.locator("#progress")).to_contain_text("The recovery succeeded")
    expect(page.locator("#verdict")).to_contain_text("Complete: 2 accounts")
    expect(page.locator("#jobs")).to_contain_text(MARKUP)
    for account, day in gaps.items():
        assert scene.held(account) == scene.truth(account, until=day)
    expect(page.locator("#progress b")).to_have_text(f"Fetch {min(gaps.values())} to {max(gaps.values())} · 2 accounts")
    page.locator("#progress a").click()
    expect(tab.get_by_test_id("trigger-dag-button")).to_be_visible()
    assert "/dags/meta_ads_recovery/runs/manual__" in tab.url


def test_gaps_months_apart_are_each_named_and_a_click_away(scheduler, tab):
    scene = scheduler.new_scene()
    scene.account(BAKERY, name=NAMES[BAKERY])
    scene.run()
    old, older, stale = scene.ago(100), scene.ago(200), scene.ago(2)
    lose(scene, BAKERY, older)
    scene.fault("scale_metrics", level="ad", factor=0.5, where={"date_start": str(old)})
    for day in (older, old):
        run_recovery(scene, account_ids=BAKERY, start_date=day - DAY, end_date=day)
    scheduler.apply()
    page = open_page(tab)

    expect(page.locator("#jobs li .muted").first).to_contain_text(f"{old - DAY} to {old} ·")
    expect(page.locator("#grid td.failed")).to_have_count(0)
    page.get_by_role("button", name="2 gaps before these days").click()
    expect(page.locator("#detail")).to_contain_text(f"{old} in")

    lose(scene, BAKERY, stale)
    last_try = scene.run()
    page.get_by_role("button", name="Refresh").click()
    rows = scene.status(BAKERY)
    assert rows[old]["reason"] != rows[older]["reason"]
    expect(page.locator("#verdict .gap")).to_have_text(
        [f"{rows[day]['status']}{day} · {REPORT}{rows[day]['reason']}" for day in (old, older, stale)]
    )
    for day in (older, stale):
        page.locator("#verdict").get_by_role("button", name=str(day)).click()
        expect(page.locator("td:focus")).to_have_attribute("title", re.compile(f"{day}: {rows[day]['status']}"))
    link = page.locator("#detail p", has_text="Last tried").get_by_role("link", name="Open the run")
    expect(link).to_have_attribute("href", re.compile(f"/meta_ads_daily/runs/{last_try.folder.run_id}$"))
    expect(page.locator("#detail p", has_text="rows, pulled").get_by_role("link")).to_have_count(0)

    page.get_by_role("button", name="Recover this gap").click()
    expect(page.locator("[name=scopes]")).to_have_value(f"{BAKERY} {REPORT} {stale}")
    runs = scheduler.api.run_ids(RECOVERY)
    page.get_by_role("radio", name=re.compile("^Waive")).check()
    page.locator("[name=reason]").fill(" ")
    page.get_by_role("button", name="Trigger").click()
    expect(page.locator("#refusal")).to_contain_text("a waiver must say why")
    assert scheduler.api.run_ids(RECOVERY) == runs


def test_each_kind_of_day_shows_what_it_is_and_offers_the_choices_that_work_on_it(scheduler, tab):
    scene = scheduler.new_scene()
    account = scene.account(BAKERY, name=NAMES[BAKERY])
    scene.configure(reports=[REPORT, "campaign_insights_daily"])
    waived, metric = scene.ago(2), "action_values:offsite_conversion.custom.1234567890123456"
    lose(scene, BAKERY, waived)
    accepting(scene, {(BAKERY, scene.ago(1)): [difference(metric, "1200.5", 1400)]}).load()
    run_recovery(scene, account_ids=BAKERY, start_date=waived, end_date=waived, waive=True, reason="Lost")
    run_today(scene)
    scheduler.apply()
    page = open_page(tab)

    expect(page.locator("#grid td.unavailable")).to_have_attribute("title", f"{waived}: unavailable: waived: Lost")
    expect(page.locator("#verdict")).to_contain_text(f"accepted on 1 account-day, {scene.ago(1)}, in account {BAKERY}")
    expect(page.locator("#detail")).to_contain_text(f"{metric}1,200.51,400")
    expect(page.locator("#grid td.accepted")).to_have_attribute("title", re.compile(f"^{scene.ago(1)}: complete"))
    spend = scene.value("SELECT SUM(spend) FROM {ds}.ad_insights_today")
    expect(page.locator("#provisional tr").last).to_contain_text(f"{NAMES[BAKERY]}{scene.today}${spend:,.2f}")
    expect(page.locator("#provisional td").last).to_have_text(re.compile(r"\d minutes? ago"))

    # Each choice that a day offers is taken as it stands. The recovery's own code then does what the page sent.
    def carry_out(route):
        conf = route.request.post_data_json["conf"]
        job = run_recovery(scene, **conf)
        run = {"dag_id": RECOVERY, "dag_run_id": job.folder.run_id, "conf": conf}
        route.fulfill(json={**run, "state": "success" if job.green else "failed"})

    def choose(button, choice, offered, outcome, reason=""):
        page.get_by_role("button", name=button).click()
        expect(page.locator("#recovery")).to_be_visible()
        expect(page.locator("#choices label b")).to_have_text(offered)
        page.get_by_role("radio", name=choice).check()
        if reason:
            page.locator("[name=reason]").fill(reason)
        tab.route(f"**/{RECOVERY}/dagRuns", carry_out, times=1)
        page.get_by_role("button", name="Trigger").click()
        expect(page.locator("#progress")).to_contain_text(outcome)
        page.get_by_role("button", name="Dismiss").click()
        expect(page.locator("#progress")).to_be_hidden()

    again, accept = "Fetch every day again", "Accept emptied days"
    scene.execute("DELETE FROM {ds}.ad_insights_daily WHERE date_start = @day", day=scene.ago(3))
    page.get_by_role("button", name="Refresh").click()
    expect(page.locator("#read-at")).to_contain_text("Read at")
    page.locator("#grid td.complete").first.click()
    expect(page.locator("#detail")).to_contain_text("The table has changed since")
    choose("Fetch or rebuild this day", "Rebuild from raw", [again, "Rebuild from raw", accept], "succeeded")
    expect(page.locator("#detail")).to_contain_text(f"${account.totals(scene.ago(3))[0]:,.2f}" * 2)
    expect(page.locator("#detail")).not_to_contain_text("The table has changed")

    page.get_by_role("button", name=REPORT).click()
    page.locator("#grid td.unavailable").click()
    scene.sandbox.clear_faults()
    choose("Fetch this day", again, [again, accept], f"Fetch {waived} · {BAKERY} {NAMES[BAKERY]}The recovery succeeded")
    expect(page.locator("#grid td.complete")).to_have_count(3)
    assert scene.held(account) == scene.truth(account)

    # Another run closes this gap while the form is open.
    lose(scene, BAKERY, waived)
    scene.run()
    page.get_by_role("button", name="Refresh").click()
    expect(page.locator("#verdict")).to_contain_text("Incomplete")
    scene.sandbox.clear_faults()
    scene.run()
    offered = ["Fetch incomplete days", again, accept, "Waive"]
    choose("Recover account", offered[0], offered, "changed nothing, as it skipped every day")

    def expect_stored_spend():
        stored = scene.value("SELECT SUM(spend) FROM {ds}.ad_insights_daily")
        at_meta = sum(account.totals(scene.ago(age))[0] for age in (1, 2, 3))
        expect(page.locator("#variance li")).to_contain_text(f"${stored:,.2f} stored now · ${at_meta:,.2f} at Meta")

    # Meta takes back a day's spend. The monitor does not check again after the repair.
    emptied = scene.ago(2)
    account.idle_days.add(emptied)
    scene.run()
    run_checks(scene.runtime)
    page.get_by_role("button", name="Refresh").click()
    expect(page.locator("#variance .percent.bad")).to_have_text(re.compile(r"^\+\d"))
    expect_stored_spend()
    choose("Recover account", accept, offered, "The recovery succeeded")
    expect(page.locator("#variance .percent.good")).to_have_text("0%")
    expect_stored_spend()
    expect(page.locator("#grid td.empty")).to_have_attribute("title", re.compile(f"^{emptied}: empty"))
    assert scene.held(account) == scene.truth(account)

    lost = scene.ago(3)
    lose(scene, BAKERY, lost)
    scene.run()
    page.get_by_role("button", name="Refresh").click()
    expect(page.locator("#verdict")).to_contain_text("Incomplete")
    choose("Recover account", re.compile("^Waive"), offered, "waived the incomplete days", reason="Meta lost it")
    expect(page.locator("#verdict")).to_contain_text("Complete: 1 account")
    expect(page.locator("#grid td.unavailable")).to_have_attribute(
        "title", f"{lost}: unavailable: waived: Meta lost it"
    )


def test_an_agency_finds_its_accounts_in_a_wide_or_a_narrow_window(scheduler, tab):
    scene = scheduler.new_scene()
    scene.account(OUTFITTER, name="Søren Łódź Straße", campaigns=0)
    scene.configure(start_date=scene.ago(60), recovery_max_account_days=200)
    for number in range(55):
        scene.account(str(int(BAKERY) + number), name=f"{NAMES[BAKERY]} {number}", campaigns=0)
    scene.start().plan()
    scheduler.apply()
    page = open_page(tab)

    page.get_by_role("button", name="Recover all").click()
    expect(page.locator("#limit")).to_contain_text(re.compile(r"the newest 200 of 3,\d{3} account-days"))
    request = RecoveryRequest.checked({"scopes": page.locator("[name=scopes]").input_value()}, scene.runtime.config)
    assert count_account_days(scope for own in request.wanted.values() for scope in own) == 200
    assert scene.ago(1) in request.days_of(OUTFITTER, REPORT)
    page.get_by_role("button", name="Cancel").click()

    page.get_by_role("button", name="Next").click()
    expect(page.locator("#pager")).to_contain_text("51\u201356 of 56")
    for typed in ("lodz", "soren", "strasse", "ŁÓDŹ"):
        page.locator("#search").fill(typed)
        expect(page.locator("#grid tbody th")).to_contain_text([OUTFITTER])
        expect(page.locator("#grid tbody tr")).to_have_count(1)
    page.locator("#search").clear()
    page.locator("#search").press_sequentially("muller")
    expect(page.locator("#pager")).to_contain_text("1\u201350 of 55")

    def width(selector, of="clientWidth"):
        return page.locator(selector).first.evaluate(f"node => node.{of}")

    assert width("tbody .name div") == width("tbody .name div", "scrollWidth")
    try:
        tab.set_viewport_size({"width": 440, "height": 800})
        expect(page.locator("#verdict li").first).to_have_css("flex-wrap", "wrap")
        assert width("html", "scrollWidth") == width("html")
        assert width("#verdict .gap > div") > 0.6 * width("html")
        assert width("#scroller") - width("tbody .name") > 4 * width("tbody td")
        assert width("tbody .id", "scrollWidth") == width("tbody .id")
        # Every day is a gap, and few of them fit.
        page.locator("#scroller").evaluate("node => { node.scrollLeft = 300 }")
        expect(page.locator("tbody .marks").first.get_by_role("button")).to_have_text(["\u2039 ✕", "✕ \u203a"])
    finally:
        tab.set_viewport_size(WIDE)


def test_a_viewer_is_told_beforehand_that_the_role_may_not_recover_and_is_sent_to_the_login_when_logged_out(
    scheduler, tab, monitored
):
    scene, _ = scene_with_a_gap(scheduler)
    monitored(scene, scene.today, short=OUTFITTER)
    page, url = with_token(tab.context.browser, scheduler.api, VIEWER), scheduler.api.url
    page.goto(f"{url}/meta-ads/")

    expect(page.locator("#verdict")).to_contain_text(f"Your role may not trigger {RECOVERY}")
    expect(page.get_by_role("button", name="Recover", disabled=True)).to_have_count(3)
    expect(page.get_by_role("button", name="Recover", disabled=False)).to_have_count(0)
    assert page.request.post(f"{url}/api/v2/dags/{RECOVERY}/dagRuns", data={"logical_date": None}).status == 403

    click_as_the_login_ends(page, page.get_by_role("button", name="Refresh"))
    expect(page.locator("[name=username]")).to_be_visible()
    page.goto(f"{url}/meta-ads/?client=acme")
    page.locator("[name=username]").fill(VIEWER)
    page.locator("[name=password]").fill(scheduler.api.password)
    page.locator("[type=submit]").click()
    expect(page.locator("#verdict")).to_contain_text("There is no client 'acme'")
    page.context.close()


def test_the_page_is_read_by_keyboard_in_either_theme_and_keeps_text_as_text(scheduler, tab, monitored):
    scene, account = scene_with_a_gap(scheduler, name=MARKUP)
    monitored(scene, scene.today, message=MARKUP, short=OUTFITTER)
    page = open_page(tab)

    expect(page.locator("#grid tbody th")).to_contain_text([BAKERY, OUTFITTER])
    expect(page.locator("#detail")).to_contain_text(scene.status(BAKERY)[scene.ago(2)]["reason"])
    tab.set_viewport_size({"width": 330, "height": 1000})
    expect(page.locator("td.failed")).to_be_in_viewport(ratio=0.9)
    tab.set_viewport_size(WIDE)
    page.locator("td[tabindex]").press("ArrowRight")
    expect(page.locator("#detail")).to_contain_text(f"{scene.ago(1)} in")
    expect(page.locator("#detail")).to_contain_text(f"${account.totals(scene.ago(1))[0]:,.2f}" * 2)
    for part in ("#verdict", "#grid", "#detail", "#alerts"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    expect(page.locator("body script, body img")).to_have_count(0)
    expect(page.locator("#deadlines li")).to_contain_text(["5 days left", "(estimated)about 300 days left"])
    expect(page.locator("#variance .percent")).to_have_text(["-50%"])

    page.locator("#alerts button").click()
    expect(page.locator("[name=account_ids]")).to_have_value(OUTFITTER)
    expect(page.get_by_role("radio", name="Rebuild from raw")).to_have_count(0)
    page.locator("[name=start_date]").fill(str(scene.today))
    page.get_by_role("button", name="Trigger").click()
    expect(page.locator("#refusal")).to_contain_text("swap them")

    for theme in ("dark", "light"):
        tab.emulate_media(color_scheme=theme)
        expect(page.locator("html")).to_have_css("color-scheme", theme)


def test_a_page_that_knows_nothing_says_why(scheduler, tab):
    scene = scheduler.new_scene()
    scene.account(BAKERY, name=NAMES[BAKERY])
    scheduler.apply()
    file = Path(scene.engine.settings["path"])
    page = open_page(tab)

    def expect_failure(words):
        page.get_by_role("button", name="Refresh").click()
        expect(page.locator("#verdict")).to_contain_text(words)
        expect(page.locator("#coverage")).to_be_hidden()
        expect(page.locator("#panels")).to_be_hidden()

    expect_failure("There is no warehouse yet")
    assert not list(file.parent.glob("warehouse*"))
    scene.run()
    page.get_by_role("button", name="Refresh").click()
    expect(page.locator("#verdict")).to_contain_text("Complete: 1 account")
    tab.route(
        "**/api/coverage", lambda route: route.fulfill(json={**route.fetch().json(), "notices": [MARKUP]}), times=1
    )
    page.get_by_role("button", name="Refresh").click()
    expect(page.locator("#verdict.complete .notice")).to_contain_text(MARKUP)
    expect(page.locator("#alerts")).to_contain_text("No check by meta_ads_monitor is recorded")
    scene.configure(start_date=scene.ago(10), heal_days=2)
    assert scene.run().green
    page.get_by_role("button", name="Refresh").click()
    expect(page.locator("#verdict.loading h2")).to_have_text(
        "Nothing has failed. History is still loading: 5 of 10 account-days (50%)"
    )
    with FileLock(f"{file}.lock"):
        expect_failure("A task is using")
    with scene.runtime.new_warehouse():
        pass  # waits for the page's last read
    with duckdb.connect(file):
        expect_failure("close it in the other program")
    Path(scheduler.airflow.env["META_ADS_CONFIG"]).write_text(json.dumps({"reprots": []}))
    try:
        expect_failure("reprots")
    finally:
        scheduler.apply()


def test_every_route_refuses_an_anonymous_request(scheduler, tab):
    from meta_ads_provider.ui import app

    root = f"{scheduler.api.url}/meta-ads"
    files = [f"/static/{file.name}" for file in Path(app.__file__).with_name("static").iterdir()]
    anonymous = requests.Session()
    anonymous.trust_env = False

    calls = [*(("GET", path) for path in files), *((*route.methods, route.path) for route in app.app.routes)]
    assert {anonymous.request(method, root + path).status_code for method, path in calls} == {401}
    for path in files:
        assert "default-src 'none'" in tab.request.get(root + path).headers["content-security-policy"]


def test_airflows_own_dialog_keeps_ids_as_typed_and_the_page_shows_a_dry_runs_plan(scheduler, tab):
    scene, _ = scene_with_a_gap(scheduler)
    scheduler.api.unpause(RECOVERY)  # or the dialog sends two writes at once, and SQLite may refuse one
    tab.goto(f"{scheduler.api.url}/dags/{RECOVERY}")
    tab.get_by_test_id("trigger-dag-button").click()
    accounts = tab.locator("#element_account_ids")
    for typed in ("101\n102", f"{BAKERY}\n{OUTFITTER}"):
        accounts.clear()
        accounts.press_sequentially(typed)
        expect(accounts).to_have_value(typed)
    for name in ("start_date", "end_date"):
        tab.locator(f"#element_{name}").fill(str(scene.ago(2)))
    tab.locator("label:has([name=element_dry_run])").click()

    with tab.expect_response(lambda response: response.url.endswith("/dagRuns") and response.request.post_data) as sent:
        tab.get_by_test_id("trigger-dag-submit").click()
    assert sent.value.json()["conf"]["account_ids"] == typed
    # The dialog goes on to the new run, and would take the tab away from our page if that were opened first.
    scheduler.api.request("PATCH", f"/dags/{RECOVERY}", json={"is_paused": True})
    expect(tab).to_have_url(re.compile("/runs/manual__"))

    answers = []

    def while_a_task_holds_the_warehouse(route):
        with FileLock(scene.engine.settings["path"] + ".lock"):
            answers.append(route.fetch())
        route.fulfill(response=answers[-1])

    tab.route("**/api/coverage", while_a_task_holds_the_warehouse, times=1)
    page = open_while_held(scheduler, tab)

    assert [answer.status for answer in answers] == [503]
    progress = page.locator("#progress").inner_text()
    assert "The dry run changed nothing" in progress
    assert "succeeded" not in progress
    for account_id in NAMES:
        assert f"account {account_id}, {REPORT} {scene.ago(2)}: to do" in progress
    page.get_by_role("button", name="Carry it out").click()
    expect(page.locator("[name=account_ids]")).to_have_value(typed)
    expect(page.get_by_role("radio", name="Fetch every day again")).to_be_checked()


def test_a_conf_may_give_ids_as_numbers_unless_airflow_would_crash_on_them(scheduler):
    scheduler.new_scene()

    def queue(ids):
        conf = {"account_ids": ids, "start_date": "2026-01-05", "end_date": "2026-01-05"}
        return scheduler.api.request("POST", f"/dags/{RECOVERY}/dagRuns", json={"logical_date": None, "conf": conf})

    for ids in (int(BAKERY), [int(BAKERY)]):
        assert RecoveryRequest.parse(queue(ids)["conf"], "the conf").account_ids == [BAKERY]
    for ids in (23851234562385123457, [23851234562385123457]):
        with pytest.raises(LocalAirflowError, match=r"answered 400.*maximum"):
            queue(ids)


def test_the_choice_of_a_client_bounds_every_list_and_action_and_survives_a_reload_and_back(scheduler, tab):
    scene = scheduler.new_scene()
    for account_id, name in NAMES.items():
        scene.account(account_id, name=name)
        lose(scene, account_id, scene.ago(2))
    scene.run()
    Sender({}, f"{scheduler.api.url}/providers").announce(scene.runtime, run_checks(scene.runtime))
    scheduler.apply()
    # The page reads the file itself, so the DAGs need not be parsed again. The recovery is paused, and so stays queued.
    scene.configure(clients={"Harbor": [OUTFITTER], "mueller": [BAKERY]})
    scene.write_config(Path(scheduler.airflow.env["META_ADS_CONFIG"]))
    conf = {"scopes": [f"{OUTFITTER} {scene.ago(2)}"]}
    scheduler.api.request("POST", f"/dags/{RECOVERY}/dagRuns", json={"logical_date": None, "conf": conf})
    page = open_page(tab)
    choice = page.get_by_label("Client", exact=True)
    expect(choice.locator("option")).to_have_text(["All clients", "Harbor", "mueller"])
    expect(page.locator("#alerts")).to_contain_text("in 2 accounts")
    expect(page.locator("#progress")).to_contain_text(f"{NAMES[OUTFITTER]}The recovery is queued")

    choice.select_option("mueller")
    expect(page.locator("#verdict")).to_contain_text("Incomplete: 1 of 1 account")
    expect(page.locator("#alerts")).to_contain_text("in 1 account")
    expect(page.locator("#variance li")).to_have_count(1)
    page.locator("#alerts button").first.click()
    expect(page.locator("[name=scopes]")).to_have_value(f"{BAKERY} {scene.ago(2)}")
    expect(page.locator("[name=reason]")).not_to_have_value("")
    page.get_by_role("radio", name=re.compile("^Waive")).check()
    expect(page.locator("[name=reason]:invalid")).to_have_value("")
    page.locator("[name=reason]").fill("Meta has lost it")
    page.locator("[name=scopes]").fill(f"{BAKERY} {scene.ago(2)}\n{OUTFITTER} {scene.ago(2)}")
    page.get_by_role("button", name="Trigger").click()
    expect(page.locator("#refusal")).to_contain_text(f"Account {OUTFITTER} is not one of mueller's")
    page.get_by_role("button", name="Cancel").click()
    assert OUTFITTER not in page.locator("main").text_content()

    page.locator("#alerts a").first.click()
    expect(tab.locator("iframe")).to_have_count(0)
    for come_back in (tab.go_back, tab.reload):
        come_back()
        expect(page.locator("#verdict")).to_contain_text("Incomplete: 1 of 1 account")
        expect(choice).to_have_value("mueller")

    with tab.context.new_page() as linked:
        linked.goto(f"{scheduler.api.url}/meta-ads/?client=muller")
        expect(linked.locator("#verdict")).to_contain_text("did you mean 'mueller'?")
        linked.get_by_label("Client", exact=True).select_option("All clients")
        expect(linked.locator("#verdict")).to_contain_text("Incomplete: 2 of 2 accounts")

    click_as_the_login_ends(tab, page.get_by_role("button", name="Refresh"))
    tab.locator("[name=username]").fill(scheduler.api.username)
    tab.locator("[name=password]").fill(scheduler.api.password)
    tab.locator("[type=submit]").click()
    expect(tab.get_by_role("link", name="Meta Ads", exact=True)).to_be_visible()
