"""Each red says why, and its remedy ends it."""

from datetime import date

import pytest

from meta_ads_provider.config import MetaAdsConfig
from meta_ads_provider.errors import ConfigError, MetaAdsError
from meta_ads_provider.ledger.read_coverage import read_coverage
from meta_ads_provider.pipeline.extract.pulls import report as report_pull
from meta_ads_provider.pipeline.plan.daily import DailyPlanner
from meta_ads_provider.pipeline.plan.lookback import LookbackPlanner
from meta_ads_provider.pipeline.verdict import verdict
from tests.pipeline.extract.narrowing.conftest import ACCOUNT, ages, several, span
from tests.pipeline.recovery.conftest import start_recovery
from tests.support.pipeline import REPORT, START, ago
from tests.support.pulls import pull

STAYS = "238512345678901"


@pytest.mark.parametrize(
    "ways",
    [["closed", "closed under code 100", "left the token"], ["named and left the token"], ["new field"]],
    ids=str,
)
def test_a_client_who_left_ends_green_with_its_days_complete_and_is_not_asked_again(pipeline, ways):
    clients = dict(zip(ways, several(pipeline, len(ways)), strict=True))
    pipeline.account(STAYS)
    pipeline.configure(start_date=ago(6), **({"accounts": [ACCOUNT, STAYS]} if "named" in ways[0] else {}))
    assert pipeline.run().green
    held = {how: pipeline.held(client) for how, client in clients.items()}
    pipeline.clock.advance(days=2)
    pipeline.token.accounts = [STAYS, *(client.id for how, client in clients.items() if "token" not in how)]
    for how, client in clients.items():
        if "token" not in how:
            pipeline.fault("error", account=client.id, code=100 if "100" in how else 200, message="Refused")
    if "new field" in ways:
        pipeline.configure(attribution_windows=["1d_click"])
    else:
        told = {gap.account_id for gap in pipeline.run().receipt.gaps if "end_date" in gap.reason}
        assert told == {client.id for client in clients.values()}

    pipeline.configure(account_settings={client.id: {"end_date": ago(0)} for client in clients.values()})
    run = pipeline.run()

    assert (run.error, run.receipt.older_days_due) == (None, 0)
    assert read_coverage(pipeline.runtime).complete
    for how, client in clients.items():
        assert pipeline.statuses(client.id) == dict.fromkeys(span(6, 1), "complete") | {ago(0): "unavailable"}, how
        assert pipeline.held(client) == held[how], how
    pipeline.sandbox.requests.clear()
    for planner in (DailyPlanner(), LookbackPlanner()):
        pipeline.start(planner).plan().extract()
    assert {request.account for request in pipeline.requests()} == {None, STAYS}


def test_an_ended_client_is_given_up_only_if_its_insights_keep_being_refused(pipeline):
    restated, refused_once, refused_one_day, refused_under_100 = several(pipeline, 4)
    ends = {client.id: {"end_date": ago(2)} for client in (restated, refused_once, refused_one_day)}
    pipeline.configure(account_settings=ends)
    pipeline.fault("error", account=refused_once.id, code=200, edge="campaigns", times=1)
    pipeline.fault("error", account=refused_one_day.id, code=200, covers_day=ago(1))
    assert pipeline.run().green
    assert [ages(pipeline, "complete", client.id) for client in (refused_once, refused_one_day)] == [[2, 3]] * 2

    restated.set_row(next(iter(restated.ads)), ago(2), 77, 700, 7, actions={"purchase": 1})
    pipeline.fault("error", account=refused_under_100.id, edge="insights", code=100)
    pipeline.configure(account_settings=ends | {refused_under_100.id: {"end_date": ago(1)}})
    assert pipeline.run().green
    assert pipeline.held(restated) == pipeline.truth(restated, until=ago(2))
    assert ages(pipeline, "complete", refused_under_100.id) == [1, 2, 3]


def test_the_only_client_can_leave_and_come_back_and_a_recovery_meanwhile_fails(pipeline, account):
    pipeline.run()
    pipeline.fault("error", account=ACCOUNT, code=200)
    pipeline.configure(account_settings={ACCOUNT: {"end_date": ago(1)}})
    assert pipeline.run().green
    assert "unauthorized" in start_recovery(pipeline, account_ids=ACCOUNT).finish().error
    pipeline.sandbox.clear_faults()
    pipeline.configure(account_settings={})
    pipeline.clock.advance(days=1)
    assert pipeline.run().green
    assert ages(pipeline, "complete") == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("error", "step", "not_said"),
    [
        ({"code": 368}, "look for a restriction notice", "valid access token"),
        ({"code": 190, "subcode": 459}, "first log in at facebook.com", "valid access token"),
        ({"code": 100, "message": "(#100) Permission Denied"}, "give the token's user access", "fields"),
        ({"code": 100}, "give the token's user access", "fields"),
    ],
    ids=str,
)
def test_a_refusal_of_the_account_fails_within_minutes_with_the_step_that_fits(
    pipeline, account, error, step, not_said
):
    pipeline.fault(
        "error", account=ACCOUNT, extra={"error_user_title": "Title", "error_user_msg": "For people"}, **error
    )
    pulls = pull(pipeline)
    assert (pipeline.clock.now() - START).total_seconds() < 300
    assert step in pulls.error
    assert not_said not in pulls.error
    assert "Title: For people [fbtrace_id Asandbox]" in pulls.error
    assert account.name in str(pulls.run.extract_errors[ACCOUNT])


