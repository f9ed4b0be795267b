"""The plan step."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from meta_ads_provider.airflow_compat import Context, run_time, will_retry
from meta_ads_provider.operators.base import MetaAdsOperator
from meta_ads_provider.operators.check_token import MetaAdsCheckTokenOperator
from meta_ads_provider.operators.verdict import MetaAdsVerdictOperator

if TYPE_CHECKING:
    from meta_ads_provider.pipeline.plan.planner import Planner

_LONGEST_TITLE = 100


class MetaAdsPlanOperator(MetaAdsOperator):
    """Plans the daily run. Returns the arguments of each extract task, for `expand_kwargs`."""

    token_check: ClassVar[type[MetaAdsCheckTokenOperator]] = MetaAdsCheckTokenOperator
    verdict: ClassVar[type[MetaAdsVerdictOperator]] = MetaAdsVerdictOperator
    """What the task group runs before this plan, and at its end."""

    def planner(self, context: Context) -> Planner:
        from meta_ads_provider.pipeline.plan.daily import DailyPlanner

        return DailyPlanner()

    def perform(self, context: Context) -> list[dict[str, Any]]:
        from meta_ads_provider.pipeline.plan.planning import group_accounts, make_plan

        run = self.run_folder(context)
        with run.planning():  # Making the planner can already refuse the params.
            planner = self.planner(context)
        work = make_plan(self.runtime, run, planner, run_time(context), will_retry=will_retry(context))
        return [
            {
                "account_ids": [account.account_id for account in group],
                "title": (", ".join(a.account_id for a in group) if group[1:] else group[0].label)[:_LONGEST_TITLE],
            }
            for group in group_accounts(work, self.runtime.config.max_extract_tasks)
        ]


class MetaAdsLookbackPlanOperator(MetaAdsPlanOperator):
    """Plans the days that Meta may still restate."""

    def planner(self, context: Context) -> Planner:
        from meta_ads_provider.pipeline.plan.lookback import LookbackPlanner

        return LookbackPlanner()
