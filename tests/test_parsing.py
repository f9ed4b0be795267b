"""Days as people type them, and what is suggested for a name that is not known."""

from datetime import date

import pytest

from meta_ads_provider.config import MetaAdsConfig
from meta_ads_provider.errors import ConfigError
from meta_ads_provider.parsing import parse_day, suggestion


@pytest.mark.parametrize(
    "spelling",
    [
        "%F",
        "%F 00:00:00",
        "%Y%m%d",
        "%Y/%m/%d",
        "%d.%m.%Y",
        "%m/%d/%Y",
        "%d-%b-%Y",
        "%d %B %Y",
        "%b %d, %Y",
        "%B %d %Y",
    ],
)
def test_a_day_with_one_reading_is_read_in_any_case_of_letters(spelling):
    day = date(2026, 12, 14)
    assert parse_day(f" {day:{spelling}} ") == parse_day(f"{day:{spelling}}".upper()) == day


@pytest.mark.parametrize("typed", ["01/02/2026", "Dec 2026", "14 Dec", "14/12/26", "102", "2026-12-14 09:30", ""])
def test_a_day_that_would_need_a_guess_is_refused_with_the_way_to_write_it(typed):
    with pytest.raises(ValueError, match=r"; write (it as YYYY-MM-DD|2026-01-02 or 2026-02-01)$"):
        parse_day(typed)


@pytest.mark.parametrize(
    ("typed", "known"),
    [("campains", "campaigns"), ("mien", "mine"), ("ad", "ads"), ("10153456789012354", "10153456789012345")],
)
def test_a_slip_of_the_hand_gets_its_correction(typed, known):
    assert suggestion(typed, [known, "videos"]) == f"did you mean {known!r}?"


@pytest.mark.parametrize(
    ("typed", "known"),
    [
        ("skan_click", "1d_click"),
        ("ad_insights_weekly", "ad_insights_daily"),
        ("10153456789077788", "10153456789012345"),
        ("acme_north", "acme_south"),
    ],
)
def test_another_name_that_only_looks_alike_gets_the_choices(typed, known):
    assert suggestion(typed, [known, "videos"]) == f"choose from {known}, videos"


def test_a_client_is_suggested_only_for_a_slip_too():
    config = MetaAdsConfig.parse({"clients": {"Acme_South": ["101"]}}, "config")
    for typed, hint in (("acme suoth", "did you mean 'Acme_South'"), ("acme north", "choose from Acme_South")):
        with pytest.raises(ConfigError, match=hint):
            config.client_named(typed)
