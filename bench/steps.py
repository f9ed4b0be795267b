"""The operators' steps without Airflow. As a program, it runs one of them."""

from __future__ import annotations

import sys
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from fsspec.implementations.local import LocalFileSystem

from meta_ads_provider.clock import Clock
from meta_ads_provider.config import DuckDBConfig, load_config
from meta_ads_provider.graph.credentials import Credentials
from meta_ads_provider.runtime import Runtime
from meta_ads_provider.staging.run_folder import RunFolder
from meta_ads_provider.staging.store import Staging
from meta_ads_provider.warehouse.base import Warehouse

if TYPE_CHECKING:
    from meta_ads_provider.pipeline.plan.planner import Planner

STEPS = ("plan", "extract", "load_raw", "merge")
CONFIG, STAGING, WAREHOUSE = "meta_ads.yaml", "staging", "warehouse.duckdb"


def new_runtime(folder: Path, url: str, token: str, clock: Clock) -> Runtime:
    config = load_config(folder / CONFIG)

    def new_warehouse() -> Warehouse:
        from meta_ads_provider.warehouse.duckdb import DuckDBWarehouse

        assert isinstance(config.warehouse, DuckDBConfig)
        return DuckDBWarehouse(config.warehouse, folder / WAREHOUSE, clock)

    staging = Staging(LocalFileSystem(), str(folder / STAGING))
    return Runtime(config, staging, lambda conn_id: Credentials(conn_id, token, url), new_warehouse, clock)


def run_step(step: str, runtime: Runtime, as_of: datetime, planner: type[Planner] | None = None) -> None:
    """Like the operators, each step imports only what it needs."""
    run = RunFolder(runtime.staging, "bench", as_of.isoformat())
    if step == "plan":
        from meta_ads_provider.pipeline.plan.daily import DailyPlanner
        from meta_ads_provider.pipeline.plan.planning import make_plan

        make_plan(runtime, run, (planner or DailyPlanner)(), as_of)
    elif step == "extract":
        from meta_ads_provider.pipeline.extract.task import extract, require_extracted

        account_ids, resuming = run.plan().account_ids, False
        while waits := extract(runtime, run, account_ids, resuming=resuming):
            runtime.clock.sleep(runtime.clock.seconds_until(min(wait.until for wait in waits.values())))
            resuming = True
        require_extracted(runtime, run, account_ids)
    elif step == "load_raw":
        from meta_ads_provider.pipeline.load.raw import load_raw

        load_raw(runtime, run)
    else:
        from meta_ads_provider.pipeline.load.merge import merge

        merge(runtime, run)


if __name__ == "__main__":
    step, folder, url, token, as_of = sys.argv[1:]
    run_step(step, new_runtime(Path(folder), url, token, Clock()), datetime.fromisoformat(as_of))
