"""`meta-ads compare` as people use it."""

import json
from datetime import timedelta
from pathlib import Path
from unittest.mock import patch

import pytest

from meta_ads_provider.exports.compare import comparison
from meta_ads_provider.exports.compare.comparison import compare
from meta_ads_provider.exports.compare.output import as_json
from meta_ads_provider.exports.compare.queries import ComparisonQueries
from meta_ads_provider.exports.compare.request import ComparisonRequest
from meta_ads_provider.exports.fivetran.views import keep_fivetran_views
from tests.exports.switching.conftest import (
    ACTIONS,
    ADS_INSIGHTS,
    BASIC_AD,
    CLOSED,
    HARBOR,
    SAKURA,
    SYNCED,
    airbyte_rows,
    fivetran_rows,
    put_fivetran,
    shape,
)
from tests.pipeline.recovery.conftest import start_recovery
from tests.support.first_run import first_run
from tests.support.pipeline import ago


def with_known_rows(pipeline, account_id, spend, **options):
    account = pipeline.account(account_id, generated=False, campaigns=1, **options)
    for ad in account.ads:
        for days in range(1, 5):
            account.set_row(ad, ago(days), spend, 1000)
    return account


@pytest.fixture
def accounts(pipeline):
    """Two ads in each, on the four newest days. We collect three of those."""
    return (
        with_known_rows(pipeline, HARBOR, "1200.10", name="Harbor\nOutfitters"),
        with_known_rows(pipeline, SAKURA, 5000, name="さくら文具", currency="JPY", timezone="Europe/London"),
    )


@pytest.fixture
def run(on_pipeline, peers):
    def run(*options, peer=("--fivetran", peers.old)):
        result = on_pipeline("compare", *peer, *options)
        # In older versions of rich, a spinner that is switched off leaves an empty line on stderr.
        return result.exit_code, json.loads(result.stdout) if "--json" in options else result.output.lstrip("\n")

    return run


@pytest.fixture
def collected(pipeline, accounts):
    assert first_run(pipeline, "dollars and yen").green


def test_it_names_the_money_missing_and_doubled_and_writes_nothing(pipeline, peers, accounts, collected, run):
    harbor, sakura = (fivetran_rows(account, ago(4), ago(1)) for account in accounts)
    peers.put("basic_ad", BASIC_AD, harbor + sakura)
    code, output = run()
    assert (code, output.splitlines()[-1]) == (0, "Fivetran matches Meta on 6 account-days.")

    harbor = [row for row in harbor if row["date"] != ago(2)]
    harbor[-1]["spend"] += 0.01
    sakura += [row for row in sakura if row["date"] == ago(3)]
    sakura[-3]["impressions"] -= 1
    peers.put("basic_ad", BASIC_AD, harbor + sakura)
    file = Path(pipeline.engine.settings["path"])
    before = file.read_bytes()

    assert run() == (
        1,
        f"""\
Fivetran (old_ads.basic_ad) against Meta's own totals, 2026-12-12 to 2026-12-14

       Spend      Meta      Ours  Fivetran  Difference
{HARBOR} Harbor Outfitters (USD)
  2026-12-13  2,400.20  2,400.20      0.00  2,400.20 missing, -2,000 impressions
  2026-12-14  2,400.20  2,400.20  2,400.21  0.01 extra
{SAKURA} さくら文具 (JPY)
  2026-12-12    10,000    10,000    20,000  10,000 doubled, +2,000 impressions
  2026-12-14    10,000    10,000    10,000  -1 impression

Left out, as Fivetran's tables lack them: clicks, link clicks, purchases, purchase value, leads, lead value
Left out, 2 account-days: older than our `start_date`
Meta may still restate recent days; `meta-ads run lookback` renews its totals.

Fivetran differs from Meta on 4 of 6 account-days.
  Missing: 2,400.20 USD
  Doubled: 10,000 JPY
  Extra: 0.01 USD
Ours matches Meta on 6 account-days.
""",
    )
    pasted = ("--fivetran", f" `{peers.old.upper()}.basic_ad` ")
    code, found = run("--json", "-a", f"act_{HARBOR}", "--since", "12 Dec 2026", "--until", ago(2), peer=pasted)
    assert (code, found["compared_days"], found["missing"]) == (1, 2, {"USD": 2400.2})
    assert [(d["day"], d["meta"]["spend"], d["theirs"]["spend"]) for d in found["differences"]] == [
        (str(ago(2)), 2400.2, 0)
    ]
    assert file.read_bytes() == before

    pipeline.execute("DELETE FROM {ds}.ad_insights_daily WHERE date_start = @day", day=ago(3))
    code, output = run("-a", HARBOR, "--until", ago(3))
    assert (code, "2,400.20  ours differs" in output, "Ours differs on 1:" in output) == (1, True, True)


