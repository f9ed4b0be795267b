"""What a usual day's reads cost as history grows. The warehouse is filled with SQL, and each step is a process."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

import psutil

from bench.meter import Usage, peak_mb_of
from bench.results import Results
from bench.stage import Stage, staged
from bench.steps import CONFIG, new_runtime
from meta_ads_provider.clock import Clock
from meta_ads_provider.days import DAY
from meta_ads_provider.runtime import Runtime
from meta_ads_provider.sandbox import DEMO_TOKEN

REPORTS = [
    *("ad_insights_daily", "campaign_insights_daily", "account_insights_daily"),
    *("adset_insights_daily", "ad_insights_age_gender", "ad_insights_country"),
]
STEPS = ("status", "page", "monitor", "plan")
"""The plan comes last, as it takes the day's changes into the ledger's summary."""
REPEATS = {"status": 5, "page": 5}
"""These take under a second, so noise would decide their growth. They change nothing, and the quickest run counts."""

# Each account rests for a week in every thirteen. The newest 28 days are not final, and each had a pull of its own.
_LEDGER = """
INSERT INTO {ds}.collection_ledger (
  account_id, family, report_date, status, is_final, pulled_at, attempted_at, failures, row_count, spend,
  control_impressions, currency, definition, batch_id, fingerprint
)
SELECT account_id, family, day, IF(rests, 'empty', 'complete'), period = 'snapshot' OR day < last_day - 28,
  pulled_at, pulled_at, 0, IF(rests, 0, 5), IF(rests OR period = 'snapshot', 0, 50), IF(rests, 0, 500), 'USD',
  definition, batch_id, batch_id
FROM (
  SELECT e.*, CAST(day AS DATE) AS day, CAST(day AS TIMESTAMP) AS pulled_at,
    CONCAT(account_id, CAST(day AS STRING)) AS batch_id,
    MOD(DATE_DIFF(last_day, CAST(day AS DATE), DAY) + CAST(account_id AS INT64), 91) < 7
      AND period != 'snapshot' AS rests
  FROM {ds}.expectations AS e CROSS JOIN UNNEST(GENERATE_DATE_ARRAY(@first_day, @last_day)) AS day
) AS days
WHERE day BETWEEN first_day AND last_day
"""
_ROWS = """
INSERT INTO {ds}.ad_insights_daily (account_id, date_start, ad_id, spend)
SELECT account_id, report_date, CONCAT(account_id, ad), 10
FROM {ds}.collection_ledger CROSS JOIN UNNEST(['1', '2', '3', '4', '5']) AS ad
WHERE family = 'ad_insights_daily' AND row_count > 0;

INSERT INTO {ds}.ads (account_id, ad_id) SELECT DISTINCT account_id, ad_id FROM {ds}.ad_insights_daily
"""
_A_DAYS_MERGES = """
UPDATE {ds}.warehouse_state SET sequence = sequence + 1 WHERE TRUE;

