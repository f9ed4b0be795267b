"""Running every check, whatever becomes of the others."""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime

from meta_ads_provider.alerts.causes import CIRCUIT, UNREADABLE
from meta_ads_provider.alerts.details import Detail
from meta_ads_provider.alerts.findings import (
    CLEARED_BY_A_RUN_ONLY,
    CLEARED_BY_MONITOR_ONLY,
    Finding,
    Observations,
    Outcome,
)
from meta_ads_provider.errors import Kind, StagingError
from meta_ads_provider.health.checks.access import check_access
from meta_ads_provider.health.checks.circuits import circuit_open, open_circuits
from meta_ads_provider.health.checks.connections import check_connections
from meta_ads_provider.health.checks.days import check_freshness, check_healing
from meta_ads_provider.health.checks.differences import check_differences
from meta_ads_provider.health.checks.drift import check_drift
from meta_ads_provider.health.checks.integrity import check_integrity
from meta_ads_provider.health.checks.pacing import check_pacing
from meta_ads_provider.health.checks.rates import check_rates
from meta_ads_provider.health.checks.row_counts import check_row_counts
from meta_ads_provider.health.checks.spend import check_spend
from meta_ads_provider.health.doctor import CONNECTION_CHECKS, Check
from meta_ads_provider.problems import Problem
from meta_ads_provider.runtime import Runtime

log = logging.getLogger(__name__)

CHECKS: Mapping[str, Callable[[Runtime], Observations]] = {
    "token": check_connections,
    "version": check_connections,
    "access": check_access,
    "spend": check_spend,
    "differences": check_differences,
    "rates": check_rates,
    "pacing": check_pacing,
    "rows": check_row_counts,
    "freshness": check_freshness,
    "healing": check_healing,
    "integrity": check_integrity,
    "drift": check_drift,
}
"""Each check, under the first part of the causes that it finds. One that is listed twice runs once.

`healing` is the exception: it finds a cause that it shares with the runs.
"""
_SET_UP: dict[str, str] = {Kind.WAREHOUSE: "The warehouse cannot be used", Kind.STAGING: "Staging cannot be used"}


def run_checks(runtime: Runtime) -> Outcome:
    outcome = Outcome(examined={"unchecked": []})
    began = runtime.clock.now()
    problems: dict[str, Problem] = {}
    for check in dict.fromkeys(CHECKS.values()):
        names = [name for name, listed in CHECKS.items() if listed is check]
        unseen: set[str] = set()
        try:
            for observed in check(runtime):
                if isinstance(observed, Finding):
                    outcome.findings.append(observed)
                else:
                    unseen.update(observed.names)
        except Exception as error:
            log.exception("The check %s could not run", " and ".join(names))
            problems |= dict.fromkeys(names, Problem.of(error))
        else:
            outcome.examined |= {name: sorted(unseen) for name in names}
    transient = [name for name, p in problems.items() if p.is_transient and p.kind in (Kind.OUTAGE, Kind.INCOMPLETE)]
    if transient and (outages := _outages(runtime, began)):
        outcome.findings += outages
        problems = {name: problem for name, problem in problems.items() if name not in transient}
    elif not problems:
        # Meta may answer the checks and still fail the requests of a run, so only a run can vouch for those.
        outcome.examined[CIRCUIT] = [CLEARED_BY_A_RUN_ONLY, *outcome.examined["token"]]
    crashes: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, problem in problems.items():
        crashes[problem.kind if problem.kind in _SET_UP else ""][str(problem)].append(name)
    for part, errors in crashes.items():
        # The doctor finds a broken warehouse or staging too, under the same cause, so that they share one alert.
        outcome.findings.append(
            Finding(
                cause=f"setup/{part}" if part else "unchecked",
                kind="check_failed",
                severity="error",
                headline=f"{_SET_UP[part]}, so checks could not run" if part else "Some checks could not run",
                details=[Detail(problem=f"{', '.join(names)}: {error}") for error, names in errors.items()],
                advice="Their open alerts stay open. Remove the cause, then clear this run.",
                subjects=[CLEARED_BY_MONITOR_ONLY],
            )
        )
    return outcome


def _outages(runtime: Runtime, since: datetime) -> list[Finding]:
    """Worded as the runs word them, so that an outage is one alert whoever meets it first."""
    try:
        circuits = {conn_id: open_circuits(runtime, conn_id, since) for conn_id in runtime.config.connections}
    except StagingError:
        log.exception("The circuits cannot be read, so the checks' own errors are reported")
        return []
    return [circuit_open(conn_id, next(iter(whys.values()))) for conn_id, whys in circuits.items() if whys]


def doctors_outcome(checks: Sequence[Check]) -> Outcome:
    """The doctor's failures as findings.

    Transient ones are left out, and so are those that `run_checks` finds too: tokens, versions and vanished accounts.
    A mistake in a client's settings is left out too, since the daily run fails for it and sends the alert.
    """
    failed = [check for check in checks if check.outcome == "failed" and not check.is_transient]
    headlines = {**_SET_UP, "alerts": "An alert destination cannot be used", "account": "Accounts cannot be read"}
    unseen = [check.subject for check in checks if check.is_transient]
    outcome = Outcome(examined={f"setup/{name}": unseen for name in headlines})
    if any(check.name in CONNECTION_CHECKS for check in failed):
        del outcome.examined[UNREADABLE]  # A broken connection hides its accounts.
    for name, headline in headlines.items():
        if found := [check for check in failed if check.name == name]:
            outcome.findings.append(
                Finding(
                    cause=f"setup/{name}",
                    kind="doctor",
                    severity="error",
                    headline=headline,
                    details=[_detail(check) for check in found],
                    is_symptom=name == "account",
                )
            )
    return outcome


def _detail(check: Check) -> Detail:
    if check.name == "account":
        return Detail(account_id=check.subject, problem=check.message)
    return Detail(problem=f"{check.subject}: {check.message}" if check.subject else check.message)


def combine(*outcomes: Outcome) -> Outcome:
    """Where several findings have one cause, the first is kept."""
    findings: dict[str, Finding] = {}
    for finding in (finding for outcome in outcomes for finding in outcome.findings):
        findings.setdefault(finding.cause, finding)
    examined = {cause: unseen for outcome in outcomes for cause, unseen in outcome.examined.items()}
    return Outcome(findings=[*findings.values()], examined=examined)
