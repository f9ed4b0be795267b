"""The demo's two clients: their contracts, a budget edit, a swapped creative, and the dashboards that show them."""

from calendar import monthrange
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import partial
from typing import Any

from meta_ads_provider.cli.terminal import say
from meta_ads_provider.cli.workspace import Workspace
from meta_ads_provider.clock import Clock
from meta_ads_provider.config import MetaAdsConfig
from meta_ads_provider.days import DAY
from meta_ads_provider.exports.clients.views import follow_clients
from meta_ads_provider.families.money import smallest_unit
from meta_ads_provider.models.campaign_performance import read_due, rebuild
from meta_ads_provider.models.handoff import acknowledge
from meta_ads_provider.pipeline.extract.task import extract
from meta_ads_provider.pipeline.load.merge import merge
from meta_ads_provider.pipeline.load.raw import load_raw
from meta_ads_provider.pipeline.plan.daily import DailyPlanner
from meta_ads_provider.pipeline.plan.planning import make_plan
from meta_ads_provider.pipeline.verdict import verdict
from meta_ads_provider.sandbox import Account, World
from meta_ads_provider.staging.run_folder import RunFolder
from meta_ads_provider.warehouse.base import Row, Statement, Warehouse
from meta_ads_provider.warehouse.engines import embedded_warehouse

CLIENTS = {"harbor": "238512345670918", "sakura": "1207743098561234"}
"""The one account of each."""
_EDITED = "harbor"
_WEEK = 7 * DAY


@dataclass(frozen=True)
class _EarlierClock(Clock):
    by: timedelta

    def now(self) -> datetime:
        return super().now() - self.by


def client_settings(world: World, start_date: date) -> dict[str, Any]:
    """The config's keys for the clients. A contract is for a month, so their accounts are collected for all of it."""
    settings: dict[str, Any] = {"clients": {}, "account_settings": {}}
    for name, account_id in CLIENTS.items():
        account = world.accounts[account_id]
        month = account.today().replace(day=1)
        contract = _usual_spend(account, "account")[account_id] * monthrange(month.year, month.month)[1]
        budgets = {f"{month:%Y-%m}": int(round(contract, -2))}
        settings["clients"][name] = {"accounts": [account_id], "dataset": f"client_{name}", "budgets": budgets}
        settings["account_settings"][account_id] = {"start_date": min(month, start_date)}
    return settings


def edit_last_week(world: World, workspace: Workspace) -> None:
    """Raise a budget and swap a creative a week ago. History comes from pulls, so one is made before and one after."""
    # The sandbox's spend does not follow its budgets, so the budgets are fitted to the spend.
    for account in world.accounts.values():
        for campaign_id, spend in _usual_spend(account, "campaign").items():
            account.campaigns[campaign_id]["daily_budget"] = str(int(round(spend) / smallest_unit(account.currency)))
    account = world.accounts[CLIENTS[_EDITED]]
    _pull_objects(world, workspace, _EarlierClock(_WEEK + DAY))
    ad = next(iter(account.ads.values()))
    campaign = account.campaigns[ad["campaign_id"]]
    campaign["daily_budget"] = str(int(campaign["daily_budget"]) + 2000)
    ad["creative"] = {"id": account.add_unused_creatives(1)[0]}
    _pull_objects(world, workspace, _EarlierClock(_WEEK))


def build_dashboards(workspace: Workspace) -> None:
    """The reporting DAG's steps, without the seconds that it takes to start Airflow for them."""
    runtime, consumer = workspace.runtime(), f"{workspace.config.prefix}_reporting"
    if due := read_due(runtime, consumer):
        rebuild(runtime, consumer, due["through"])
        follow_clients(runtime)
        acknowledge(runtime, consumer, due["through"])


def show_dashboards(workspace: Workspace) -> None:
    """Each figure is read from the client's own dataset."""
    with workspace.runtime().new_warehouse() as warehouse:
        old, new = _first_and_last_day(warehouse, "campaign_budget_daily", "campaign_id")
        budget = f"{new['campaign_name']} went from {old['budget']:.0f} to {new['budget']:.0f} {new['currency']} a day"
        old, new = _first_and_last_day(warehouse, "ad_performance_daily", "ad_id")
        creative = f"{new['ad_name']} from {old['creative_name']} to {new['creative_name']}"
        say(f"A week ago, {_EDITED}'s {budget}, and its {creative}.")


def _first_and_last_day(warehouse: Warehouse, view: str, id_column: str) -> tuple[Row, Row]:
    """The rows of the first campaign or ad, which is the edited one."""
    table = f"client_{_EDITED}.{view}"
    select = f"SELECT * FROM {table} WHERE {id_column} = (SELECT MIN({id_column}) FROM {table}) ORDER BY date_start"
    rows = warehouse.query(Statement(select))
    return rows[0], rows[-1]


def _usual_spend(account: Account, level: str) -> dict[str, Decimal]:
    """A day's average in the last week, by id."""
    rows = account.truth(account.today() - _WEEK, account.today() - DAY, level, time_increment=_WEEK.days)
    return {row[f"{level}_id"]: row["spend"] / _WEEK.days for row in rows}


def _pull_objects(world: World, workspace: Workspace, clock: Clock) -> None:
    """The daily DAG's steps for one account and no report. The clock of Airflow's tasks cannot be set back."""
    account_id = CLIENTS[_EDITED]
    config = MetaAdsConfig(accounts=[account_id], reports=[], start_date=workspace.config.start_date)
    assert workspace.location.file
    new_warehouse = partial(embedded_warehouse, workspace.location.file, clock)
    runtime = replace(workspace.runtime(), config=config, clock=clock, new_warehouse=new_warehouse)
    folder = RunFolder(runtime.staging, f"{config.prefix}_daily", f"earlier_{clock.now():%Y-%m-%d}")
    present, world.clock = world.clock, clock.now
    make_plan(runtime, folder, DailyPlanner(), clock.now())
    extract(runtime, folder, [account_id])
    world.clock = present
    load_raw(runtime, folder)
    merge(runtime, folder)
    verdict(folder, events=())
