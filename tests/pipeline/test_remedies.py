"""Every step that a failed run can advise is followed, from each state that advises it, and ends in a green run."""

import ast
import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

import pytest
import yaml

import meta_ads_provider
from meta_ads_provider.errors import MetaAdsError
from meta_ads_provider.graph.tokens import check_token
from meta_ads_provider.ledger.read_coverage import read_coverage
from meta_ads_provider.pipeline.extract.narrowing import days as narrow_days
from meta_ads_provider.pipeline.plan.backfill import BackfillPlanner
from tests.pipeline.recovery.conftest import start_recovery
from tests.pipeline.today.conftest import Today, run_today
from tests.support.pipeline import REPORT, START, ago

BROKEN, SOUND = "10153456789012345", "238512345678901"
WEEKLY = "account_reach_weekly"


@dataclass
class Red:
    """What a person sees of a failed run, and how they run its DAG again."""

    text: str
    again: object
    gaps: list = field(default_factory=list)
    run: object = None
    account_id: str = BROKEN


def daily(pipeline, run=None):
    run = run or pipeline.run()
    return Red(run.error or "", daily, run.receipt.gaps, run)


def today(pipeline, run=None):
    try:
        result = run.load() if run else run_today(pipeline)
    except MetaAdsError as error:
        return Red(str(error), today)
    return Red("\n".join(result.lines), today, result.gaps)


def token_check(pipeline):
    try:
        with pipeline.runtime.client("meta_ads_default") as client:
            check_token(client)
    except MetaAdsError as error:
        return Red(str(error), token_check)
    return Red("", token_check)


@dataclass
class Trouble:
    """It begins in one account or its connection, and the next run meets it."""

    begin: object
    after_a_green_run: bool = True
    dag: object = daily

    def __call__(self, pipeline):
        assert not self.after_a_green_run or pipeline.run().green
        self.begin(pipeline, BROKEN)
        return self.dag(pipeline)


def connection_of(pipeline, account_id):
    return f"meta_ads_{account_id}" if f"meta_ads_{account_id}" in pipeline.tokens else "meta_ads_default"


def token_of(pipeline, account_id):
    return pipeline.world.tokens[pipeline.tokens[connection_of(pipeline, account_id)]]


def set_for(pipeline, account_id, **settings):
    pipeline.settings.setdefault("account_settings", {}).setdefault(account_id, {}).update(settings)


def failing(kind="error", *, dag=daily, config=None, settings=None, after_a_green_run=False, **details):
    def begin(pipeline, account_id):
        pipeline.configure(**config or {})
        if settings:
            set_for(pipeline, account_id, **settings)
        pipeline.fault(kind, account=account_id, **details)

    return Trouble(begin, after_a_green_run, dag)


def dead_token(subcode=None):
    return Trouble(
        lambda pipeline, id_: pipeline.fault("error", token=token_of(pipeline, id_).value, code=190, subcode=subcode)
    )


def expired_token(pipeline):
    pipeline.token.expires_at = pipeline.clock.now()
    return token_check(pipeline)


def withdraw(pipeline, account_id):
    token_of(pipeline, account_id).unlisted.add(account_id)
    token_of(pipeline, account_id).denied.add(account_id)


def empty_a_day(pipeline, account_id):
    pipeline.world.accounts[account_id].idle_days.add(ago(2))


def lost_files(pipeline):
    pipeline.account(SOUND, campaigns=0)
    run = pipeline.start().plan().extract()
    files = pipeline.staging.list(run.folder.path(f"data/{BROKEN}"))
    pipeline.staging.delete(*(path for path in files if path.endswith(".parquet")))
    return daily(pipeline, run.load())


def killed_task(pipeline):
    return daily(pipeline, pipeline.start().plan().load())


def no_raw_pages(pipeline):
    failing(level="ad", covers_day=ago(2), code=100)(pipeline)
    pipeline.sandbox.clear_faults()
    return daily(pipeline, start_recovery(pipeline, account_ids=BROKEN, from_raw=True).finish())


