"""`meta-ads demo`: the daily DAG meets a broken page and lost purchases in the sandbox, says so, and mends both."""

import shlex
import shutil
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import yaml
from rich.console import Console
from rich.table import Column, Table

from meta_ads_provider.cli.connections import TokenConnection
from meta_ads_provider.cli.demo_clients import (
    CLIENTS,
    build_dashboards,
    client_settings,
    edit_last_week,
    show_dashboards,
)
from meta_ads_provider.cli.run import causes, execute, private_airflow
from meta_ads_provider.cli.status import print_grid
from meta_ads_provider.cli.terminal import one_line, say, short
from meta_ads_provider.cli.workspace import DEFAULT_HOME, Workspace, make_home
from meta_ads_provider.config import load_config
from meta_ads_provider.config.file import CONFIG_NAME
from meta_ads_provider.days import DAY, DayRange
from meta_ads_provider.errors import MetaAdsError
from meta_ads_provider.families.builtin import BASE_REPORT
from meta_ads_provider.families.reports import DELIVERY
from meta_ads_provider.ledger.read_coverage import read_coverage
from meta_ads_provider.local_airflow.instance import LocalAirflow, lock_or_refuse
from meta_ads_provider.local_airflow.results import DagRun
from meta_ads_provider.runtime import data_folder
from meta_ads_provider.sandbox import DEMO_TOKEN, Account, Fault, Sandbox
from meta_ads_provider.sandbox.model.presets import varied_world
from meta_ads_provider.warehouse.base import Row, Statement

BROKEN_ACCOUNT = "10153456789012345"
SHORT_ACCOUNT = CLIENTS["harbor"]
"""The account whose report lacks purchases."""
ACCOUNTS = {
    SHORT_ACCOUNT: "Harbor Outfitters | US & Canada | Prospecting",
    BROKEN_ACCOUNT: "Kaffeerösterei Nord GmbH & Co. KG (Onlineshop DACH)",
    CLIENTS["sakura"]: "Sakura Stationery Japan - Brand and Retail",
    "584019273645501": "Duna Bikes Kft. - Webshop (managed by agency)",
    "23851902277410673": "Lion City Tours Pte. Ltd. [old, do not use]",
}
HISTORY = 14 * DAY
_PAGE_SIZE = 100
_GRID_DAYS = 10
"""As many as fit beside the accounts in 80 columns."""
_DAG_ID = "meta_ads_daily"
_CONFIG = """\
start_date: {start_date}
# The sandbox needs no time to recover.
max_backoff_seconds: 0.05
task_retries: 0
"""
_QUERY = "SELECT account_id, currency, sum(spend) FROM meta_ads.ad_insights_daily GROUP BY ALL"
_METRICS = (*DELIVERY, "purchases")

Totals = dict[str, Decimal]


@dataclass(frozen=True)
class Demo:
    sandbox: Sandbox
    workspace: Workspace
    airflow: LocalAirflow
    start_date: date


@contextmanager
def open_demo(home: Path | None, *, fresh: bool = True, now: Callable[[], datetime] | None = None) -> Iterator[Demo]:
    """The running sandbox, and an Airflow in `home`/demo that reads it. `fresh` drops an earlier demo's data."""
    make_home(home := (home or DEFAULT_HOME).expanduser())
    # The demo deletes its earlier data, so it works in a subfolder, away from any real data in the home.
    folder = home.resolve() / "demo"
    make_home(folder)
    world = varied_world(ACCOUNTS, now=now)
    for _ in range(_PAGE_SIZE):
        world.accounts[BROKEN_ACCOUNT].add_campaign()
    config_file = folder / CONFIG_NAME
    with (
        lock_or_refuse(folder / "demo.lock", f"Another demo is using {folder}"),
        Sandbox(world, max_page_size=_PAGE_SIZE, keep_log=False) as sandbox,
    ):
        if fresh or not config_file.exists():
            start_date = world.now().date() - HISTORY
            config_file.write_text(
                _CONFIG.format(start_date=start_date) + yaml.dump(client_settings(world, start_date))
            )
        config = load_config(config_file)
        connection = TokenConnection(config.connections[0], DEMO_TOKEN, sandbox.url)
        workspace = Workspace(folder, config, connection)
        airflow = private_airflow(workspace)
        if fresh and data_folder(folder).exists():
            shutil.rmtree(data_folder(folder))
        if fresh:
            edit_last_week(world, workspace)
        assert config.start_date
        yield Demo(sandbox, workspace, airflow, config.start_date)


def tell_story(home: Path | None) -> None:
    """Run the demo. It raises if a step does not end as the demo says it will."""
    started = datetime.now(UTC)
    # The sandbox restates figures as days pass, so its clock is stopped to keep them the same throughout.
    with open_demo(home, now=lambda: started) as demo:
        accounts = len(demo.sandbox.world.accounts)
        say(f"The real {_DAG_ID} DAG, in a local Airflow, reads {accounts} accounts from a local imitation of Meta.")
        _run_with_faults(demo)
        _run_again(demo)
        compare_totals(demo)
        say("\n4. The tables for dashboards, as two clients see them in their datasets.", "bold")
        build_dashboards(demo.workspace)
        show_dashboards(demo.workspace)
        _say_where(demo.workspace)