def test_of_airbytes_appended_syncs_the_newest_counts(peers, accounts, collected, run):
    harbor, _ = accounts
    earlier = [{**row, "spend": 1} for row in airbyte_rows(harbor, ago(3), ago(1), SYNCED - timedelta(days=1))]
    rows = earlier + airbyte_rows(harbor, ago(3), ago(1))
    airbyte = ("--airbyte", f"{peers.old}.ads_insights", "-a", HARBOR)

    peers.put("ads_insights", ADS_INSIGHTS, rows)
    code, output = run(peer=airbyte)
    assert (code, "appended duplicates:\n  6.00 USD" in output) == (0, True)

    peers.put("ads_insights", ADS_INSIGHTS, [*rows, rows[-1]])
    code, found = run("--json", peer=airbyte)
    assert (code, found["doubled"], found["superseded"]) == (1, {"USD": 1200.1}, {"USD": 6})


def test_a_day_without_metas_totals_is_never_taken_for_equal(pipeline, peers, accounts, run):
    pipeline.fault("no_rows", account=SAKURA, level="ad")
    assert not pipeline.run().green
    rows = [row for account in accounts for row in fivetran_rows(account, ago(4), ago(1))]
    unknown = {**rows[0], "account_id": int(CLOSED)}
    peers.put("basic_ad", BASIC_AD, [*rows, {**rows[0], "date": ago(0)}, {**unknown, "date": ago(400)}])

    def failing(*options):
        code, found = run("--json", *options)
        assert (code, found["differences"]) == (0 if found["agrees"] else 1, [])
        gaps = [(gap["account_id"], gap["first_day"], gap["last_day"]) for gap in found["not_compared"] if gap["fails"]]
        return code, gaps

    assert failing() == (1, [(SAKURA, str(ago(3)), str(ago(1)))])
    assert (
        f"Not checked, 3 account-days: we have no totals for the day; `meta-ads status` says why\n  {SAKURA}"
        in run()[1]
    )
    assert failing("-a", HARBOR) == (0, [])
    assert failing("-a", HARBOR, "--since", ago(4)) == (1, [(HARBOR, str(ago(4)), str(ago(4)))])
    assert failing("-a", HARBOR, "--until", ago(0)) == (1, [(HARBOR, str(ago(0)), str(ago(0)))])
    pipeline.clock.advance(days=2)
    assert failing("-a", HARBOR) == (1, [(HARBOR, str(ago(0)), str(ago(0)))])
    pipeline.clock.advance(days=-2)
    code, output = run("--since", "2030-01-01")
    assert (code, output.splitlines()[-1][:20]) == (1, "Nothing was compared")

    # An account that still spends, and that we cannot see, would be lost in the switch.
    pipeline.configure(exclude_accounts=[SAKURA])
    pipeline.run()
    peers.put("basic_ad", BASIC_AD, [*rows, {**unknown, "date": ago(1)}])
    assert failing() == (1, [(CLOSED, str(ago(1)), str(ago(1)))])

    # Their history may start later than ours, but what they lack after that is missing, even a whole account.
    peers.put("basic_ad", BASIC_AD, [{**unknown, "date": ago(1)}])
    assert run("--json")[1]["missing"] == {"USD": 2400.2}
    assert run("--json", "--since", ago(3))[1]["missing"] == {"USD": 7200.6}
    peers.put("basic_ad", BASIC_AD, [])
    assert run("--json")[1]["missing"] == {"USD": 7200.6}


def test_rows_that_meta_rounds_away_from_its_own_totals_are_no_difference(pipeline, peers, run):
    account = with_known_rows(pipeline, HARBOR, 1000)
    pipeline.fault("scale_metrics", level="account", factor=1.00001, keys=["spend"])
    assert pipeline.run().green
    assert {row["spend"] - row["control_spend"] for row in pipeline.status(HARBOR).values()} != {0}
    peers.put("basic_ad", BASIC_AD, fivetran_rows(account, ago(3), ago(1)))
    assert run()[0] == 0


