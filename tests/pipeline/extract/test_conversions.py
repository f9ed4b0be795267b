"""Clicks and actions must add up to the account's own figures, or to a second request at the report's level."""

from datetime import timedelta
from decimal import Decimal

import pytest

from meta_ads_provider.families.builtin import BUILTIN_REPORTS
from meta_ads_provider.health.checks.differences import check_differences
from meta_ads_provider.ledger.read_coverage import read_coverage
from meta_ads_provider.pipeline.plan.backfill import BackfillPlanner
from meta_ads_provider.pipeline.plan.lookback import LookbackPlanner
from tests.pipeline.recovery.conftest import start_recovery
from tests.support.pipeline import REPORT, ago
from tests.support.pulls import Pulls, complete_pull, pull

DAY = ago(1)
WIDE = {"level": "ad", "with_field": "inline_link_clicks"}
"""Only the report's own request has that field."""
WHOLE = {"clicks": 120, "purchases": 12, "worth": 600}
WRONG_REPLIES = {
    "half the ads lack actions": ("remove_keys", {"keys": ["actions", "action_values"], "rows": [0, 1]}),
    "purchases left out": ("scale_actions", {"types": ["purchase"], "factor": 0}),
    "purchases doubled": ("scale_actions", {"types": ["purchase"], "keys": ["actions"], "factor": 2}),
    "values left out": ("remove_keys", {"keys": ["action_values"]}),
    "values halved": ("scale_actions", {"keys": ["action_values"], "factor": 0.5}),
    "clicks halved": ("scale_metrics", {"keys": ["clicks"], "factor": 0.5}),
    "clicks doubled": ("scale_metrics", {"keys": ["clicks"], "factor": 2}),
    "rows without delivery left out": ("drop_rows", {"where": {"impressions": 0}}),
}


def shop(pipeline, account_id="101"):
    """Four ads with three purchases each. The last one is paused, and has only late purchases."""
    account = pipeline.account(account_id, generated=False, campaigns=1, ads_per_adset=4)
    *running, paused = account.ads
    for ad in running:
        account.set_row(ad, DAY, 25, 2500, 40, {"purchase": 3, "link_click": 30}, {"purchase": 150})
    account.set_row(paused, DAY, actions={"purchase": 3}, action_values={"purchase": 150})
    return account


@pytest.fixture
def account(pipeline):
    pipeline.configure(start_date=DAY, entities=[])
    return shop(pipeline)


def stored(pipeline):
    return sums(pipeline.table(REPORT), pipeline.table(f"{REPORT}_actions"))


def staged(pulls, account_id="101", report=REPORT):
    return sums(pulls.rows(report, account_id), pulls.rows(f"{report}_actions", account_id))


def sums(rows, actions):
    purchases = [row for row in actions if row["action_type"] == "purchase"]
    count, worth = (sum(row[name] or 0 for row in purchases) for name in ("value", "action_value"))
    return {"clicks": sum(row["clicks"] for row in rows), "purchases": count, "worth": worth}


def accepted(pulls):
    """What the merge records in accepted_differences."""
    days = [(manifest.family, day) for manifest in pulls.run.folder.manifests() for day in manifest.days]
    return {(name, each.metric): (each.rows_total, each.meta_total) for name, day in days for each in day.differences}


def pull_after(earlier):
    """As a plan does, it hands on the differences that were accepted before."""
    return pull(earlier.run.pipeline, **{REPORT: {"accepted": {DAY: earlier.days()[DAY].differences}}})


def levels_asked(pulls):
    assert pulls.error is None
    return [request.level for request in pulls.requests(edge="insights")]


def differences(pipeline):
    return {
        (row["family"], row["metric"]): (row["rows_total"], row["meta_total"])
        for row in pipeline.table("accepted_differences")
    }


def levels_asked_by_a_run(pipeline):
    pulls = Pulls(pipeline.start().plan()).extract()
    assert pulls.run.load().error is None
    return levels_asked(pulls)


