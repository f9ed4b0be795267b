"""A day for which Meta keeps failing holds back no other."""

import pytest

from meta_ads_provider.ledger.gaps import describe_gaps
from meta_ads_provider.ledger.read_coverage import read_coverage
from meta_ads_provider.pipeline.extract.pulls import report as report_pull
from tests.pipeline.extract.narrowing.conftest import ACCOUNT, ages, pulled_ages, several, span
from tests.pipeline.recovery.conftest import start_recovery
from tests.support.pipeline import ago
from tests.support.pulls import Pulls, complete_pull, pull


def recover(pipeline, first, last, account_ids=ACCOUNT, **params):
    return start_recovery(
        pipeline, account_ids=account_ids, start_date=ago(first), end_date=ago(last), **params
    ).finish()


def test_a_day_that_no_insights_request_may_cover_is_the_only_gap_and_a_waiver_ends_it(pipeline, account):
    pipeline.configure(start_date=ago(70), entities=[])
    pipeline.fault("error", edge="insights", covers_day=ago(60), code=1)

    runs = [pipeline.run() for _ in range(3)]

    assert all("complete" in run.events for run in runs)
    assert (len(ages(pipeline, "complete")), ages(pipeline, "failed")) == (69, [60])
    assert f"[{account.name}] account {ACCOUNT}, ad_insights_daily {ago(60)} (held back by" in runs[1].error
    assert "Meta error 1" in runs[1].error
    assert "recovery of these days with waive" in runs[1].error
    assert recover(pipeline, 60, 60, waive=True, reason="Meta cannot compute it").green
    assert pipeline.run().green


def test_the_newest_days_share_no_request_with_healing(pipeline, account):
    pipeline.configure(start_date=ago(12))
    assert Pulls(pipeline.start().plan()).extract().green
    newest = [request for request in pipeline.requests(edge="insights") if request.until > ago(4)]
    assert [request.since for request in newest] == [ago(3)] * 3


def test_one_day_of_a_recovery_turns_stale_whatever_the_code(pipeline):
    errors = [{"code": 1}, {"code": 2}, {"code": 100}, {"code": 200}, {"code": 190}, {"code": 1, "subcode": 99}]
    accounts = several(pipeline, len(errors), campaigns=1)
    pipeline.configure(start_date=ago(30), daily_days=28, entities=[])
    assert pipeline.run().green
    for account, error in zip(accounts, errors, strict=True):
        pipeline.fault("error", account=account.id, level="ad", covers_day=ago(11), **error)

    run = recover(pipeline, 30, 1, [account.id for account in accounts])

    assert "token" not in run.error
    for account, error in zip(accounts, errors, strict=True):
        assert (len(ages(pipeline, "complete", account.id)), ages(pipeline, "stale", account.id)) == (29, [11]), error
        (line,) = describe_gaps(gap for gap in run.receipt.gaps if gap.account_id == account.id).splitlines()
        assert line.endswith("waive"), error
        assert pipeline.held(account) == pipeline.truth(account, ago(30)), error


@pytest.mark.parametrize(
    ("fault", "days"), [({"kind": "job_fails"}, 30), ({"kind": "error", "level": "ad", "code": 2642}, 20)], ids=str
)
def test_a_day_with_failing_jobs_or_a_cursor_error_stands_alone_too(pipeline, account, monkeypatch, fault, days):
    if fault["kind"] == "job_fails":
        monkeypatch.setattr(report_pull, "SYNC_ROWS", 0)
    pipeline.configure(start_date=ago(days))
    pipeline.fault(**fault, covers_day=ago(11))
    pulls = pull(pipeline)
    assert (len(pulled_ages(pulls, "complete")), pulled_ages(pulls, "failed")) == (days - 1, [11])


def test_a_culprit_is_remembered_until_it_answers(pipeline, account):
    month = span(30, 1)
    healthy = len(pull(pipeline, month).requests())
    pipeline.fault("error", level="ad", covers_day=ago(11), code=2)

    search, remembered = (len(pull(pipeline, month).requests()) for _ in range(2))
    pipeline.sandbox.clear_faults()

    assert remembered <= healthy + 3 < search
    assert pull(pipeline, month).green
    assert len(pull(pipeline, month).requests()) <= healthy


@pytest.mark.parametrize(("code", "most"), [(100, 4), (2, 11)])
def test_an_error_that_every_day_shares_is_found_out_quickly_and_is_not_blamed_on_a_day(pipeline, account, code, most):
    fault = pipeline.fault("error", level="ad", code=code)
    pulls = pull(pipeline, span(31, 1))
    assert fault.fired <= most
    assert len(pulled_ages(pulls, "failed")) == 31
    assert "waive" not in pulls.error


def test_a_stretch_of_broken_days_is_not_taken_for_all(pipeline, account):
    for age in (1, 2, 3, 4):
        pipeline.fault("error", level="ad", covers_day=ago(age), code=100)
    assert pulled_ages(pull(pipeline, span(20, 1)), "failed") == [1, 2, 3, 4]


def test_a_broken_fingerprint_costs_its_day_only_the_fingerprint(pipeline, account):
    pipeline.fault("error", level="account", with_field="actions", covers_day=ago(2), code=100)
    pulls = complete_pull(pipeline)
    assert [day for day, result in pulls.days().items() if not result.fingerprint] == [ago(2)]


def test_an_account_whose_staged_files_are_lost_fails_alone_and_a_clear_mends_it(pipeline):
    accounts = loses_all, loses_raw_pages, other = several(pipeline, 3)
    run = pipeline.start().plan().extract()
    for account, part in ((loses_all, ".parquet"), (loses_raw_pages, "-raw.")):
        files = pipeline.staging.list(run.folder.path(f"data/{account.id}"))
        pipeline.staging.delete(*(path for path in files if part in path))

    assert "lost from staging" in run.load().error
    assert {gap.account_id for gap in run.receipt.gaps if "lost from staging" in gap.reason} == {
        loses_all.id,
        loses_raw_pages.id,
    }
    assert list(map(pipeline.held, accounts)) == [[], [], pipeline.truth(other)]
    assert run.extract().load().green
    assert list(map(pipeline.held, accounts)) == list(map(pipeline.truth, accounts))


def test_a_meta_that_falls_silent_after_the_totals_does_not_make_the_days_empty(pipeline, account):
    pipeline.fault("no_rows", edge="insights", skip=2)
    pulls = pull(pipeline)
    assert "Meta returned no rows" in pulls.error
    assert pulled_ages(pulls, "failed") == [1, 2, 3]


def test_broken_days_are_offered_the_waiver_which_fails_no_task_and_shows_in_the_headline(pipeline):
    three_in_a_row, among_the_newest = several(pipeline, 2)
    pipeline.configure(start_date=ago(6), entities=[])
    broken = [(three_in_a_row, 6, 4, 1), (among_the_newest, 1, 1, 100)]
    for account, first, last, code in broken:
        for day in span(first, last):
            pipeline.fault("error", account=account.id, level="ad", covers_day=day, code=code)

    gaps = pipeline.run().receipt.gaps

    assert {gap.account_id for gap in gaps} == {three_in_a_row.id, among_the_newest.id}
    assert all("recovery of these days with waive" in gap.reason for gap in gaps)
    for account, first, last, _ in broken:
        assert recover(pipeline, first, last, account.id, waive=True, reason="Meta cannot compute them").green
    run = pipeline.run()
    assert (run.error, run.extract_errors) == (None, {})
    assert read_coverage(pipeline.runtime).headline.endswith("(2 with unavailable days)")