def stopped_search(pipeline):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(narrow_days, "MOST_FAILED_REQUESTS", 1)
        return failing(level="ad", covers_day=ago(2), code=100)(pipeline)


def events_of_a_newer_run(pipeline):
    account = pipeline.world.accounts[BROKEN]
    pipeline.configure(entities=["activities"])
    campaign, noon = next(iter(account.campaigns)), datetime.fromisoformat(f"{ago(1)}T20:00Z")
    account.edit(campaign, by="Zoë", at=noon, daily_budget="1000")
    planned = pipeline.start().plan()
    assert pipeline.run().green
    account.activities.clear()
    account.edit(campaign, by="Zoë", at=noon.replace(hour=21), daily_budget="2000")
    return daily(pipeline, planned.extract().load())


def dated_before_the_start(pipeline):
    run = pipeline.start()
    run.as_of -= timedelta(days=5)
    with pytest.raises(MetaAdsError) as refusal:
        run.plan()
    return Red(str(refusal.value), daily)


def parents_deleted(pipeline):
    assert pipeline.run().green
    run = Today(pipeline).extract()
    pipeline.execute("DELETE FROM {ds}.ads WHERE TRUE")
    return today(pipeline, run)


def today_with(*reports):
    def state(pipeline):
        pipeline.configure(reports=list(reports))
        return today(pipeline)

    return state


def table_in_the_way(pipeline):
    with pipeline.runtime.warehouse():
        pass
    pipeline.execute("DROP TABLE {ds}.ad_insights_today")
    pipeline.execute("CREATE TABLE {ds}.ad_insights_today AS SELECT 'mine' AS note")
    return today(pipeline)


def let_it_pass(pipeline, red, match):
    pipeline.sandbox.clear_faults()
    pipeline.clock.sleep(pipeline.clock.seconds_until(START + timedelta(hours=2)))


def mend_at_meta(pipeline, red, match):
    token = token_of(pipeline, red.account_id)
    token.unlisted.discard(red.account_id)
    token.denied.discard(red.account_id)
    for fault in pipeline.sandbox.script.faults:
        if fault.account == red.account_id or fault.details.get("token") == token.value:
            fault.times = 0


def wait_until(pipeline, red, match):
    pipeline.sandbox.clear_faults()
    assert red.again(pipeline).text, "running again at once does not help"
    pipeline.clock.sleep(pipeline.clock.seconds_until(datetime.fromisoformat(f"{match[1]}Z")))


def replace_token(pipeline, red, match):
    token = pipeline.world.add_token(f"EAAnew{red.account_id}", [red.account_id])
    pipeline.tokens[connection_of(pipeline, red.account_id)] = token.value


def clear_the_run(pipeline, red, match):
    replace_token(pipeline, red, match)
    assert red.run.finish().green


def clear_the_task(pipeline, red, match):
    pipeline.sandbox.clear_faults()
    pipeline.clock.advance(hours=1)
    assert red.run.extract().load().green


def recovery(**flags):
    def recover(pipeline, red, match):
        if "once the" in red.text:
            pipeline.clock.advance(days=7 if "week" in red.text else 1)
            red.again(pipeline)
        days = [gap.day for gap in red.gaps]
        families = [REPORT] if red.again is today else sorted({gap.family for gap in red.gaps})
        scope = {"account_ids": red.account_id, "families": families, "start_date": min(days), "end_date": max(days)}
        run = start_recovery(pipeline, **scope, **flags).finish()
        assert run.green, run.error

    return recover


def tolerate(pipeline, red, match):
    set_for(pipeline, red.account_id, **yaml.safe_load(re.search("`(.+)`", red.text)[1])[int(red.account_id)])
    recovery()(pipeline, red, match)


def leave_out(pipeline, red, match):
    family, account_id, key = match.groups()
    config = pipeline.runtime.config
    names = (
        [each.name for each in config.reports_of(account_id)]
        if key == "reports"
        else config.settings_of(account_id).entities
    )
    set_for(pipeline, account_id, **{key: [name for name in names if name != family]})


def configure(**settings):
    return lambda pipeline, red, match: pipeline.configure(**settings)


