"""Keeps a dataset of views for each client, which show only that client's accounts."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress

from meta_ads_provider.config import MetaAdsConfig
from meta_ads_provider.digests import digest
from meta_ads_provider.errors import MetaAdsError, PermanentWarehouseError
from meta_ads_provider.exports.clients.accounts import MARK_PREFIX, store_client_accounts
from meta_ads_provider.exports.clients.contracts import contracts_without_currency, store_contracts
from meta_ads_provider.exports.clients.shown_tables import ShownTables
from meta_ads_provider.ledger.expectations import read_tracked
from meta_ads_provider.models.dashboards import DASHBOARD_VIEWS
from meta_ads_provider.problems import Problem
from meta_ads_provider.runtime import Runtime
from meta_ads_provider.warehouse.base import Statement, Warehouse, quoted
from meta_ads_provider.warehouse.client_tables import CLIENT_DATASETS, CLIENT_TABLES
from meta_ads_provider.warehouse.engines import NoWarehouseError
from meta_ads_provider.warehouse.other_dataset import OtherDataset
from meta_ads_provider.warehouse.purges import read_state
from meta_ads_provider.warehouse.reporting_tables import REPORTING_STATE
from meta_ads_provider.warehouse.schema import ensure_schema

log = logging.getLogger(__name__)

_PURPOSE = "client"


def follow_clients(runtime: Runtime) -> None:
    """Keeps the views if the clients or the dashboards' views have changed. Otherwise it costs one small query.

    A fault here must not hold back data, so it is logged. The daily run's verdict meets it again, and fails for it.
    """
    try:
        problems = keep_client_views(runtime, only_if_changed=True)
    except MetaAdsError as error:
        problems = [Problem.of(error)]
    for problem in problems:
        log.error("Clients' views were not brought up to date, and the next run tries again. %s", problem)


def keep_client_views(runtime: Runtime, *, only_if_changed: bool = False) -> list[Problem]:
    """Returns the problems and does not raise them, so that one client's fault holds back no other."""
    config = runtime.config
    with runtime.new_warehouse() as warehouse:
        existing = warehouse.other_dataset(warehouse.dataset).marks()
        if REPORTING_STATE.name not in existing:
            return []  # No run has made our tables yet.
        marks = {row["name"]: row["mark"] for row in warehouse.read_table(REPORTING_STATE)}
        name, mark = MARK_PREFIX + config.prefix, _mark(config, marks)
        if marks.get(name) == mark and (only_if_changed or not config.clients):
            return []
        if all(table.name in existing for table in CLIENT_TABLES):
            # A config that `ensure_schema` refuses, for the name of a report, must still move its accounts.
            read_state(warehouse, warehouse.existing_columns())
        else:
            ensure_schema(warehouse, config.families.values())
        has_moved = store_client_accounts(config, warehouse)
        store_contracts(config, warehouse)
        problems = _keep_datasets(config, warehouse)
        if any(client.budgets for client in config.clients.values()):
            currency_of = {id_: account.currency for id_, account in read_tracked(warehouse).items()}
            problems += contracts_without_currency(config, currency_of)
        outcome = "" if problems else mark
        if has_moved or marks.get(name, "") != outcome:
            warehouse.write(warehouse.upsert(REPORTING_STATE, [{"name": name, "mark": outcome}]))
        return problems


def foresee_client_problems(runtime: Runtime, currency_of: Mapping[str, str | None]) -> list[Problem]:
    """The faults in `share` and `budgets` that `keep_client_views` will find after the next run. Nothing is written.

    `currency_of` has the accounts' currencies as that run will store them.
    """
    config, problems = runtime.config, list[Problem]()
    if any(client.share for client in config.clients.values()):
        with ExitStack() as session:
            ours = None
            with suppress(NoWarehouseError):
                warehouse = session.enter_context(runtime.new_warehouse())
                ours = warehouse.other_dataset(warehouse.dataset)
            shown = ShownTables(config, ours)
            for name in config.clients:
                _shared_tables(config, shown, name, problems)
    return [*problems, *contracts_without_currency(config, currency_of)]


def _mark(config: MetaAdsConfig, marks: Mapping[str, str]) -> str:
    clients = [
        (name, sorted(c.accounts), c.dataset, sorted(c.share), sorted(c.budgets.items()), c.reporting_currency)
        for name, c in sorted(config.clients.items())
    ]
    views = [marks.get(view.name) for view in DASHBOARD_VIEWS]
    shared = [views, config.reporting_currency, sorted(config.exclude_accounts)] if clients else []
    return digest(repr([clients, shared]))


