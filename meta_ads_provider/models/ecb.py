"""Fetching the euro reference rates of the European Central Bank."""

import logging
import time
from datetime import date
from decimal import Decimal
from itertools import pairwise
from typing import Any

import requests
from urllib3.exceptions import HTTPError

from meta_ads_provider.config.rates import ECB_URL
from meta_ads_provider.days import DAY, DaySet
from meta_ads_provider.errors import MetaAdsError, PermanentError, TransientError
from meta_ads_provider.families.money import RateKey
from meta_ads_provider.models.due import Due
from meta_ads_provider.models.handoff import read_pending
from meta_ads_provider.models.rates.applied import lacking_at_ecb, write_rates
from meta_ads_provider.models.rates.ecb_xml import read_ecb_xml
from meta_ads_provider.runtime import Runtime
from meta_ads_provider.warehouse.base import Statement
from meta_ads_provider.warehouse.reporting_tables import ECB_RATES

log = logging.getLogger(__name__)

RECENT, HISTORY = "eurofxref-hist-90d.xml", "eurofxref-hist.xml"
MAX_BYTES = 32 * 2**20
DOWNLOAD_SECONDS = 120
CREDIT = "Source: European Central Bank, which gives these rates free of charge"
_LONGEST_PAUSE = DAY * 5
"""Between two publications, as from the Thursday before Easter to the Tuesday after."""
_REMEDY = "check that workers can reach that address, or set `fx_url` to a copy, or import rates and remove `fx_source`"


def fetch_rates(runtime: Runtime, consumer: str) -> dict[str, Any]:
    """Store the last 90 days' rates, and older ones if a day needs them. No session is open during a download."""
    pending = read_pending(runtime, consumer)
    with runtime.warehouse() as warehouse:
        due = Due(runtime, warehouse, consumer, pending["through"] if pending else 0)
        currencies, first_day = {currency for pair in due.pairs for currency in pair}, due.first_day
        query = Statement(f"SELECT DISTINCT rate_date FROM {warehouse.name_of(ECB_RATES)} WHERE rate_date >= @lo")
        stored = DaySet.of(row["rate_date"] for row in warehouse.query(query.bind(lo=first_day - _LONGEST_PAUSE)))
    if not currencies:
        log.info("No account has a reporting currency other than its own, so no rate is fetched")
        return {"files": [], "rates": 0, "lacking": []}

    folder, files = runtime.config.fx_url or ECB_URL, [RECENT]
    rates = _download(f"{folder}/{RECENT}")
    # They are stored first, so that new days are converted even if the history cannot be had.
    written = _store(runtime, rates)
    if _has_gap(stored, DaySet.of(day for day, _, _ in rates), first_day):
        files.append(HISTORY)
        history = _download(f"{folder}/{HISTORY}")
        written += _store(runtime, {key: rate for key, rate in history.items() if key[0] >= first_day - _LONGEST_PAUSE})
    log.info("Stored %d rates from %s. %s", written, " and ".join(files), CREDIT)
    with runtime.warehouse() as warehouse:
        lacking = lacking_at_ecb(warehouse, currencies)
    if lacking:
        log.warning("The ECB publishes no rate for %s; import those with `meta-ads rates import`", ", ".join(lacking))
    return {"files": files, "rates": written, "lacking": lacking, "credit": CREDIT}


def _has_gap(stored: DaySet, recent: DaySet, first_day: date) -> bool:
    """Whether a publication may be missing between the last one before `first_day` and the recent ones."""
    if (first_recent := min(recent)) <= first_day:
        return False
    days = [*(day for day in stored if day < first_recent), first_recent]
    joins_up = bool(stored & recent) and days[0] <= first_day
    return not joins_up or any(later - day > _LONGEST_PAUSE for day, later in pairwise(days))


def _store(runtime: Runtime, rates: dict[RateKey, Decimal]) -> int:
    with runtime.warehouse() as warehouse:
        return sum(write_rates(warehouse, ECB_RATES, rates)) if rates else 0


def _download(url: str) -> dict[RateKey, Decimal]:
    def failure(kind: type[MetaAdsError], cause: object) -> MetaAdsError:
        return kind(f"The ECB's rates cannot be read from {url}: {cause}", remedy=_REMEDY)

    content, deadline = bytearray(), time.monotonic() + DOWNLOAD_SECONDS
    try:
        with requests.get(url, timeout=(10, DOWNLOAD_SECONDS), stream=True, allow_redirects=False) as response:
            if (status := response.status_code) != 200:
                raise failure(TransientError if status >= 500 or status == 429 else PermanentError, f"HTTP {status}")
            # read1 returns what has arrived, so a reply that only trickles still meets the deadline.
            while chunk := response.raw.read1(2**18, decode_content=True):
                content += chunk
                if len(content) > MAX_BYTES:
                    raise failure(PermanentError, f"it is over the limit of {MAX_BYTES >> 20} MiB")
                if time.monotonic() > deadline:
                    raise failure(TransientError, f"it took over {DOWNLOAD_SECONDS} s")
    except (requests.RequestException, HTTPError) as error:
        raise failure(TransientError, error) from None
    try:
        return read_ecb_xml(bytes(content))
    except ValueError as error:
        raise failure(TransientError, error) from None
