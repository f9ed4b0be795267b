"""The monitor's tasks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from meta_ads_provider.airflow_compat import AirflowFailException, Context
from meta_ads_provider.notifications.callbacks import Alerts, masked, problem_left
from meta_ads_provider.operators.base import MetaAdsOperator
from meta_ads_provider.problems import Problem

if TYPE_CHECKING:
    from meta_ads_provider.alerts.findings import Outcome

_OUTCOME_KEY = "outcome"


class _MonitorOperator(MetaAdsOperator):
    def __init__(self, *, alerts: Alerts, **kwargs: Any) -> None:
        super().__init__(config=alerts.config, **kwargs)
        self.alerts = alerts

    def hand_over(self, context: Context, outcome: Outcome) -> None:
        """Through XCom, since staging may be what is down."""
        outcome = outcome.masked(masked)
        for finding in outcome.findings:
            (self.log.error if finding.severity == "error" else self.log.warning)("%s", finding.message)
        context["ti"].xcom_push(_OUTCOME_KEY, outcome.model_dump(mode="json"))
        if outcome.errors:
            raise AirflowFailException("\n".join(finding.title for finding in outcome.errors))


class DoctorOperator(_MonitorOperator):
    """`meta-ads doctor`, with its lines in the log."""

    def perform(self, context: Context) -> None:
        from meta_ads_provider.alerts.wording import one_line
        from meta_ads_provider.health.doctor import check_destinations, diagnose
        from meta_ads_provider.health.monitor import doctors_outcome
        from meta_ads_provider.notifications.destinations import describe_connection

        checks = diagnose(self.runtime)
        checks += check_destinations(self.runtime.config, describe_connection, len(self.alerts.notifiers))
        for check in checks:
            write = {"failed": self.log.error, "warning": self.log.warning}.get(check.outcome, self.log.info)
            write("%s: %s: %s", check.outcome, f"{check.name} {check.subject}".strip(), one_line(check.message, 1000))
        self.hand_over(context, doctors_outcome(checks))
        if failed := [check for check in checks if check.outcome == "failed"]:
            raise AirflowFailException(f"{failed[0].name} {failed[0].subject}: {failed[0].message}")


class ChecksOperator(_MonitorOperator):
    def perform(self, context: Context) -> None:
        from meta_ads_provider.health.monitor import run_checks

        self.hand_over(context, run_checks(self.runtime))


class MonitorVerdictOperator(_MonitorOperator):
    """Sends the alerts. Fails on an error, on a task that left no outcome, and on a failed delivery."""

    def perform(self, context: Context) -> dict[str, list[str]]:
        from meta_ads_provider.alerts.findings import Outcome
        from meta_ads_provider.health.monitor import combine
        from meta_ads_provider.health.runs import RunEnd, StepFailure, plain_outcome

        outcomes, failures = [], []
        for step in ("checks", "doctor"):
            if left := context["ti"].xcom_pull(task_ids=step, key=_OUTCOME_KEY):
                outcomes.append(Outcome.model_validate(left))
            else:
                lost = Problem(message="the task ended without a result")
                failures.append(StepFailure(step, problem_left(context, step) or lost))
        if failures:
            # Both tasks raise the causes under `setup`, so neither alone can clear them.
            for outcome in outcomes:
                outcome.examined = {k: v for k, v in outcome.examined.items() if not k.startswith("setup/")}
        outcome = combine(*outcomes, plain_outcome(RunEnd(self.dag_id, failures=failures)))
        undelivered = self.alerts.announce(context, outcome, in_task=True)
        messages = [f"{finding.severity}: {finding.message}" for finding in outcome.findings]
        if outcome.errors or undelivered:
            lines = [f"{name} did not take its alerts; see this task's log" for name in undelivered]
            raise AirflowFailException("\n".join([*messages, *lines]))
        return {"warnings": messages}