@pytest.fixture
def selling(pipeline):
    """On each day, one ad has 3 purchases under two types, the other 2 under one, and both have custom conversions."""
    account = pipeline.account(HARBOR, generated=False, campaigns=1)
    for ad, purchases in zip(account.ads, ({"omni_purchase": 3, "purchase": 3}, {"purchase": 2}), strict=True):
        actions = {**purchases, "lead": 4, "offsite_conversion.custom.77": 6}
        for days in range(1, 4):
            account.set_row(ad, ago(days), 100, 1000, 40, actions, {kind: 10.5 * n for kind, n in actions.items()})
    assert first_run(pipeline, "selling").green
    return account


def differences(found):
    return {
        (each["day"], name): (each["meta"][name], each["theirs"][name])
        for each in found["differences"]
        for name in each["theirs"]["differs_in"]
    }


def test_fivetrans_link_clicks_and_conversions_count_as_the_accounts_config_defines_them(pipeline, peers, selling, run):
    rows = fivetran_rows(selling, ago(3), ago(1))
    put_fivetran(peers, rows)
    code, output = run()
    assert (code, "Fivetran's tables lack them: clicks\n" in output) == (0, True)

    first, second = (row for row in rows if row["date"] == ago(2))
    first["inline_link_clicks"] += 1
    first["action_values"]["lead"] *= 2
    del second["actions"]["purchase"]
    del rows[-1]["actions"]["offsite_conversion.custom.77"]
    put_fivetran(peers, rows)
    code, output = run()
    assert (code, output.count("200.00  +1 link click, -2 purchases, +42.00 lead value\n")) == (1, 1)
    assert "on 1 of 3 account-days.\n  Link clicks: not the same as ours on 1 account-day\n" in output
    assert "Purchases: not the same as ours on 1 account-day" in output
    assert "as we stored them, plus any accepted difference, for: link clicks, purchases," in output
    assert "Ours matches Meta in spend and impressions on 3" in output

    pipeline.configure(account_settings={HARBOR: {"conversions": {"leads": ["77"]}}})
    assert differences(run("--json", "--since", ago(1))[1]) == {(str(ago(1)), "leads"): (12, 6)}

    # Rows that we have lost are no evidence against theirs.
    pipeline.execute("DELETE FROM {ds}.ad_insights_daily WHERE date_start = @day", day=ago(3))
    (day,) = run("--json", "--until", ago(3))[1]["differences"]
    assert (day["ours"]["differs"], day["theirs"]["differs"]) == (True, False)


@pytest.mark.both_engines
def test_airbytes_repeated_action_types_are_added_up_and_its_older_syncs_are_not(pipeline, peers, selling):
    rows = [row for hours in (0, 5) for row in airbyte_rows(selling, ago(3), ago(1), SYNCED + timedelta(hours=hours))]
    rows[-1] |= {"clicks": 45, "action_values": {}}
    for row in rows:
        for name in ("actions", "action_values"):
            halves = [{"action_type": kind, "value": float(n) / 2} for kind, n in row[name].items()] * 2
            row[name] = json.dumps(halves) if halves else None
    table = shape(
        **{c.name: c.type for c in ADS_INSIGHTS.columns}, clicks="INT64", actions="STRING", action_values="STRING"
    )
    peers.put("ads_insights", table, rows, columns="* REPLACE (PARSE_JSON(action_values) AS action_values)")

    found = as_json(
        compare(pipeline.runtime, ComparisonRequest.parse(None, f"{peers.old}.ads_insights", None, None, None))
    )

    day = str(ago(1))
    assert differences(found) == {
        (day, "clicks"): (80, 85),
        (day, "purchase_value"): (52.5, 31.5),
        (day, "lead_value"): (84, 42),
    }


@pytest.mark.both_engines
def test_where_metas_levels_differ_either_figure_is_right(pipeline, peers, selling):
    for days in (1, 2, 3):
        # The first type that is present counts, so only the difference in omni_purchase moves the purchases.
        pipeline.execute(
            "INSERT INTO {ds}.accepted_differences (account_id, family, report_date, metric, rows_total, meta_total) "
            "VALUES (@id, @family, @day, 'actions:omni_purchase', 3, 4), "
            "(@id, @family, @day, 'actions:purchase', 5, 9)",
            id=HARBOR,
            family="ad_insights_daily",
            day=ago(days),
        )
    rows = fivetran_rows(selling, ago(3), ago(1))
    for row in rows:
        if "omni_purchase" in row["actions"]:
            row["actions"]["omni_purchase"] = {ago(3): 3, ago(2): 4, ago(1): 7}[row["date"]]
    put_fivetran(peers, rows)

    found = as_json(compare(pipeline.runtime, ComparisonRequest.parse(peers.old, None, None, None, None)))

    assert differences(found) == {(str(ago(1)), "purchases"): (6, 9)}


