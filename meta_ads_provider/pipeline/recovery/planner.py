"""The recovery plan: exactly the scope that was asked for, and the parents that it needs."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime
from uuid import uuid4

from meta_ads_provider.config import MetaAdsConfig
from meta_ads_provider.config.recovery import RecoveryRequest, refusal
from meta_ads_provider.days import DAY
from meta_ads_provider.families.family import DatedFamily
from meta_ads_provider.ledger.expectations import TrackedAccount
from meta_ads_provider.ledger.status import Days, Status
from meta_ads_provider.parsing import suggestion
from meta_ads_provider.pipeline.plan.consumers import known_consumers
from meta_ads_provider.pipeline.plan.discovery import Discovery
from meta_ads_provider.pipeline.plan.planner import Planner, Planning
from meta_ads_provider.pipeline.recovery.jobs import JobScope, RecoveryJob, claim
from meta_ads_provider.runtime import Runtime
from meta_ads_provider.staging.purged import describe_purged
from meta_ads_provider.staging.records import AccountWork, DayResult, FamilyWork, Manifest

log = logging.getLogger(__name__)

_LEDGER_REACH = 4 * 365 * DAY
"""An older day that is unavailable is named only in the job's record. On BigQuery each day of the ledger is a
partition, and a merge or a purge may change 4,000 of a table."""


@dataclass
class RecoveryPlanner(Planner):
    request: RecoveryRequest
    kind = "recovery"

    def __post_init__(self) -> None:
        self.asks_meta = not self.request.is_offline
        self.records = not self.request.dry_run

    def refuse_purged(self, runtime: Runtime) -> None:
        if purged := runtime.purged_accounts().intersection(self.request.account_ids):
            raise refusal(f"{self.request.source_of('account_ids')}: {describe_purged(min(purged))}")

    def select(
        self, config: MetaAdsConfig, accounts: list[TrackedAccount], found: Discovery, now: datetime
    ) -> list[TrackedAccount]:
        request, known = self.request, {account.account_id: account for account in accounts}
        for account_id in request.account_ids:
            if not (account := known.get(account_id)):
                cause = "; ".join(map(str, found.problems)) or (
                    suggestion(account_id, known) if known else "there are none"
                )
                raise refusal(f"{request.source_of('account_ids')}: {account_id} is not a known account; {cause}")
            self._refuse_wrong_days(config, account, now)
        collected = {id_: {family.name for family in config.families_of(id_)} for id_ in request.account_ids}
        if foreign := set(request.families).difference(*collected.values()):
            raise refusal(f"Families: none of these accounts collects {min(foreign)}; see account_settings")
        for id_, scopes in request.wanted.items():
            if foreign := {name for scope in scopes for name in scope.families} - {*request.families, *collected[id_]}:
                raise refusal(
                    f"{request.field_label('scopes')}: account {id_} does not collect {min(foreign)}; "
                    "see account_settings"
                )
        return [known[account_id] for account_id in request.account_ids]

    def _refuse_wrong_days(self, config: MetaAdsConfig, account: TrackedAccount, now: datetime) -> None:
        account_id, key = account.account_id, self.request.source_of("end_date")
        end_date = config.settings_of(account_id).end_date
        for scope in self.request.wanted[account_id]:
            # A snapshot is of the day on which it is taken, so its gap may be today.
            only_snapshots = scope.families and all(config.families[name].is_snapshot for name in scope.families)
            if scope.days.last > account.today(now) or (scope.days.last == account.today(now) and not only_snapshots):
                raise refusal(
                    f"{key}: {scope.days.last} is not over in account {account_id} ({account.timezone_name}); "
                    f"its last finished day is {account.today(now) - DAY}"
                )
            if end_date and scope.days.last > end_date:
                raise refusal(f"{key}: the config ends account {account_id} on {end_date}; end the range there")

    def asks_for(self, account_id: str, family: str) -> bool:
        return bool(self.request.days_of(account_id, family))

    def choose(self, planning: Planning) -> list[AccountWork]:
        request, plan = self.request, planning.plan
        # A dead token shows on its own accounts; one that serves none of these is not this job's concern.
        plan.covers_every_account, plan.accept_empty, plan.problems = False, request.accept_empty, []
        plan.is_dry_run = request.dry_run
        consumers = self._consumers(planning)
        dated = {family for id_ in request.account_ids for family in planning.runtime.config.dated_families_of(id_)}
        asked = request.days
        days = {family.period_start(day) for family in dated for day in asked}
        todays = {account.today(planning.as_of) for account in planning.accounts}
        rows = planning.ledger.days(request.account_ids, {*asked, *days, *todays})
        scopes = [scope for account in planning.accounts for scope in self._scopes(planning, account, rows)]
        job = RecoveryJob(request=request, consumers=consumers, claimed_at=plan.created_at, scopes=scopes)
        log.info("%s:\n%s", "Dry run, so nothing changes" if request.dry_run else "Plan", job.describe())
        claim(planning, job)
        if request.dry_run:
            return []
        if request.from_raw:
            from meta_ads_provider.pipeline.recovery.replay import replay

            return replay(planning, job)
        return [work for account in planning.accounts for work in self._work(planning, account, job, rows)]

    def _consumers(self, planning: Planning) -> list[str]:
        known = known_consumers(planning.warehouse, planning.runtime.config)
        for name in self.request.consumers:
            if name not in known:
                raise refusal(
                    f"Consumers: {name!r} is unknown; {suggestion(name, known) if known else 'there are none'}"
                )
        return self.request.consumers or known

    def _scopes(self, planning: Planning, account: TrackedAccount, rows: Days) -> Iterator[JobScope]:
        request, account_id, today = self.request, account.account_id, account.today(planning.as_of)
        for name in (entity.name for entity in planning.runtime.config.entities_of(account_id)):
            if not (asked := request.days_of(account_id, name)):
                continue
            days = [today]
            if request.waive:
                days = [day for day in asked if day < today and (account_id, name, day) in rows]
                if today in asked:
                    why = "the day is not over"
                    yield JobScope(account_id=account_id, family=name, days=[today], status="skipped", detail=why)
            yield from self._claimed(planning, account_id, name, days, rows)
        for family in planning.runtime.config.dated_families_of(account_id):
            if periods := sorted({family.period_start(day) for day in request.days_of(account_id, family.name)}):
                yield from self._dated_scopes(planning, account, family, periods, rows)

    def _dated_scopes(
        self, planning: Planning, account: TrackedAccount, family: DatedFamily, periods: list[date], rows: Days
    ) -> Iterator[JobScope]:
        account_id = account.account_id
        oldest, why = account.available_from(family, planning.plan.created_at)
        if self.request.from_raw:
            # What is stored counts here, not what Meta still serves.
            not_stored = [day for day in periods if not rows[account_id, family.name, day].pulled_at]
            gone = [
                d for d in not_stored if d < oldest or rows[account_id, family.name, d].status is Status.UNAVAILABLE
            ]
            why = "no pull is stored, and none can be had"
        else:
            gone = [day for day in periods if day < oldest]
        if gone:
            yield JobScope(account_id=account_id, family=family.name, days=gone, status="unavailable", detail=why)
        days = [day for day in periods if day not in gone]
        # A waiver would also cover the days that a running week or month has yet to gain.
        end_date = planning.runtime.config.settings_of(account_id).end_date or date.max
        if self.request.waive and days and min(family.period_end(days[-1]), end_date) >= account.today(planning.as_of):
            why = f"the {family.period} is not over"
            yield JobScope(account_id=account_id, family=family.name, days=[days.pop()], status="skipped", detail=why)
        yield from self._claimed(planning, account_id, family.name, days, rows)

    def _claimed(
        self, planning: Planning, account_id: str, family: str, days: list[date], rows: Days
    ) -> Iterator[JobScope]:
        def is_spared(day: date) -> bool:
            """A day that this job mended before it was cleared is claimed again, so that its record still says so."""
            row, run = rows[account_id, family, day], planning.run
            return not row.status.is_gap and (row.dag_id, row.run_id) != (run.dag_id, run.run_id)

        skipped = [day for day in days if (self.request.only_incomplete or self.request.waive) and is_spared(day)]
        if skipped:
            yield JobScope(account_id=account_id, family=family, days=skipped, status="skipped", detail="not due")
        if claimed := sorted(set(days) - set(skipped)):
            yield JobScope(account_id=account_id, family=family, days=claimed)

    def _work(self, planning: Planning, account: TrackedAccount, job: RecoveryJob, rows: Days) -> list[AccountWork]:
        scopes = [scope for scope in job.scopes if scope.account_id == account.account_id]
        claimed = {scope.family: FamilyWork(window=scope.days) for scope in scopes if scope.status == "claimed"}
        if self.request.waive:
            for family, work in claimed.items():
                _mark_unavailable(planning, account, family, work.days, f"waived: {self.request.reason}")
            return [planning.exact_work(account, claimed)] if claimed else []
        oldest = account.today(planning.as_of) - _LEDGER_REACH
        for scope in (scope for scope in scopes if scope.status == "unavailable"):
            # From the config's start_date on, collection_status calls such days unavailable without a row of ours.
            if unknown := [d for d in scope.days if d >= oldest and (scope.account_id, scope.family, d) not in rows]:
                _mark_unavailable(planning, account, scope.family, unknown, scope.detail)
        entities = [name for name in claimed if planning.runtime.config.families[name].is_snapshot]
        return planning.work(account, {name: work for name, work in claimed.items() if name not in entities}, entities)


def _mark_unavailable(
    planning: Planning, account: TrackedAccount, family: str, days: list[date], why: str | None
) -> None:
    planning.run.write_manifest(
        Manifest(
            pull_id=uuid4().hex[:16],
            account_id=account.account_id,
            family=family,
            definition=planning.runtime.definition(family),
            pulled_at=planning.plan.created_at,
            days=[DayResult(day=day, outcome="waived", note=why) for day in days],
        )
    )
