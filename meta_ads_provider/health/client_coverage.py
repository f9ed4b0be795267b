"""Coverage that is narrowed to one client, for `status`, the page and the sensor."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from meta_ads_provider.errors import ConfigError
from meta_ads_provider.ledger.coverage import Coverage
from meta_ads_provider.ledger.expectations import TrackedAccount, read_tracked
from meta_ads_provider.ledger.read_coverage import read_coverage
from meta_ads_provider.runtime import Runtime
from meta_ads_provider.warehouse.schema import is_ready_to_read


def read_client_coverage(
    runtime: Runtime, client: str | None, *, account_ids: Collection[str] = (), **filters: Any
) -> Coverage:
    """Takes the filters of `read_coverage`. An account that no run has covered makes the client incomplete."""
    if client is None:
        return read_coverage(runtime, account_ids=account_ids, **filters)
    config, name = runtime.config, runtime.config.client_named(client)
    for account_id in account_ids:
        if config.client_of(account_id) != name:
            raise ConfigError(f"Account {account_id} is not one of {name}'s; leave out the account or the client")
    wanted = account_ids or _not_purged(runtime, name)
    tracked = _tracked(runtime)
    covered = [id_ for id_ in wanted if id_ in tracked and config.includes(id_)]
    # With no account, `read_coverage` would give those of every client.
    coverage = read_coverage(runtime, account_ids=covered, **filters) if covered else Coverage([], [])
    if absent := [id_ for id_ in wanted if id_ not in covered]:
        problem = (
            f"Account {', '.join(absent)} of {name} is not collected; check the id, the token's access and "
            "`accounts`, and run the daily DAG"
        )
        return replace(coverage, problems=[*coverage.problems, problem])
    return coverage


def awaited_accounts(runtime: Runtime, client: str) -> list[str]:
    """The client's accounts, less those that are no longer collected and so get no new day. Never empty."""
    config, wanted = runtime.config, _not_purged(runtime, client)
    gone = {id_ for id_, account in _tracked(runtime).items() if config.includes(id_) and not account.is_active}
    return [id_ for id_ in wanted if id_ not in gone] or wanted


def _not_purged(runtime: Runtime, client: str) -> list[str]:
    listed, purged = runtime.config.accounts_of(client), runtime.purged_accounts()
    if not (left := [id_ for id_ in listed if id_ not in purged]):
        raise ConfigError(
            f"Every account of {client} has been purged",
            remedy="lift the purge, or take the client out of `clients` and of the sensors and commands that name it",
        )
    return left


def _tracked(runtime: Runtime) -> dict[str, TrackedAccount]:
    with runtime.new_warehouse() as warehouse:
        return read_tracked(warehouse) if is_ready_to_read(warehouse) else {}
