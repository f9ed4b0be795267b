"""How the end of a run raises and resolves alerts.

Every alert goes through `Alerts.announce`, from one of four places. Each meets a case that those before it cannot:

1. The task that ends the run, before Airflow sets its state. Only a task has the time to read the ledger and to mirror
   alerts. The verdicts of the monitor and the today DAG bring their own findings; the others call `task_ended`.
2. That task's callback, if the task was killed or timed out first. The purge's tasks always leave their end to it.
3. The DAG's callback, if the task's worker was lost and ran no callback, or the whole run timed out.
4. An extract task's retry callback, for an outage, which cannot wait until the retries are spent and the run ends.

Airflow gives callbacks 20 seconds, so they never open the warehouse. They import their work when they run, which keeps
the parsing of DAGs light.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from meta_ads_provider.airflow_compat import (
    AirflowFailException,
    AirflowSkipException,
    AirflowTaskTimeout,
    BaseNotifier,
    BaseOperator,
    Context,
    callback_list,
    redact,
    run_url,
    task_states,
    will_retry,
)
from meta_ads_provider.config import MetaAdsConfig
from meta_ads_provider.errors import ConfigError, PermanentError
from meta_ads_provider.problems import Problem

if TYPE_CHECKING:
    from meta_ads_provider.alerts.findings import Outcome
    from meta_ads_provider.health.runs import RunEnd, StepFailure
    from meta_ads_provider.runtime import Runtime

log = logging.getLogger(__name__)

FAILURE_KEY = "failure"
"""The XCom in which a task leaves its error for the alert."""
_KILLED = Problem(message="the task was killed or lost before it could say why", remedy="check the worker's memory")
_LONGEST_MESSAGE = 3000
_MOST_CAUSES = 100

Notifiers = Sequence[BaseNotifier] | BaseNotifier


class AnnouncesItsEnd:
    """An operator that, once it is watched, calls `Alerts.task_ended`."""

    alerts: Alerts | None = None


class Alerts:
    def __init__(self, config: MetaAdsConfig, notifiers: Notifiers = ()) -> None:
        self.config = config
        self.notifiers: list[Any] = list(notifiers) if isinstance(notifiers, list | tuple) else [notifiers]
        for notifier in self.notifiers:
            if not isinstance(notifier, BaseNotifier):
                raise ConfigError(
                    f"notifiers: {notifier!r:.60} is not a BaseNotifier; connection ids go in `alert_connections`"
                )
        self._watched: list[BaseOperator] = []
        self._collects = False
        self._failed_here: set[str] = set()
        """Under `dags test`, the DAG's callback runs in the process of the tasks' callbacks."""
        self._announced_here: set[str] = set()
        """The runs whose end a task has announced. Its callbacks run in its process, and have nothing left to do."""

    def watch_collection(self, verdict: BaseOperator) -> None:
        self._collects = True
        self.watch_failures(verdict)

    def watch_chain(self, tasks: Sequence[Any]) -> None:
        """The run is green when the last task succeeds, or when the first finds nothing to do."""
        self.watch_failures(*tasks)
        tasks[0].on_skipped_callback = [*tasks[0].on_skipped_callback, self.run_passed]
        tasks[-1].on_success_callback = [*tasks[-1].on_success_callback, self.run_passed]

    def watch_failures(self, *tasks: BaseOperator) -> None:
        for task in tasks:
            if isinstance(task, AnnouncesItsEnd):
                task.alerts = self
            task.on_failure_callback = [*task.on_failure_callback, self.task_failed]
        self._watched += tasks
        dag = tasks[0].dag
        dag.on_failure_callback = [*callback_list(dag.on_failure_callback), self.dag_failed]
        dag.has_on_failure_callback = True

    def task_failed(self, context: Context) -> None:
        self._failed_here.add(context["run_id"])
        task, error = context["task"], context.get("exception")
        if context["run_id"] not in self._announced_here:
            self._run_ended(context, task, self._problem_of(context, task, error), in_task=False)

    def dag_failed(self, context: Context) -> None:
        """For a task that could run no callback of its own. Airflow calls it in the DAG processor."""
        if context["run_id"] in self._failed_here:
            return
        ids = [task.task_id for task in self._watched]
        states = task_states(context, ids)
        if failed := [task for task in self._watched if states.get(task.task_id) == "failed"]:
            if not problem_left(context, failed[0].task_id):
                self._run_ended(context, failed[0], _KILLED, in_task=False)
        elif context.get("reason") == "timed_out" and states.get(ids[-1]) != "success":
            stopped = Problem(message="the run was stopped by its dagrun_timeout")
            self._run_ended(context, self._watched[-1], stopped, in_task=False)

    def extract_failed(self, context: Context) -> None:
        from meta_ads_provider.alerts.findings import Outcome
        from meta_ads_provider.health.checks.circuits import outage_outcome

        self.announce(context, Outcome(), outage_outcome, in_task=False)

    def run_passed(self, context: Context) -> None:
        if context["run_id"] not in self._announced_here:
            self._run_ended(context, context["task"], None, in_task=False)

    def params_accepted(self, context: Context) -> None:
        """Ends the warning about refused params, for a run that proves nothing else, such as a purge's preview."""
        from meta_ads_provider.alerts.findings import Outcome
        from meta_ads_provider.health.runs import RunEnd

        self.announce(context, Outcome(examined={RunEnd(context["task"].dag_id).refusal: []}), in_task=False)

    def task_ended(self, context: Context, task: BaseOperator, error: BaseException | None) -> None:
        """Called by a watched task itself, once it knows how it ends."""
        is_skipped = isinstance(error, AirflowSkipException)
        if error and not is_skipped:
            if not isinstance(error, AirflowFailException | PermanentError) and will_retry(context):
                return
            self._run_ended(context, task, self._problem_of(context, task, error), in_task=True)
        elif task.task_id == self._watched[0 if is_skipped else -1].task_id:
            self._run_ended(context, task, None, in_task=True)

    def announce(
        self, context: Context, outcome: Outcome, refine: Callable[[Runtime], Outcome] | None = None, *, in_task: bool
    ) -> list[str]:
        """Returns the destinations that failed. `refine` gives a better outcome, if staging can be had."""
        from meta_ads_provider.alerts.sender import CALLBACK_TIMEOUT_SECONDS, Sender
        from meta_ads_provider.background import in_background
        from meta_ads_provider.hooks.runtime import airflow_runtime
        from meta_ads_provider.notifications.destinations import client_destinations, destinations

        ours = destinations(self.config.alert_connections, self.notifiers, context)
        sender = Sender({**ours, **client_destinations(self.config)}, run_url(context))
        if not in_task:
            sender.timeout_seconds = CALLBACK_TIMEOUT_SECONDS
        runtime = None
        try:
            runtime = airflow_runtime(self.config)
            outcome = in_background(partial(refine, runtime)).result(sender.timeout_seconds) if refine else outcome
        except Exception:  # A plainer alert is better than none.
            log.exception("The run's records cannot be read")
        if not runtime:
            sender.announce_unrecorded(outcome)
        elif in_task:
            sender.announce(runtime, outcome)
        elif outcome.findings or outcome.examined:
            sender.announce_briefly(runtime, outcome)
        if in_task:
            self._announced_here.add(context["run_id"])
        return sender.failed

    def _problem_of(self, context: Context, task: Any, error: object) -> Problem:
        return problem_left(context, task.task_id) or (
            masked_problem(error) if isinstance(error, Exception | AirflowTaskTimeout) else _KILLED
        )

    def _run_ended(self, context: Context, task: Any, problem: Problem | None, *, in_task: bool) -> None:
        from meta_ads_provider.health.runs import RunEnd, StepFailure, collection_outcome, plain_outcome
        from meta_ads_provider.staging.run_folder import RunFolder

        own = [StepFailure("verdict" if self._collects else task.task_id, problem)] if problem else []
        if not self._collects:
            self.announce(context, plain_outcome(RunEnd(task.dag_id, failures=own)), in_task=in_task)
            return
        end = self._read_end(context, task, own)

        def refine(runtime: Runtime) -> Outcome:
            run = RunFolder(runtime.staging, task.dag_id, context["run_id"], task.collection)
            return collection_outcome(runtime, run, end)

        self.announce(context, plain_outcome(end), refine, in_task=in_task)

    def _read_end(self, context: Context, verdict: Any, own: list[StepFailure]) -> RunEnd:
        from meta_ads_provider.health.runs import RunEnd, StepFailure

        prefix = verdict.task_id.removesuffix("verdict")
        tokens: dict[str, Problem | None] = {}
        for index, conn_id in enumerate(self.config.connections):
            if context["ti"].xcom_pull(task_ids=f"{prefix}check_token", key="return_value", map_indexes=index):
                tokens[conn_id] = None
            elif left := problem_left(context, f"{prefix}check_token", index):
                tokens[conn_id] = left
        steps = ("plan", "load_raw", "merge") if own else ()
        failures = [StepFailure(step, left) for step in steps if (left := problem_left(context, prefix + step))]
        return RunEnd(verdict.dag_id, verdict.collection, [*failures, *own], tokens)


def masked(text: object) -> str:
    """Errors of other libraries may quote a secret, and Airflow masks only its logs."""
    return str(redact(str(text)))


def masked_problem(error: BaseException) -> Problem:
    """Fit for an XCom: without secrets, and of a bounded size."""
    return _masked(Problem.of(error))


def _masked(problem: Problem) -> Problem:
    texts = {name: getattr(problem, name) for name in ("message", "remedy", "meta_words")}
    return problem.but(
        **{name: masked(text)[:_LONGEST_MESSAGE] for name, text in texts.items() if text},
        causes=tuple(map(_masked, problem.causes[:_MOST_CAUSES])),
    )


def problem_left(context: Context, task_id: str, map_index: int = -1) -> Problem | None:
    left = context["ti"].xcom_pull(task_ids=task_id, key=FAILURE_KEY, map_indexes=map_index)
    return Problem.model_validate(left) if left else None
