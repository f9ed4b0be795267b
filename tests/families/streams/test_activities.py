import json
from collections import Counter
from datetime import timedelta
from itertools import product

import pytest

from meta_ads_provider.alerts.findings import Finding
from meta_ads_provider.days import DayRange
from meta_ads_provider.graph.accounts import Account
from meta_ads_provider.health.monitor import run_checks
from meta_ads_provider.ledger.read_coverage import read_coverage
from meta_ads_provider.ledger.waiting import Wanted, still_missing
from meta_ads_provider.pipeline.extract.rows.events import activity_rows
from meta_ads_provider.pipeline.plan.lookback import LookbackPlanner
from tests.families.streams.conftest import at, first, three_ads
from tests.support.engines import shared_pipeline
from tests.support.pipeline import ago
from tests.support.pulls import complete_pull
from tests.support.shared_runs import failed_families

LOG = "activities"


def add_edited(pipeline, account_id="101"):
    """An account whose first campaign's budget was changed twice on each of three days."""
    pipeline.configure(reports=[], entities=[LOG])
    account = three_ads(pipeline, account_id)
    for age in (3, 2, 1):
        for hour in (9, 15):
            account.edit(first(account.campaigns)["id"], by="Zoë", at=at(account, age, hour), daily_budget=f"{hour}00")
    return account


@pytest.fixture
def edited(pipeline):
    return add_edited(pipeline)


def events(pipeline, account_id="101"):
    return [row for row in pipeline.table(LOG) if row["account_id"] == account_id]


def counts(pipeline, account_id="101"):
    days = [row["date_start"] for row in events(pipeline, account_id)]
    return [days.count(ago(age)) for age in (3, 2, 1)]


def statuses(pipeline, account_id="101"):
    return list(map(pipeline.statuses(account_id, LOG).get, map(ago, (3, 2, 1))))


def test_each_event_is_held_once_on_its_own_day(pipeline, recover):
    pipeline.configure(reports=[], entities=[LOG])
    zones = {"101": "America/Los_Angeles", "102": "Asia/Kathmandu"}
    moments = [(4, 23, 59, 59), (3, 0), (3, 23, 59, 59), (1, 0), (1, 23, 59, 59), (0, 0)]
    for account_id, timezone in zones.items():
        account = pipeline.account(account_id, timezone=timezone, currency="JPY")
        for number, moment in enumerate(moments):
            account.edit(first(account.adsets)["id"], by="Zoë", at=at(account, *moment), daily_budget=str(number))
        account.activities += [account.activities[3]] * 3  # Events can be alike in every field, over several pages.
    pipeline.sandbox.pager.max_page_size = 3

    assert pipeline.run().green

    for account_id in zones:
        rows = sorted(events(pipeline, account_id), key=lambda row: row["event_time"])
        expected = [(ago(3), "1"), (ago(3), "2"), *[(ago(1), "3")] * 4, (ago(1), "4")]
        assert [(row["date_start"], row["new_value"]) for row in rows] == expected
        assert statuses(pipeline, account_id) == ["complete", "empty", "complete"]
        assert len(pipeline.requests(account=account_id, edge=LOG, page=1)) == 2
    stored = pipeline.table(LOG), pipeline.table("invalidations")
    assert recover(account_ids=list(zones), start_date=ago(3), end_date=ago(3), families=LOG).green
    assert (pipeline.table(LOG), pipeline.table("invalidations")) == stored


def test_one_wrong_or_interrupted_listing_does_no_harm(pipeline):
    pipeline.sandbox.pager.max_page_size = 4
    faults = []
    for number, kind in enumerate(["duplicate_rows", "drop_rows", "no_rows", "missing_next", "throttle"], 101):
        account, skip = add_edited(pipeline, str(number)), 0 if kind == "missing_next" else 2
        faults.append(pipeline.fault(kind, account=account.id, edge=LOG, skip=skip, times=1))

    pulls = complete_pull(pipeline)

    for fault in faults:
        assert fault.fired, fault
        assert Counter(row["date_start"] for row in pulls.rows(LOG, fault.account)) == {ago(n): 2 for n in (3, 2, 1)}


DISAGREES, REFUSED, UNDATED, TOO_MUCH, OUT_OF_RANGE = map(str, range(101, 106))
FAULTS = {
    DISAGREES: [{"kind": "drop_rows", "times": 1}, {"kind": "duplicate_rows", "skip": 1, "times": 1}],
    REFUSED: [{"kind": "error", "covers_day": ago(2), "code": 100}],
    UNDATED: [{"kind": "remove_keys", "keys": ["event_time"], "where": {"event_time": f"{ago(2)}T17:00:00+0000"}}],
    TOO_MUCH: [{"kind": "too_much_data", "max_rows": 2}],
    OUT_OF_RANGE: [{"kind": "set_key", "key": "event_time", "value": f"{ago(40)}T12:00:00+0000"}],
}


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    """One run, in which each account of FAULTS has its own."""
    with shared_pipeline(tmp_path_factory) as pipeline:
        for account_id, faults in FAULTS.items():
            add_edited(pipeline, account_id)
            for fault in faults:
                pipeline.fault(account=account_id, edge=LOG, **fault)
        yield pipeline.run()


