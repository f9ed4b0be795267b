"""`meta-ads ui`: all of Airflow on loopback, with the demo's data and a gap to close."""

import math
from pathlib import Path

from meta_ads_provider.cli.demo import BROKEN_ACCOUNT, Demo, open_demo, require
from meta_ads_provider.cli.demo_clients import build_dashboards
from meta_ads_provider.cli.run import causes, execute
from meta_ads_provider.cli.terminal import say, working
from meta_ads_provider.days import DAY
from meta_ads_provider.ledger.read_coverage import read_coverage
from meta_ads_provider.local_airflow.instance import VIEWER
from meta_ads_provider.sandbox import Fault


def serve_demo(home: Path | None, port: int | None) -> None:
    """Runs until it is interrupted, or one of Airflow's services ends."""
    with open_demo(home) as demo:
        _collect_with_a_gap(demo)
        say("Starting Airflow's services.")
        with demo.airflow.serve(port) as api:
            # The daily DAG stays paused, or it would close the gap first.
            with working("Waiting for the DAGs"):
                for name in ("recovery", "reporting"):
                    api.unpause(f"{demo.workspace.config.prefix}_{name}")
            say(f"\nOpen {api.url}/plugin/meta-ads", "bold")
            say(f"Username: {api.username}, or {VIEWER} to only look\nPassword: {api.password}")
            say(f"Account {BROKEN_ACCOUNT} has a gap, which Recover closes. Ctrl-C stops everything.")
            api.wait_until(lambda: False, "Ctrl-C", math.inf)


def _collect_with_a_gap(demo: Demo) -> None:
    prefix = demo.workspace.config.prefix
    today = demo.sandbox.world.accounts[BROKEN_ACCOUNT].today()
    for age in (2, 3, 4):
        lost = {"date_start": str(today - DAY * age)}
        demo.sandbox.add_fault(Fault("drop_rows", account=BROKEN_ACCOUNT, level="ad", where=lost))
    say(f"Running {prefix}_daily against a local imitation of Meta, which withholds three days of one account.")
    run = execute(demo.airflow, f"{prefix}_daily", brief=True)
    demo.sandbox.clear_faults()
    coverage = read_coverage(demo.workspace.runtime())
    with_gaps = [account.account_id for account in coverage.accounts if account.gaps]
    require(with_gaps == [BROKEN_ACCOUNT], f"only {BROKEN_ACCOUNT} should have a gap. {' '.join(causes(run))}")
    build_dashboards(demo.workspace)
    say(f"Running {prefix}_monitor.")
    execute(demo.airflow, f"{prefix}_monitor", brief=True)
