"""Sending each kind of request that a run would, once and on the smallest scope. Nothing is stored."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from meta_ads_provider.config import MetaAdsConfig
from meta_ads_provider.days import DAY, DayRange, local_day
from meta_ads_provider.errors import (
    BadRequestError,
    CircuitOpenError,
    JobFailedError,
    MetaAdsError,
    MustWait,
    OverloadError,
    ThrottledError,
    TokenError,
    TooMuchDataError,
)
from meta_ads_provider.families.activities import ActivityLog
from meta_ads_provider.families.control import CONTROL
from meta_ads_provider.families.entities import CAMPAIGNS, HIERARCHY
from meta_ads_provider.families.entity import Entity
from meta_ads_provider.families.family import Family
from meta_ads_provider.families.reports import Report
from meta_ads_provider.graph.accounts import Account
from meta_ads_provider.graph.batch import read_by_id
from meta_ads_provider.graph.client import GraphClient
from meta_ads_provider.graph.jobs import JobOverdueError, require_finished, submit_job
from meta_ads_provider.graph.paging import Page, parse_page
from meta_ads_provider.pipeline.extract.checks.totals import fingerprint_report
from meta_ads_provider.pipeline.extract.pulls.creatives_in_use import InUseSource, objects_inside
from meta_ads_provider.pipeline.extract.pulls.events import ActivitySource
from meta_ads_provider.pipeline.extract.reading.sources import EntitySource, ReportSource
from meta_ads_provider.pipeline.extract.rows.entities import EntityRows
from meta_ads_provider.problems import Problem

_JOB_SECONDS = 30
_OBJECTS_TO_COMPARE = 10
_TRY_LATER = "try again later"
_OUR_FAULT = "try another api_version, and report it to this provider's maintainers"
_OF_THE_WHOLE_ACCOUNT = (MustWait, ThrottledError, TokenError, CircuitOpenError)

CheckOutcome = Literal["ok", "warning", "failed", "skipped"]
_Step = tuple[str, Callable[[], str | None], str]
"""A request's name, a function that sends it and may return a warning, and the fix if Meta refuses it."""


@dataclass(frozen=True)
class Rehearsed:
    request: str
    outcome: CheckOutcome
    """A warning is a fault that a run gets around, or one that could not be judged."""
    note: str = ""


