"""Reads through the ledger's summary say what `collection_status` says, whatever has happened."""

import random
from collections import defaultdict
from datetime import date, timedelta

import pytest

from meta_ads_provider.days import DAY, DayRange, days_between, ranges
from meta_ads_provider.ledger.decisions import Decision
from meta_ads_provider.ledger.queries import Ledger
from meta_ads_provider.ledger.read_coverage import read_coverage
from meta_ads_provider.ledger.status import Status
from meta_ads_provider.ledger.summary import DAYS_RECHECKED, Summary, days_to_recheck
from meta_ads_provider.warehouse.base import Statement
from meta_ads_provider.warehouse.tables import EXPECTATIONS, TRACKED_ACCOUNTS
from tests.support.pipeline import REPORT, START, TODAY, ago

ACCOUNTS = ["10153456789012345", "238512345670918", "1207743098561234"]
PERIODS = {REPORT: "day", "ad_insights_by_age": "day", "weekly": "week", "monthly": "month", "ads": "snapshot"}
DAYS = days_between(ago(70), TODAY)
GAPS = ("missing", "failed", "stale")


class History:
    """Writes as plans, merges and others do, with random content."""

    def __init__(self, warehouse, seed):
        self.warehouse, self.ledger, self.chance, self.now = warehouse, Ledger(warehouse), random.Random(seed), START
        tracked = [{"account_id": id_, "first_collected": ago(70), "is_active": True} for id_ in ACCOUNTS]
        warehouse.write(warehouse.upsert(TRACKED_ACCOUNTS, tracked))

    def sql(self, text, **params):
        return Statement(text.format(ds=self.warehouse.qualified(self.warehouse.dataset)), params)

    def plan(self):
        pick, rows = self.chance.choice, []
        for account_id in ACCOUNTS:
            end = pick([None, None, None, pick(DAYS), date.max])
            days = {"first_day": pick(DAYS[:40]), "last_day": min(pick(DAYS[-9:]), end or date.max), "end_date": end}
            for family in self.chance.sample(list(PERIODS), 4):
                row = {"account_id": account_id, "family": family, "period": PERIODS[family], **days}
                if family != "ads":
                    row |= {"available_from": pick(DAYS[:20]), "unavailable_reason": "old", "definition": pick("aaab")}
                rows.append(row | {"has_left": self.chance.random() < 0.15})
        clear = self.sql("DELETE FROM {ds}.expectations WHERE TRUE")
        self.warehouse.write(clear, self.warehouse.upsert(EXPECTATIONS, rows))

    def merge(self, scopes=6):
        self.now += timedelta(hours=9)
        pick, rows, stored = self.chance.choice, {}, self.ledger.stored(ACCOUNTS, DAYS)
        for _ in range(scopes):
            account_id, family, first = pick(ACCOUNTS), pick(list(PERIODS)), self.chance.randrange(len(DAYS))
            status = pick([*Status, Status.COMPLETE, Status.COMPLETE])
            facts = {"status": status, "reason": pick([None, "a note"]), "attempted_at": self.now}
            if status.is_gap:
                facts |= {"failures": pick([0, 1, 3]), "failing_since": self.now}
            if status.is_whole or status is Status.STALE:
                amount = 0 if status is Status.EMPTY else pick([0, 5])
                facts |= {"pulled_at": self.now, "row_count": amount, "spend": amount}
                facts |= {"is_final": status.is_whole and pick([True, True, False])}
                facts |= {"definition": None if family == "ads" else pick("aaab")}
                if PERIODS[family] in ("week", "month") and not facts["is_final"]:
                    facts |= {"partial_through": pick(DAYS[-9:])}
            for day in DAYS[first : first + pick([1, 3, 12])]:
                if {"week": day.weekday() == 0, "month": day.day == 1}.get(PERIODS[family], True):
                    key = (account_id, family, day)
                    rows[key] = Decision(
                        *key, **{"pulled_at": stored[key].pulled_at, **facts}, is_new=key not in stored
                    )
        sequence = self.warehouse.query(self.warehouse.sql("warehouse/read_state"))[0]["sequence"] + 1
        record = self.ledger.record(self.ledger.stage_decisions(rows.values()), {day for _, _, day in rows})
        stamp = {"sequence": sequence, "now": self.now, "dag_id": "", "run_id": "", "plan_id": ""}
        self.warehouse.write(self.sql("UPDATE {ds}.warehouse_state SET sequence = @n WHERE TRUE", n=sequence))
        self.warehouse.write(record.bind(**stamp))

    def summarise(self):
        self.ledger.summarise(self.now)

    def summarise_against_a_rival(self):
        summary = Summary.read(self.warehouse)
        self.merge()
        self.summarise()
        summary.write(self.now)

    def merge_of_the_release(self):
        """It notes no change."""
        fail = "UPDATE {ds}.collection_ledger SET status = 'stale', is_final = FALSE WHERE report_date = @day"
        advance = "UPDATE {ds}.warehouse_state SET sequence = sequence + 1 WHERE TRUE"
        self.warehouse.write(self.sql(fail, day=self.chance.choice(DAYS)), self.sql(advance))

    def purge(self):
        tables = ("collection_ledger", "_ledger_ranges", "expectations")
        account = self.chance.choice(ACCOUNTS)
        self.warehouse.write(*(self.sql(f"DELETE FROM {{ds}}.{t} WHERE account_id = @a", a=account) for t in tables))

    def delete_by_hand(self):
        day = self.chance.choice(DAYS)
        self.warehouse.write(self.sql("DELETE FROM {ds}.collection_ledger WHERE report_date = @day", day=day))


