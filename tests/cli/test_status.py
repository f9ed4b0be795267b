import json
import shutil
from dataclasses import replace
from datetime import date
from pathlib import Path

import pytest

from meta_ads_provider.cli import status
from meta_ads_provider.health.overview import read_grid, read_totals
from meta_ads_provider.ledger.read_coverage import read_coverage
from tests.pipeline.recovery.conftest import start_recovery
from tests.support.differences import accepting, difference
from tests.support.engines import shared_pipeline
from tests.support.pipeline import REPORT, TODAY, ago


def grid(output):
    """Each account's marks, the one for entities first, in the order shown."""
    rows = (line.split() for line in output.splitlines() if line[:1].isdigit())
    return [(words[0], "".join(word for word in words[1:] if word in set("#o-SMF"))) for words in rows]


def gaps(result):
    return {
        (account["account_id"], gap["family"], gap["status"], gap["first_day"], gap["last_day"])
        for account in json.loads(result.stdout)["accounts"]
        for gap in account["gaps"]
    }


@pytest.fixture
def one_failed(pipeline):
    pipeline.account("101", idle_days=[ago(2)], created=ago(2))
    pipeline.account("102")
    pipeline.fault("error", account="102", edge="insights", code=200)
    assert not pipeline.run().green


def test_problems_come_first_with_their_reasons_until_they_are_mended(pipeline, on_pipeline, one_failed):
    result = on_pipeline("status")
    assert result.exit_code == 1
    assert grid(result.stdout) == [("102", "#FFF"), ("101", "#-o#")]
    held_back, cause = pipeline.status("102")[ago(1)]["reason"].split(": ", 1)
    assert f"failed in 102: {cause}" in result.stdout
    assert f"{REPORT}: {ago(3)}..{ago(1)} ({held_back})" in result.stdout

    document = json.loads(on_pipeline("status", "--json").stdout)
    assert document["complete"] is False
    assert document["counts"]["failed"] == 3
    assert document["accounts"][1]["days"] == {
        str(ago(3)): "unavailable",
        str(ago(2)): "empty",
        str(ago(1)): "complete",
    }

    pipeline.sandbox.clear_faults()
    pipeline.run()
    result = on_pipeline("status")
    assert result.exit_code == 0
    assert f"Complete: 2 accounts, {ago(3)} to {ago(1)} (1 with unavailable days)." in result.stdout


def test_the_headline_names_only_days_that_every_account_has(pipeline, on_pipeline):
    pipeline.account("10153456789012345")
    pipeline.account("238512345670918", timezone="Asia/Tokyo")
    pipeline.run()
    shared = f"Complete: 2 accounts, {ago(3)} to {ago(1)}"

    for day, aside in [(date(2021, 1, 1), ""), (ago(40), " (1 with earlier days too)")]:
        assert start_recovery(pipeline, account_ids="10153456789012345", start_date=day, end_date=day).finish().green
        assert on_pipeline("status").stdout.splitlines()[-1] == f"{shared}{aside}."
        assert read_grid(pipeline.runtime)["headline"] == shared + aside
    alone = on_pipeline("status", "--account", "10153456789012345")
    assert f"Complete: 1 account, {ago(3)} to {ago(1)} (1 with earlier days too)." in alone.stdout


def test_filters_narrow_what_is_judged(on_pipeline, one_failed):
    assert on_pipeline("status", "--account", "act_101").exit_code == 0
    assert on_pipeline("status", "--account", "101, 102").exit_code == 1
    assert on_pipeline("status", "--family", "Campaigns", "--family", "ads").exit_code == 0
    narrowed = on_pipeline("status", "--json", "--since", ago(2), "--until", f"{ago(2):%d %b %Y}")
    assert gaps(narrowed) == {("102", REPORT, "failed", str(ago(2)), str(ago(2)))}

    nothing = on_pipeline("status", "--until", ago(30))
    assert nothing.exit_code == 1
    assert "holds nothing for these" in nothing.stdout
    for arguments, message in (("-f", "campains"), "did you mean 'campaigns'"), (("-a", "7"), "'7' is not collected"):
        refused = on_pipeline("status", *arguments)
        assert refused.exit_code == 2
        assert message in refused.stderr


def test_gaps_older_than_the_grid_still_count(pipeline, on_pipeline):
    pipeline.account()
    pipeline.configure(start_date=ago(40), heal_days=0)
    assert pipeline.run().green
    result = on_pipeline("status", "--days", 3)
    assert result.exit_code == 1
    assert grid(result.stdout) == [("101", "####")]
    assert f"{ago(40)}..{ago(4)}" in result.stdout


