"""The real DAG, through `meta-ads run today`."""

from pathlib import Path

import pytest

from tests.pipeline.today.conftest import FIRST, SECOND
from tests.support.pipeline import TOKEN
from tests.support.scene import zone_at_noon


@pytest.mark.dag_run
@pytest.mark.usefixtures("quick_start")
def test_a_run_loads_the_healthy_account_and_names_the_other_here_and_in_its_alert(
    pipeline, token, used_home, meta_ads
):
    pipeline.world.clock = None
    healthy = pipeline.account(FIRST, timezone=zone_at_noon())
    pipeline.account(SECOND, name="Müller & Söhne", timezone=zone_at_noon())
    pipeline.fault("error", account=SECOND, code=200)
    home = used_home(Path(".meta-ads"))

    result = meta_ads("run", "today")

    assert result.exit_code == 1, result.output
    assert f"[Müller & Söhne] account {SECOND}, ad_insights_today" in result.stdout
    assert f"UTC: {FIRST} ({healthy.name})" in result.stdout
    assert f"are stored: {SECOND} (Müller & Söhne)" in result.stdout
    assert not [file for file in home.rglob("*") if file.is_file() and TOKEN.encode() in file.read_bytes()]
    pipeline.configure(warehouse={"path": str(home.resolve() / "meta_ads" / "warehouse.duckdb")})
    assert [row["account_id"] for row in pipeline.table("ad_insights_today_totals")] == [healthy.id] * 4
    (alert,) = pipeline.table("alerts")
    assert SECOND in alert["message"]
    assert alert["resolved_at"] is None
