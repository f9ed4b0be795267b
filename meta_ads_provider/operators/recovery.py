"""The steps in which a recovery differs from the daily run."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from meta_ads_provider.airflow_compat import AirflowSkipException, Context, run_params
from meta_ads_provider.config.recovery import RecoveryRequest
from meta_ads_provider.operators.base import MetaAdsOperator
from meta_ads_provider.operators.check_token import MetaAdsCheckTokenOperator
from meta_ads_provider.operators.plan import MetaAdsPlanOperator
from meta_ads_provider.operators.verdict import MetaAdsVerdictOperator

if TYPE_CHECKING:
    from meta_ads_provider.pipeline.plan.planner import Planner

_MOST_LINES = 50


def _request(operator: MetaAdsOperator, context: Context) -> RecoveryRequest:
    return RecoveryRequest.checked(run_params(context), operator.runtime.config)


class RecoveryTokenOperator(MetaAdsCheckTokenOperator):
    def perform(self, context: Context) -> dict[str, Any]:
        if _request(self, context).is_offline:
            raise AirflowSkipException("This recovery does not call Meta")
        return super().perform(context)


class RecoveryVerdictOperator(MetaAdsVerdictOperator):
    """Records each scope's outcome in `recovery_jobs`, whatever the verdict."""

    def perform(self, context: Context) -> dict[str, Any]:
        from meta_ads_provider.pipeline.recovery.jobs import settle

        job = settle(self.runtime, self.run_folder(context))
        if not job:
            _request(self, context)  # Repeats the refusal where people look first.
        scopes = job.describe(_MOST_LINES) if job else ""
        self.log.info("%s", scopes)
        return {**super().perform(context), "scopes": scopes}


class RecoveryPlanOperator(MetaAdsPlanOperator):
    token_check = RecoveryTokenOperator
    verdict = RecoveryVerdictOperator

    def planner(self, context: Context) -> Planner:
        from meta_ads_provider.pipeline.recovery.planner import RecoveryPlanner

        return RecoveryPlanner(_request(self, context))
