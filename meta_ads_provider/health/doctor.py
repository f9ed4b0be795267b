"""Whether a run could work: tokens, API version, circuits, accounts, clients, staging and warehouse.

Where the run or the monitor has a check, the doctor calls it and only turns the result into a line.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any
from uuid import uuid4

from meta_ads_provider.config import MetaAdsConfig
from meta_ads_provider.config.notices import config_notices
from meta_ads_provider.errors import Kind, MetaAdsError, MustWait, PermanentError, PermanentWarehouseError, StagingError
from meta_ads_provider.exports.clients.views import foresee_client_problems
from meta_ads_provider.families.builtin import BUILTIN_REPORTS
from meta_ads_provider.families.family import Family
from meta_ads_provider.graph.accounts import Account
from meta_ads_provider.graph.breaker import circuit_open_error
from meta_ads_provider.graph.client import GraphClient
from meta_ads_provider.graph.points import OnlyPointsShared
from meta_ads_provider.graph.tokens import TokenInfo
from meta_ads_provider.health.checks.access import discover_despite
from meta_ads_provider.health.checks.circuits import circuit_markers
from meta_ads_provider.health.checks.connections import Probe, probe_connection, version_findings
from meta_ads_provider.health.deadlines import EXPIRY_UNKNOWN, REPLACE_THE_TOKEN, token_deadlines
from meta_ads_provider.health.rehearsal import CheckOutcome, Rehearsal
from meta_ads_provider.ledger.expectations import read_tracked
from meta_ads_provider.pipeline.plan.discovery import Discovery
from meta_ads_provider.pipeline.plan.survey import accounts_in_scope, no_account_error, survey
from meta_ads_provider.problems import Problem
from meta_ads_provider.runtime import Runtime
from meta_ads_provider.staging.run_folder import find_damaged_files
from meta_ads_provider.warehouse.base import Warehouse
from meta_ads_provider.warehouse.schema import ensure_schema, inspect_schema, is_ready_to_read

_PROBE_CHECKS = ("token", "scopes", "expiry", "API version")
CONNECTION_CHECKS = (*_PROBE_CHECKS, "accounts")
"""If a check with one of these names fails, the connection's accounts may not have been tried."""
_ACCOUNTS_AT_ONCE = 8
_TRY_LATER = "try again later, and if it lasts check the network and the connection's base URL"


@dataclass(frozen=True)
class Check:
    name: str
    subject: str
    """The connection or account, if the check is about one."""
    outcome: CheckOutcome
    message: str
    """For a failure or a warning, the cause and then the fix."""
    is_transient: bool = False
    """A failure that needs no person, such as a throttle or an open circuit."""


@dataclass(frozen=True)
class _BriefRuntime(Runtime):
    """Its clients give up soon, and neither obey nor open the circuit that the DAGs share in staging.

    They do share the count of points, or a run that follows the doctor would be blocked.
    """

    staging_works: bool = field(kw_only=True)

    def purged_accounts(self) -> set[str]:
        return super().purged_accounts() if self.staging_works else set()

    def client(self, conn_id: str, **options: Any) -> GraphClient:
        config = self.config.model_copy(update={"max_backoff_seconds": min(self.config.max_backoff_seconds, 0.5)})
        store = OnlyPointsShared(self.staging) if self.staging_works else None
        credentials = self.credentials(conn_id)
        return GraphClient(credentials, config, store=store, clock=self.clock, wait_timeout_seconds=5, **options)


