"""The merge step: audit the run's pulls, then write each family's rows, ledger and invalidations in one transaction."""

import logging
from collections import defaultdict

from pydantic import BaseModel
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_random_exponential

from meta_ads_provider.errors import WarehouseChangedError
from meta_ads_provider.ledger.gaps import Gap
from meta_ads_provider.ledger.status import Key
from meta_ads_provider.pipeline.load.adjusted import adjusted_sources
from meta_ads_provider.pipeline.load.audit import Audit, find_object_changes
from meta_ads_provider.pipeline.load.days import PulledDays, write_complete_days
from meta_ads_provider.pipeline.load.object_order import refresh_times, staged_objects
from meta_ads_provider.pipeline.load.partition_limit import pulls_by_transaction
from meta_ads_provider.pipeline.load.provisional_days import write_provisional_days
from meta_ads_provider.pipeline.load.raw import loaded_raw_files
from meta_ads_provider.pipeline.load.receipt import make_receipt
from meta_ads_provider.pipeline.provisional import read_provisional_days
from meta_ads_provider.pipeline.purge_guard import despite_purges
from meta_ads_provider.pipeline.receipt import RECEIPT, MergeReceipt, read_receipt
from meta_ads_provider.pipeline.undelivered import NO_MANIFEST, current, undelivered
from meta_ads_provider.problems import Problem
from meta_ads_provider.runtime import Runtime
from meta_ads_provider.staging.records import AccountWork, DayResult, Manifest, Plan
from meta_ads_provider.staging.run_folder import RunFolder
from meta_ads_provider.warehouse.base import Parameter, Warehouse

log = logging.getLogger(__name__)

_MOST_CONCURRENT_WRITES = 8
_START = "merge_started.json"


class _Start(BaseModel):
    """No change of this run has a lower sequence, so the receipt need not search older invalidations."""

    sequence: int = 0


@despite_purges
def merge(runtime: Runtime, run: RunFolder) -> MergeReceipt:
    plan, all_work = run.plan(), run.all_work()
    runtime.require_definitions(plan.definitions)
    # The files are listed before the busy accounts, so a file whose account is not busy belongs to a finished try.
    staged_files = run.staging.list(run.path("data"))
    busy = run.busy_accounts()
    everything, earlier = run.manifests(), read_receipt(run)
    manifests = current(runtime, everything)
    new = [manifest for manifest in manifests if not earlier or manifest.pull_id not in earlier.pulls]
    _fail_lost_pulls(run, new)

    by_account: dict[str, list[Manifest]] = defaultdict(list)
    for manifest in manifests:
        by_account[manifest.account_id].append(manifest)
    problems: dict[Key, Problem] = {
        (work.account_id, *key): problem
        for work in all_work
        for key, problem in undelivered(work, by_account[work.account_id], earlier).items()
    }
    new += _failed_pulls(runtime, plan, all_work, problems)

    with runtime.warehouse() as warehouse:
        if new:
            retrying = Retrying(
                retry=retry_if_exception_type(WarehouseChangedError),
                stop=stop_after_attempt(_MOST_CONCURRENT_WRITES),
                wait=wait_random_exponential(max=30),
                sleep=runtime.clock.sleep,
                reraise=True,
            )
            merging = _Merge(runtime, run, plan, warehouse, new)
            for pulls in merging.transactions():
                problems |= retrying(merging.write, pulls)
        start = run.read(_START, _Start) or _Start()
        receipt = make_receipt(runtime, warehouse, plan, all_work, everything, problems, start.sequence)
    receipt.gaps += [gap for work in all_work for gap in _failed_refresh(work, by_account[work.account_id])]
    run.write(RECEIPT, receipt)

    unloaded = {path for manifest in everything for path in manifest.raw_files} - loaded_raw_files(run)
    applied = {path for manifest in everything for paths in manifest.files.values() for path in paths}
    finished = (path for path in staged_files if path.split("/")[-2] not in busy or path in applied)
    run.staging.delete(*(path for path in finished if path not in unloaded))
    if not plan.is_provisional:
        runtime.count("incomplete_scopes", len({(gap.account_id, gap.family) for gap in receipt.gaps}))
    log.info(
        "Merged %d pulls: %d changes, %d days incomplete", len(new), receipt.changes.invalidations, len(receipt.gaps)
    )
    return receipt


def _failed_refresh(work: AccountWork, pulls: list[Manifest]) -> list[Gap]:
    """What the account's last refresh in this run could not list. Only a today run makes one."""
    tried = [pull for pull in pulls if pull.refreshed_at or pull.refresh_problems]
    problems = max(tried, key=lambda pull: pull.pulled_at).refresh_problems if tried else {}
    return [
        Gap(
            account_id=work.account_id,
            name=work.name,
            family=family,
            day=work.snapshot_date,
            reason=f"budgets and statuses keep their last values until a later run lists them: {problem}",
            kind=problem.kind,
        )
        for family, problem in problems.items()
    ]