def assert_coverage_agrees_with_the_view(history):
    query = """SELECT account_id, family, status, reason, report_date
        FROM {ds}.collection_status JOIN {ds}.expectations USING (account_id, family)
        WHERE report_date <= COALESCE(end_date, report_date)"""
    runs = defaultdict(list)
    for *key, day in (row.values() for row in history.warehouse.query(history.sql(query))):
        runs[*key].append(day)
    assert sorted((tuple(row.values()) for row in history.ledger.coverage()), key=repr) == sorted(
        ((*key[:2], *run, *key[2:]) for key, days in runs.items() for run in ranges(days)), key=repr
    )


def assert_agrees_with_the_view(history):
    ledger, chance = history.ledger, history.chance
    view = history.warehouse.query(history.sql("SELECT * FROM {ds}.collection_status ORDER BY report_date"))
    expected = {(row["account_id"], row["family"]): row for row in history.warehouse.read_table(EXPECTATIONS)}
    now, old, due_before, settled_before = history.now, ago(20), ago(3), ago(28)
    runs, stuck, due, older, activity = defaultdict(list), set(), defaultdict(list), set(), {}
    for row in view:
        key, day, status = (row["account_id"], row["family"]), row["report_date"], row["status"]
        if row["spend"] or (status in GAPS and not row["pulled_at"]):
            activity[key[0]] = (day if row["spend"] else activity.get(key[0], [None])[0], day)
        if not (plan := expected.get(key)) or day > (plan["end_date"] or day):
            continue
        runs[*key, status, row["reason"]].append(day)
        if not row["is_expected"]:
            continue
        if status in GAPS and day < old:
            stuck.add((*key, day))
        if plan["period"] == "snapshot":
            continue
        if status in GAPS and ((plan["last_day"] - day).days >= 3 or plan["end_date"] == plan["last_day"]):
            older.add((key[0], day))
        lacks_final_pull = status in ("complete", "empty") and not row["is_final"] and day < settled_before
        if plan["available_from"] <= day < due_before and (status in GAPS or lacks_final_pull):
            due[key].append((status != "missing", status not in GAPS, row["failures"], -day.toordinal()))

    assert_coverage_agrees_with_the_view(history)
    gaps = {
        (row["account_id"], row["family"], day): row["is_stuck"]
        for row in ledger.gaps(START - 20 * DAY, heals=False)
        for day in days_between(row["first_day"], row["last_day"])
    }
    assert gaps.keys() == {(*key[:2], day) for key, days in runs.items() if key[2] in GAPS for day in days}
    assert {key for key, is_stuck in gaps.items() if is_stuck} == stuck
    assert ledger.count_older_gaps(3) == len(older)
    assert {id_: (r["last_spend"], r["last_possible_spend"]) for id_, r in ledger.last_activity().items()} == activity
    assert ledger.accounts_with_days_due(ACCOUNTS) == {
        row["account_id"]
        for row in view
        if row["is_expected"] and row["status"] != "unavailable" and not row["is_final"]
    }
    bounds = {"due_before": due_before, "settled_before": settled_before}
    cutoffs = [{"account_id": id_, "family": family, **bounds} for id_, family in expected]
    offered = ledger.older_days(cutoffs, gaps=True, now=now, rest=False, tried_before=now + DAY)
    assert {key: [day for each in own for day in reversed(each.days.days)] for key, own in offered.items()} == {
        key: [date.fromordinal(-rank[-1]) for rank in sorted(own)] for key, own in due.items()
    }
    days = chance.sample(DAYS, 25)
    assert {key: (row.status, row.reason, row.is_final) for key, row in ledger.days(ACCOUNTS, days).items()} == {
        (row["account_id"], row["family"], row["report_date"]): (row["status"], row["reason"], row["is_final"])
        for row in view
        if row["report_date"] in days
    }
    held = sorted((key, row.pulled_at) for key, row in ledger.stored(ACCOUNTS, DAYS).items() if row.pulled_at)
    newest = ledger.newest(ACCOUNTS, PERIODS, only_stored=True)
    assert {key: row.report_date for key, row in newest.items()} == {key[:2]: key[2] for key, _ in held}
    assert ledger.snapshot_times(PERIODS) == {key[:2]: at for key, at in sorted(held, key=lambda pair: pair[1])}


