"""The doctor sends each kind of request that the config needs."""

import json
import re
from collections import Counter
from dataclasses import replace
from datetime import timedelta

import pytest

from meta_ads_provider.config import MetaAdsConfig
from meta_ads_provider.families.builtin import BUILTIN_REPORTS
from meta_ads_provider.families.entities import ADS, ENTITIES
from meta_ads_provider.families.entity import Attribute
from meta_ads_provider.health.doctor import diagnose
from meta_ads_provider.health.monitor import doctors_outcome
from meta_ads_provider.health.rehearsal import STEPS
from meta_ads_provider.pipeline.extract.account import PULLS
from meta_ads_provider.pipeline.plan.today import TodayPlanner
from tests.graph.calls import one_page
from tests.support.pipeline import REPORT, START, TODAY, ago

limited_tier = pytest.mark.parametrize("pipeline", [{"limited_tier": True}], indirect=True)


def amiss(pipeline):
    """The outcome and the rest of the message, by request."""
    checks = [c for c in diagnose(pipeline.runtime, rehearse=True) if c.outcome in ("failed", "warning")]
    assert {check.name for check in checks} <= {"request"}
    return {c.message.partition(": ")[0]: f"{c.outcome}: {c.message.partition(': ')[2]}" for c in checks}


def kind_of(request):
    """A request without its scope."""
    params = {key: value for key, value in request.params.items() if key not in ("limit", "time_range", "batch")}
    filters = [each for each in json.loads(params.pop("filtering", "[]")) if each["field"] != "campaign.id"]
    return json.dumps([request.method, request.edge, params, filters], sort_keys=True)


def test_every_kind_of_family_that_a_run_pulls_is_rehearsed():
    """A provisional family sends the requests of the report that it is made from, as the next test shows."""
    assert STEPS.keys() == {kind for kind in PULLS if not kind.is_provisional}


def test_it_sends_all_that_a_run_sends_for_one_day_and_one_row(pipeline):
    pipeline.account(deleted_ads=1)
    custom = {"name": "by_age", "level": "adset", "fields": ["cpm"], "breakdowns": ["age"]}
    pipeline.configure(reports=[REPORT, "ad_insights_placement", "campaign_reach_weekly", custom])
    assert amiss(pipeline) == {}
    rehearsed = pipeline.requests(account="101")
    assert {"job_submit", "job_poll", "node", "customconversions"} <= {request.edge for request in rehearsed}
    assert {(r.since, r.until) for r in rehearsed if r.since} == {(ago(1), ago(1))}
    assert max(request.rows for request in rehearsed) == 1

    pipeline.sandbox.requests.clear()
    assert pipeline.run().green
    pipeline.start(TodayPlanner()).plan().extract()
    assert pipeline.requests(account="101", level="ad", until=TODAY)
    kinds = set(map(kind_of, rehearsed))
    others = [request for request in pipeline.requests(account="101") if kind_of(request) not in kinds]
    # The today run lists these with some of the fields and statuses that were rehearsed.
    assert [request.edge for request in others] == ["campaigns", "adsets"]
    for request in others:
        whole = next(each for each in rehearsed if each.edge == request.edge and "effective_status" in each.params)
        assert request.params.keys() <= whole.params.keys()
        assert set(request.fields) <= set(whole.fields)
        assert set(request.json("effective_status", list)) <= set(whole.json("effective_status", list))


def test_the_command_names_a_refused_report_with_its_fix(pipeline, on_pipeline):
    pipeline.account()
    pipeline.configure(reports=[REPORT, "ad_insights_country"])
    pipeline.fault("error", breakdowns=["country"], code=100, message="Not a valid breakdown")
    result = on_pipeline("doctor")
    (line,) = (line for line in result.stdout.splitlines() if line.startswith("failed"))
    assert result.exit_code == 1
    for words in ("request 101", "ad_insights_country", "Not a valid breakdown", "take it out of `reports`"):
        assert words in line
    pipeline.configure(reports=[REPORT])
    assert on_pipeline("doctor").exit_code == 0


def test_a_refused_activity_log_is_taken_out_of_the_config(pipeline):
    pipeline.account(campaigns=1)
    pipeline.configure(entities=["activities"])
    pipeline.fault("error", edge="activities", code=100)
    assert "take activities out of `entities`" in amiss(pipeline)["activities"]
    pipeline.configure(entities=[])
    assert amiss(pipeline) == {}