def diagnose(runtime: Runtime, *, rehearse: bool = False) -> list[Check]:
    """Every check, whatever the others find. It sets up a warehouse that is absent or not yet migrated.

    With `rehearse` it also sends each kind of request that the config needs. The monitor does without: the runs
    send those requests every day, and report their own failures.
    """
    staging = _attempt("staging", partial(_use_staging, runtime), "check `staging` and `staging_conn_id` in the config")
    warehouse = _attempt("warehouse", partial(_use_warehouse, runtime), "check `warehouse` in the config")
    brief = _BriefRuntime(**vars(runtime), staging_works=staging.outcome == "ok")
    probes = [probe_connection(brief, conn_id) for conn_id in runtime.config.connections]
    broken = {probe.conn_id: probe.error for probe in probes if probe.error}
    checks = [check for probe in probes for check in _describe_connection(runtime, probe)]
    if brief.staging_works:
        checks += _check_circuits(runtime)
    if len(broken) == len(probes):
        found = Discovery()
        checks.append(Check("accounts", "", "skipped", "needs a working connection"))
    else:
        found = discover_despite(brief, broken)
        unlisted = {id_: error for id_, error in found.broken_connections.items() if id_ not in broken}
        checks += [Check("accounts", conn_id, "failed", _with_fix(error)) for conn_id, error in unlisted.items()]
        checks += _check_accounts(brief, found, rehearse=rehearse)
        if brief.staging_works and warehouse.outcome == "ok":
            named = {
                check.subject for check in checks if check.name == "account" and check.outcome in ("failed", "warning")
            }
            checks += _check_plan(brief, found, {*named, *found.broken_connections})
    if warehouse.outcome == "ok" and any(client.share or client.budgets for client in runtime.config.clients.values()):
        checks += _check_clients(runtime, found)
    return [*checks, staging, *(_check_staged_files(runtime) if brief.staging_works else ()), warehouse]


def check_destinations(config: MetaAdsConfig, describe: Callable[[str], str], notifiers: int = 0) -> list[Check]:
    """`describe` raises unless alerts could be sent through a connection."""
    of_clients = (conn_id for client in config.clients.values() for conn_id in client.alert_connections)
    checks = [
        replace(_attempt("alerts", partial(describe, conn_id), "check that connection"), subject=conn_id)
        for conn_id in dict.fromkeys([*config.alert_connections, *of_clients])
    ]
    if not config.alert_connections and not notifiers:
        checks.append(
            Check("alerts", "", "warning", "no destination is set, so nobody is told; set `alert_connections`")
        )
    return checks + ([Check("alerts", "", "ok", f"{notifiers} notifier(s)")] if notifiers else [])


def _describe_connection(runtime: Runtime, probe: Probe) -> list[Check]:
    lines = _describe_token(runtime, probe.conn_id, probe.token) if probe.token else {}
    if probe.error:
        name = {Kind.ACCESS: "scopes", Kind.VERSION: "API version"}.get(probe.error.kind, "token")
        lines[name] = ("failed", _with_fix(probe.error))
    elif findings := list(version_findings(runtime, [probe])):
        outcome: CheckOutcome = "failed" if findings[0].severity == "error" else "warning"
        lines["API version"] = (outcome, f"{'. '.join(each.title for each in findings)}. {findings[0].advice}")
    else:
        lines["API version"] = ("ok", str(probe.version))
    return [
        Check(name, probe.conn_id, *lines.get(name, ("skipped", "needs a working connection")))
        for name in _PROBE_CHECKS
    ]


def _describe_token(runtime: Runtime, conn_id: str, token: TokenInfo) -> dict[str, tuple[CheckOutcome, str]]:
    if not token.inspected:
        return {
            "token": ("ok", "works"),
            "scopes": ("ok", "may list ad accounts"),
            "expiry": ("warning", EXPIRY_UNKNOWN),
        }
    deadlines = [deadline for deadline in token_deadlines(conn_id, token) if deadline.ends_at]
    expiry = ", ".join(map(str, deadlines)) or "never expires"
    is_near = any(deadline.is_near(runtime.config.monitor, runtime.clock.now()) for deadline in deadlines)
    return {
        "token": ("ok", f"valid, of type {token.type or 'unknown'}"),
        "scopes": ("ok", ", ".join(token.scopes)),
        "expiry": ("warning", f"{expiry}; {REPLACE_THE_TOKEN}") if is_near else ("ok", expiry),
    }