class Rehearsal:
    """The requests that are tried on one account."""

    def __init__(self, client: GraphClient, config: MetaAdsConfig, account: Account) -> None:
        self._client, self._config, self._account = client, config, account
        self._yesterday = local_day(client.clock.now(), account.timezone_name) - DAY
        self._days = DayRange(self._yesterday, self._yesterday)
        self._first_ids: dict[str, str] = {}
        self._fingerprint_body = b""
        self._has_delivered = False

    def run(self, families: Sequence[Family], *, with_job: bool) -> Iterator[Rehearsed]:
        steps: list[_Step] = []
        reports = [family for family in families if isinstance(family, Report)]
        if reports:
            steps += [("control totals", self._control_totals, _OUR_FAULT), ("fingerprint", self._fingerprint, "")]
        for family in families:
            steps += STEPS[type(family)](self, family)
        if reports and with_job:
            # Meta allows only ten jobs a day for a breakdown that needs an opt-in.
            report = next((report for report in reports if not report.opt_in), CONTROL)
            steps.append(("report job", partial(self._job, report), "mend the report first, if it failed above"))
        for number, (request, send, fix) in enumerate(steps):
            try:
                warning = send()
            except _NothingToRead:
                yield Rehearsed(request, "skipped", "its listing gave no object to read")
            except (MustWait, ThrottledError) as error:
                untried = ", ".join(step[0] for step in steps[number:])
                yield Rehearsed(untried, "warning", f"not tried, as {error}; a run would wait, so {_TRY_LATER}")
                return
            except MetaAdsError as error:
                yield Rehearsed(request, "failed", _explain(error, fix))
                if isinstance(error, TokenError | CircuitOpenError):
                    return
            else:
                yield Rehearsed(request, "warning" if warning else "ok", warning or "")

    def _entity_steps(self, entity: Entity) -> list[_Step]:
        # The account's own fields were read when it was found.
        steps = [(entity.name, self._listing)] if entity.edge else []
        if entity in HIERARCHY or entity.used_by:
            steps.append((f"{entity.name} by id", self._by_id))
        if entity.used_by:
            steps.append((f"{entity.name} in use", self._in_use))
        return [(request, partial(send, entity), _OUR_FAULT) for request, send in steps]

    def _report_steps(self, report: Report) -> list[_Step]:
        fix = "correct its fields and breakdowns in the config, or take it out of `reports`"
        return [(report.name, partial(self._report, report), fix)]

    def _activity_steps(self, log: ActivityLog) -> list[_Step]:
        return [(log.name, self._activities, f"take {log.name} out of `entities`")]

    def _activities(self) -> None:
        source = ActivitySource(self._client, self._account, page_size=1)
        self._page(source.path, source.params(self._days))

    def _listing(self, entity: Entity) -> str | None:
        rows = EntityRows(entity, self._account, self._client.clock.now(), self._yesterday)
        source = EntitySource(self._client, rows)
        params = source.params(self._days)
        try:
            page = self._page(source.path, params)
        except _OF_THE_WHOLE_ACCOUNT:
            raise
        except MetaAdsError as error:
            if entity.names_actions and entity.names_actions.encode() not in self._fingerprint_body:
                return f"{error.message}; a run asks for these only when the account's figures name one"
            if not self._is_one_objects_fault(entity, source.path, params):
                raise
            return f"an object cannot be read whole ({error.message}); a run loads the others"
        if page.rows:
            self._first_ids[entity.name] = str(page.rows[0].get("id"))
        return None

    def _is_one_objects_fault(self, entity: Entity, path: str, params: Mapping[str, Any]) -> bool:
        """One broken object fails its page just as a wrong field does, but a wrong field fails every object."""
        ids = [str(row.get("id")) for row in self._page(path, {**params, "fields": "id"}, _OBJECTS_TO_COMPARE).rows]
        batches = read_by_id(self._client, ids, entity.fields)
        refused = [isinstance(answer, MetaAdsError) for answers in batches for answer in answers.values()]
        return refused == [True] or (any(refused) and not all(refused))

    def _by_id(self, entity: Entity) -> None:
        if entity.name not in self._first_ids:
            raise _NothingToRead
        for answers in read_by_id(self._client, [self._first_ids[entity.name]], entity.fields):
            for answer in answers.values():
                if isinstance(answer, MetaAdsError):
                    raise answer

    def _in_use(self, entity: Entity) -> str | None:
        if entity.name not in self._first_ids:
            raise _NothingToRead
        source = InUseSource(self._client, EntityRows(entity, self._account, self._client.clock.now(), self._yesterday))
        instead = f"runs lose no data, but list all {entity.name} every day"
        try:
            users = self._page(source.path, source.params(self._days)).rows
        except _OF_THE_WHOLE_ACCOUNT:
            raise
        except MetaAdsError as error:
            return f"{error.message}; {instead}"
        return f"Meta gave none of their fields; {instead}" if users and not objects_inside(entity, users) else None

    def _control_totals(self) -> None:
        self._has_delivered = any(str(row.get("impressions", 0)) != "0" for row in self._insights(CONTROL).rows)

    def _fingerprint(self) -> str | None:
        try:
            self._fingerprint_body = self._insights(fingerprint_report(self._config)).body
        except _OF_THE_WHOLE_ACCOUNT:
            raise
        except MetaAdsError as error:
            return f"{error.message}; runs lose no data, but the lookback pulls every day again"
        return None

    def _report(self, report: Report) -> str | None:
        try:
            page = self._insights(report)
        except (TooMuchDataError, OverloadError) as error:
            return f"{error.message}; a run asks for it as a job, or in parts"
        if report.opt_in and self._has_delivered and not page.rows and not report.sparse:
            return f"no rows, though the account delivered; opt in to Meta's {report.opt_in!r} feature in Ads Manager"
        return None

    def _job(self, report: Report) -> str | None:
        try:
            # Jobs fail now and then, and a run submits such a job again.
            with suppress(JobFailedError):
                return self._one_job(report)
            return self._one_job(report)
        except JobOverdueError as error:
            return f"{error.message}, so its results were not read; a run waits for `job_deadline_seconds`"
        except TooMuchDataError as error:
            return f"{error.message}; a run asks for it in parts"

    def _one_job(self, report: Report) -> str | None:
        job = submit_job(self._client, *self._request_of(report))
        while True:
            self._client.clock.sleep(self._client.clock.seconds_until(job.poll_at))
            try:
                require_finished(self._client, job, _JOB_SECONDS)
            except MustWait as wait:
                if wait.until > job.poll_at:  # It is the quota that we would wait for, not the job.
                    raise
            else:
                self._page(f"{job.id}/insights", {})
                return None

    def _insights(self, report: Report) -> Page[Any]:
        return self._page(*self._request_of(report))

    def _request_of(self, report: Report) -> tuple[str, dict[str, Any]]:
        """Yesterday, in one campaign. Only the whole account can show that an opt-in is missing."""
        campaign = self._first_ids.get(CAMPAIGNS.name) if report.parents and not report.opt_in else None
        source = ReportSource(self._client, report, self._account)
        return source.path, source.params(self._days, (campaign,) if campaign else ())

    def _page(self, path: str, params: Mapping[str, Any], limit: int = 1) -> Page[Any]:
        return self._client.call("GET", path, {**params, "limit": limit}, parse_page)


STEPS: dict[type[Family], Callable[[Rehearsal, Any], list[_Step]]] = {
    Entity: Rehearsal._entity_steps,
    Report: Rehearsal._report_steps,
    ActivityLog: Rehearsal._activity_steps,
}
"""The requests of each kind of family."""


class _NothingToRead(Exception):
    """The listing gave no object, so there is no id to read."""


def _explain(error: MetaAdsError, fix: str) -> str:
    problem = Problem.of(error)
    if isinstance(error, BadRequestError):
        return str(problem.but(remedy=fix))
    return str(problem.but(remedy=problem.remedy or (_TRY_LATER if problem.is_transient else fix)))