NO_SECOND_LOOK = ["account", "account", "ad"]


@pytest.mark.parametrize("is_withheld", [False, True])
def test_figures_that_agree_or_that_the_account_withholds_cost_no_further_request(pipeline, account, is_withheld):
    account.withholds_actions = is_withheld
    pulls = pull(pipeline)
    assert (levels_asked(pulls), staged(pulls), accepted(pulls)) == (NO_SECOND_LOOK, WHOLE, {})


def test_each_kind_of_wrong_reply_is_pulled_again(pipeline):
    pipeline.configure(start_date=DAY, entities=[])
    accounts, faults = {}, []
    for number, (name, (kind, details)) in enumerate(WRONG_REPLIES.items(), 101):
        accounts[name] = shop(pipeline, str(number)).id
        faults.append(pipeline.fault(kind, account=accounts[name], level="ad", times=1, **details))

    pulls = complete_pull(pipeline)
    assert all(fault.fired for fault in faults)
    assert {name: staged(pulls, id_) for name, id_ in accounts.items()} == dict.fromkeys(accounts, WHOLE)
    assert accepted(pulls) == {}


def test_a_report_that_always_lacks_what_a_minimal_request_has_is_not_complete(pipeline):
    pipeline.configure(start_date=DAY, entities=[])
    ids = {name: shop(pipeline, str(number)).id for number, name in enumerate(WRONG_REPLIES, 101)}
    for name, (kind, details) in WRONG_REPLIES.items():
        pipeline.fault(kind, account=ids[name], **WIDE, **details)

    pulls = pull(pipeline)

    assert "actions:purchase 6 against 12" in pulls.error
    days = {name: pulls.days(REPORT, id_)[DAY] for name, id_ in ids.items()}
    assert {day.outcome for day in days.values()} == {"failed"}
    assert "action_values:purchase 300 against 600" in str(days["values halved"].problem)
    assert "clicks 240 against 120" in str(days["clicks doubled"].problem)
    assert not any(pulls.rows(REPORT, id_) for id_ in ids.values())


def test_wrong_figures_of_the_account_are_read_again_before_any_row_is(pipeline, account):
    pipeline.fault("scale_actions", level="account", factor=0.5, times=1, with_field="actions")

    pulls = pull(pipeline)
    assert levels_asked(pulls).count("ad") == 1
    assert accepted(pulls) == {}


def test_purchases_that_the_account_has_just_reported_do_not_pass_for_withheld(pipeline, account):
    pipeline.fault("scale_actions", **WIDE, factor=2, types=["purchase"])
    pipeline.fault("scale_actions", level="account", factor=0, with_field="actions", skip=1)

    assert "actions:purchase 24 against 12" in pull(pipeline).error


def test_a_difference_of_metas_own_is_recorded_and_looked_at_again_only_when_it_moves(pipeline, account):
    account.extra_actions = {"purchase": 2}

    assert levels_asked_by_a_run(pipeline).count("ad") == 3
    assert differences(pipeline) == {(REPORT, "actions:purchase"): (12, 14)}
    assert levels_asked_by_a_run(pipeline) == NO_SECOND_LOOK
    assert differences(pipeline) == {(REPORT, "actions:purchase"): (12, 14)}

    pipeline.fault("scale_actions", **WIDE, factor=2, types=["purchase"], keys=["actions"])
    assert "actions:purchase 24 against 12" in pipeline.run().error  # The accepted difference excuses no other.
    assert differences(pipeline) == {(REPORT, "actions:purchase"): (12, 14)}
    pipeline.sandbox.clear_faults()

    account.add_conversions(next(iter(account.ads)), DAY, {"purchase": 1}, {})
    assert levels_asked_by_a_run(pipeline).count("ad") == 3
    assert differences(pipeline) == {(REPORT, "actions:purchase"): (13, 15)}

    account.extra_actions = {}
    assert levels_asked_by_a_run(pipeline) == NO_SECOND_LOOK
    assert differences(pipeline) == {}


