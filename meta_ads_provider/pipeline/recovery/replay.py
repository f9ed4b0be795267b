"""Rebuilding complete pulls from their raw pages, as manifests for the usual merge."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from uuid import NAMESPACE_OID, uuid5

import pyarrow as pa

from meta_ads_provider.errors import IncompleteError
from meta_ads_provider.families.entities import ACCOUNTS, HIERARCHY
from meta_ads_provider.families.entity import IN_USE, Entity
from meta_ads_provider.graph.accounts import Account
from meta_ads_provider.ledger.expectations import TrackedAccount
from meta_ads_provider.ledger.status import LedgerRow
from meta_ads_provider.pipeline.plan.planner import Planning
from meta_ads_provider.pipeline.recovery.jobs import RecoveryJob
from meta_ads_provider.pipeline.recovery.stored import StoredPages, convert_stored
from meta_ads_provider.pipeline.recovery.unlisted import find_unlisted
from meta_ads_provider.problems import Problem
from meta_ads_provider.staging.parquet import AccountFiles
from meta_ads_provider.staging.records import AccountWork, DayResult, FamilyWork, Manifest, Totals
from meta_ads_provider.staging.run_folder import KEEP_RUNS_FOR
from meta_ads_provider.warehouse.tables import RAW_RETENTION_DAYS

_USE_META = "run the recovery without from_raw"


def replay(planning: Planning, job: RecoveryJob) -> list[AccountWork]:
    work = []
    for account in planning.accounts:
        claimed = {s.family: s.days for s in job.scopes if (s.account_id, s.status) == (account.account_id, "claimed")}
        if claimed:
            work.append(planning.exact_work(account, _AccountReplay(planning, account).run(claimed)))
    return work


@dataclass(frozen=True)
class _AccountReplay:
    planning: Planning
    account: TrackedAccount

    def run(self, claimed: dict[str, list[date]]) -> dict[str, FamilyWork]:
        families = self.planning.runtime.config.families
        stored: dict[str, dict[date, LedgerRow]] = defaultdict(dict)
        for row in self.planning.ledger.stored_days_of(self.account.account_id).values():
            stored[row.family][row.report_date] = row
        days = {name: claimed[name] for name in claimed if not families[name].is_snapshot}
        needed = {ACCOUNTS.name, *claimed, *(parent.name for name in claimed for parent in families[name].parents)}
        for name in needed - days.keys():
            # Take the newest snapshot that has pages. A cleared run may have filed it under an old day.
            snapshots = [(bool(row.batch_id), row.pulled_at, day) for day, row in stored[name].items()]
            days[name] = [max(snapshots)[-1] if snapshots else self.account.today(self.planning.as_of)]
            if isinstance(entity := families[name], Entity) and entity.used_by:
                days[name] = _since_full_listing(stored[name], days[name][0])
        self._stage([m for name in days for m in self._manifests(name, days[name], stored[name])])
        # Parents that were not asked for do not fail the job themselves; the merge refuses rows that lack one.
        return {name: FamilyWork(window=days[name]) for name in claimed}

    def _manifests(self, family: str, days: list[date], stored: dict[date, LedgerRow]) -> Iterator[Manifest]:
        """One for each batch, with the results that the ledger holds; the merge checks the rows against them."""
        definition = self.planning.runtime.definition(family)
        manifests: dict[str | None, Manifest] = {}
        for day in days:
            row = stored.get(day)
            if not row:
                result = _failed(day, "no complete pull is stored")
            elif (row.definition or "") != definition:
                result = _failed(day, "the stored pages are of an earlier definition of the report")
            else:
                is_snapshot = self.planning.runtime.config.families[family].is_snapshot
                totals = None if is_snapshot else Totals.model_validate(vars(row))
                result = DayResult(
                    day=day, outcome="complete", batch_id=row.batch_id, row_count=row.row_count or 0, totals=totals
                )
            blank = Manifest(
                pull_id=f"replay-{result.batch_id or family}",
                account_id=self.account.account_id,
                family=family,
                definition=definition,
                pulled_at=(row and row.pulled_at) or self.planning.plan.created_at,
                days=[],
                currency=row.currency if row else None,
                is_replay=True,
            )
            manifests.setdefault(result.batch_id, blank).days.append(result)
        yield from manifests.values()

    def _stage(self, manifests: list[Manifest]) -> None:
        owners = {batch: manifest for manifest in manifests if (batch := manifest.days[0].batch_id)}
        since = min(manifest.pulled_at for manifest in manifests)
        found = [
            page
            for page in self._stored.find(since, batches=owners)
            if any(page["report_date"] <= r.day <= page["report_date_end"] for r in owners[page["batch_id"]].days)
        ]
        rows_found = dict.fromkeys(owners, 0)
        objects: dict[str, set[str]] = defaultdict(set)
        for page in self._stored.read(found):
            manifest = owners[page["batch_id"]]
            family = self.planning.runtime.config.families[manifest.family]
            tables = convert_stored(family, self._account_of(manifest), manifest.pulled_at, page)
            for name, rows in tables.items():
                self._write(manifest, name, rows)
            manifest.repeats_keys = not family.is_snapshot and bool(family.table.key)
            if family.is_snapshot and tables[family.name]["unread_fields"].null_count < len(tables[family.name]):
                manifest.unread[family.name] = "replayed"
            rows_found[page["batch_id"]] += len(tables[manifest.family])
            if isinstance(family, Entity) and family.used_by:  # Ads on several pages may share one creative.
                objects[page["batch_id"]].update(tables[family.name][family.id_column].to_pylist())
                rows_found[page["batch_id"]] = len(objects[page["batch_id"]])
        for batch, manifest in owners.items():
            if rows_found[batch] < sum(result.row_count for result in manifest.days):
                gone = f"raw pages are missing (they are kept for {RAW_RETENTION_DAYS} days)"
                manifest.days, manifest.files = [_failed(result.day, gone) for result in manifest.days], {}
        if whole := [manifest for manifest in manifests if manifest.files]:
            manifests.append(self._unlisted_parents(whole, {page["run_id"] for page in found}))
        # Snapshots since a full listing make one whole, so each may mend rows. The rows' own times still rank them.
        parts = [owners[batch] for batch in objects]
        for manifest in parts:
            manifest.pulled_at = max(part.pulled_at for part in parts if part.family == manifest.family)
        for manifest in manifests:
            self.planning.run.write_manifest(manifest)

    def _unlisted_parents(self, manifests: list[Manifest], runs: set[str]) -> Manifest:
        """From the listings and reads by id of the runs that pulled the rows."""
        # A cleared run may have listed the objects long before it pulled its rows. The timestamp is set before that
        # of any pull, so the replay adds missing objects and overwrites none.
        since = min(manifest.pulled_at for manifest in manifests) - KEEP_RUNS_FOR
        # The run's receipt keeps this name after a purge, so it must not spell out the account.
        batch = f"replay-parents-{uuid5(NAMESPACE_OID, self.account.account_id).hex}"
        parents = Manifest(
            pull_id=batch,
            account_id=self.account.account_id,
            family=ACCOUNTS.name,
            definition=self.planning.runtime.definition(ACCOUNTS.name),
            pulled_at=since,
            days=[],
            currency=manifests[0].currency,
            parents_batch=batch,
            is_replay=True,
        )
        for level in reversed(HIERARCHY):
            entity = self.planning.runtime.config.all_entities[level.name]
            listed: set[str] = set()
            named: set[str] = set()
            for manifest in (*manifests, parents):
                for name, paths in manifest.files.items():
                    family = self.planning.runtime.config.families.get(name)
                    if family and (family is entity or level in family.parents):
                        for path in paths:
                            ids = self._files.read(path, [entity.id_column])[0].unique().to_pylist()
                            (listed if family is entity else named).update(ids)
            if wanted := named - listed - {None}:
                pages = self._stored.read(self._stored.find(since, family=entity.name, runs=runs)[::-1])
                for rows in find_unlisted(entity, self._account_of(parents), batch, wanted, pages):
                    self._write(parents, entity.name, rows)
        return parents

    @property
    def _stored(self) -> StoredPages:
        return StoredPages(self.planning.warehouse, self.account.account_id)

    @property
    def _files(self) -> AccountFiles:
        return AccountFiles(self.planning.run, self.account.account_id)

    def _write(self, manifest: Manifest, table: str, rows: pa.Table) -> None:
        paths = manifest.files.setdefault(table, [])
        paths.append(self._files.write(f"{manifest.pull_id}-{table}-{len(paths)}", rows))

    def _account_of(self, manifest: Manifest) -> Account:
        if not manifest.currency:
            raise IncompleteError(f"the ledger has no currency for account {manifest.account_id}; {_USE_META}")
        return Account(
            account_id=manifest.account_id, currency=manifest.currency, timezone_name=self.account.timezone_name
        )


def _since_full_listing(stored: dict[date, LedgerRow], newest: date) -> list[date]:
    """A snapshot of only the objects in use needs those before it, back to one that listed all."""
    batches = {day: row.batch_id for day, row in stored.items() if row.batch_id}
    first = max((day for day, batch in batches.items() if not batch.endswith(IN_USE)), default=newest)
    return sorted({newest, *(day for day in batches if day >= first)})


def _failed(day: date, cause: str) -> DayResult:
    return DayResult.failed(day, Problem(message=cause, remedy=_USE_META, is_transient=False))