@pytest.mark.parametrize(
    ("kind", "details", "request_", "said"),
    [
        ("error", {"with_field": "bid_amount", "code": 100}, "adsets", "failed: .*another api_version"),
        ("error", {"edge": "adcreatives", "code": 200}, "creatives", "failed: .*ads_read"),
        ("error", {"edge": "adcreatives", "with_field": "title", "code": 100}, "creatives", "failed"),
        ("error", {"edge": "node", "with_field": "creative", "code": 100}, "ads by id", "failed"),
        ("error", {"edge": "customconversions", "code": 200}, "custom_conversions", "failed"),
        ("error", {"level": "account", "code": 100, "times": 1}, "control totals", "failed"),
        ("error", {"level": "account", "with_field": "actions", "code": 100}, "fingerprint", "warning: .*no data"),
        ("too_much_data", {"level": "ad", "from_job": False}, REPORT, "warning: .*as a job"),
        ("error", {"edge": "job_submit", "code": 10}, "report job", "failed"),
        ("error", {"edge": "insights", "from_job": True, "code": 100}, "report job", "failed"),
        ("job_fails", {}, "report job", "failed: .*try again later"),
        ("job_hangs", {}, "report job", "warning: .*job_deadline_seconds"),
    ],
    ids=str,
)
def test_a_fault_is_named_alone_and_fails_only_if_a_run_would(pipeline, kind, details, request_, said):
    account = pipeline.account()
    action = f"offsite_conversion.custom.{next(iter(account.custom_conversions))}"
    account.set_row(next(iter(account.ads)), ago(1), 5, 100, actions={action: 1})
    pipeline.fault(kind, **details)
    found = amiss(pipeline)
    assert list(found) == [request_]
    assert re.match(said, found[request_]), found
    assert pipeline.clock.now() - START < timedelta(seconds=45)


@pytest.mark.parametrize("subcode", [2446211, 2446289, 7654321])
@pytest.mark.parametrize("ads_per_creative", [1, 4], ids=["among others", "the only one"])
def test_a_broken_creative_is_no_failure(pipeline, subcode, ads_per_creative):
    account = pipeline.account(ads_per_creative=ads_per_creative)
    pipeline.fault("broken_creative", creative_id=next(iter(account.creatives)), subcode=subcode)
    ((request, message),) = amiss(pipeline).items()
    assert (request, message.partition(":")[0], str(subcode) in message) == ("creatives", "warning", True)


def test_what_a_run_would_not_meet_or_would_try_again_is_no_failure(pipeline):
    pipeline.account(generated=False)
    pipeline.fault("error", edge="customconversions", code=200)
    pipeline.fault("job_fails", times=1)
    pipeline.fault("job_not_found")
    ((request, message),) = amiss(pipeline).items()
    assert (request, message.partition(":")[0]) == ("custom_conversions", "warning")


def test_a_missing_opt_in_is_named(pipeline):
    pipeline.account(opted_in=False)
    pipeline.configure(reports=["ad_insights_platform_device"])
    assert "opt in to Meta's 'impression_device'" in amiss(pipeline)["ad_insights_platform_device"]
    assert [request.breakdowns for request in pipeline.requests(edge="job_submit")] == [()]


def test_a_new_declaration_is_rehearsed(pipeline, monkeypatch):
    pipeline.account()
    stream = replace(ADS, name="rated_ads", attributes=(Attribute("star_rating", ""),))
    monkeypatch.setattr(MetaAdsConfig, "entities_of", lambda *_: [*ENTITIES.values(), stream])
    assert "star_rating" in amiss(pipeline)["rated_ads"]


def test_further_accounts_cost_one_request_each_and_what_they_alone_need(pipeline):
    pipeline.account("101", campaigns=0)
    for account_id in range(102, 131):
        pipeline.account(str(account_id))
    pipeline.configure(account_settings={102: {"end_date": ago(2)}, 130: {"reports": [REPORT, "ad_insights_country"]}})
    assert amiss(pipeline) == {}
    calls = Counter(r.account for r in pipeline.requests() if r.account and r.edge != "batch")
    assert {account: count for account, count in calls.items() if count > 1} == {"103": 17, "130": 4}


@limited_tier
def test_a_run_straight_after_the_doctor_is_not_blocked(pipeline):
    pipeline.account()
    pipeline.configure(reports=list(BUILTIN_REPORTS))
    assert amiss(pipeline) == {}
    pipeline.configure(reports=[REPORT])
    pipeline.sandbox.pager.max_page_size = 1
    assert pipeline.run().green
    assert len(pipeline.requests(account="101")) > 60
    assert not pipeline.requests(blocked=True)


@limited_tier
def test_while_a_run_has_the_points_the_doctor_says_what_it_left_out_and_fails_nothing(pipeline):
    pipeline.account()
    for _ in range(50):
        with pipeline.runtime.client("meta_ads_default", account_id="101") as client:
            one_page(client)
    ((untried, message),) = amiss(pipeline).items()
    assert untried.endswith(f"{REPORT}, report job")
    assert message.startswith("warning: not tried")
    checks = diagnose(pipeline.runtime)
    assert [(c.name, c.outcome) for c in checks if c.outcome != "ok"] == [("account", "warning")]
    assert not doctors_outcome(checks).findings
    assert not pipeline.requests(blocked=True)


def test_the_monitors_doctor_sends_one_request_for_an_account(pipeline):
    pipeline.account()
    pipeline.fault("error", edge="insights", code=100)
    assert {check.outcome for check in diagnose(pipeline.runtime)} == {"ok"}
    assert len(pipeline.requests(account="101")) == 1