def check_a_history(pipeline, seed):
    with pipeline.runtime.warehouse() as warehouse:
        history = History(warehouse, seed)
        history.merge(60)
        upsets = [
            history.summarise_against_a_rival,
            history.merge_of_the_release,
            history.purge,
            history.delete_by_hand,
        ]
        for upset in history.chance.sample(upsets, len(upsets)):
            history.summarise()
            history.merge()
            history.merge(history.chance.choice([0, 2]))
            history.plan()
            assert Summary.read(warehouse).adds_up, "the reads below would not use the summary"
            assert_agrees_with_the_view(history)
            upset()
            assert_coverage_agrees_with_the_view(history)


@pytest.mark.parametrize("seed", [1])
def test_reads_agree_with_the_view_after_a_random_history(pipeline, seed):
    check_a_history(pipeline, seed)


@pytest.mark.both_engines
def test_each_read_agrees_on_both_engines(pipeline):
    with pipeline.runtime.warehouse() as warehouse:
        history = History(warehouse, 0)
        history.plan()
        history.merge(40)
        history.summarise()
        history.merge()
        assert Summary.read(warehouse).adds_up
        assert_agrees_with_the_view(history)


def test_a_row_edited_by_hand_is_healed_when_its_turn_comes_and_a_deleted_one_at_once(pipeline):
    pipeline.account()
    pipeline.configure(start_date=ago(9))
    pipeline.run()
    pipeline.run()
    pipeline.execute("UPDATE {ds}.collection_ledger SET status = 'stale' WHERE report_date = @day", day=ago(8))
    assert pipeline.run().green
    assert pipeline.statuses()[ago(8)] == "complete"
    pipeline.execute("DELETE FROM {ds}.collection_ledger WHERE report_date = @day", day=ago(7))
    (account,) = read_coverage(pipeline.runtime).accounts
    assert [(gap.status, *gap.days) for gap in account.gaps] == [("missing", ago(7), ago(7))]


def test_coverage_reads_a_warehouse_with_an_empty_summary_and_gives_the_configs_notices(pipeline):
    pipeline.account()
    pipeline.run()
    pipeline.execute("DELETE FROM {ds}._ledger_ranges WHERE TRUE; DELETE FROM {ds}._ledger_changes WHERE TRUE")
    pipeline.configure(account_settings={"110": {"label": "A slip"}})
    coverage = read_coverage(pipeline.runtime)
    assert coverage.complete
    assert coverage.notices == ["account_settings names 110, which is not a collected account; did you mean '101'?"]


@pytest.mark.parametrize("length", [1, 30, 31, 110, 1095])
def test_every_day_gets_its_turn_while_history_grows(length):
    first, seen = ago(length), set()
    for today in days_between(TODAY, TODAY + 64 * DAY):
        days = days_to_recheck(DayRange(first, today - DAY), today)
        assert len(days) <= DAYS_RECHECKED
        seen.update(days)
    assert seen >= set(days_between(first, ago(1)))