@pytest.mark.both_engines
def test_our_clicks_may_differ_from_the_accounts_only_where_that_was_accepted(pipeline, peers, selling):
    # Earlier releases stored such days without a check.
    pipeline.execute("UPDATE {ds}.ad_insights_daily SET clicks = 20 WHERE TRUE")
    pipeline.execute(
        "UPDATE {ds}.collection_ledger SET clicks = 40, is_final = report_date < @day WHERE family = @family",
        day=ago(1),
        family="ad_insights_daily",
    )
    pipeline.execute(
        "INSERT INTO {ds}.accepted_differences (account_id, family, report_date, metric, rows_total, meta_total) "
        "VALUES (@id, 'ad_insights_daily', @day, 'clicks', 40, 80)",
        id=HARBOR,
        day=ago(2),
    )
    table = shape(**{c.name: c.type for c in ADS_INSIGHTS.columns}, clicks="INT64")
    peers.put("ads_insights", table, airbyte_rows(selling, ago(3), ago(1)))

    found = compare(pipeline.runtime, ComparisonRequest.parse(None, f"{peers.old}.ads_insights", None, None, None))

    assert [(each.day, each.we_differ, each.they_differ_in) for each in found.differences] == [(ago(3), True, [])]


def test_purchases_that_we_stored_unchecked_are_not_blamed_on_the_connector(pipeline, peers, selling, run):
    pipeline.execute("DELETE FROM {ds}.ad_insights_daily_actions WHERE date_start = @day", day=ago(2))
    put_fivetran(peers, fivetran_rows(selling, ago(3), ago(1)))

    code, output = run()
    assert (code, "differs from Meta" in output) == (1, False)
    assert "Fivetran differs from our rows on 1 of 3 account-days." in output
    assert "either may be wrong. Run a recovery of those days" in output

    assert start_recovery(pipeline, account_ids=[HARBOR], start_date=ago(2), end_date=ago(2)).finish().error is None
    assert run()[0] == 0


def test_rows_without_an_account_or_a_date_fail_and_are_named(pipeline, peers, selling, run):
    rows = fivetran_rows(selling, ago(3), ago(1))
    ad = rows[0]["ad_id"]
    peers.put("basic_ad", BASIC_AD, [*rows, {**rows[0], "date": None}, *({**row, "account_id": None} for row in rows)])
    code, output = run("--all")
    assert (code, "Fivetran has 7 rows without an account or a date." in output, "Fivetran matches" in output) == (
        1,
        True,
        False,
    )
    assert f"account {HARBOR}, date NULL, ad {ad}: 1 row of ads, spend 100.00" in output
    assert f"account NULL, date {ago(3)}, ad {ad}: 1 row of ads, spend 100.00" in output
    assert "and 2 more rows" in run()[1]
    assert run("--json", "-a", HARBOR, "--since", ago(1))[1]["unplaced_rows"] == 3

    peers.put("basic_ad", BASIC_AD, rows)
    peers.put("basic_ad_actions", ACTIONS, [{"ad_id": "9", "date": ago(1), "action_type": "lead", "value": 1}])
    assert run("--json")[1]["unplaced"] == [
        {"kind": "actions", "account_id": None, "day": str(ago(1)), "ad_id": "9", "rows": 1, "spend": None}
    ]


def test_a_comparison_in_parts_equals_one_made_at_once(pipeline, peers, accounts, collected, run, monkeypatch):
    rows = [row for account in accounts for row in fivetran_rows(account, ago(4), ago(1))]
    rows = [{**row, "spend": 1} if row["date"] != ago(2) else row for row in rows]
    # Only its row on the oldest day tells whose the ad 77 is.
    peers.put("basic_ad", BASIC_AD, [*rows, {**rows[0], "date": ago(0)}, {**rows[0], "ad_id": "77"}])
    peers.put("basic_ad_actions", ACTIONS, [{"ad_id": "77", "date": ago(2), "action_type": "purchase", "value": 3}])
    at_once = run("--json")

    monkeypatch.setattr(comparison, "ACCOUNT_DAYS_AT_ONCE", 2)

    assert run("--json") == at_once
    assert [(found["account_id"], found["day"]) for found in at_once[1]["differences"]] == [
        *((HARBOR, str(ago(days))) for days in (3, 2, 1)),
        *((SAKURA, str(ago(days))) for days in (3, 1)),
    ]