def test_every_kind_of_run_checks_actions(pipeline, account):
    pipeline.clock.advance(days=5)
    pipeline.fault("scale_actions", **WIDE, factor=2, types=["purchase"])

    for run in (
        pipeline.start(BackfillPlanner()),
        start_recovery(pipeline, start_date=DAY),
        pipeline.start(LookbackPlanner()),
    ):
        assert "actions:purchase 24 against 12" in Pulls(run.plan()).extract().error, run.planner.kind


@pytest.mark.parametrize("failure", [{"kind": "error", "code": 100}, {"kind": "no_rows"}])
def test_without_the_accounts_actions_the_minimal_request_decides(pipeline, account, failure):
    pipeline.fault(**failure, level="account", with_field="actions")
    assert pull(pipeline).green
    pipeline.fault("scale_actions", **WIDE, factor=2, types=["purchase"])

    assert "actions:purchase 24 against 12" in pull(pipeline).error


def test_a_difference_is_not_accepted_when_the_minimal_request_fails(pipeline, account):
    account.extra_actions = {"purchase": 2}
    pipeline.fault("error", level="ad", code=100, skip=2)

    pulls = pull(pipeline)
    assert "held back by the request that checks its clicks and actions" in pulls.error
    assert pulls.rows() == []


def test_an_empty_answer_to_the_minimal_request_does_not_confirm_that_purchases_are_absent(pipeline, account):
    pipeline.fault("scale_actions", **WIDE, factor=0, types=["purchase"])
    empty = pipeline.fault("no_rows", level="ad", skip=2)

    pulls = pull(pipeline)

    assert empty.fired
    assert not pulls.green
    assert (pulls.rows(), accepted(pulls)) == ([], {})


def test_a_large_difference_of_metas_own_outlasts_a_replay_and_is_told_until_it_goes(pipeline, account):
    def told():
        assert pipeline.run().green
        alerts = [finding.message for finding in check_differences(pipeline.runtime)]
        return "\n".join([*read_coverage(pipeline.runtime).notices, *alerts])

    account.extra_actions = {"purchase": 6}
    pipeline.fault("scale_actions", level="ad", factor=2, times=1)  # Raw also has these rows, and the minimal ones.
    text = told()
    assert f"accepted on 1 account-day, {DAY}, in account 101: actions:purchase" in text
    assert "the rows have 12 purchases and Meta's totals 18" in text

    pipeline.execute(f"DELETE FROM {{ds}}.{REPORT}_actions WHERE TRUE")
    assert start_recovery(pipeline, start_date=DAY, from_raw=True).finish().error is None
    assert (stored(pipeline), differences(pipeline)) == (WHOLE, {(REPORT, "actions:purchase"): (12, 18)})

    account.extra_actions = {}
    assert told() == ""


@pytest.mark.parametrize("extra", [0, 20])
def test_purchases_that_keep_coming_in_are_no_fault(pipeline, account, extra):
    account.extra_actions = {"purchase": extra} if extra else {}
    pipeline.fault("late_conversions", ad_id=next(iter(account.ads)), day=DAY, actions={"purchase": 1})

    pulls = complete_pull(pipeline)
    assert bool(accepted(pulls)) == bool(extra)
    assert ("still settling" in pulls.days()[DAY].note) != bool(extra)


@pytest.mark.parametrize("shows_actions", [True, False])
def test_one_purchase_that_lands_just_before_the_minimal_request_is_no_fault(pipeline, account, shows_actions):
    account.extra_actions = {"purchase": 2}
    if not shows_actions:
        pipeline.fault("error", code=100, level="account", with_field="actions")
    late = {"ad_id": next(iter(account.ads)), "day": DAY, "actions": {"purchase": 3}}
    pipeline.fault("late_conversions", **late, level="ad", skip=2 if shows_actions else 1, times=1)

    pulls = complete_pull(pipeline)
    assert staged(pulls)["purchases"] == 15
    assert accepted(pulls) == ({(REPORT, "actions:purchase"): (15, 17)} if shows_actions else {})