def test_results_that_are_refused_are_a_lost_job_and_not_lost_access(pipeline, account, monkeypatch):
    monkeypatch.setattr(report_pull, "SYNC_ROWS", 0)
    fault = pipeline.fault("error", edge="insights", from_job=True, code=100, subcode=33, times=1)
    assert pull(pipeline).green
    fault.times = None
    error = pull(pipeline).error
    assert "cannot be read: Meta error 100/33" in error
    assert "access" not in error


@pytest.mark.parametrize(
    ("params", "cause"), [({"account_ids": "1003"}, "is not a known account"), ({"end_date": ago(0)}, "is not over")]
)
def test_the_verdict_repeats_why_the_plan_was_refused(pipeline, account, params, cause):
    run = start_recovery(pipeline, **{"account_ids": ACCOUNT, **params})
    for step in (run.plan, lambda: verdict(run.folder)):
        with pytest.raises(MetaAdsError, match=cause):
            step()


@pytest.mark.parametrize(
    ("settings", "key"),
    [
        ({"start_date": "1026-01-01"}, "start_date"),
        ({"account_settings": {"7": {"start_date": "1026-01-01"}}}, "account_settings.7.start_date"),
    ],
)
def test_a_mistyped_year_is_refused(settings, key):
    with pytest.raises(ConfigError, match=f"{key}: 1026-01-01 is before 1970"):
        MetaAdsConfig.parse(settings, "meta_ads.yaml")


def test_a_warehouse_that_expects_a_thousand_years_mends_itself(pipeline):
    for number in range(2):
        pipeline.account(f"2385123456789{number:02}", campaigns=0)
    pipeline.run()
    pipeline.execute("UPDATE {ds}.expectations SET first_day = @day WHERE TRUE", day=date(1026, 1, 1))
    pipeline.execute("UPDATE {ds}.warehouse_state SET schema_version = 1 WHERE TRUE")
    with pipeline.runtime.warehouse():
        pass  # A session migrates the warehouse.
    assert pipeline.value("SELECT COUNT(*) FROM {ds}.collection_status") < 3_000
    assert pipeline.run().green
    assert read_coverage(pipeline.runtime).complete


def test_settings_that_do_nothing_or_drop_an_account_from_reporting_are_said(pipeline):
    pipeline.account("103")
    pipeline.account("104")
    pipeline.configure(
        reports=[REPORT], account_settings={"1003": {"label": "Acme"}, "104": {"reports": ["account_insights_daily"]}}
    )
    run = pipeline.run()
    unknown, dropped = verdict(run.folder)["notices"]
    assert unknown == "account_settings names 1003, which is not a collected account; did you mean '103'?"
    assert dropped.startswith("account_settings.104.reports lacks ad_insights_daily")


@pytest.mark.parametrize("fault", [{"edge": "adaccounts", "code": 200}, {"code": 2}], ids=["connection", "outage"])
def test_a_fault_that_is_not_the_ended_clients_own_does_not_give_it_up(pipeline, account, fault):
    pipeline.account(STAYS)
    pipeline.configure(accounts=[ACCOUNT, STAYS], start_date=ago(6), heal_days=0)
    assert pipeline.run().green
    pipeline.configure(account_settings={ACCOUNT: {"end_date": ago(1)}}, heal_days=10)
    pipeline.fault("error", **fault)

    assert not pipeline.run().green
    assert ages(pipeline, "unavailable") == []

    pipeline.sandbox.clear_faults()
    pipeline.clock.advance(hours=2)
    assert pipeline.run().green
    assert ages(pipeline, "complete") == [1, 2, 3, 4, 5, 6]


def test_an_ended_client_that_was_never_read_is_still_asked(pipeline, account):
    pipeline.account(STAYS)
    pipeline.token.accounts = [STAYS]
    pipeline.configure(accounts=[ACCOUNT, STAYS], account_settings={ACCOUNT: {"end_date": ago(2)}})
    pipeline.run()
    pipeline.token.accounts = [ACCOUNT, STAYS]

    assert pipeline.run().green
    assert ages(pipeline, "complete") == [2, 3]
