"""The plan and the verdict of the today DAG. Its other tasks are those of every run."""

from typing import Any

from meta_ads_provider.airflow_compat import AirflowFailException, Context, will_retry
from meta_ads_provider.errors import MetaAdsError
from meta_ads_provider.notifications.callbacks import Alerts, masked, masked_problem, problem_left
from meta_ads_provider.operators.base import MetaAdsOperator

_ACCOUNTS_IN_A_TASK = 25
"""An account takes two calls, which is far less than the start of a task."""


class TodayPlanOperator(MetaAdsOperator):
    """Returns the arguments of each extract task, for `expand_kwargs`."""

    def perform(self, context: Context) -> list[dict[str, Any]]:
        from meta_ads_provider.pipeline.plan.planning import group_accounts, make_plan
        from meta_ads_provider.pipeline.plan.today import TodayPlanner

        runtime, run = self.runtime, self.run_folder(context)
        # It plans for the present moment, however old the DAG run is.
        work = make_plan(runtime, run, TodayPlanner(), runtime.clock.now(), will_retry=will_retry(context))
        tasks = min(len(work) // _ACCOUNTS_IN_A_TASK + 1, runtime.config.max_extract_tasks)
        groups = [[account.account_id for account in group] for group in group_accounts(work, tasks)]
        return [{"account_ids": ids, "title": f"{ids[0]} to {ids[-1]}" if ids[1:] else ids[0]} for ids in groups]


class TodayVerdictOperator(MetaAdsOperator):
    """Fails unless every planned day was loaded, and raises or ends the DAG's alert."""

    def __init__(self, *, alerts: Alerts, **kwargs: Any) -> None:
        super().__init__(config=alerts.config, **kwargs)
        self.alerts = alerts

    def perform(self, context: Context) -> dict[str, Any]:
        from meta_ads_provider.health.runs import RunEnd, StepFailure, plain_outcome
        from meta_ads_provider.health.today import today_outcome
        from meta_ads_provider.pipeline.verdict import today_result

        try:
            result = today_result(self.run_folder(context))
        except MetaAdsError as error:
            failures = [StepFailure(step, left) for step in ("plan", "load") if (left := problem_left(context, step))]
            failures.append(StepFailure(self.task_id, masked_problem(error)))
            self.alerts.announce(context, plain_outcome(RunEnd(self.dag_id, failures=failures)), in_task=True)
            raise AirflowFailException(f"{failures[0].step}: {failures[0].problem}") from None
        outcome = today_outcome(self.dag_id, result).masked(masked)
        self.alerts.announce(context, outcome, in_task=True)
        summary = "\n".join(result.summary)
        if result.lines:
            raise AirflowFailException(masked("\n".join(["These figures were not refreshed:", *result.lines, summary])))
        self.log.info("%s", summary)
        return {**result.counts, "summary": summary}
