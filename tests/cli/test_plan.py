"""`meta-ads plan` says what the next daily run then does, and changes nothing."""

import json
from datetime import date
from pathlib import Path

import pytest

from meta_ads_provider.days import DayRange
from meta_ads_provider.exports.clients.views import keep_client_views
from meta_ads_provider.pipeline.preview.next_run import preview_next_run
from tests.release.stored import RELEASES
from tests.support.pipeline import REPORT, ago

MINE = {"name": "mine", "level": "account"}


@pytest.fixture
def plan(pipeline, on_pipeline):
    """The command, which must leave every file as it was, and may ask Meta only about accounts."""
    pipeline.configure(staging=pipeline.staging.root)

    def files():
        paths = (path for path in pipeline.folder.rglob("*") if path.name != "meta_ads.yaml")
        return {path: path.is_file() and path.read_bytes() for path in paths if path.suffix != ".lock"}

    def plan(*options):
        before = files()
        pipeline.sandbox.requests.clear()
        result = on_pipeline("plan", *options)
        assert files() == before
        assert {request.edge for request in pipeline.sandbox.requests} <= {"adaccounts", "account"}
        pipeline.sandbox.requests.clear()
        return result

    return plan


def days_in(ranges):
    ends = ([date.fromisoformat(each[end]) for end in ("first_day", "last_day")] for each in ranges)
    return [day for first, last in ends for day in DayRange(first, last).days]


def assert_the_run_takes(pipeline, planned):
    run = pipeline.start().plan()
    assert planned["accounts"]
    assert {
        work.account_id: {name: own.days for name, own in work.families.items()} for work in run.folder.all_work()
    } == {
        each["account_id"]: {name: days_in(days) for name, days in each["pulls"].items()}
        for each in planned["accounts"]
    }
    return run


def test_before_the_first_run_it_makes_no_warehouse_and_gives_the_least_calls(pipeline, plan):
    pipeline.account("101", name="Shop")
    pipeline.account("102", timezone="Asia/Tokyo")
    pipeline.configure(start_date=ago(40))
    result, planned = plan(), json.loads(plan("--json").stdout)
    assert result.exit_code == 0
    for words in ("2 accounts: 101 Shop, 102", "68 account-days", "Catching up takes 2 daily runs and at least"):
        assert words in result.stdout
    assert not Path(pipeline.engine.settings["path"]).exists()
    assert assert_the_run_takes(pipeline, planned).extract().load().green
    assert 0.7 * len(pipeline.sandbox.requests) <= planned["calls"] <= len(pipeline.sandbox.requests) + 1


def test_the_stale_days_and_the_cost_of_catching_up_are_those_that_follow(pipeline, plan):
    pipeline.account("101")
    pipeline.account("102", ads_per_adset=120, timezone="Asia/Tokyo")
    pipeline.account("103", campaigns=0)
    pipeline.configure(start_date=ago(8), heal_days=6, reports=[REPORT, MINE])
    assert pipeline.run().green
    pipeline.clock.advance(days=1)
    pipeline.configure(start_date=ago(16), reports=[REPORT, {**MINE, "fields": ["cpm"]}, "campaign_reach_weekly"])

    assert "The definition of mine has changed, so what is stored turns stale: 25 account-days" in plan().stdout
    planned = json.loads(plan("--json").stdout)

    run = assert_the_run_takes(pipeline, planned)
    for account in planned["accounts"]:
        stale = [day for day, status in pipeline.statuses(account["account_id"], "mine").items() if status == "stale"]
        assert {name: days_in(days) for name, days in account["turning_stale"].items()} == {"mine": sorted(stale)}
    runs = [run.extract().load()]
    # These runs have no check_token task, which is one more call each.
    assert planned["calls"] == pytest.approx(len(pipeline.sandbox.requests) + 1, rel=0.15)
    while runs[-1].receipt.older_days_due:
        pipeline.clock.advance(days=1)
        runs.append(pipeline.run())
    assert planned["catch_up"]["runs"] == len(runs) == 3
    assert planned["catch_up"]["calls"] == pytest.approx(len(pipeline.sandbox.requests) + len(runs), rel=0.15)


