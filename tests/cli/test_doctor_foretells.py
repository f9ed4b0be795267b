"""Whatever fails a run before it pulls a report fails the doctor first, in the same words."""

import re
from datetime import timedelta
from pathlib import Path

import pytest

from meta_ads_provider.errors import MetaAdsError
from meta_ads_provider.exports.clients.views import keep_client_views
from meta_ads_provider.graph.breaker import Breaker
from meta_ads_provider.graph.markers import Markers
from meta_ads_provider.graph.tokens import check_token
from meta_ads_provider.health.doctor import diagnose
from meta_ads_provider.staging.purged import mark_purged
from tests.support.pipeline import REPORT, START, ago


def token(**state):
    return lambda pipeline: vars(pipeline.token).update(state)


def config(**settings):
    return lambda pipeline: pipeline.configure(**settings)


def fault(kind, **details):
    return lambda pipeline: pipeline.fault(kind, **details)


def sql(statement):
    return lambda pipeline: pipeline.execute(statement)


def collected(pipeline):
    assert pipeline.run().green
    pipeline.clock.advance(days=1)


def with_tables(pipeline):
    with pipeline.runtime.warehouse():
        pass


def open_circuit(pipeline):
    markers = Markers(pipeline.staging, "meta_ads_default", pipeline.clock)
    Breaker(markers, "102", pipeline.runtime.config.breaker, pipeline.clock).open("HTTP 502")


def mine(**keys):
    return config(reports=[REPORT, {"name": "mine", "level": "account", **keys}])


CAUSES = {
    "an expired token": [token(expired=True)],
    "an expired token that Meta will not inspect": [token(expired=True, debug_refused=True)],
    "a token without the scope": [token(scopes=["email"])],
    "a token whose data access has ended": [token(data_access_expires_at=START - timedelta(days=1))],
    "a second token that is dead": [lambda pipeline: pipeline.tokens.update(second="EAAunknown")],
    "a retired version": [lambda pipeline: pipeline.credential_options.update(api_version="v20.0")],
    "an outage": [fault("html")],
    "a refused listing of accounts": [fault("error", edge="adaccounts", code=200)],
    "a token that lists nothing": [token(accounts=[])],
    "every account excluded": [config(exclude_accounts=["101", "102"])],
    "every account purged": [lambda pipeline: mark_purged(pipeline.staging, ["101", "102"])],
    "a named account that does not exist": [config(accounts=["101", "103"])],
    "a listed account that is refused": [token(denied={"102"})],
    "an account that spent and is no longer listed": [collected, token(accounts=["101"])],
    "an ended account for which Meta fails": [
        config(accounts=["101", "102"]),
        collected,
        config(account_settings={"102": {"end_date": ago(0)}}),
        token(unlisted={"102"}),
        fault("error", account="102", code=2),
    ],
    "an open circuit": [open_circuit],
    "a refused change of a report": [mine(), with_tables, mine(breakdowns=["age"])],
    "a report with the name of our table": [mine(name="alerts")],
    "a table of the user's with a report's name": [with_tables, sql("CREATE TABLE {ds}.mine (note STRING)"), mine()],
    "a warehouse of a later release": [with_tables, sql("UPDATE {ds}.warehouse_state SET schema_version = 99")],
    "a warehouse that is no database": [lambda pipeline: Path(pipeline.engine.settings["path"]).write_text("text")],
    "a staging that is a file": [lambda pipeline: Path(pipeline.staging.root).write_text("text")],
}


def said_by_the_run(pipeline):
    """The errors of check_token, and that of the plan or else of the verdict."""
    errors = []
    for conn_id in pipeline.tokens:
        try:
            with pipeline.runtime.client(conn_id) as client:
                check_token(client)
        except MetaAdsError as error:
            errors.append(str(error))
    try:
        errors.append(pipeline.run().error)
    except MetaAdsError as error:
        errors.append(str(error))
    assert errors[-1], "the run is green"
    return "\n".join(errors)


def cause_in(text, pipeline):
    """Without what differs between two tries, the doctor's description of an account, and its advice to wait."""
    text = re.sub(rf"{re.escape(pipeline.staging.root)}\S* cannot be \w+ \(.*?\)", "a file", text)
    return re.sub(r" \[fbtrace_id \S*\]|^[^:]*, USD, \S+: |; try again later.*", "", text)


@pytest.mark.parametrize("steps", CAUSES.values(), ids=CAUSES)
def test_what_fails_a_run_before_its_reports_fails_the_doctor_in_the_same_words(pipeline, steps):
    pipeline.account("101")
    pipeline.account("102")
    for step in steps:
        step(pipeline)

    (failure,) = (check for check in diagnose(pipeline.runtime) if check.outcome == "failed")

    assert cause_in(failure.message, pipeline) in cause_in(said_by_the_run(pipeline), pipeline)


def test_a_clients_faults_fail_the_doctor_in_the_runs_words_and_a_dead_token_hides_none(pipeline):
    def failures():
        return [check.message for check in diagnose(pipeline.runtime) if check.name == "clients"]

    pipeline.account("101", campaigns=0)
    pipeline.account("102", campaigns=0, currency="EUR")
    acme = {"accounts": ["101", "102"], "dataset": "acme_ads", "share": ["campains"], "budgets": {"2026-12": 100}}
    pipeline.configure(clients={"acme": acme})

    foretold = failures()

    pipeline.start().plan()
    assert len(foretold) == 2
    assert foretold == list(map(str, keep_client_views(pipeline.runtime)))
    pipeline.token.expired = True
    assert failures() == foretold


def test_with_only_a_client_who_has_left_the_doctor_passes_as_the_run_does_and_records_no_departure(pipeline):
    pipeline.account("101")
    pipeline.configure(accounts=["101"])
    collected(pipeline)
    pipeline.configure(account_settings={"101": {"end_date": ago(1)}})
    pipeline.token.accounts = []

    def failures():
        return [check for check in diagnose(pipeline.runtime) if check.outcome == "failed"]

    staged = pipeline.staging.list("")
    assert not failures()
    assert pipeline.staging.list("") == staged
    assert pipeline.run().green
    assert pipeline.staging.list("state/departed")
    assert not failures()


def test_the_doctor_leaves_no_trace_of_a_definition_that_was_only_tried(pipeline):
    def columns():
        with pipeline.runtime.new_warehouse() as warehouse:
            return warehouse.existing_columns()

    pipeline.account("101")
    mine(breakdowns=["age"])(pipeline)
    diagnose(pipeline.runtime)
    mine(breakdowns=["gender"])(pipeline)
    assert pipeline.run().green

    before = columns()
    mine(breakdowns=["gender"], fields=["cpm"])(pipeline)
    assert {check.outcome for check in diagnose(pipeline.runtime)} == {"ok"}
    assert columns() == before
