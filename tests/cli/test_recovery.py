from pathlib import Path

import pytest

from tests.support.pipeline import REPORT, ago
from tests.support.scene import zone_at_noon

DAYS = ("--start-date", ago(3), "--end-date", f"{ago(1):%d %b %Y}")


def test_wrong_params_are_refused_before_airflow_starts(on_pipeline):
    result = on_pipeline("run", "recovery", "--account", "101", *DAYS, "--family", "ad")

    assert result.exit_code == 2
    assert "did you mean 'ads'" in result.stderr
    assert not Path(".meta-ads").exists()


@pytest.mark.dag_run
@pytest.mark.usefixtures("quick_start")
def test_a_plan_that_is_refused_prints_its_cause(pipeline, token, meta_ads, used_home):
    pipeline.world.clock = None
    account = pipeline.account("10153456789012345", timezone=zone_at_noon())
    used_home(Path(".meta-ads"))
    today = account.today()

    result = meta_ads("run", "recovery", "--account", account.id, "--since", today, "--until", today)

    assert result.exit_code == 1
    assert f"{today} is not over in account {account.id}" in result.stdout, result.output
    assert "Param" not in result.output


@pytest.mark.dag_run
@pytest.mark.usefixtures("quick_start")
def test_lost_rows_come_back_from_raw_without_a_token(pipeline, on_pipeline, used_home, monkeypatch):
    account = pipeline.account()
    pipeline.run()
    pipeline.execute(f"DELETE FROM {{ds}}.{REPORT} WHERE TRUE")
    monkeypatch.delenv("META_ADS_ACCESS_TOKEN")
    used_home(Path(".meta-ads"))
    seen = len(pipeline.sandbox.requests)

    result = on_pipeline("run", "recovery", "--account", "act_101, 101", *DAYS, "--from-raw")

    assert result.exit_code == 0, result.output
    assert f"account 101, {REPORT} {ago(3)}..{ago(1)}: recovered" in result.stdout
    assert len(pipeline.sandbox.requests) == seen
    assert pipeline.held(account) == pipeline.truth(account)