def test_it_names_a_refused_change_and_a_lost_account_and_asks_no_ended_one_for_a_report(pipeline, plan):
    for account_id in ("101", "102", "103"):
        pipeline.account(account_id)
    pipeline.configure(reports=[REPORT, MINE])
    assert pipeline.run().green
    pipeline.clock.advance(days=2)
    pipeline.token.accounts = ["101", "103"]
    pipeline.configure(reports=[REPORT, {**MINE, "period": "week"}], account_settings={"103": {"end_date": ago(0)}})

    result, planned = plan(), json.loads(plan("--json").stdout)

    assert result.exit_code == 1
    assert "stale" not in result.stdout
    error = assert_the_run_takes(pipeline, planned).extract().load().error
    for words in (planned["refused"]["mine"], planned["accounts"][1]["problem"]):
        assert result.stdout.count(words) == 1
        assert words in error

    pipeline.token.expired = True
    assert plan().stdout.count("token refused") == 1


def test_it_names_the_faults_of_a_client_that_the_run_finds_after_loading_and_no_others(pipeline, plan):
    pipeline.account("101", campaigns=0)
    pipeline.account("102", campaigns=0, currency="EUR")
    pipeline.account("103", campaigns=0)
    budgets, yet_to_be_made = {"2026-12": 100}, ["Activities", "tracked_accounts", "client_pacing"]
    acme = {"accounts": ["101", "102"], "dataset": "a", "budgets": budgets, "share": ["activites", "fx_rates"]}
    globex = {"accounts": ["103"], "dataset": "g", "budgets": budgets, "share": yet_to_be_made}
    pipeline.configure(entities=["activities"], clients={"acme": acme, "globex": globex})

    result = plan("--json")

    assert result.exit_code == 1
    misspelt, without_accounts, mixed = problems = json.loads(result.stdout)["problems"]
    assert misspelt == "clients.acme.share: meta_ads has no table or view 'activites'; did you mean 'activities'?"
    assert without_accounts.startswith("clients.acme.share: fx_rates has no `account_id`")
    assert mixed.startswith("clients.acme.budgets: the accounts are in EUR and USD")
    pipeline.start().plan()
    assert list(map(str, keep_client_views(pipeline.runtime))) == problems

    pipeline.execute("CREATE TABLE {ds}.margins AS SELECT account_id FROM {ds}.accounts")
    acme.update(share=["margins"], reporting_currency="USD")
    assert plan().exit_code == 0


def test_with_no_account_it_gives_the_runs_error(pipeline, plan):
    pipeline.account("101")
    pipeline.configure(exclude_accounts=["101"])
    result = plan("--json")
    assert result.exit_code == 1
    assert json.loads(result.stdout)["problems"][0].startswith("There is no account to collect")


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_a_warehouse_of_an_earlier_release_is_planned_and_not_migrated(pipeline, plan, release):
    release.restore(pipeline, None)
    pipeline.clock.advance(days=1)
    pipeline.tokens = dict(list(pipeline.tokens.items())[:1])
    pipeline.configure(connections=list(pipeline.tokens))
    planned = json.loads(plan("--json").stdout)
    assert not any(account["turning_stale"] for account in planned["accounts"])
    assert not all(account["is_new"] for account in planned["accounts"])
    assert_the_run_takes(pipeline, planned)


def test_500_accounts_fit_on_one_screen(pipeline, plan):
    for number in range(500):
        zone = ("Asia/Tokyo", "Europe/Berlin", "America/Los_Angeles")[number % 3]
        pipeline.account(10153456789012000 + number, name=f"Kaffeerösterei Nord {number}", timezone=zone, campaigns=0)
    pipeline.configure(start_date=ago(400), heal_days=0)
    output = plan().stdout
    assert len(output.splitlines()) <= 24
    assert len(output) < 2000
    for words in ("500 accounts", "and 495 more", "run the backfill"):
        assert words in output


@pytest.mark.both_engines
def test_either_engines_ledger_is_copied(pipeline):
    pipeline.account("101")
    assert pipeline.run().green
    pipeline.configure(attribution_windows=["1d_click"])
    (account,) = preview_next_run(pipeline.runtime).accounts
    assert list(account.turning_stale[REPORT]) == [ago(3), ago(2), ago(1)]
    assert set(pipeline.statuses().values()) == {"complete"}