def error_of(run, account_id):
    return "\n".join(line for line in run.error.splitlines() if f"account {account_id}, " in line)


def test_a_day_on_which_no_two_listings_agree_fails_alone(faulty):
    assert "no two listings agree (they have 1, 3, 2 events)" in error_of(faulty, DISAGREES)
    assert statuses(faulty.pipeline, DISAGREES) == ["complete", "complete", "failed"]
    assert counts(faulty.pipeline, DISAGREES) == [2, 2, 0]


@pytest.mark.parametrize("account_id", [REFUSED, UNDATED])
def test_a_broken_day_holds_back_no_other(faulty, account_id):
    pipeline = faulty.pipeline
    assert f"activities {ago(2)}: " in error_of(faulty, account_id)
    assert statuses(pipeline, account_id) == ["complete", "failed", "complete"]
    assert counts(pipeline, account_id) == [2, 0, 2]
    waiting = still_missing(pipeline.runtime, Wanted(account_ids=[account_id], first_day=ago(3)), pipeline.clock.now())
    assert waiting.startswith(f"account {account_id}, activities {ago(2)}: failed")


def test_too_much_data_is_asked_for_by_fewer_days_and_never_as_a_job(faulty):
    assert failed_families(faulty, TOO_MUCH) == set()
    assert counts(faulty.pipeline, TOO_MUCH) == [2, 2, 2]
    assert faulty.pipeline.requests(method="POST") == []


def test_a_range_that_meta_ignores_is_not_taken_for_an_empty_one(faulty):
    assert "Meta ignored the range" in error_of(faulty, OUT_OF_RANGE)


@pytest.mark.both_engines
def test_a_late_event_is_added_and_a_dropped_one_is_kept(pipeline, edited, recover):
    campaign = first(edited.campaigns)["id"]
    edited.edit(campaign, by="Zoë", at=at(edited, 1, 16), daily_budget="1600")
    assert pipeline.run().green
    edited.edit(campaign, by="Zoë", at=at(edited, 1, 20), daily_budget="2000")
    del edited.activities[4], edited.activities[:2]

    assert pipeline.run().green

    assert (statuses(pipeline), counts(pipeline)) == (["complete"] * 3, [2, 2, 4])
    assert pipeline.status(family=LOG)[ago(1)]["reason"] == "kept 1 that Meta no longer lists"
    budgets = "SELECT new_value FROM {ds}.activities WHERE date_start = @day ORDER BY event_time"
    pipeline.execute("DELETE FROM {ds}.activities WHERE TRUE")
    assert recover(families=LOG, from_raw=True).green
    assert [row["new_value"] for row in pipeline.rows(budgets, day=ago(1))] == ["9.00", "15.00", "16.00", "20.00"]


def test_events_are_told_apart_by_their_values_and_not_by_names_urls_or_language(pipeline, edited):
    def picture(signature):
        details = json.dumps({"new_value": [f"https://scontent.xx.fbcdn.net/1.jpg?oe={signature}"]})
        return edited.activities[0] | {"event_type": "update_ad_creative", "extra_data": details}

    edited.activities += [edited.activities[2], picture("6A")]
    german = add_edited(pipeline, "102")
    german.edit(first(german.campaigns)["id"], by="Zoë", at=at(german, 1, 20), status="PAUSED")
    english = list(german.activities)
    german.activities[:] = [
        event | {"extra_data": event["extra_data"].replace("Pending process", "Wird verarbeitet")} for event in english
    ]
    assert pipeline.run().green
    assert {request.params["locale"] for request in pipeline.requests(edge=LOG)} == {"en_US"}
    assert len({min(int(request.params["limit"]), 100) for request in pipeline.requests(account="102", edge=LOG)}) == 2

    german.activities[:] = english
    edited.activities[-2:] = [picture("7B")]
    del edited.activities[-2]
    edited.edit(first(edited.campaigns)["id"], by="Zoë", at=at(edited, 1, 15), daily_budget="77")
    edited.activities[:] = [event | {"object_name": "Renamed"} for event in edited.activities]

    for _ in range(2):
        assert pipeline.run().green
        assert (counts(pipeline), counts(pipeline, "102")) == ([3, 3, 3], [2, 2, 4])
        assert "Pending process" in {row["new_value"] for row in events(pipeline, "102")}


@pytest.mark.both_engines
def test_an_event_that_was_stored_after_the_plan_is_not_lost(pipeline, edited):
    planned = pipeline.start().plan()
    assert pipeline.run().green
    edited.edit(first(edited.campaigns)["id"], by="Zoë", at=at(edited, 1, 20), daily_budget="2000")
    del edited.activities[4]

    assert "lacks events that another run stored" in planned.extract().load().error
    assert (statuses(pipeline), counts(pipeline)) == (["complete", "complete", "stale"], [2, 2, 2])

    assert pipeline.run().green
    assert counts(pipeline) == [2, 2, 3]