def end_the_client(pipeline, red, match):
    set_for(pipeline, red.account_id, end_date=ago(1))


def exclude(pipeline, red, match):
    pipeline.settings.setdefault("exclude_accounts", []).append(red.account_id)


def backfill(pipeline, red, match):
    pipeline.configure(start_date=ago(6))
    assert pipeline.run(BackfillPlanner(None)).green
    assert pipeline.statuses(BROKEN)[ago(6)] == "complete"


def rename_the_table(pipeline, red, match):
    pipeline.execute("ALTER TABLE {ds}.ad_insights_today RENAME TO my_figures")


STEPS = {
    "wait": (
        r"(?:later runs|the next run) (?:try again|tries again|search on|pulls them again)|wait for the next sched",
        let_it_pass,
    ),
    "outage": (r"see metastatus\.com", let_it_pass),
    "pause": (r"until the pause is over, at (.{16}) UTC", wait_until),
    "waive": (
        r"run a recovery of these days with waive|once the|if other days do load",
        recovery(waive=True, reason="Lost"),
    ),
    "accept": (r"run a recovery with accept_empty", recovery(accept_empty=True)),
    "recover": (r"run the recovery without from_raw|run a recovery of the day,", recovery()),
    "tolerate": (r"to accept this difference|to account_settings, and run|totals_tolerance", tolerate),
    "leave out": (r"leave (\w+) out of account_settings\.(\d+)\.(\w+)", leave_out),
    "exclude": (r"add \w+ to exclude_accounts", exclude),
    "end_date": (r"an end_date", end_the_client),
    "access": (r"give the token's user access|restore its access|assign the accounts", mend_at_meta),
    "permission": (r"give the token the permission", mend_at_meta),
    "restriction": (r"look for a restriction notice|another token is unlikely", mend_at_meta),
    "app": (r"open the app's dashboard", mend_at_meta),
    "version": (r"set a newer api_version", mend_at_meta),
    "fields": (r"check the fields, breakdowns", mend_at_meta),
    "log in": (r"first log in at facebook\.com|authorise the app again", mend_at_meta),
    "token": (
        r"put a (?:valid|new) access token|replace the token|a Page's token|a system user's token",
        replace_token,
    ),
    "clear the run": (r"then clear this run from check_token", clear_the_run),
    "clear": (r"clear the (?:account's extract )?task|see its log", clear_the_task),
    "more time": (r"raise that key", configure(extract_deadline_seconds=7200)),
    "backfill": (r"move `start_date` back", backfill),
    "rarer": (r"move schedules\.today", let_it_pass),
    "report": (r"add it to `reports`|rename the report", configure(reports=[REPORT])),
    "rename": (r"rename it, or pause", rename_the_table),
}
"""What a message says, and what a person then does. The fault lasts, unless the step itself is what ends it."""

