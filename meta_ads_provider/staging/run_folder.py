"""One run's part of staging."""

import hashlib
import re
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import TypeVar
from uuid import uuid4

from pydantic import AwareDatetime, BaseModel

from meta_ads_provider.errors import MetaAdsError, PermanentError, StagingError
from meta_ads_provider.problems import PlanError, Problem
from meta_ads_provider.staging.purged import ever_purged, purged_accounts
from meta_ads_provider.staging.records import AccountWork, Manifest, Plan
from meta_ads_provider.staging.store import DamagedFileError, Staging
from meta_ads_provider.staging.traces import REFUSAL, Traces, owner_of

Model = TypeVar("Model", bound=BaseModel)

KEEP_RUNS_FOR = timedelta(days=30)
_OPENING, PASSED = "opened.json", "passed.json"
_RECORDS_VERSION = 2
"""Part of a folder's name, so that a run cleared after an upgrade never reads records of another shape."""


class _Opening(BaseModel):
    plan_id: str
    at: AwareDatetime
    keep_for: timedelta = KEEP_RUNS_FOR


class RunFolder:
    def __init__(self, staging: Staging, dag_id: str, run_id: str, collection: str = "") -> None:
        """`collection` tells apart two collections in one DAG run."""
        self.staging = staging
        self.dag_id = dag_id
        self.run_id = run_id
        name = f"{dag_id}/{run_id}/{collection}"
        readable = re.sub(r"[^A-Za-z0-9_]+", "-", name)[:100]
        self._folder = f"runs/{readable}{hashlib.sha256(f'{name}/{_RECORDS_VERSION}'.encode()).hexdigest()[:10]}"

    def path(self, name: str) -> str:
        return f"{self._folder}/{name}"

    def read(self, name: str, model: type[Model]) -> Model | None:
        return self.staging.read_json(self.path(name), model)

    def require(self, name: str, model: type[Model]) -> Model:
        """Reads a record that an earlier task must have written."""
        if (record := self.read(name, model)) is None:
            raise self.staging.unseen(self.path(name))
        return record

    def write(self, name: str, record: BaseModel) -> None:
        self.staging.write(self.path(name), record.model_dump_json(exclude_defaults=True).encode())

    @contextmanager
    def planning(self) -> Iterator[None]:
        """Keeps the reason why no plan was made, for the later tasks to repeat."""
        self.staging.delete(self.path("plan.json"), self.path(REFUSAL))
        try:
            yield
        except MetaAdsError as error:
            with suppress(StagingError):  # The first error is the one to raise.
                self.write(REFUSAL, Problem.of(error))
            raise

    def open(self, now: datetime, *, afresh: bool = False, keep_for: timedelta = KEEP_RUNS_FOR) -> str:
        """Make way for a new plan, and return its id.

        A run that passed starts afresh, and so does one with a damaged record. Any other keeps its finished pulls,
        so that clearing it repeats only what failed.
        """
        files = self.staging.list(self._folder)
        if afresh or self.path(PASSED) in files or _damaged_among(self.staging, files):
            self.staging.delete_folder(self._folder)
        self.staging.delete_folder(self.path("work"))
        earlier = self.read(_OPENING, _Opening)
        plan_id = earlier.plan_id if earlier else uuid4().hex
        self.write(_OPENING, _Opening(plan_id=plan_id, at=now, keep_for=keep_for))
        return plan_id

    def write_plan(self, plan: Plan, work: list[AccountWork]) -> None:
        by_name = {f"work/{account.account_id}.json": account for account in work}
        self.staging.map(lambda name: self.write(name, by_name[name]), by_name)
        # The plan is written last, so that a task which finds it also finds the work.
        plan.account_ids = [account.account_id for account in work]
        self.write("plan.json", plan)

    def plan(self) -> Plan:
        if plan := self.read("plan.json", Plan):
            purged = purged_accounts(self.staging)
            plan.account_ids = [account_id for account_id in plan.account_ids if account_id not in purged]
            return plan
        if refusal := self.read(REFUSAL, Problem):
            raise PlanError(f"The plan task failed: {refusal}", kind=refusal.kind, causes=refusal.causes)
        raise PermanentError(
            f"This run has no plan in {self.staging.full(self._folder)}. If the plan task failed, its log says "
            "why. If it succeeded, this worker does not see the same `staging`, which must be a shared volume "
            "or a bucket, or the run has expired or is from before an upgrade: "
            "clear it from the plan task"
        )

    def purged_out(self) -> set[str]:
        """The accounts that a purge keeps out of this run. Lifting the purge does not return them to a plan."""
        purged = ever_purged(self.staging)
        if purged and (plan := self.read("plan.json", Plan)):
            purged -= set(plan.account_ids) - purged_accounts(self.staging)
        return purged

    def accounts_with_files(self) -> set[str]:
        return set(filter(None, map(owner_of, self.staging.list_with_leftovers(self._folder))))

    def erase(self, account_ids: Collection[str]) -> None:
        """Remove what this run has written of purged accounts, here and in the state that runs share."""
        Traces.find(self.staging, account_ids, [self._folder, "state"]).erase()

    def without_purged(self, account_ids: Collection[str]) -> list[str]:
        """The accounts that are still in this run. The others' files go, as a task may have written after the purge."""
        if purged := self.purged_out().intersection(account_ids):
            self.erase(purged)
        return [account_id for account_id in account_ids if account_id not in purged]

    def work(self, account_id: str) -> AccountWork:
        return self.require(f"work/{account_id}.json", AccountWork)

    def all_work(self) -> list[AccountWork]:
        return self.staging.map(self.work, self.plan().account_ids)

    def write_manifest(self, manifest: Manifest) -> None:
        self.write(f"manifests/{manifest.account_id}/{manifest.pull_id}.json", manifest)

    def pull_ids(self) -> set[str]:
        return {_name_of(path) for path in self._manifest_paths()}

    def busy_accounts(self) -> set[str]:
        """Those whose extraction has begun and not ended."""
        return set(map(_name_of, self.staging.list(self.path("progress"))))

    def _manifest_paths(self, account_id: str = "") -> list[str]:
        """Never those of a purged account, so that no step loads its files."""
        paths, purged = self.staging.list(self.path(f"manifests/{account_id}")), self.purged_out()
        return [path for path in paths if path.endswith(".json") and owner_of(path) not in purged]

    def manifests(self, account_id: str = "") -> list[Manifest]:
        """Of one account or of all, oldest pull first."""
        names = [path.removeprefix(self.path("")) for path in self._manifest_paths(account_id)]
        manifests = self.staging.map(lambda name: self.require(name, Manifest), names)
        return sorted(manifests, key=lambda manifest: manifest.pulled_at)

    def lost_files(self, paths: Collection[str]) -> set[str]:
        """Those of these Parquet files that are absent or corrupt.

        If no file is there at all, this worker sees another staging, which is an error.
        """
        if paths and not self.staging.list(self.path("data")):
            raise self.staging.unseen(min(paths))
        intact = self.staging.map(lambda path: is_intact(path, self.staging.read(path)), paths)
        return {path for path, is_whole in zip(paths, intact, strict=True) if not is_whole}


