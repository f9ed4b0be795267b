"""The workloads."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from bench import bigquery_cost, commands, history, provider, quota
from bench.meter import Usage
from bench.peers import PEERS, run_peer
from bench.results import Results
from bench.stage import Stage, staged

BULK_ADS, BULK_DAYS = 10_000, 28
LATENCY = {"latency": 0.1, "report_seconds": 3.0}
ONE_PROCESS, SCHEDULED = "DAG run in one process", "DAG run under a scheduler"
PAGES: dict[str, list[dict[str, object]]] = {
    "usual pages": [],
    "an unasked key in every row": [{"kind": "set_key", "level": "ad", "key": "novel", "value": "7"}],
}


@dataclass(frozen=True)
class Options:
    peers: Mapping[str, Path]
    """The environment of each peer to run. The others' last figures are used."""
    cap_seconds: float


def bulk(results: Results, options: Options) -> None:
    with staged(1, BULK_ADS, BULK_DAYS) as stage:
        steps, parsing = provider.step_by_step(stage)
        results.rows |= {f"`{step}` alone": usage for step, usage in steps.items()}
        results.rows[ONE_PROCESS] = provider.in_one_process(stage)
        _schedule(results, stage)
        peers = _run_peers(results, stage, options)
    results.note("CPU of `json.loads` on the same pages", f"{parsing:.1f} s")
    results.note("CPU of `extract` against that", f"{steps['extract'].cpu / parsing:.2f}x")
    if (hook := peers.get("hook")) and not hook.capped:
        for run in (ONE_PROCESS, SCHEDULED):
            results.note(f"CPU of the {run}, against the hook's", f"{results.rows[run].cpu / hook.cpu:.0%}")


def fixed(results: Results, _: Options) -> None:
    """Airflow's own part is the cost of a DAG of the same shape whose tasks do nothing."""
    sources = provider.DAG_SOURCE, provider.EMPTY_DAG_SOURCE
    with staged(1, 10, BULK_DAYS) as stage:
        runs = {
            ONE_PROCESS: [provider.in_one_process(stage, source) for source in sources],
            SCHEDULED: [provider.under_a_scheduler(stage, source).run for source in sources],
        }
    for name, (ours, empty) in runs.items():
        results.rows |= {f"{name}, with 10 ads": ours, f"{name}, with empty tasks": empty}
        results.note(f"Fixed CPU of a {name}", f"{ours.cpu:.1f} s")
        results.note("Of that, Airflow's own", f"{empty.cpu:.1f} s, {empty.cpu / ours.cpu:.0%}")


def extraction(results: Results, _: Options) -> None:
    with staged(1, BULK_ADS, BULK_DAYS) as stage:
        for pages, faults in PAGES.items():
            stage.set_faults(faults)
            results.rows[f"`extract` alone, {pages}"], parsing = provider.extraction(stage, expects_drift=bool(faults))
            ratio = results.rows[f"`extract` alone, {pages}"].cpu / parsing
            results.note(f"CPU against `json.loads`, {pages}", f"{ratio:.2f}x of {parsing:.1f} s")


def agency(results: Results, options: Options) -> None:
    with staged(50, 100, 7, **LATENCY) as stage:
        scheduled = _schedule(results, stage)
        peers = _run_peers(results, stage, options)
    if (hook := peers.get("hook")) and not hook.capped:
        results.note("Speed against the hook", f"{hook.wall / scheduled.run.wall:.2f}x")
        results.note(
            "The same, with Airflow's start-up", f"{hook.wall / (scheduled.run.wall + scheduled.start_up.wall):.2f}x"
        )


def scale(results: Results, _: Options) -> None:
    runs = []
    for ads in (BULK_ADS, 10 * BULK_ADS):
        with staged(1, ads, BULK_DAYS) as stage:
            steps, _parsing = provider.step_by_step(stage)
            runs.append(provider.in_one_process(stage))
        results.rows |= {f"{ads:,} ads: `{step}` alone": usage for step, usage in steps.items()}
        results.rows[f"{ads:,} ads: {ONE_PROCESS}"] = runs[-1]
    small, large = runs
    results.note("Growth of the run's wall time", f"{large.wall / small.wall:.2f}x")
    results.note("Growth of the run's CPU", f"{large.cpu / small.cpu:.2f}x")
    results.note("Growth of the run's peak memory", f"{large.peak_mb / small.peak_mb:.2f}x")
    results.note("Peak memory of the larger `extract`", f"{steps['extract'].peak_mb:.0f} MB")


def calls(results: Results, _: Options) -> None:
    first, daily = quota.first_load_then_daily(200)
    results.note("Calls of a daily run, 200 ads", str(daily.active))
    results.note("Calls of a daily run, dormant account", str(daily.dormant))
    for ads, load in ((200, first), (BULK_ADS, quota.first_load_then_daily(BULK_ADS)[0])):
        results.note(f"First load of {ads:,} ads", f"{load.active} calls, {load.minutes:.0f} min of waiting")
        results.note("Of those, blocked", str(load.blocked))


def usual_day(results: Results, _: Options) -> None:
    for unused in (1614, 16_140):
        week = quota.week_of_the_recorded_account(unused)
        account = f"337 ads and {unused:,} unused creatives"
        results.note(f"Calls of a usual day, {account}", str(sorted(week)[-2]))
        results.note("Calls of the week's day with the full listing", str(max(week)))


def many(results: Results, _: Options) -> None:
    with staged(500, 100, 7, **LATENCY) as stage:
        _schedule(results, stage)


def _schedule(results: Results, stage: Stage) -> provider.ScheduledRun:
    scheduled = provider.under_a_scheduler(stage)
    results.rows |= {SCHEDULED: scheduled.run, "Starting Airflow's services before that": scheduled.start_up}
    for task in ("plan", "extract", "load_raw", "merge"):
        seconds = scheduled.task_seconds[task]
        results.note(f"`{task}`", f"{seconds:.1f} s, {seconds / scheduled.run.wall:.1%} of the run")
    return scheduled


def _run_peers(results: Results, stage: Stage, options: Options) -> dict[str, Usage]:
    for name, venv in options.peers.items():
        results.keep(name, run_peer(stage, name, venv, options.cap_seconds))
    peers = {name: usage for name in PEERS if (usage := results.kept(name))}
    for name, usage in peers.items():
        results.rows[PEERS[name] + ("" if name in options.peers else ", from an earlier run")] = usage
    return peers


WORKLOADS: dict[str, Callable[[Results, Options], None]] = {
    "bulk": bulk,
    "fixed": fixed,
    "extraction": extraction,
    "agency": agency,
    "scale": scale,
    "quota": calls,
    "usual_day": usual_day,
    "many": many,
    "history": lambda results, _: history.growth(results),
    "years": lambda results, _: history.largest(results),
    "compare": lambda results, _: commands.compare(results),
    "purge": lambda results, _: commands.purge(results),
    "statements": bigquery_cost.statements,
    "cost": bigquery_cost.cost,
}