INSERT INTO {ds}._ledger_changes (sequence, changed_at, family, report_date, rows_added)
SELECT DISTINCT s.sequence, @now, l.family, l.report_date, 0
FROM {ds}.collection_ledger AS l CROSS JOIN {ds}.warehouse_state AS s WHERE NOT l.is_final
"""


def growth(results: Results) -> None:
    cpu = {}
    with staged(200, 1, 1) as stage:
        for days in (110, 1095):
            folder = filled(stage, days, REPORTS[:3])
            _measure(stage, folder, "first monitor")
            for step in STEPS:
                runs = [_measure(stage, folder, step) for _ in range(REPEATS.get(step, 1))]
                results.rows[f"{days:,} days: {step}"], cpu[step, days] = min(runs, key=lambda run: run[1])
    for step in STEPS:
        short, long = cpu[step, 110], cpu[step, 1095]
        what = f"Growth of the CPU of the {step}, imports aside ({short:.2f} s to {long:.2f} s)"
        results.note(what, f"{long / short:.2f}x")


def largest(results: Results) -> None:
    with staged(500, 1, 1) as stage:
        folder = _configured(stage, 1095, REPORTS)
        judged = {"a first backfill's plan": _measure(stage, folder, "backfill")}
        _measure(stage, folder, "fill")
        results.rows["Once, after an upgrade: the ledger's summary"], _ = _measure(stage, folder, "summary")
        judged |= {f"the {step}": _measure(stage, folder, step) for step in ("status", "plan")}
    for name, (usage, cpu) in judged.items():
        results.rows[name.capitalize()] = usage
        results.note(f"CPU of {name}, imports aside", f"{cpu:.1f} s")


def filled(stage: Stage, days: int, reports: list[str]) -> Path:
    """A folder with a config, and a warehouse in which all these days are complete."""
    folder = _configured(stage, days, reports)
    for step in ("plan", "fill", "summary", "rows"):
        _measure(stage, folder, step)
    return folder


def _configured(stage: Stage, days: int, reports: list[str]) -> Path:
    folder = stage.new_folder()
    (folder / CONFIG).write_text(json.dumps({"start_date": str(stage.until - DAY * (days - 1)), "reports": reports}))
    return folder


def _measure(stage: Stage, folder: Path, step: str) -> tuple[Usage, float]:
    """The whole process's usage, and the CPU of the step alone."""
    command = [sys.executable, "-m", "bench.history", step, str(folder), stage.url, stage.as_of.isoformat()]
    with stage.measure() as usage:
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    cpu, usage.peak_mb = json.loads(output)
    return usage, cpu


def _prepare(step: str, runtime: Runtime, as_of: datetime) -> Callable[[], object]:
    """Like the operators, each step imports only what it needs."""
    if step in ("plan", "backfill"):
        from meta_ads_provider.pipeline.plan.backfill import BackfillPlanner
        from meta_ads_provider.pipeline.plan.daily import DailyPlanner
        from meta_ads_provider.pipeline.plan.planning import make_plan
        from meta_ads_provider.staging.run_folder import RunFolder

        run = RunFolder(runtime.staging, "bench", runtime.clock.now().isoformat())
        return lambda: make_plan(runtime, run, DailyPlanner() if step == "plan" else BackfillPlanner(), as_of)
    if step == "status":
        from meta_ads_provider.ledger.read_coverage import read_coverage

        def status() -> object:
            coverage = read_coverage(runtime)
            assert coverage.complete, coverage.headline
            return coverage.headline, json.dumps(coverage.as_json(14))

        return status
    if step == "page":
        from meta_ads_provider.health.overview import read_activity, read_grid

        return lambda: json.dumps([read_grid(runtime), read_activity(runtime)], default=str)
    if step.endswith("monitor"):
        from meta_ads_provider.health.monitor import CHECKS, run_checks

        def monitor() -> None:
            assert run_checks(runtime).examined.keys() >= CHECKS.keys(), "a check could not run"

        return monitor
    return lambda: _fill(step, runtime, as_of)


def _fill(step: str, runtime: Runtime, as_of: datetime) -> None:
    from meta_ads_provider.ledger.queries import Ledger
    from meta_ads_provider.warehouse.base import Statement

    with runtime.warehouse() as warehouse:
        if step == "summary":
            Ledger(warehouse).summarise(as_of)
        script = {"fill": _LEDGER, "rows": _ROWS, "summary": _A_DAYS_MERGES}[step]
        statement = Statement(script.format(ds=warehouse.qualified(warehouse.dataset)), {"now": runtime.clock.now()})
        # Day after day, as runs would have written it.
        first = runtime.config.start_date
        assert first
        for age in range(0, (as_of.date() - first).days, 30) if step == "fill" else [0]:
            warehouse.write(statement.bind(first_day=first + DAY * age, last_day=first + DAY * (age + 29)))


def main(step: str, folder: str, url: str, as_of: str) -> None:
    import meta_ads_provider.warehouse.duckdb  # noqa: F401  Every step imports it on its first session.

    work = _prepare(step, new_runtime(Path(folder), url, DEMO_TOKEN, Clock()), datetime.fromisoformat(as_of))
    before = time.process_time()
    work()
    print(json.dumps([time.process_time() - before, peak_mb_of(psutil.Process())]))


if __name__ == "__main__":
    main(*sys.argv[1:])