def _check_circuits(runtime: Runtime) -> list[Check]:
    """Only those whose pause is not over, since a run tries the others again."""
    checks = []
    for conn_id in runtime.config.connections:
        for id_, marker in circuit_markers(runtime, conn_id, since=runtime.clock.now()).items():
            if not id_ or runtime.config.includes(id_):
                error = circuit_open_error(marker["cause"], is_connection=not id_, until=marker["until"])
                checks.append(Check("circuit", id_ or conn_id, "failed", _with_fix(error), True))
    return checks


def _check_accounts(runtime: Runtime, found: Discovery, *, rehearse: bool) -> list[Check]:
    checks = [_unreadable(runtime, id_, error) for id_, error in found.unreadable.items()]
    with ThreadPoolExecutor(_ACCOUNTS_AT_ONCE) as pool:
        visits = list(pool.map(lambda seen: _visit(runtime, *seen), found.accounts.values()))
        checks += [visit.check for visit in visits]
        if rehearse:
            for rehearsed in pool.map(lambda share: _rehearse(runtime, *share), _share_out(runtime, visits)):
                checks += rehearsed
    return checks


def _check_plan(runtime: Runtime, found: Discovery, named: set[str]) -> list[Check]:
    """What the plan adds to discovery. The accounts and connections in `named` have a failure or a warning already."""
    try:
        with _open_warehouse(runtime) as warehouse:
            accounts = survey(runtime, warehouse, found, runtime.clock.now())
            known = {account.account_id for account in accounts} | warehouse.purged
    except MetaAdsError as error:
        return [Check("listing", "", "failed", _with_fix(error))]
    checks = [
        Check("listing", account.account_id, "failed", account.problem)
        for account in accounts
        if account.problem and named.isdisjoint({account.account_id, account.connection_id})
    ]
    active = [account for account in accounts if account.is_active]
    if not (found.broken_connections or accounts_in_scope(runtime.config, accounts, active, found)):
        checks.append(Check("accounts", "", "failed", str(no_account_error(found))))
    checks += [
        Check("report", name, "failed", str(problem))
        for name, problem in warehouse.refused.items()
        if any(name == report.name for each in active for report in runtime.config.reports_of(each.account_id))
    ]
    # A broken connection hides its accounts, so the config would seem to name unknown ones.
    notices = [] if found.broken_connections else config_notices(runtime.config, known)
    return checks + [Check("config", "", "warning", notice) for notice in notices]


def _check_clients(runtime: Runtime, found: Discovery) -> list[Check]:
    try:
        with _open_warehouse(runtime) as warehouse:
            currency_of = {id_: account.currency for id_, account in read_tracked(warehouse).items()}
            currency_of |= {id_: seen.currency for id_, (_, seen) in found.accounts.items()}
        problems = foresee_client_problems(runtime, currency_of)
    except MetaAdsError as error:
        return [Check("clients", "", "failed", _with_fix(error))]
    return [Check("clients", "", "failed", str(problem), problem.is_transient) for problem in problems]


@dataclass(frozen=True)
class _Visit:
    conn_id: str
    account: Account
    check: Check
    has_campaigns: bool = False


def _visit(runtime: Runtime, conn_id: str, account: Account) -> _Visit:
    """A token can list an account that it may not read."""
    about = ", ".join(filter(None, (account.name, account.currency, account.timezone_name)))
    try:
        with runtime.client(conn_id, account_id=account.account_id) as client:
            page = client.get(f"act_{account.account_id}/campaigns", {"fields": "id", "limit": 1}, required="data")
    except MetaAdsError as error:
        return _Visit(conn_id, account, _unreadable(runtime, account.account_id, error, f"{about}: "))
    return _Visit(conn_id, account, Check("account", account.account_id, "ok", about), bool(page["data"]))