def _keep_datasets(config: MetaAdsConfig, warehouse: Warehouse) -> list[Problem]:
    ours, problems = warehouse.other_dataset(warehouse.dataset), list[Problem]()
    clients = {client.dataset: name for name, client in config.clients.items() if client.dataset}
    prefixes = {row["dataset"]: row["prefix"] for row in warehouse.read_table(CLIENT_DATASETS)}
    recorded = {dataset for dataset, prefix in prefixes.items() if prefix == config.prefix}
    known = set(map(ours.spelled, [*prefixes, *clients]))
    unrecorded = _with_client_views(warehouse, {name for name in ours.readers() if ours.spelled(name) not in known})
    if new := (clients.keys() | unrecorded) - recorded:
        warehouse.write(warehouse.upsert(CLIENT_DATASETS, [{"dataset": n, "prefix": config.prefix} for n in new]))
    former, emptied = sorted((recorded | unrecorded) - clients.keys()), []
    for dataset in former:
        with _noting(problems, f"{dataset}, which is no client's dataset any more"):
            for reachable in _with_client_views(warehouse, {dataset}):
                _keep(warehouse.other_dataset(reachable), {})
            emptied.append(dataset)
    filled, read = _fill(config, warehouse, clients, problems) if clients else ([], set())
    if filled or former:
        with _noting(problems, "clients"):
            # Google may not extend a dataset's authorization to the views of ours that its views read.
            views = read - {name for dataset, name in warehouse.stored_tables() if dataset == warehouse.dataset}
            ours.authorize(filled, revoke=former, own_views=sorted(views))
            if emptied:
                forget = f"DELETE FROM {warehouse.name_of(CLIENT_DATASETS)} WHERE dataset IN UNNEST(@emptied)"
                warehouse.write(Statement(forget, {"emptied": emptied}))
    return problems


def _with_client_views(warehouse: Warehouse, datasets: set[str]) -> set[str]:
    """Those of `datasets` that hold views that we made for a client.

    A dataset that we may not list is left out. If it was a client's, its views are empty anyway, because no row of
    `_client_accounts` names it any more.
    """
    found = set()
    for dataset in datasets:
        with suppress(PermanentWarehouseError):
            if warehouse.other_dataset(dataset).kept_views(_PURPOSE):
                found.add(dataset)
    return found


def _fill(
    config: MetaAdsConfig, warehouse: Warehouse, clients: Mapping[str, str], problems: list[Problem]
) -> tuple[list[str], set[str]]:
    """Returns the datasets that have all their views, and the tables and views of ours that are shown."""
    ours = warehouse.other_dataset(warehouse.dataset)
    shown, filled, read = ShownTables(config, ours), [], set[str]()
    for dataset, name in clients.items():
        tables = [*shown.default, *_shared_tables(config, shown, name, problems)]
        read.update(tables)
        selects = {table: _select(warehouse, ours.name_of(table), shown.columns(table), dataset) for table in tables}
        with _noting(problems, f"clients.{name}.dataset"):
            _keep(warehouse.other_dataset(dataset), selects)
            filled.append(dataset)
    return filled, read


def _shared_tables(config: MetaAdsConfig, shown: ShownTables, client: str, problems: list[Problem]) -> list[str]:
    tables = []
    for typed in config.clients[client].share:
        with _noting(problems, f"clients.{client}.share"):
            tables += shown.shared(typed)
    return tables


def _select(warehouse: Warehouse, table: str, columns: list[str], dataset: str) -> str:
    # A table's own `client` may be from before the account moved, and so name another client.
    listed = ", ".join(f"{'membership' if name == 'client' else 't'}.{quoted(name)}" for name in columns)
    # A view takes no parameters. The config lets only letters, digits and underscores into a dataset's name.
    file = "client_view" if "account_id" in columns else "client_rows_view"
    return warehouse.sql(f"exports/clients/{file}", table=table, columns=listed, dataset=dataset).text


def _keep(dataset: OtherDataset, selects: Mapping[str, str]) -> None:
    try:
        changed = dataset.keep_views(_PURPOSE, selects)
    except MetaAdsError:
        # A view that cannot be made must not leave the others showing what the client may no longer see.
        with suppress(MetaAdsError):
            existing = dataset.kept_views(_PURPOSE)
            _rewrite_or_drop(dataset, {name: select for name, select in selects.items() if name in existing})
        raise
    if changed:
        log.info("Views written or dropped in %s: %s", dataset.name, ", ".join(changed))


def _rewrite_or_drop(dataset: OtherDataset, selects: Mapping[str, str]) -> None:
    with suppress(MetaAdsError):
        dataset.keep_views(_PURPOSE, selects)
        return
    dataset.keep_views(_PURPOSE, kept := dataset.up_to_date(_PURPOSE, selects))
    for name in sorted(selects.keys() - kept.keys()):
        with suppress(MetaAdsError):
            dataset.keep_views(_PURPOSE, kept | {name: selects[name]})
            kept[name] = selects[name]


@contextmanager
def _noting(problems: list[Problem], subject: str) -> Iterator[None]:
    try:
        yield
    except MetaAdsError as error:
        problems.append(Problem.of(error, message=f"{subject}: {error.message}"))