def test_a_new_time_zone_neither_repeats_nor_loses_an_event(pipeline, recover):
    pipeline.configure(reports=[], entities=[LOG])
    west, east = (
        pipeline.account("101", timezone="America/Los_Angeles"),
        pipeline.account("102", timezone="Pacific/Auckland"),
    )
    for account, age, hour in product((west, east), (3, 2, 1), (1, 22)):
        account.edit(first(account.campaigns)["id"], by="Zoë", at=at(account, age, hour), daily_budget=f"{hour}00")

    def stored():
        return sorted((row["account_id"], row["event_time"], row["date_start"]) for row in pipeline.table(LOG))

    assert pipeline.run().green
    before = stored()
    assert [len(events(pipeline, account.id)) for account in (west, east)] == [6, 6]
    west.timezone, east.timezone = "Asia/Tokyo", "America/Los_Angeles"
    pipeline.clock.advance(days=1)

    assert pipeline.run().green
    assert stored() == before
    for days in ({"start_date": ago(2), "end_date": ago(2)}, {}):
        assert recover(account_ids="101,102", families=LOG, **days).green
        assert stored() == before


def test_a_day_that_the_log_may_have_forgotten_is_unavailable_and_a_stored_one_stays(pipeline, account, recover):
    pipeline.configure(start_date=ago(95), heal_days=95, reports=[], entities=[LOG])
    account.edit(first(account.campaigns)["id"], by="Zoë", at=at(account, 85, 9), daily_budget="100")

    def seen():
        stored = pipeline.statuses(family=LOG)
        return [stored[ago(age)] for age in (95, 90, 89, 85)]

    assert pipeline.run().green
    assert seen() == ["unavailable", "unavailable", "empty", "complete"]
    assert "known to reach back only 90 days" in pipeline.status(family=LOG)[ago(90)]["reason"]

    before = pipeline.table(LOG)
    account.activities.clear()
    pipeline.clock.advance(days=10)
    assert recover(start_date=ago(95), end_date=ago(85), families=LOG).green
    assert (seen(), pipeline.table(LOG)) == (["unavailable", "unavailable", "empty", "complete"], before)
    scopes = {(row["start_date"], row["status"]) for row in pipeline.table("recovery_scopes")}
    assert scopes >= {(ago(95), "unavailable"), (ago(89), "recovered")}


def test_history_fills_itself_in_as_far_as_meta_may_keep_it(pipeline, account):
    pipeline.configure(start_date=ago(300), heal_days=300)
    pipeline.run()
    pipeline.configure(entities=[LOG])
    account.edit(first(account.campaigns)["id"], by="Zoë", at=at(account, 170, 9), daily_budget="100")
    assert "asks for activities of account 101" in read_coverage(pipeline.runtime).problems[0]

    assert pipeline.run().green

    held = pipeline.status(family=LOG)
    assert [held[ago(age)]["status"] for age in (250, 171, 170, 169)] == [*["unavailable"] * 2, "complete", "empty"]
    assert "6 months for which Meta is asked" in held[ago(250)]["reason"]
    assert [held[ago(age)]["is_final"] for age in (3, 2)] == [True, False]
    assert read_coverage(pipeline.runtime).complete
    assert [each for each in run_checks(pipeline.runtime) if isinstance(each, Finding)] == []

    pipeline.sandbox.requests.clear()
    pipeline.clock.sleep(timedelta(days=2).total_seconds())
    assert pipeline.run(LookbackPlanner()).green
    assert {(request.since, request.until) for request in pipeline.requests(edge=LOG)} == {(ago(2), ago(2))}


@pytest.mark.parametrize(
    ("extra_data", "values"),
    [
        ({"currency": "USD", "new_value": 90012, "transaction_id": "1-2"}, (None, "900.12")),
        ({"old_value": {"type": "payment_amount", "old_value": None}, "new_value": 7}, (None, "7")),
        ({"old_value": [{"content": "Age:"}], "new_value": "\ud83d"}, ('[{"content": "Age:"}]', "?")),
        ({"old_value": {"a": 1}, "new_value": True}, ('{"a": 1}', "true")),
        ("{not JSON", (None, None)),
        ("[1]", (None, None)),
    ],
)
def test_details_of_any_shape_load(extra_data, values):
    text = extra_data if isinstance(extra_data, str) else json.dumps(extra_data)
    event = {"event_time": f"{ago(1)}T12:00:00+0000", "event_type": "other", "extra_data": text}
    account = Account(account_id="101", currency="EUR", timezone_name="UTC")

    (row,) = activity_rows(account, "batch", [event], DayRange(ago(1), ago(1))).to_pylist()

    assert (row["old_value"], row["new_value"], row["extra_data"]) == (*values, text)