def test_a_mistyped_year_adds_few_parts_to_a_comparison(pipeline, peers, selling, run, monkeypatch):
    rows = fivetran_rows(selling, ago(3), ago(1))
    put_fivetran(peers, [*rows, {**rows[0], "date": rows[0]["date"].replace(year=1026)}])
    at_once = run("--json")
    monkeypatch.setattr(comparison, "ACCOUNT_DAYS_AT_ONCE", 1000)

    with patch.object(ComparisonQueries, "days", autospec=True, side_effect=ComparisonQueries.days) as read_part:
        in_parts = run("--json")

    assert (in_parts, read_part.call_count) == (at_once, 4)


def test_several_datasets_are_read_as_one(pipeline, peers, selling, run):
    put_fivetran(peers, fivetran_rows(selling, ago(3), ago(3)), "earlier")
    put_fivetran(peers, fivetran_rows(selling, ago(2), ago(1)))
    code, found = run("--json", "--fivetran", "earlier")
    assert (code, found["compared_days"], found["differing_days_by_metric"]["purchases"]) == (0, 3, 0)


def test_a_long_list_is_cut_and_its_sums_are_not(pipeline, peers, run):
    pipeline.configure(start_date=ago(8))
    account = pipeline.account(HARBOR, campaigns=1)
    assert pipeline.run().green
    peers.put("basic_ad", BASIC_AD, [])
    brief, whole = run()[1], run("--all")[1]
    assert (brief.count(" missing"), "and 3 more days" in brief, whole.count(" missing")) == (5, True, 8)
    assert f"Missing: {sum(row['spend'] for row in account.truth(ago(8), ago(1))):,.2f} USD" in brief


def test_bad_input_is_refused_with_its_fix(pipeline, peers, accounts, run):
    def refusal(*peer):
        code, output = run(peer=peer)
        assert code == 2, output
        return output

    fivetran = ("--fivetran", peers.old)
    assert "There is no warehouse at" in refusal(*fivetran)
    assert not Path(pipeline.engine.settings["path"]).exists()
    peers.put("basic_ad", BASIC_AD, [])
    assert "holds no ad_insights_daily yet" in refusal(*fivetran)
    pipeline.configure(accounts=[HARBOR])
    pipeline.run()
    peers.put("ads_insights", ADS_INSIGHTS, [], columns="* EXCEPT (_airbyte_extracted_at)")
    peers.put("by_country", ADS_INSIGHTS, [], columns="*, 'DE' AS country")
    peers.put("basic_ad", shape(ad_id="STRING", date="DATE", spend="FLOAT64"), [], dataset="models")

    for words, options in {
        "Name one connector": (),
        "Name one connector:": (*fivetran, "--airbyte", "a.b"),
        "fivetran: write a dataset": ("--fivetran", "facebook ads; DROP TABLE x"),
        "airbyte: write dataset.table": ("--airbyte", "ads_insights"),
        "has no dataset facebook": ("--fivetran", "facebook"),
        "no table old_ads.ad_insights; did you mean 'ads_insights'?": ("--airbyte", "old_ads.ad_insights"),
        "models.basic_ad is not in Fivetran's shape: it lacks the columns account_id, impressions": (
            "--fivetran",
            "models",
        ),
        "lacks the column _airbyte_extracted_at": ("--airbyte", "old_ads.ads_insights"),
        "is broken down by country": ("--airbyte", "old_ads.by_country"),
        f"Neither side has the account {HARBOR}0; did you mean": (*fivetran, "-a", f"{HARBOR}0"),
        "is ambiguous": (*fivetran, "--since", "01/02/2026"),
        "swap them": (*fivetran, "--since", ago(1), "--until", ago(2)),
    }.items():
        assert words in refusal(*options)

    peers.put("basic_ad", BASIC_AD, fivetran_rows(accounts[0], ago(3), ago(1)))
    peers.put("ads_insights", ADS_INSIGHTS, airbyte_rows(accounts[0], ago(3), ago(1)))
    pipeline.configure(fivetran={"dataset": peers.views})
    keep_fivetran_views(pipeline.runtime)
    assert "is a view of our own data" in refusal("--fivetran", peers.views)
    assert run("-a", HARBOR, "--since", ago(2), "--until", ago(1))[0] == 0
    assert run(peer=("--airbyte", "old_ads.ads_insights"))[0] == 0

    peers.put("basic_ad", BASIC_AD, fivetran_rows(accounts[0], ago(1), ago(1)), columns="* REPLACE ('$5' AS spend)")
    code, output = run()
    assert (code != 0, "old_ads.basic_ad cannot be summed" in output) == (True, True)
