"""`meta-ads plan`: the next daily run, summed up by family so that it stays short for any number of accounts."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from rich.console import Console
from rich.table import Table

from meta_ads_provider.cli.terminal import one_line, say, working
from meta_ads_provider.cli.workspace import Workspace
from meta_ads_provider.days import DayRange, DaySet
from meta_ads_provider.exports.clients.views import foresee_client_problems
from meta_ads_provider.phrases import count, listed
from meta_ads_provider.pipeline.preview.next_run import AccountPreview, NextRun, preview_next_run

_MOST_NAMED = 5
"""Of accounts in one line, and of the accounts' different problems."""


def show_plan(workspace: Workspace, *, as_json: bool) -> bool:
    """Returns whether the plan shows nothing that would fail the run."""
    with working("Planning"):
        runtime = workspace.runtime(read_only=True)
        next_run = preview_next_run(runtime)
        next_run.problems += foresee_client_problems(runtime, next_run.currency_of)
    if as_json:
        print(json.dumps(_as_json(next_run), indent=2))
        return not next_run.would_fail
    say(workspace.heading)
    if next_run.accounts:
        _show_work(workspace, next_run.accounts)
        _show_cost(next_run)
    elif not next_run.would_fail:
        say("The next daily run has no day to pull.")
    for notice in next_run.notices:
        say(f"Note: {notice}", "yellow")
    if next_run.would_fail:
        say("\nThe run would fail:", "bold red")
        for line in [*map(str, next_run.problems), *next_run.refused.values(), *_problems_of_accounts(next_run)]:
            say(one_line(f"  {line}"))
    return not next_run.would_fail


def _show_work(workspace: Workspace, accounts: list[AccountPreview]) -> None:
    say(one_line(f"The next daily run collects {count(len(accounts), 'account')}: {_names(accounts)}"))
    if new := [account for account in accounts if account.is_new]:
        say(one_line(f"For the first time: {'all of them' if len(new) == len(accounts) else _names(new)}"))
    pulled = _by_family({name: DaySet.of(own.days) for name, own in each.work.families.items()} for each in accounts)
    left = _by_family({name: DaySet.of(days) for name, days in each.left.items()} for each in accounts)
    table = Table("Family", "Accounts", "Pulls", "Leaves for later", box=None, pad_edge=False)
    for name, family in workspace.config.families.items():
        if name in pulled:
            pulls = "a snapshot" if family.is_snapshot else _describe(pulled[name], family.period)
            later = _describe(left[name], family.period) if name in left else ""
            table.add_row(*map(one_line, (name, f"{len(pulled[name]):,}", pulls, later)))
    say()
    Console().print(table)
    say()
    for name, days in _by_family(account.turning_stale for account in accounts).items():
        stored = _describe(days, workspace.config.families[name].period)
        say(f"The definition of {name} has changed, so what is stored turns stale: {stored}.", "yellow")


def _show_cost(next_run: NextRun) -> None:
    calls = next_run.calls
    about = "at least" if any(account.is_new for account in next_run.accounts) else "about"
    say(f"It takes {about} {count(calls[0], 'call')}.")
    if not next_run.catches_up:
        say("With `heal_days: 0` no daily run takes the older days; run the backfill.")
    elif calls[1:]:
        say(f"Catching up takes {len(calls):,} daily runs and {about} {sum(calls):,} calls. The backfill is quicker.")


def _by_family(accounts: Iterable[Mapping[str, DaySet]]) -> dict[str, list[DaySet]]:
    families = defaultdict(list)
    for own in accounts:
        for name, days in own.items():
            families[name].append(days)
    return families


def _describe(of_accounts: list[DaySet], period: str) -> str:
    ranges = [each for days in of_accounts for each in days.ranges]
    span = DayRange(min(each.first for each in ranges), max(each.last for each in ranges))
    return f"{count(sum(map(len, of_accounts)), f'account-{period}')} in {span}"


def _names(accounts: list[AccountPreview]) -> str:
    return listed([each.work.label for each in accounts], _MOST_NAMED)


def _problems_of_accounts(next_run: NextRun) -> list[str]:
    """Without the accounts of a broken connection, whose own line says it all."""
    by_problem, broken = defaultdict(list), {problem.connection_id for problem in next_run.problems}
    for account in next_run.accounts:
        if account.work.problem and account.work.connection_id not in broken:
            by_problem[account.work.problem].append(account)
    lines = [f"{_names(own)}: {problem}" for problem, own in by_problem.items()]
    more = len(lines) - _MOST_NAMED
    return lines[:_MOST_NAMED] + ([f"and {more:,} more, which --json lists"] if more > 0 else [])


def _as_json(next_run: NextRun) -> dict[str, Any]:
    catch_up = {"runs": len(next_run.calls), "calls": sum(next_run.calls)}
    return {
        "would_fail": next_run.would_fail,
        "problems": [str(problem) for problem in next_run.problems],
        "refused": next_run.refused,
        "notices": next_run.notices,
        "calls": sum(next_run.calls[:1]),
        "catch_up": catch_up if next_run.calls and next_run.catches_up else None,
        "accounts": [
            {
                "account_id": account.work.account_id,
                "name": account.work.name,
                "is_new": account.is_new,
                "problem": account.work.problem,
                "calls": account.calls[0],
                "pulls": {name: _ranges(DaySet.of(own.days)) for name, own in account.work.families.items()},
                "turning_stale": {name: _ranges(days) for name, days in account.turning_stale.items()},
                "left": {name: _ranges(DaySet.of(days)) for name, days in account.left.items()},
            }
            for account in next_run.accounts
        ],
    }


def _ranges(days: DaySet) -> list[dict[str, str]]:
    return [{"first_day": str(each.first), "last_day": str(each.last)} for each in days.ranges]