def test_history_that_is_still_loading_says_how_far_it_is_until_something_fails(pipeline, on_pipeline):
    pipeline.account("101")
    pipeline.account("102")
    pipeline.configure(start_date=ago(10), heal_days=2, reports=[REPORT, "account_insights_daily"])
    assert pipeline.run().green

    result = on_pipeline("status")
    assert result.exit_code == 1
    assert "Nothing has failed. History is still loading: 10 of 20 account-days (50%)." in result.stdout
    assert "Incomplete" not in result.stdout
    pipeline.configure(heal_days=0)
    assert "still loading" not in on_pipeline("status").stdout

    pipeline.fault("error", account="102", edge="insights", code=200)
    pipeline.run()
    assert on_pipeline("status").stdout.splitlines()[-1] == "Incomplete: 2 of 2 accounts."


def test_a_cause_is_said_once_for_accounts_that_lack_different_days(pipeline, on_pipeline):
    pipeline.account("101")
    pipeline.run()
    pipeline.account("102", created=ago(2))
    pipeline.fault("error", edge="insights", code=200)
    pipeline.run()

    output = on_pipeline("status").stdout

    assert output.count("Meta error 200") == 1
    assert "failed or stale in 101, 102: " in output
    assert f"  101: {REPORT}: {ago(3)}..{ago(1)}" in output
    assert f"  102: {REPORT}: {ago(2)}..{ago(1)}" in output


def test_days_go_missing_when_the_runs_stop(pipeline, on_pipeline):
    pipeline.account("101", timezone="UTC")
    pipeline.account("102", timezone="UTC")
    pipeline.configure(account_settings={"102": {"end_date": ago(2)}})
    pipeline.run()
    pipeline.clock.advance(hours=29, minutes=50)  # the day of the run has been over for 23 h 50 min
    assert on_pipeline("status").exit_code == 0

    pipeline.clock.advance(minutes=20)
    result = on_pipeline("status", "--json")
    assert result.exit_code == 1
    assert gaps(result) == {("101", REPORT, "missing", str(TODAY), str(TODAY))}

    pipeline.clock.advance(days=1)
    assert gaps(on_pipeline("status", "--json", "-f", "ads")) == {("101", "ads", "missing", str(ago(-1)), str(ago(-1)))}


def test_a_run_that_stopped_after_its_plan_leaves_everything_missing(pipeline):
    pipeline.account()
    pipeline.start().plan()
    (account,) = read_coverage(pipeline.runtime).accounts
    assert {each.status for each in account.ranges} == {"missing"}
    assert account.entities == "missing"


def test_an_absent_or_empty_warehouse_is_not_complete(pipeline, on_pipeline):
    absent = on_pipeline("status", "--json")
    assert absent.exit_code == 1
    assert "no warehouse" in json.loads(absent.stdout)["problems"][0]
    assert not Path(pipeline.engine.settings["path"]).exists()

    for open_it in (pipeline.runtime.new_warehouse, pipeline.runtime.warehouse):
        with open_it():
            pass
        empty = on_pipeline("status")
        assert empty.exit_code == 1
        assert "holds nothing yet" in empty.stdout


def test_five_hundred_accounts_fit_a_screen_and_hidden_ones_count(pipeline, on_pipeline):
    for number in range(500):
        pipeline.account(str(1000 + number), campaigns=0)
    pipeline.start().plan()
    result = on_pipeline("status")
    assert len(result.stdout.splitlines()) < 45
    assert "475 of them incomplete" in result.stdout
    assert "and 490 more: not tried yet" in result.stdout
    assert "Incomplete: 500 of 500 accounts." in result.stdout
    assert len(grid(on_pipeline("status", "--all").stdout)) == 500


def test_reasons_that_differ_only_in_figures_are_one_entry(pipeline, on_pipeline):
    pipeline.account()
    pipeline.fault("no_rows", edge="insights", level="ad")
    pipeline.run()
    assert on_pipeline("status").stdout.count("failed in 101, for example") == 1
    assert on_pipeline("status", "--all").stdout.count("failed in 101: ") == 3


