import threading
from dataclasses import replace
from pathlib import Path

from meta_ads_provider.alerts.findings import Outcome
from meta_ads_provider.alerts.sender import Sender
from meta_ads_provider.config.recovery import refusal
from meta_ads_provider.health.monitor import combine
from meta_ads_provider.health.runs import RunEnd, StepFailure, plain_outcome
from meta_ads_provider.problems import Problem
from tests.alerts.conftest import CLEAR, Inbox, broken


def test_an_error_is_repeated_once_a_day_and_its_resolution_is_announced_once(pipeline, announce, inbox):
    for hours in (0, 3, 19):
        announce(broken(), hours)
    assert inbox == ["Error"]
    announce(broken(), 2)
    announce(Outcome())
    assert [row["resolved_at"] for row in pipeline.table("alerts")] == [None]
    announce(CLEAR)
    announce(CLEAR, 30)
    assert inbox == ["Error", "Error", "Resolved"]
    (row,) = pipeline.table("alerts")
    assert (row["account_id"], bool(row["resolved_at"])) == ("101", True)
    assert pipeline.staging.list("state/alerts/meta_ads") == []


def test_a_warning_is_sent_again_only_if_it_spreads_or_becomes_an_error(announce, inbox):
    announce(broken("warning"))
    announce(broken("warning"), 48)
    assert inbox == ["Warning"]
    announce(broken("warning", accounts=["101", "102"]))
    announce(broken("error"))
    assert inbox == ["Warning", "Warning", "Error"]


def test_a_failed_delivery_is_tried_again_without_repeating_the_others(announce, inbox):
    flaky = Inbox()
    flaky.is_down = True
    assert announce(broken(), flaky=flaky) == ["flaky"]
    flaky.is_down = False
    announce(Outcome(), flaky=flaky)
    assert (inbox, flaky) == (["Error"], ["Error"])
    announce(CLEAR)
    announce(Outcome(), flaky=flaky)
    assert inbox == flaky == ["Error", "Resolved"]


def test_a_refused_alert_holds_back_no_other_and_neither_does_a_destination_that_hangs(pipeline, inbox):
    tries, released = [], threading.Event()

    def picky(alert):
        tries.append(alert.finding.cause)
        raise ConnectionError

    destinations = {"hanging": lambda alert: released.wait(), "picky": picky, "inbox": inbox}
    sender = Sender(destinations, "url", pipeline.clock, timeout_seconds=4)
    sender.announce_briefly(pipeline.runtime, combine(broken(cause="first"), broken(cause="second")))
    released.set()
    assert (sorted(tries), inbox, sender.failed) == (["first", "second"], ["Error"] * 2, ["hanging", "picky"])
    late = Inbox()
    Sender({"hanging": late, "inbox": inbox}, "url", pipeline.clock).announce_briefly(pipeline.runtime, Outcome())
    assert late == inbox == ["Error"] * 2


def test_a_callback_never_opens_the_warehouse_and_a_task_sends_first_and_gives_up_on_it(pipeline, announce, inbox):
    told_at_opening, released = [], threading.Event()

    def stall():
        told_at_opening.append(len(inbox))
        released.wait()
        raise ConnectionError

    runtime = replace(pipeline.runtime, new_warehouse=stall)
    sender = Sender({"inbox": inbox}, "url", pipeline.clock, timeout_seconds=4)
    sender.announce_briefly(runtime, broken(cause="first"))
    assert (inbox, told_at_opening) == (["Error"], [])
    sender.announce(runtime, broken(cause="second"))
    released.set()
    assert told_at_opening == [2]
    announce(Outcome())
    assert len(inbox) == len(pipeline.table("alerts")) == 2


def test_a_variance_that_changes_its_cause_is_not_called_resolved(announce, inbox):
    announce(broken(cause="spend/missing_days"))
    announce(combine(broken(cause="spend/missing_account"), CLEAR))
    assert inbox == ["Error", "Error", "Closed"]


def test_an_alert_goes_out_when_the_warehouse_is_down_and_is_mirrored_later(pipeline, announce, inbox):
    file = Path(pipeline.engine.settings["path"])
    file.write_text("not a database")
    announce(broken())
    assert inbox == ["Error"]
    file.unlink()
    announce(Outcome())
    assert (inbox, len(pipeline.table("alerts"))) == (["Error"], 1)


def test_an_alert_goes_out_when_staging_is_down(pipeline, announce, inbox):
    Path(pipeline.staging.root).write_text("a file, not a folder")
    announce(broken())
    assert inbox == ["Error"]


def test_a_refused_recovery_is_a_warning_that_closes_by_itself(announce, inbox):
    failure = StepFailure("plan", Problem.of(refusal("end_date is wrong")))
    announce(plain_outcome(RunEnd("meta_ads_recovery", failures=[failure])))
    announce(Outcome(), 23)
    assert inbox == ["Warning"]
    announce(Outcome(), 2)
    assert inbox == ["Warning", "Closed"]
