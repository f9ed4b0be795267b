"""Extracts one account: pulls the planned days that its earlier tries did not deliver."""

import logging
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from datetime import date, datetime, timedelta
from functools import partial
from typing import Any
from uuid import uuid4

from pydantic import BaseModel

from meta_ads_provider.days import DAY, DaySet, local_day, ranges
from meta_ads_provider.errors import ConfigError, MetaAdsError, MustWait, StagingError
from meta_ads_provider.families.activities import ActivityLog
from meta_ads_provider.families.entity import Entity
from meta_ads_provider.families.family import Family
from meta_ads_provider.families.reports import Report
from meta_ads_provider.families.today import ProvisionalReport
from meta_ads_provider.graph.accounts import Account
from meta_ads_provider.graph.client import GraphClient
from meta_ads_provider.pipeline.extract.access import Access, find_access
from meta_ads_provider.pipeline.extract.checks.totals import AccountFigures
from meta_ads_provider.pipeline.extract.narrowing.culprits import Culprits
from meta_ads_provider.pipeline.extract.parents import Parents
from meta_ads_provider.pipeline.extract.pulls.account_figures import read_figures
from meta_ads_provider.pipeline.extract.pulls.context import Listing, PullContext, listing_path
from meta_ads_provider.pipeline.extract.pulls.entity import pull_entity
from meta_ads_provider.pipeline.extract.pulls.events import pull_activities
from meta_ads_provider.pipeline.extract.pulls.provisional import AwaitsRefresh, pull_provisional
from meta_ads_provider.pipeline.extract.pulls.report import pull_report
from meta_ads_provider.pipeline.extract.reader import Reader, out_of_time
from meta_ads_provider.pipeline.extract.reading.resume import ResumeState
from meta_ads_provider.pipeline.extract.remedies import way_out
from meta_ads_provider.pipeline.receipt import read_receipt
from meta_ads_provider.pipeline.undelivered import current, undelivered
from meta_ads_provider.problems import Problem, ProblemError
from meta_ads_provider.runtime import Runtime
from meta_ads_provider.staging.parquet import AccountFiles
from meta_ads_provider.staging.records import DayResult, Manifest, Plan
from meta_ads_provider.staging.run_folder import RunFolder

log = logging.getLogger(__name__)


PULLS_AT_ONCE = 4
LONGEST_SCOPE_DAYS = 31
WAIT_TIMEOUT_SECONDS = 5
"""The task sleeps through a wait of this length, since giving its worker back would cost more."""
PROVISIONAL_WAIT = timedelta(minutes=10)
"""The longest that one try waits for provisional figures, since the load of all accounts waits for it."""
PULLS: dict[type[Family], Callable[[PullContext, Manifest, Any, list[date]], None]] = {
    Entity: pull_entity,
    Report: pull_report,
    ProvisionalReport: pull_provisional,
    ActivityLog: pull_activities,
}
"""How each kind of family is asked for and checked. A pull fills in its manifest, or raises."""


class _PullScope(BaseModel):
    """The family and days that one pull asks for."""

    pull_id: str
    family: str
    days: list[date]
    is_healing: bool = False


class _Attempt(BaseModel):
    attempt_id: str
    planned_at: datetime
    started_at: datetime
    deadline: datetime
    scopes: list[_PullScope]
    waits_until: datetime | None = None
    """If set, this takes the place of the deadline as the limit of a wait."""