OF_AN_ACCOUNT = {
    "account refused": (failing(code=200, after_a_green_run=True), "access", "end_date"),
    "account unlisted": (Trouble(withdraw), "access", "end_date", "exclude"),
    "policy block": (failing(code=368), "restriction"),
    "app blocked": (failing(code=200, message="API access blocked."), "app"),
    "version ended": (failing(code=2635), "version"),
    "outage": (failing(code=2), "pause", "wait", "outage", "exclude"),
    "one day fails": (failing(level="ad", covers_day=ago(2), code=100), "waive"),
    "the only day fails": (
        failing(level="ad", code=100, settings={"start_date": ago(1)}),
        "fields",
        "waive",
        "leave out",
    ),
    "a few days fail": (failing(level="ad", code=100), "fields", "leave out", "waive"),
    "a listing fails": (failing(edge="adsets", code=2), "wait", "exclude"),
    "a listing is refused": (failing(edge="campaigns", code=100), "access", "end_date"),
    "an entity is refused": (
        failing(edge="customaudiences", code=200, settings={"entities": ["audiences"]}),
        "permission",
        "leave out",
    ),
    "small difference": (failing("scale_metrics", level="ad", factor=0.98, keys=["spend"]), "tolerate"),
    "large difference": (failing("scale_metrics", level="ad", factor=0.5), "waive"),
    "day emptied": (Trouble(empty_a_day), "accept"),
}
OF_A_CONNECTION = {
    "nothing listed": (Trouble(withdraw), "access"),
    "token revoked": (dead_token(), "token", "clear the run"),
    "app not authorised": (dead_token(458), "log in", "token"),
    "checkpoint": (dead_token(459), "log in", "token"),
    "app of another business": (dead_token(465), "token"),
    "token of a Page": (dead_token(492), "token"),
}
STATES = {
    **OF_AN_ACCOUNT,
    **OF_A_CONNECTION,
    "token expired": (expired_token, "token"),
    "a running week fails": (
        failing(
            "no_rows", with_field="reach", level="account", covers_day=ago(1), config={"reports": [REPORT, WEEKLY]}
        ),
        "waive",
    ),
    "search stopped": (stopped_search, "wait"),
    "events lost": (events_of_a_newer_run, "recover"),
    "no raw pages": (no_raw_pages, "recover"),
    "out of time": (
        failing("throttle", minutes=50, times=1, config={"extract_deadline_seconds": 600}),
        "clear",
        "more time",
    ),
    "dated before the start": (dated_before_the_start, "backfill"),
    "files lost": (lost_files, "clear", "wait"),
    "task killed": (killed_task, "clear"),
    "today is throttled": (failing("throttle", dag=today, minutes=50), "wait", "rarer"),
    "today is short": (
        failing("drop_rows", dag=today, after_a_green_run=True, level="ad", where={"date_start": str(ago(0))}),
        "wait",
        "waive",
    ),
    "today lost its parents": (parents_deleted, "wait"),
    "today has no report": (today_with("campaign_insights_daily"), "report"),
    "today's name is a report's": (today_with(REPORT, {"name": "ad_insights_today", "level": "campaign"}), "report"),
    "today's name is a table's": (table_in_the_way, "rename"),
}
"""How each comes about, and every step that its message offers."""
FOLLOWED_WITH_THE_TOKEN = {"clear the run"}
"""Every failure of a whole connection ends with this step, so it is followed once."""


def cases(states):
    return [(state, step) for state, (_, *steps) in states.items() for step in steps]


SHARED = {
    "accounts": [case for case in cases(OF_AN_ACCOUNT) if case[1] not in ("wait", "outage", "pause")],
    "waiting": [case for case in cases(OF_AN_ACCOUNT) if case[1] in ("wait", "outage")],
    "connections": [case for case in cases(OF_A_CONNECTION) if case[1] != "clear the run"],
}
"""The cases that share their runs, each in an account of its own. Time passes for all, so waiting is kept apart."""
ALONE = [case for case in cases(STATES) if not any(case in shared for shared in SHARED.values())]


def follow(pipeline, red, state, step):
    offered = {name: match for name, (pattern, _) in STEPS.items() if (match := re.search(pattern, red.text))}
    assert offered.keys() - FOLLOWED_WITH_THE_TOKEN == set(STATES[state][1:]) - FOLLOWED_WITH_THE_TOKEN, (
        state,
        red.text,
    )
    STEPS[step][1](pipeline, red, offered[step])


@pytest.mark.parametrize(("state", "step"), ALONE)
def test_following_the_step_ends_green(pipeline, state, step):
    pipeline.account(BROKEN, campaigns=1)
    red = STATES[state][0](pipeline)

    follow(pipeline, red, state, step)

    assert red.again(pipeline).text == ""
    assert red.again is not daily or read_coverage(pipeline.runtime).complete


def share_of(run, account_id):
    """The causes under which the run's error names the account, as the account's owner reads them."""
    causes = [cause for cause in re.split(r"\n(?! )", run.error or "") if account_id in cause]
    gaps = [gap for gap in run.receipt.gaps if gap.account_id == account_id]
    return Red("\n".join(causes).replace("<id>", account_id), daily, gaps, run, account_id)


