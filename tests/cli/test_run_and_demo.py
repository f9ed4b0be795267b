import re
import shlex
import signal
import subprocess
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import duckdb
import psutil
import pytest

from meta_ads_provider.cli import demo
from meta_ads_provider.errors import MetaAdsError
from tests.cli.conftest import COMMAND
from tests.support.pipeline import TOKEN
from tests.support.scene import zone_at_noon


@pytest.mark.dag_run
@pytest.mark.usefixtures("quick_start")
def test_the_demo_tells_its_story_and_its_commands_work(used_home, meta_ads, monkeypatch):
    leftover = used_home(Path(".meta-ads/demo")) / "meta_ads" / "warehouse.duckdb"
    leftover.parent.mkdir()
    leftover.write_text("from an earlier demo")
    # Pretend that the demo started long ago, so that midnight has since passed in nearly every account.
    started = datetime.now(UTC) - timedelta(hours=23)
    monkeypatch.setattr(demo, "datetime", SimpleNamespace(now=lambda _: started))
    with monkeypatch.context() as own_settings:
        own_settings.setenv("META_ADS_CONFIG", "absent.yaml")
        own_settings.setenv("META_ADS_ACCESS_TOKEN", "EAAnotForTheDemo")
        result = meta_ads("demo")
    assert result.exit_code == 0, result.output
    assert f"account {demo.BROKEN_ACCOUNT}, campaigns" in result.stdout
    assert result.stdout.count("match") == 5
    old_budget, new_budget = re.search(r"went from (\d+) to (\d+) USD a day", result.stdout).groups()
    assert int(new_budget) == int(old_budget) + 20
    assert "its Ad 1 from Creative 1 to Creative 40." in result.stdout
    assert len(result.stdout.splitlines()) <= 40

    status, query = (shlex.split(line) for line in result.stdout.splitlines()[-2:])
    assert "Complete: 5 accounts" in subprocess.check_output(status, text=True)
    assert "HUF" in subprocess.check_output(query, text=True)

    with duckdb.connect(leftover) as warehouse:
        warehouse.execute("UPDATE meta_ads.ad_insights_daily SET clicks = clicks + 1 WHERE currency = 'JPY'")
    with demo.open_demo(Path(".meta-ads"), fresh=False, now=lambda: started) as kept:
        assert "Another demo" in meta_ads("demo").stderr
        with pytest.raises(MetaAdsError, match="should match"):
            demo.compare_totals(kept)


@pytest.mark.dag_run
@pytest.mark.usefixtures("quick_start")
def test_a_run_names_what_is_incomplete_and_status_finds_its_data(pipeline, token, used_home, meta_ads):
    pipeline.world.clock = None
    pipeline.account("101", name="[/bold] Shop", timezone=zone_at_noon())
    pipeline.account("102", timezone=zone_at_noon())
    pipeline.fault("error", account="102", edge="insights", code=200)
    home = used_home(Path(".meta-ads"))
    Path("meta_ads.yaml").write_text("prefix: trial")
    result = meta_ads("run", "daily")
    assert result.exit_code == 1
    assert "done       extract[101 [/bold] Shop]" in result.stderr
    assert "trial_daily failed" in result.stdout
    assert "account 102, ad_insights_daily" in result.stdout
    assert "Data: .meta-ads/meta_ads/warehouse.duckdb" in result.stdout
    assert len(result.stdout.splitlines()) < 10
    assert not [file for file in home.rglob("*") if file.is_file() and TOKEN.encode() in file.read_bytes()]
    assert meta_ads("status", "--account", "101").exit_code == 0

    pipeline.sandbox.clear_faults()
    result = meta_ads("run", "daily")
    assert result.exit_code == 0, result.output
    assert "for 2 accounts is complete" in result.stdout
    assert meta_ads("status").exit_code == 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_airflow_too(token, used_home, number):
    used_home(Path(".meta-ads"))
    with subprocess.Popen(
        [COMMAND, "run", "daily"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),  # noqa: PLW1509 - background jobs ignore SIGINT
    ) as command:
        while not (children := psutil.Process(command.pid).children()):
            assert command.poll() is None
            time.sleep(0.05)
        time.sleep(0.5)
        command.send_signal(number)
        _, errors = command.communicate(timeout=60)
    assert command.returncode == 128 + number
    assert "Traceback" not in errors
    assert not any(child.is_running() for child in children)