def _share_out(runtime: Runtime, visits: list[_Visit]) -> list[tuple[_Visit, list[Family], bool]]:
    """Gives each family to one account of each connection, and says whether that account also tries the job."""
    config, shares = runtime.config, []
    given: dict[str, list[Family]] = defaultdict(list)
    readable = [visit for visit in visits if visit.check.outcome == "ok"]
    # An account with campaigns shows more than an empty one.
    for visit in sorted(readable, key=lambda visit: not visit.has_campaigns):
        account_id, earlier = visit.account.account_id, given[visit.conn_id]
        new = [family for family in config.families_of(account_id) if family not in earlier]
        if new and not _has_ended(runtime, account_id):
            shares.append((visit, new, all(family.is_snapshot for family in earlier)))
            earlier += new
    return shares


def _rehearse(runtime: Runtime, visit: _Visit, families: list[Family], with_job: bool) -> list[Check]:
    account_id = visit.account.account_id
    with runtime.client(visit.conn_id, account_id=account_id) as client:
        return [
            Check("request", account_id, each.outcome, ": ".join(filter(None, (each.request, each.note))))
            for each in Rehearsal(client, runtime.config, visit.account).run(families, with_job=with_job)
        ]


def _has_ended(runtime: Runtime, account_id: str) -> bool:
    end_date = runtime.config.settings_of(account_id).end_date
    return bool(end_date and end_date < runtime.clock.now().date())


def _unreadable(runtime: Runtime, account_id: str, error: MetaAdsError, about: str = "") -> Check:
    if _has_ended(runtime, account_id):
        end_date = runtime.config.settings_of(account_id).end_date
        return Check("account", account_id, "skipped", f"{about}cannot be read, but ended on {end_date}")
    if isinstance(error, MustWait):
        return Check("account", account_id, "warning", f"{about}not read, as {error}; a run would wait", True)
    return Check("account", account_id, "failed", about + _with_fix(error), not isinstance(error, PermanentError))


def _with_fix(error: Exception, fix: str = _TRY_LATER) -> str:
    problem = Problem.of(error)  # A permanent error names its own fix.
    return str(problem.but(remedy=fix) if problem.is_transient and not problem.remedy else problem)


def _attempt(name: str, use: Callable[[], str], fix: str) -> Check:
    try:
        return Check(name, "", "ok", use())
    except Exception as error:  # The clients of cloud stores have error trees of their own.
        return Check(name, "", "failed", _with_fix(error, fix))


def _use_staging(runtime: Runtime) -> str:
    staging, path = runtime.staging, f"doctor-{uuid4().hex}"
    staging.write(path, b"probe")
    content = staging.read(path)
    staging.delete(path)
    if content != b"probe":
        raise StagingError(f"{staging.root} did not give back a file that was written to it")
    return f"{staging.root} can be written and read"


def _check_staged_files(runtime: Runtime) -> list[Check]:
    """A damaged file is a warning, since it stops only the task that reads it, and a new run may not."""
    try:
        return [Check("staging", "", "warning", str(error)) for error in find_damaged_files(runtime.staging)]
    except StagingError as error:
        return [Check("staging", "", "failed", _with_fix(error))]


@contextmanager
def _open_warehouse(runtime: Runtime) -> Iterator[Warehouse]:
    """Leaves the tables as they are, unless the warehouse is absent or from an earlier release."""
    config = runtime.config
    with runtime.new_warehouse() as warehouse:
        existing, is_ready = inspect_schema(warehouse, config.families.values()), False
        with suppress(PermanentWarehouseError):  # `ensure_schema` migrates it, or says why it cannot.
            is_ready = is_ready_to_read(warehouse)
        if not is_ready:
            # A table would fix the key of a new custom report, which the user may yet have to correct.
            custom = config.all_reports.keys() - BUILTIN_REPORTS.keys()
            new = {name for name in custom if (warehouse.dataset, name) not in existing}
            ensure_schema(warehouse, config.without_reports(new).families.values())
        yield warehouse


def _use_warehouse(runtime: Runtime) -> str:
    with _open_warehouse(runtime) as warehouse:
        warehouse.write()
        return f"the dataset {warehouse.dataset} can be written and read"