def is_intact(path: str, content: bytes | None) -> bool:
    """Whether a staged Parquet file is there, and has the checksum that its name gives."""
    return content is not None and path.endswith(parquet_ending(content))


def parquet_ending(content: bytes) -> str:
    """The end of a staged file's name. It holds a checksum, so that damage is found without decoding the rows.

    The warehouse reads all the files of a table at once, so there one corrupt file would fail every account.
    """
    return f".{zlib.crc32(content):08x}.parquet"


def _name_of(path: str) -> str:
    return path.rpartition("/")[2].removesuffix(".json")


def expire_old_runs(staging: Staging, now: datetime) -> None:
    def expire(folder: str) -> None:
        path = f"{folder}/{_OPENING}"
        if opening := staging.read_json(path, _Opening):
            if opening.at < now - opening.keep_for:
                staging.delete_folder(folder)
        elif staging.read(path) is not None:
            # The record is damaged and the run may be under way, so its days are counted from today.
            staging.write(path, _Opening(plan_id=uuid4().hex, at=now).model_dump_json().encode())

    staging.map(expire, staging.children("runs"))


def find_damaged_files(staging: Staging) -> list[DamagedFileError]:
    """Those that a task may yet fail on, which leaves out caches and the runs that passed."""
    in_runs = staging.list("runs")
    passed = {path.split("/")[1] for path in in_runs if path.endswith(f"/{PASSED}")}
    unfinished = [path for path in in_runs if path.split("/")[1] not in passed]
    return _damaged_among(staging, [*staging.list("state"), *unfinished])


def _damaged_among(staging: Staging, paths: list[str]) -> list[DamagedFileError]:
    def damage_of(path: str) -> DamagedFileError | None:
        try:
            staging.read_json(path)
        except DamagedFileError as error:
            return error
        return None

    return list(filter(None, staging.map(damage_of, (path for path in paths if path.endswith(".json")))))
