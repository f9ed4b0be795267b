"""The end of a history: under the default config all else converges, and the remedies end what is left."""

import itertools

from meta_ads_provider.ledger.read_coverage import read_coverage
from meta_ads_provider.pipeline.plan.backfill import BackfillPlanner
from meta_ads_provider.pipeline.plan.daily import DailyPlanner
from meta_ads_provider.pipeline.receipt import read_receipt
from tests.faults import oracle, promises
from tests.faults.history import ACTIVITIES, DAY, RESULTS, days, period_end, with_delivery
from tests.faults.lasting import ASSETS, EDGES
from tests.faults.promises import FIRST_DAY
from tests.faults.remedies import follow
from tests.support.pipeline import REPORT

QUIET_DAYS = 31
"""Longer than the default lookback, than a failing day's longest rest, and than the memory of broken fields."""


class Ending:
    def __init__(self, scenario):
        self.scenario, self.gaps, self._followed = scenario, {}, {}
        scenario.stop_passing_faults()
        for history in scenario.histories.values():
            history.edit("idle objects deleted", pick=len(scenario.log))
        scenario.pass_time(QUIET_DAYS * DAY.total_seconds())
        scenario.use_defaults()
        self.since = scenario.clock.now()

    def reach(self, *, by_backfill):
        scenario, lasting = self.scenario, list(self.scenario.lasting)
        if by_backfill:
            self._backfill()
        is_green = self._converge()
        held = scenario.seen
        # One fault may hide the other, and either may hide that Meta emptied a day.
        for faults_left in range(max(len(lasting), 1), -1, -1):
            if not self._follow_remedies(only_emptied=not faults_left):
                break
            is_green = self._converge()
        assert is_green, f"the run stays red: {self.daily.errors}"
        coverage = read_coverage(scenario.runtime)
        assert coverage.complete, f"status keeps {coverage.problems} {[each.gaps for each in coverage.accounts]}"
        for departure in (each for each in lasting if each.last_day):
            self._check_departure(departure, held)
        if of_objects := [each for each in lasting if each.table]:
            scenario.end_lasting_faults(of_objects)
            assert self._converge()
        scenario.counts["accepted differences"] += len(scenario.seen.differences)
        scenario.counts["deleted objects"] += len(oracle.gone_objects(scenario.sql))
        self._check_today()
        scenario.consume()
        waiting = scenario.sql("SELECT job_id FROM meta_ads.recovery_jobs WHERE status = 'recovered'")
        assert not waiting, f"{waiting} are not repaired, though nothing is pending"

    def _check_today(self):
        """The remedies have ended the today run's failures too, and each older day has left its tables or is waived."""
        scenario = self.scenario
        assert scenario.finish(run := scenario.start_today()), f"the today run stays red: {run.errors}"
        for history in scenario.collected.values():
            seen = scenario.seen
            left = {key[2] for key in seen.provisional if key[0] == history.id and not seen.status(key).waived}
            assert min(left) >= history.day_of(self.daily.as_of), f"{left} of {history.id} are still provisional"

    def _finish(self, run):
        is_green = self.scenario.finish(run)
        receipt = read_receipt(run.folder(self.scenario.runtime))
        assert receipt, run.errors
        self.gaps |= {(gap.account_id, gap.family, gap.day): gap for gap in receipt.gaps}
        return is_green

    def _backfill(self):
        run, slices = self.scenario.start(BackfillPlanner()), itertools.count(1)
        while run:
            assert next(slices) <= 2, "the backfill does not end"
            self._finish(run)
            run = self.scenario.next_slice(run)

    def _converge(self):
        """A daily run a day, for as long as healing may need. True if the last was green."""
        scenario = self.scenario
        for _ in range(2 + (scenario.clock.now().date() - FIRST_DAY).days // scenario.deployment.config.heal_days):
            scenario.pass_time(DAY.total_seconds() if self.gaps else 0)
            self.daily = scenario.start(DailyPlanner())
            is_green = self._finish(self.daily)
            if not (behind := [key for history in scenario.collected.values() for key in self._behind(history)]):
                break
        assert not behind, f"{behind} did not converge: {scenario.seen.status(behind[0])}"
        for history in scenario.collected.values():
            self._check_objects(history)
            self._check_assets(history)
            self._check_differences(history)
        return is_green

    def _behind(self, history):
        """The days that are not true yet, less those that the fault touches or Meta emptied, once a run names them."""
        seen, yesterday = self.scenario.seen, history.day_of(self.daily.as_of) - DAY
        for key in promises.keys(history, FIRST_DAY, yesterday):
            status = seen.status(key)
            if status.waived or self._is_held_back(key):
                continue
            if self._was_emptied(key):
                if status.status not in ("stale", "failed") or key not in self.gaps:
                    yield key
            elif status.status not in oracle.WHOLE or not oracle.was_served(
                history, key, seen.content(key), self.since, yesterday
            ):
                yield key

    def _is_held_back(self, key):
        """A single broken day must have been tried, since only its failure can name the remedy."""
        return any(key in self.gaps or not each.day for each in self._touching(key))

    def _touching(self, key):
        return [each for each in self.scenario.lasting if each.touches(key)]

    def _is_family_held_back(self, history, family):
        return any(not each.day and each.touches((history.id, family, None)) for each in self.scenario.lasting)

    def _was_emptied(self, key):
        """The day has lost all its rows, or all its delivery."""
        seen, truth = self.scenario.seen, self.scenario.histories[key[0]].truth(*key[1:])
        stored, provisional = seen.content(key), seen.provisional[key][1] if key in seen.provisional else []
        if stored and not truth:
            return True
        return key[1] != ACTIVITIES and with_delivery(stored or provisional) and not with_delivery(truth)

    def _check_objects(self, history):
        """Every listed object is stored, exactly the broken ones are flagged, and the deleted ones read so."""
        seen, gone = self.scenario.seen, oracle.gone_objects(self.scenario.sql)
        names = {row[:3]: row[3] for row in seen.objects}
        for table, edge in EDGES.items():
            if self._is_family_held_back(history, table):
                continue
            objects = history.account.objects[edge]
            listed = {id_ for id_ in objects if objects[id_]["status"] != "DELETED"} - history.account.hidden
            # A field that only the listing refuses is read by id if the listing has a single object.
            faults = [each for each in self.scenario.lasting if each.kind != "field" or len(listed) > 1]
            for id_, truth in objects.items():
                key = history.id, table, id_
                broken = {each.field for each in faults if each.flags(*key)}
                if id_ not in listed:
                    assert key in gone or not names.get(key) or broken, f"{key} was deleted, and does not read so"
                    continue
                assert key not in gone, f"{key} reads as deleted, and is not"
                unread = oracle.unread_fields(seen.unread.get(key))
                assert unread if None in broken else set(unread) == broken, f"{key} lacks {unread}, not {broken}"
                assert names[key] == truth["name"] or "name" in unread, f"{key} is named {names[key]}"

    def _check_assets(self, history):
        stored = {row[:3] for row in self.scenario.seen.objects} - oracle.gone_objects(self.scenario.sql)
        chosen = {entity.name for entity in self.scenario.deployment.config.entities_of(history.id)}
        for table in chosen & ASSETS.keys():
            if not self._is_family_held_back(history, table):
                ids = history.account.objects[ASSETS[table]].keys() - history.account.hidden
                listed = {id_.rpartition(":")[2] for id_ in ids}
                present = {key[2] for key in stored if key[:2] == (history.id, table)}
                assert present == listed, f"{table} without removed_at are {present}, and Meta lists {listed}"

    def _check_differences(self, history):
        """The days pulled since the passing faults stopped have Meta's own differences, and no others."""
        seen, own = self.scenario.seen, [each for each in self.scenario.lasting if each.account_id == history.id]
        hidden = {each.day for each in own if each.hides_account_actions}
        for key in promises.keys(history, FIRST_DAY, history.today - DAY):
            status, content = seen.status(key), seen.content(key)
            if key[1] == ACTIVITIES or status.status not in oracle.WHOLE or status.pulled_at < self.since:
                continue
            found = {metric: meta - rows for metric, (rows, meta) in seen.differences.get(key, {}).items()}
            covered = days(key[2], content[0][2]) if content and key[1] != RESULTS else []
            times = sum(bool(history.truth(REPORT, day)) for day in covered)
            extra = {f"actions:{name}": n * times for name, n in history.account.extra_actions.items() if times}
            if found or hidden.isdisjoint(covered):
                assert found == extra, f"{key} has the accepted differences {found}, and Meta's own are {extra}"

    def _follow_remedies(self, *, only_emptied=False):
        """True if there was a gap."""
        scenario = self.scenario
        gaps = {key: gap for key, gap in self.gaps.items() if scenario.seen.status(key).status in ("failed", "stale")}
        # A remedy is followed once. What it does not end, a later run must name again.
        gaps = {key: gap for key, gap in gaps.items() if self._followed.get(key) is not gap}
        self._followed |= gaps
        steps = {key: [step for each in self._touching(key) for step in each.steps] for key in gaps}
        touched = {key for key in gaps if steps[key] and "accept_empty" not in gaps[key].reason}
        emptied = {key for key in gaps.keys() - touched if self._was_emptied(key)}
        for key in sorted(emptied):
            follow(scenario, gaps[key], ["accept"])
        if only_emptied:
            return bool(emptied)
        assert gaps.keys() == touched | emptied, f"the fault holds back {gaps.keys() - touched - emptied}"
        for key in sorted(touched):
            follow(scenario, gaps[key], steps[key])
        return bool(gaps)

    def _check_departure(self, lasting, held):
        scenario = self.scenario
        for key in promises.keys(scenario.histories[lasting.account_id], FIRST_DAY, lasting.last_day):
            assert scenario.seen.content(key) == held.content(key)
            if held.content(key) and held.content(key)[0][2] == period_end(*key[1:]) and not held.status(key).waived:
                assert scenario.seen.status(key).status == "complete", f"{key} was held, and is no longer complete"
        scenario.pass_time(DAY.total_seconds())
        # Where its end_date was not yet over in UTC, this run asks for the last time.
        assert scenario.finish(scenario.start(DailyPlanner()))
        asked = scenario.sandbox.counts["by_account", lasting.account_id]
        scenario.step(scenario.start(DailyPlanner()))
        assert scenario.sandbox.counts["by_account", lasting.account_id] == asked, "a client who left is asked again"