def _fail_lost_pulls(run: RunFolder, pulls: list[Manifest]) -> None:
    """A pull whose files are gone fails by itself, and the others are still loaded."""
    loaded = loaded_raw_files(run)
    needed = [
        {*(path for paths in pull.files.values() for path in paths), *(set(pull.raw_files) - loaded)} for pull in pulls
    ]
    lost = run.lost_files(set[str]().union(*needed))
    for pull, paths in zip(pulls, needed, strict=True):
        if paths & lost:
            problem = Problem(
                message="the pull's files were damaged or lost from staging before they were loaded",
                remedy="clear the account's extract task with its downstream, or wait for the next scheduled run",
                account_wide=True,
            )
            pull.days = [DayResult.failed(result.day, result.problem or problem) for result in pull.days]
            pull.files, pull.raw_files, pull.parents_batch, pull.refreshed_at = {}, [], None, None
            run.write_manifest(pull)


def _failed_pulls(
    runtime: Runtime, plan: Plan, all_work: list[AccountWork], problems: dict[Key, Problem]
) -> list[Manifest]:
    """A failed pull for whatever was planned and has no manifest at all."""
    return [
        Manifest(
            pull_id="",
            account_id=work.account_id,
            family=name,
            definition=runtime.definition(name),
            pulled_at=plan.created_at,
            days=[DayResult.failed(day, NO_MANIFEST) for day in days],
        )
        for work in all_work
        for name, family in work.families.items()
        if (days := [day for day in family.days if problems.get((work.account_id, name, day)) is NO_MANIFEST])
    ]


class _Merge:
    def __init__(
        self, runtime: Runtime, run: RunFolder, plan: Plan, warehouse: Warehouse, pulls: list[Manifest]
    ) -> None:
        self._runtime, self._run, self._plan, self._warehouse = runtime, run, plan, warehouse
        self._pulls = sorted(pulls, key=lambda manifest: manifest.pulled_at)
        self._families = runtime.families
        shapes = {table.name: table for family in self._families.values() for table in family.staged_tables}
        files: dict[str, list[str]] = defaultdict(list)
        for manifest in self._pulls:
            for table, paths in manifest.files.items():
                files[table] += paths
        self._staged = {
            table: warehouse.stage_files(shapes[table], run.staging.fs, sorted(map(run.staging.full, paths)))
            for table, paths in files.items()
        }
        self._staged |= adjusted_sources(warehouse, self._staged, self._pulls, self._families)

    def transactions(self) -> list[list[Manifest]]:
        return pulls_by_transaction(self._pulls, self._families)

    def write(self, pulls_to_decide: list[Manifest]) -> dict[Key, Problem]:
        """Read, decide the days of these pulls, and commit unless another writer did in between.

        The objects of all pulls are written, unless they are stored already. Returns the days refused.
        """
        warehouse = self._warehouse
        sequence = warehouse.last_merge() + 1
        self._note_start(sequence)
        config, plan, staged, pulls = self._runtime.config, self._plan, self._staged, self._pulls
        audit = Audit(warehouse, staged, pulls, self._families, config.all_conversions)
        provisional = read_provisional_days(warehouse)
        objects = staged_objects(
            warehouse,
            config.all_entities,
            staged,
            audit.accepted,
            pulls,
            refresh_times(provisional),
            with_extra_fields=not plan.is_provisional,
        )
        changes = find_object_changes(warehouse, objects)
        pulled = PulledDays(warehouse, self._families, pulls_to_decide, staged, audit, changes, provisional)
        written_by = {"dag_id": self._run.dag_id, "run_id": self._run.run_id}
        if plan.is_provisional:
            statements, refusals = write_provisional_days(pulled, config.prefix)
        else:
            statements, refusals = write_complete_days(pulled, written_by, accept_empty=plan.accept_empty)
        if statements:
            stamp: dict[str, Parameter] = {
                "sequence": sequence,
                "now": self._runtime.clock.now(),
                "plan_id": plan.plan_id,
            }
            warehouse.write(*(statement.bind(**stamp, **written_by) for statement in statements), sequence=sequence)
        return refusals

    def _note_start(self, sequence: int) -> None:
        """The lowest is kept: a retry sees a higher one, and a warehouse restored from a copy a lower one."""
        start = self._run.read(_START, _Start)
        if not start or sequence < start.sequence:
            self._run.write(_START, _Start(sequence=sequence))