class AccountExtraction:
    def __init__(self, runtime: Runtime, run: RunFolder, plan: Plan, account_id: str, *, resuming: bool) -> None:
        """`resuming` says that this call follows a wait, and is not a new try of the task."""
        self._runtime, self._run, self._plan, self._clock = runtime, run, plan, runtime.clock
        self._work, self._families = run.work(account_id), runtime.families
        self._manifests = current(runtime, run.manifests(account_id))
        self._resume = ResumeState(run, account_id)
        self._attempt = self._rejoin(resuming=resuming) or self._begin()
        self._client: GraphClient | None = None
        self._pulls: dict[str, Future[None]] = {}
        """By pull id."""
        self._figures: dict[bool, Future[AccountFigures | None]] = {}
        self._culprits = Culprits(runtime.staging, account_id, self._clock.now())

    def run(self) -> MustWait | None:
        """Work until every scope has its manifest, or until only a long wait is left."""
        try:
            while wait := self._round():
                self._resume.checkpoint()
                self._save_culprits()
                if (seconds := self._clock.seconds_until(wait.until)) > WAIT_TIMEOUT_SECONDS:
                    return wait
                self._clock.sleep(seconds)
        finally:
            if self._client:
                self._client.close()
        self._save_culprits()
        self._resume.discard()
        return None

    def _save_culprits(self) -> None:
        if not self._plan.is_provisional:  # A failure on a day that is still running says nothing about later runs.
            self._culprits.save()

    @property
    def _newest_gap(self) -> date:
        """Older days up to this one share no request with the newest days, not even for the account's figures."""
        return max((day for family in self._work.families.values() for day in family.healing), default=date.min)

    def _rejoin(self, *, resuming: bool) -> _Attempt | None:
        attempt = self._resume.get("attempt", _Attempt)
        if attempt and attempt.planned_at == self._plan.created_at:
            # Provisional figures move, so a new try keeps nothing that an earlier one read.
            is_recent = not self._plan.is_provisional and self._clock.now() < attempt.deadline
            return attempt if resuming or is_recent else None
        return None

    def _begin(self) -> _Attempt:
        due = undelivered(self._work, self._manifests, read_receipt(self._run))
        attempt_id = uuid4().hex[:16]
        groups = defaultdict(list)
        for name, day in due:
            is_older = day not in self._work.families[name].window
            groups[self._families[name].pull_order, is_older and day <= self._newest_gap, is_older, name].append(day)
        scopes = [
            (name, is_healing, each)
            for (_, is_healing, _, name), days in sorted(groups.items(), key=lambda group: group[0][:3])
            for each in _days_of_each_pull(self._families[name], days)
        ]
        attempt = _Attempt(
            attempt_id=attempt_id,
            planned_at=self._plan.created_at,
            started_at=self._clock.now(),
            deadline=self._clock.after(self._runtime.config.extract_deadline_seconds),
            waits_until=self._clock.now() + PROVISIONAL_WAIT if self._plan.is_provisional else None,
            scopes=[
                _PullScope(pull_id=f"{attempt_id}-{number}", family=family, days=days, is_healing=is_healing)
                for number, (family, is_healing, days) in enumerate(scopes)
            ],
        )
        self._resume.discard()
        self._resume.put("attempt", attempt)
        self._resume.checkpoint()
        return attempt

    def _round(self) -> MustWait | None:
        """Take every open scope as far as it goes, and return the earliest wait."""
        finished = {manifest.pull_id for manifest in self._manifests}
        scopes = [scope for scope in self._attempt.scopes if scope.pull_id not in finished]
        if not scopes:
            return None
        try:
            context = self._open_account()
        except MetaAdsError as error:
            if isinstance(error, MustWait) and self._may_wait(error):
                return error
            problem = self._problem_of(error).but(account_wide=True)
            for scope in scopes:
                self._finish(scope, self._manifest(scope), problem)
            return None

        futures: list[Future[None]] = []
        with ThreadPoolExecutor(PULLS_AT_ONCE) as pool:
            self._figures.clear()
            for scope in scopes:
                if scope.is_healing not in self._figures:
                    self._figures[scope.is_healing] = pool.submit(
                        copy_context().run, self._read_figures, context, scope.is_healing
                    )
                futures.append(pool.submit(copy_context().run, self._pull, context, scope))
                self._pulls[scope.pull_id] = futures[-1]
        waits = []
        for future in futures:
            try:
                future.result()
            except MustWait as wait:
                waits.append(wait)
        return min(waits, key=lambda wait: wait.until, default=None)

    def _open_account(self) -> PullContext:
        runtime, account_id = self._runtime, self._work.account_id
        find = partial(find_access, runtime, self._work, self._new_client, is_first_try=not self._manifests)
        access = self._resume.once("access", Access, find)
        self._client = self._client or self._new_client(access.connection_id)
        account = Account.from_graph(access.node)
        files = AccountFiles(self._run, account_id)
        reader = Reader(
            self._client,
            files,
            self._resume,
            self._culprits,
            self._attempt.deadline,
            runtime.config.job_deadline_seconds,
        )
        yesterday = local_day(self._attempt.started_at, account.timezone_name) - DAY
        # A family that an earlier try failed on is asked for, so that its failure does not turn into "not asked for".
        must_ask = {name for name, work in self._work.families.items() if work.must_ask}
        must_ask |= {manifest.family for manifest in self._manifests}
        return PullContext(
            config=runtime.config,
            work=self._work,
            account=account,
            reader=reader,
            parents=Parents(reader),
            last_finished_day=yesterday,
            node=access.node,
            listing_of=self._listing,
            wait_for_children=self._wait_for_children,
            figures=self._figures,
            must_ask=must_ask,
        )

    def _new_client(self, conn_id: str) -> GraphClient:
        return self._runtime.client(
            conn_id,
            account_id=self._work.account_id,
            wait_timeout_seconds=WAIT_TIMEOUT_SECONDS,
            quota_ceiling=self._plan.quota_ceiling,
        )

    def _pull(self, context: PullContext, scope: _PullScope) -> None:
        manifest, problem, family = self._manifest(scope), None, self._families[scope.family]
        try:
            PULLS[type(family)](context, manifest, family, scope.days)
        except MetaAdsError as error:
            if isinstance(error, AwaitsRefresh):  # The readings after the refresh get as long as the first ones had.
                self._attempt.waits_until = error.until + PROVISIONAL_WAIT
                self._resume.put("attempt", self._attempt)
            if isinstance(error, MustWait) and self._may_wait(error):
                raise
            problem = self._problem_of(error)
        manifest.currency, manifest.api_version = (context.account.currency, context.reader.client.served_version)
        self._finish(scope, manifest, problem)

    def _may_wait(self, wait: MustWait) -> bool:
        return wait.until <= (self._attempt.waits_until or self._attempt.deadline)

    def _problem_of(self, error: MetaAdsError) -> Problem:
        if isinstance(error, StagingError | ConfigError):
            raise error
        if not isinstance(error, MustWait):
            return Problem.of(error)
        if not self._plan.is_provisional:
            return out_of_time(error)
        return Problem(
            message=f"{error}, and today's figures wait for at most {PROVISIONAL_WAIT.seconds // 60} minutes",
            remedy="the next run tries again; if it lasts, move schedules.today away from other runs, or make it rarer",
            is_transient=False,  # The task's retries would keep the other accounts' figures waiting.
        )

    def _read_figures(self, context: PullContext, is_healing: bool) -> AccountFigures | None:
        asked = [(self._families[s.family], s.days) for s in self._attempt.scopes if s.is_healing == is_healing]
        name = f"{self._attempt.attempt_id}{'-healing' if is_healing else ''}"
        return read_figures(context, name, asked, date.min if is_healing else self._newest_gap + DAY)

    def _wait_for(self, is_wanted: Callable[[Family], bool]) -> None:
        for scope in self._attempt.scopes:
            if scope.pull_id in self._pulls and is_wanted(self._families[scope.family]):
                self._pulls[scope.pull_id].result()

    def _wait_for_children(self, entity: Entity) -> None:
        self._wait_for(lambda family: any(parent.name == entity.name for parent in family.parents))

    def _listing(self, entity: Entity) -> Listing:
        self._wait_for(lambda family: family.name == entity.name)
        problems = undelivered(self._work, self._manifests)
        if problem := problems.get((entity.name, self._work.snapshot_date)):
            # The stored objects stand in for a listing that failed by itself, and new ones are then read by id.
            if not problem.account_wide and (stored := set(self._work.families[entity.name].stored_ids.split())):
                return Listing(ids=stored, unarchived=len(stored))
            raise ProblemError(problem.holding_back(entity.name))
        return self._run.require(listing_path(self._work.account_id, entity), Listing)

    def _manifest(self, scope: _PullScope) -> Manifest:
        return Manifest(
            pull_id=scope.pull_id,
            account_id=self._work.account_id,
            family=scope.family,
            definition=self._runtime.definition(scope.family),
            pulled_at=self._resume.stamp(scope.pull_id, self._clock),
            days=[],
            is_healing=scope.is_healing,
        )

    def _finish(self, scope: _PullScope, manifest: Manifest, problem: Problem | None) -> None:
        if problem:
            manifest.days = [DayResult.failed(day, problem) for day in scope.days]
            manifest.files, manifest.parents_batch = {}, None
        if self._families[scope.family].is_provisional:
            manifest.raw_files = []  # Only complete days are kept in api_responses.
        for result in manifest.days:
            if result.problem and not result.problem.remedy:
                result.problem = result.problem.but(
                    remedy=way_out(self._families[scope.family], manifest.account_id, result.problem)
                )
        self._run.write_manifest(manifest)
        self._manifests.append(manifest)
        rows, failed = (sum(day.row_count for day in manifest.days), sum(bool(day.problem) for day in manifest.days))
        self._runtime.count("rows", rows)
        log.info(
            "Account %s, %s %s: %d rows%s",
            *(self._work.label, scope.family, str(DaySet.of(scope.days)), rows),
            f", {failed} days incomplete" if failed else "",
        )


def _days_of_each_pull(family: Family, days: list[date]) -> list[list[date]]:
    """Newest first. A provisional family has few days, and they share one reading of the account's totals."""
    if family.is_provisional:
        return [days]
    return [each.days for each in reversed(ranges(days, LONGEST_SCOPE_DAYS))]
