"""A backfill is a chain of runs, each of which takes one slice and triggers the next."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from meta_ads_provider.airflow_compat import AirflowSkipException, Context, task_states
from meta_ads_provider.errors import ConfigError, Kind, PermanentError
from meta_ads_provider.operators.base import MetaAdsOperator
from meta_ads_provider.operators.plan import MetaAdsPlanOperator
from meta_ads_provider.operators.verdict import MetaAdsVerdictOperator

if TYPE_CHECKING:
    from meta_ads_provider.pipeline.plan.planner import Planner

NEXT_SLICE_TASK = "next_slice"


class BackfillProgressOperator(MetaAdsOperator):
    """Returns the next run's conf, or skips when this slice is the last."""

    def perform(self, context: Context) -> dict[str, Any]:
        from meta_ads_provider.pipeline.plan.backfill import goes_on, read_progress

        run = self.run_folder(context)
        progress = read_progress(run)
        if not goes_on(run):
            raise AirflowSkipException(
                f"Every day of this slice failed, so the backfill stops with {progress.left} days untried"
                if progress.left
                else "This was the last slice"
            )
        self.log.info("%d days are left, in %d slice(s)", progress.left, progress.slices_left)
        return {"after": run.run_id, "left": progress.left, "slices_left": progress.slices_left}


class BackfillVerdictOperator(MetaAdsVerdictOperator):
    """Also fails if days are left and no next slice was started."""

    def perform(self, context: Context) -> dict[str, Any]:
        from meta_ads_provider.pipeline.plan.backfill import read_progress

        progress = read_progress(self.run_folder(context))
        counts = super().perform(context)
        if progress.left and task_states(context, [NEXT_SLICE_TASK]).get(NEXT_SLICE_TASK) != "success":
            raise PermanentError(
                f"{progress.left} days are left, but no next slice was started; trigger the backfill again"
            )
        return {**counts, "left": progress.left}


class BackfillPlanOperator(MetaAdsPlanOperator):
    verdict = BackfillVerdictOperator

    def planner(self, context: Context) -> Planner:
        from meta_ads_provider.pipeline.plan.backfill import BackfillPlanner, continued_backfill
        from meta_ads_provider.staging.run_folder import RunFolder

        conf = context["dag_run"].conf or {}
        if not conf:
            return BackfillPlanner()
        if "slices_left" not in conf:
            raise ConfigError(
                "The backfill takes no params: it fills in every day since the config's start_date. "
                "For chosen accounts and days, use the recovery",
                kind=Kind.PARAMS,
            )
        previous = RunFolder(self.runtime.staging, self.dag_id, str(conf.get("after")), self.collection)
        return BackfillPlanner(continued_backfill(previous, context["run_id"]))