def _run_with_faults(demo: Demo) -> None:
    day = _short_day(demo)
    say(f"\n1. Page 2 of account {BROKEN_ACCOUNT}'s campaigns keeps failing.", "bold")
    say(f"   Account {SHORT_ACCOUNT}'s report for {day} has the right spend, but no purchases.", "bold")
    fault = demo.sandbox.add_fault(Fault("error", account=BROKEN_ACCOUNT, edge="campaigns", page=2, code=2))
    # Only the report asks for reach, so the requests that check it still get the purchases.
    demo.sandbox.add_fault(
        Fault(
            "scale_actions", SHORT_ACCOUNT, with_field="reach", where={"date_start": day}, types=["purchase"], factor=0
        )
    )
    run = _run_daily(demo)
    said = "\n".join(causes(run))
    require(run.state == "failed", "the first run should have failed")
    require(f"account {BROKEN_ACCOUNT}, campaigns" in said, f"the run should name the account and family: {said}")
    require(f"account {SHORT_ACCOUNT}, {BASE_REPORT.name} {day}" in said, f"the run should name the day: {said}")
    require("purchase" in said, f"the run should name the lost purchases: {said}")
    say(f"After {fault.fired} tries of that page, the run failed. {said}")
    coverage = read_coverage(demo.workspace.runtime())
    print_grid(coverage.accounts, coverage.newest_days(_GRID_DAYS))
    loaded = {account.account_id for account in coverage.accounts if not account.gaps}
    require(loaded == ACCOUNTS.keys() - {BROKEN_ACCOUNT, SHORT_ACCOUNT}, "all other accounts should be complete")
    say(f"The other {len(loaded)} accounts loaded in full.")


def _run_again(demo: Demo) -> None:
    say("\n2. Meta answers properly again, and the next run mends both gaps.", "bold")
    demo.sandbox.clear_faults()
    run = _run_daily(demo)
    require(run.state == "success", f"the second run should have succeeded: {' '.join(causes(run))}")
    require(read_coverage(demo.workspace.runtime()).complete, "every day should be complete")
    stored = {row["campaign_id"] for row in _rows(demo, "campaigns") if row["account_id"] == BROKEN_ACCOUNT}
    require(stored == demo.sandbox.world.accounts[BROKEN_ACCOUNT].campaigns.keys(), "every campaign should be stored")
    say(f"The run succeeded. Every day is complete, and account {BROKEN_ACCOUNT} has all {len(stored)} campaigns.")
    day = _short_day(demo)
    purchases = _stored_totals(demo)[SHORT_ACCOUNT, day]["purchases"]
    true_purchases = _true_totals(demo.sandbox.world.accounts[SHORT_ACCOUNT], day)["purchases"]
    require(0 < purchases == true_purchases, "the lost purchases should be stored")
    say(f"Account {SHORT_ACCOUNT} has all {purchases:.0f} purchases of {day}.")


def _run_daily(demo: Demo) -> DagRun:
    """Run for the sandbox's stopped time, which replaces any earlier such run in Airflow's database.

    After a real midnight, a run for the present would ask for a day that the sandbox still serves as partial.
    """
    return execute(demo.airflow, _DAG_ID, logical_date=demo.sandbox.world.now(), brief=True)


def _short_day(demo: Demo) -> date:
    return demo.sandbox.world.accounts[SHORT_ACCOUNT].today() - 2 * DAY


def compare_totals(demo: Demo) -> None:
    say("\n3. The warehouse against the sandbox's own figures.", "bold")
    totals = _stored_totals(demo)
    figures = (Column(name, justify="right", no_wrap=True) for name in ("Spend", "", "Purchases"))
    names = Column("Account", no_wrap=True, max_width=max(Console().width - 46, 30))
    table = Table(names, *figures, "Daily totals", box=None, pad_edge=False)
    matches = []
    for account in demo.sandbox.world.accounts.values():
        days = DayRange(demo.start_date, account.today() - DAY).days
        stored = [totals[account.id, day] for day in days]
        matches.append(stored == [_true_totals(account, day) for day in days])
        spend, purchases = (sum(day[figure] for day in stored) for figure in ("spend", "purchases"))
        name = one_line(f"{account.id} {account.name}")
        table.add_row(
            name, f"{spend:,.2f}", account.currency, f"{purchases:,.0f}", "match" if matches[-1] else "DIFFER"
        )
    Console().print(table)
    require(all(matches), "spend, impressions, clicks and purchases should match on every day")


def _say_where(workspace: Workspace) -> None:
    python = Path(sys.executable)
    script = f"import duckdb; db = duckdb.connect({workspace.warehouse_name!r}); print(db.sql('{_QUERY}'))"
    say(f"\nThe warehouse is {workspace.warehouse_name}. To look at it:", "bold")
    say(f"  {shlex.quote(short(python.with_name('meta-ads')))} status --home {shlex.quote(short(workspace.home))}")
    say(f'  {shlex.quote(short(python))} -c "{script}"')


def _rows(demo: Demo, table: str) -> list[Row]:
    with demo.workspace.runtime().new_warehouse() as warehouse:
        return warehouse.query(Statement(f"SELECT * FROM {warehouse.name_of(table)}"))


def _stored_totals(demo: Demo) -> dict[tuple[str, date], Totals]:
    """By account and day. A day without rows has zeros."""
    totals: dict[tuple[str, date], Totals] = defaultdict(lambda: dict.fromkeys(_METRICS, Decimal(0)))
    for row in _rows(demo, BASE_REPORT.name):
        for name in DELIVERY:
            totals[row["account_id"], row["date_start"]][name] += row[name] or 0
    for row in _rows(demo, f"{BASE_REPORT.name}_actions"):
        if row["action_type"] == "purchase":
            totals[row["account_id"], row["date_start"]]["purchases"] += row["value"]
    return totals


def _true_totals(account: Account, day: date) -> Totals:
    rows = [row | {"purchases": row["actions"].get("purchase", 0)} for row in account.truth(day, day, "account")]
    return {name: Decimal(sum(row[name] for row in rows)) for name in _METRICS}


def require(is_true: bool, claim: str) -> None:
    if not is_true:
        raise MetaAdsError(f"The demo went wrong: {claim}")
