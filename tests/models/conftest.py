import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from meta_ads_provider.exports.clients.views import follow_clients
from meta_ads_provider.models.campaign_performance import read_due, rebuild
from meta_ads_provider.models.handoff import acknowledge
from tests.pipeline.recovery.conftest import recover  # noqa: F401
from tests.support.pipeline import FakeClock
from tests.support.scene import zone_at_noon

CONSUMER = "meta_ads_reporting"
BUILT = "campaign_performance_daily"


def report(pipeline):
    """The reporting DAG's steps. Returns the number of account-days rebuilt, or None if it would skip."""
    if not (due := read_due(pipeline.runtime, CONSUMER)):
        return None
    rebuilt = rebuild(pipeline.runtime, CONSUMER, due["through"])
    if pipeline.runtime.config.clients:
        follow_clients(pipeline.runtime)
    acknowledge(pipeline.runtime, CONSUMER, due["through"])
    return rebuilt


def ecb_xml(publications):
    """A file in the ECB's shape, from the rates of each day."""
    days = "".join(
        f'<Cube time="{day}">' + "".join(f"<Cube currency='{c}' rate='{r}'/>" for c, r in rates.items()) + "</Cube>"
        for day, rates in sorted(publications.items(), reverse=True)
    )
    return (
        '<?xml version="1.0" encoding="UTF-8"?><gesmes:Envelope xmlns:gesmes="http://www.gesmes.org/xml/2002-08-01" '
        'xmlns="http://www.ecb.int/vocabulary/2002-08-01/eurofxref"><gesmes:subject>Reference rates</gesmes:subject>'
        f"<Cube>{days}</Cube></gesmes:Envelope>"
    ).encode()


@pytest.fixture
def one_ad(pipeline):
    """Makes an account whose only rows are those that the test sets on `account.ad`."""

    def make(account_id="101", **options):
        account = pipeline.account(account_id, generated=False, campaigns=1, ads_per_adset=1, **options)
        (account.ad,) = account.ads
        return account

    return make


@pytest.fixture
def ecb():
    """A loopback server. `files` holds each file's content, or the HTTP status to answer with."""
    served = SimpleNamespace(files={}, asked=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            served.asked.append(name := self.path.removeprefix("/stats/"))
            answer = served.files.get(name, 404)
            self.send_response(answer if isinstance(answer, int) else 200)
            self.end_headers()
            self.wfile.write(b"" if isinstance(answer, int) else answer)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        served.settings = {"fx_source": "ecb", "fx_url": f"http://127.0.0.1:{server.server_port}/stats/"}
        yield served
        server.shutdown()


def use_the_real_clock(pipeline):
    """For SQL that asks the engine for today. Returns a zone in which it is about noon, so the day cannot change."""
    pipeline.clock = FakeClock(datetime.now(UTC))
    pipeline.world.clock = pipeline.clock.now
    return zone_at_noon()


def add_provisional(pipeline, account, day, spend, purchases=0):
    """Store a row for the account's first ad, as the today DAG would."""
    ad = next(iter(account.ads.values()))
    key = "account_id, date_start, campaign_id, adset_id, ad_id, currency"
    values = f"'{account.id}', @day, '{ad['campaign_id']}', '{ad['adset_id']}', '{ad['id']}', '{account.currency}'"
    pipeline.execute(
        f"INSERT INTO {{ds}}.ad_insights_today ({key}, spend) VALUES ({values}, NUMERIC '{spend}');"
        f"INSERT INTO {{ds}}.ad_insights_today_actions ({key}, action_type, value) "
        f"VALUES ({values}, 'purchase', {purchases})",
        day=day,
    )