def test_accepted_differences_are_named_within_the_chosen_client_and_days(pipeline, on_pipeline):
    pipeline.account("101")
    pipeline.account("102")
    pipeline.configure(clients={"acme": ["101"], "globex": ["102"]})
    purchases, spend = difference("actions:purchase", 12, 14), difference("spend", "10.25", "10.26")
    accepting(pipeline, {("101", ago(3)): [purchases, spend], ("101", ago(1)): [purchases]}).load()
    notice = (
        f"Differences from Meta's totals were accepted on 2 account-days, {ago(3)} to {ago(1)}, in account 101: "
        "spend, actions:purchase. The table accepted_differences has both figures"
    )

    result = on_pipeline("status")
    assert result.exit_code == 0
    assert f"Notice: {notice}" in " ".join(result.stdout.split())
    document = json.loads(on_pipeline("status", "--json", "--since", str(ago(2))).stdout)
    assert [account["accepted_differences"] for account in document["accounts"]] == [
        {"days": 1, "first_day": str(ago(1)), "last_day": str(ago(1)), "metrics": ["actions:purchase"]},
        None,
    ]
    for narrowed in (("--client", "globex"), ("--family", "campaigns")):
        assert "Notice" not in on_pipeline("status", *narrowed).stdout
    assert [read_grid(pipeline.runtime, client=name)["notices"] for name in ("acme", "globex")] == [[notice], []]
    days = read_totals(pipeline.runtime, "101", ago(1))["days"]
    assert {day["report_date"]: day["differences"] for day in days if day["differences"]} == {
        ago(3): [dict(purchases), dict(spend)],
        ago(1): [dict(purchases)],
    }


def test_a_day_with_one_waived_report_is_not_shown_as_whole(pipeline, on_pipeline):
    pipeline.account()
    pipeline.configure(reports=[REPORT, "campaign_insights_daily"])
    pipeline.fault("drop_rows", account="101", level="ad", where={"date_start": str(ago(2))})
    pipeline.run()
    waiver = {"start_date": ago(2), "end_date": ago(2), "waive": True, "reason": "Meta lost it"}
    assert start_recovery(pipeline, account_ids="101", **waiver).finish().green

    assert pipeline.statuses(family="campaign_insights_daily")[ago(2)] == "complete"
    assert grid(on_pipeline("status").stdout) == [("101", "##-#")]
    assert json.loads(on_pipeline("status", "--json").stdout)["accounts"][0]["days"][str(ago(2))] == "unavailable"


class TestAfterACompleteMonth:
    @pytest.fixture(scope="class")
    @classmethod
    def pipeline(cls, tmp_path_factory):
        with shared_pipeline(tmp_path_factory, keeps_duckdb_open=False) as pipeline:
            pipeline.account("101", name="A very long name " * 5, campaigns=1)
            pipeline.account("102", name="[/b]:smile: \x1b[2J\nX", campaigns=1)
            name = "Kaffeerösterei Nord GmbH & Co. KG (Onlineshop DACH)"
            pipeline.account("10153456789012345", name=name, campaigns=1)
            pipeline.configure(start_date=ago(30))
            pipeline.run()
            yield pipeline

    def test_a_notice_is_shown_and_leaves_the_status_complete(self, pipeline, on_pipeline, monkeypatch):
        noted = replace(read_coverage(pipeline.runtime), notices=["An entry has no effect"])
        monkeypatch.setattr(status, "read_client_coverage", lambda *_, **__: noted)

        result = on_pipeline("status")

        assert result.exit_code == 0
        assert "Notice: An entry has no effect" in result.stdout
        assert json.loads(on_pipeline("status", "--json").stdout)["notices"] == noted.notices

    def test_a_long_id_leaves_room_for_the_name(self, on_pipeline, monkeypatch):
        monkeypatch.setenv("COLUMNS", "80")
        assert "10153456789012345 Kaffeerösterei Nord" in on_pipeline("status").stdout

    def test_a_long_grid_goes_on_in_blocks_on_a_narrow_terminal(self, on_pipeline, monkeypatch):
        monkeypatch.setenv("COLUMNS", "80")
        output = on_pipeline("status", "--days", 30, "--account", "101").stdout
        assert max(len(line) for line in output.splitlines()[1:]) <= 80
        assert [marks for _, marks in grid(output)] == ["#" * 16, "#" * 16]

    def test_names_stay_text(self, on_pipeline):
        for command in ("status", "doctor"):
            assert "[/b]:smile:  X" in on_pipeline(command).stdout

    def test_an_account_added_to_the_config_is_incomplete_until_a_run_covers_it(
        self, pipeline, on_pipeline, monkeypatch
    ):
        monkeypatch.setitem(pipeline.settings, "accounts", ["101", "555"])
        result = on_pipeline("status")
        assert result.exit_code == 1
        assert "account 555, which no run has covered" in result.stdout

    def test_the_default_warehouse_of_the_users_own_airflow_is_found(
        self, pipeline, on_pipeline, tmp_path, monkeypatch
    ):
        shutil.copytree(pipeline.folder, tmp_path / "airflow" / "meta_ads")
        monkeypatch.setitem(pipeline.settings, "warehouse", {})
        assert on_pipeline("status").exit_code == 1
        monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "airflow"))
        assert on_pipeline("status").exit_code == 0