def test_a_late_purchase_excuses_no_lost_ones(pipeline, account):
    pipeline.fault("scale_actions", **WIDE, factor=0, types=["purchase"])
    late = {"ad_id": next(iter(account.ads)), "day": DAY, "actions": {"purchase": 3}}
    pipeline.fault("late_conversions", **late, level="ad", skip=2, times=1)

    assert "actions:purchase 0 against 15" in pull(pipeline).error


def test_a_difference_outlasts_a_pull_without_the_accounts_actions_unless_the_rows_move(pipeline, account):
    account.extra_actions = {"purchase": 2}
    first = pull(pipeline)
    unread = {"level": "account", "with_field": "actions", "times": 1}

    fault = pipeline.fault("no_rows", **unread)
    second = pull_after(first)
    assert (second.error, fault.fired, accepted(second)) == (None, 1, {(REPORT, "actions:purchase"): (12, 14)})
    third = pull_after(second)
    assert levels_asked(third) == NO_SECOND_LOOK

    account.add_conversions(next(iter(account.ads)), DAY, {"purchase": 1}, {})
    pipeline.fault("no_rows", **unread)
    moved = pull_after(third)
    assert (moved.error, accepted(moved)) == (None, {})


def test_spend_within_the_tolerance_is_recorded_and_not_pulled_twice_again(pipeline, account):
    pipeline.fault("set_key", level="ad", key="spend", value="24.95", rows=[0], with_field="spend")

    first = pull(pipeline)
    assert levels_asked(first).count("ad") == 2
    second = pull_after(first)
    assert levels_asked(second) == NO_SECOND_LOOK
    assert accepted(second) == {(REPORT, "spend"): (Decimal("74.95"), 75)}

    pipeline.configure(totals_tolerance={"plain": 0})
    assert "rows sum to 74.95 USD" in pull_after(second).error


def test_every_report_that_keeps_actions_is_checked(pipeline, account):
    weekly = {"name": "weeks", "level": "adset", "period": "week", "attribution_windows": ["7d_click"]}
    names = ["campaign_insights_daily", "ad_insights_age_gender", "weeks"]
    pipeline.configure(reports=[*names[:2], weekly])
    pipeline.clock.advance(days=1)
    account.set_row(next(iter(account.ads)), DAY + timedelta(days=1), 5, 500, 7, {"purchase": 1}, {"purchase": 20})
    for level in ("campaign", "adset", "ad"):
        pipeline.fault("scale_actions", level=level, factor=2, times=1)

    pulls = complete_pull(pipeline)
    assert [staged(pulls, report=name) for name in names] == [{"clicks": 127, "purchases": 13, "worth": 620}] * 3
    assert accepted(pulls) == {}


def test_reports_that_lose_conversions_raise_no_alarm(pipeline):
    pipeline.account(sparse=True)
    by_device = {"name": "by_device", "action_breakdowns": ["action_device"]}
    reports = ["ad_insights_region", "ad_insights_hourly", "ad_insights_product", "ad_insights_video", by_device]
    pipeline.configure(start_date=DAY, reports=reports)

    pulls = pull(pipeline)
    assert levels_asked(pulls).count("ad") == len(reports)
    assert accepted(pulls) == {}


@pytest.mark.parametrize(
    ("name", "checked"),
    [
        ("ad_insights_placement", "spend impressions clicks actions action_values"),
        ("ad_insights_comscore_market", "spend impressions clicks"),
        ("campaign_reach_weekly", "spend impressions clicks"),
        ("ad_insights_product", ""),
    ],
)
def test_a_report_declares_what_is_checked(name, checked):
    assert list(BUILTIN_REPORTS[name].checked) == checked.split()