@pytest.mark.parametrize("group", SHARED)
def test_following_each_accounts_own_step_ends_green(pipeline, group):
    accounts = {f"101534567890123{number:02}": case for number, case in enumerate(SHARED[group])}
    troubles = {id_: STATES[state][0] for id_, (state, _) in accounts.items()}
    if group == "connections":
        pipeline.tokens = {f"meta_ads_{id_}": pipeline.world.add_token(f"EAA{id_}", [id_]).value for id_ in accounts}
    for id_ in (id_ for id_, trouble in troubles.items() if trouble.after_a_green_run):
        pipeline.account(id_, campaigns=1)
    assert not pipeline.world.accounts or pipeline.run().green
    for id_, trouble in troubles.items():
        if not trouble.after_a_green_run:
            pipeline.account(id_, campaigns=1)
        trouble.begin(pipeline, id_)
    red = pipeline.run()

    for id_, (state, step) in accounts.items():
        follow(pipeline, share_of(red, id_), state, step)

    run = pipeline.run()
    assert {case: text for id_, case in accounts.items() if (text := share_of(run, id_).text)} == {}
    assert run.green, run.error
    assert read_coverage(pipeline.runtime).complete


def sources_of(*packages):
    root = Path(meta_ads_provider.__file__).parent
    files = [file for package in packages for file in (root / package).rglob("*.py")]
    return {str(file.relative_to(root)): file.read_text() for file in files}


def remedies_in(sources, called="remed"):
    """The clauses of every text that is given a name that matches `called`, with "1" in the place of each value."""
    trees = {name: ast.parse(source) for name, source in sources.items()}
    assigned = [node for tree in trees.values() for node in ast.walk(tree) if isinstance(node, ast.Assign)]
    constants = {
        ast.unparse(node.targets[0]): node.value for node in assigned if ast.unparse(node.targets[0]).isupper()
    }
    # In `summary, remedy = ...`, the remedy is the last value.
    roots = [
        node.value.elts[-1] if isinstance(node.value, ast.Tuple) else node.value
        for node in assigned
        if re.search(called, ast.unparse(node.targets[0]).lower())
    ]
    for name, tree in trees.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.keyword) and re.search(called, node.arg or ""):
                roots.append(node.value)
            elif isinstance(node, ast.FunctionDef) and "remed" in f"{name} {node.name}":
                roots += [each.value for each in ast.walk(node) if isinstance(each, ast.Return) and each.value]
            elif isinstance(node, ast.Call) and ast.unparse(node.func) == "_refusal":
                roots.append(node.args[-1])
            elif isinstance(node, ast.AnnAssign) and ast.unparse(node.target) == "_ADVICE":
                roots += [pair.elts[1] for pair in node.value.values]

    def texts(node):
        if isinstance(node, ast.Name) and node.id in constants:
            return texts(constants[node.id])
        if isinstance(node, ast.JoinedStr):
            return ["".join(next(iter(texts(part)), "1") for part in node.values)]
        if isinstance(node, ast.Dict):
            return [text for value in node.values for text in texts(value)]
        if isinstance(node, ast.IfExp):
            return [*texts(node.body), *texts(node.orelse)]
        if isinstance(node, ast.Constant):
            return [node.value] if isinstance(node.value, str) else []
        return [text for child in ast.iter_child_nodes(node) for text in texts(child)]

    clauses = {clause for root in roots for text in texts(root) for clause in text.split("; ")}
    return {clause for clause in clauses if len(re.findall("[a-z]{2,}", clause.removeprefix("if it lasts, "))) > 1}


def unfollowed(sources):
    followed = "|".join(STEPS[step][0] for _, *steps in STATES.values() for step in steps)
    return {clause for clause in remedies_in(sources) if not re.search(followed, clause)}


def test_no_remedy_of_a_run_lacks_a_state_that_follows_it():
    sources = sources_of("graph", "ledger", "pipeline")
    assert unfollowed(sources) == set()

    added = '_FIX = "turn it off and on"\nProblem(remedy=f"later runs try again; {_FIX}")'
    assert unfollowed({**sources, "new.py": added}) == {"turn it off and on"}
