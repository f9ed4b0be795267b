"""Configs with different prefixes and accounts in one dataset."""

import pytest

from meta_ads_provider.ledger.read_coverage import read_coverage
from tests.support.pipeline import REPORT, ago


def report_gaps(pipeline):
    accounts = read_coverage(pipeline.runtime, families=[REPORT]).accounts
    return {each.account_id: [(gap.status, *gap.days) for gap in each.gaps] for each in accounts}


def by_accounts(pipeline, prefix, account_id):
    pipeline.configure(prefix=prefix, accounts=[account_id])


def by_exclusion(pipeline, prefix, account_id):
    pipeline.configure(prefix=prefix, exclude_accounts=sorted({"101", "102"} - {account_id}))


def by_token(pipeline, prefix, account_id):
    pipeline.world.add_token(f"EAA{prefix}", accounts=[account_id])
    pipeline.tokens = {f"meta_ads_{prefix}": f"EAA{prefix}"}
    pipeline.configure(prefix=prefix)


@pytest.mark.parametrize("use", [by_accounts, by_exclusion, by_token])
def test_each_config_keeps_its_gaps(pipeline, use):
    pipeline.account("101")
    pipeline.account("102")
    pipeline.fault("drop_rows", account="101", level="ad", where={"date_start": str(ago(2))})
    use(pipeline, "eu", "101")
    assert not pipeline.run().green

    use(pipeline, "us", "102")
    run = pipeline.run()

    assert (run.green, run.account_ids) == (True, ["102"])
    assert report_gaps(pipeline) == {"101": [("failed", ago(2), ago(2))], "102": []}
    assert [row["is_active"] for row in pipeline.table("tracked_accounts")] == [True, True]


def test_a_config_takes_over_the_accounts_that_it_collects_and_can_then_drop_them(pipeline):
    pipeline.account("101")
    pipeline.account("102")
    pipeline.run()
    pipeline.configure(prefix="renamed")
    assert pipeline.run().green

    pipeline.configure(accounts=["102"])
    assert pipeline.run().green

    assert report_gaps(pipeline) == {"102": []}


def test_an_exclusion_with_an_end_date_drops_an_account_that_an_earlier_prefix_left_behind(pipeline):
    pipeline.account("101")
    pipeline.account("102")
    pipeline.run()
    pipeline.clock.advance(days=3)
    pipeline.configure(prefix="renamed", accounts=["102"], exclude_accounts=["101"])
    assert pipeline.run().green
    assert report_gaps(pipeline)["101"]

    pipeline.configure(account_settings={"101": {"end_date": ago(1)}})
    assert pipeline.run().green

    assert report_gaps(pipeline) == {"102": []}
    assert {row["account_id"] for row in pipeline.table(REPORT)} == {"101", "102"}
