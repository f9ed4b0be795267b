"""A client's dataset."""

import shutil

import pytest

from meta_ads_provider.errors import PermanentWarehouseError
from meta_ads_provider.exports.clients.views import follow_clients, keep_client_views
from meta_ads_provider.operators.handoff import RebuildReportOperator
from meta_ads_provider.warehouse.base import Statement
from tests.exports.clients.conftest import HARBOR, OUTLET, SAKURA
from tests.support.pipeline import REPORT


class Datasets:
    def __init__(self, pipeline):
        self.pipeline = pipeline
        self.on_bigquery = getattr(pipeline.engine, "dataset", None)
        self.names = {client: f"{client}_{self.on_bigquery or 'ads'}" for client in ("acme", "globex")}
        if self.on_bigquery:
            pipeline.engine.other_datasets += self.names.values()

    def configure(self, share=(), **accounts):
        """What is in `share` is shared with acme."""
        clients = {
            client: {"accounts": ids, "dataset": self.names[client], "share": list(share) if client == "acme" else []}
            for client, ids in accounts.items()
        }
        self.pipeline.configure(clients=clients)

    def keep(self, **settings):
        self.configure(**settings)
        return [str(problem) for problem in keep_client_views(self.pipeline.runtime)]

    def views(self, client):
        with self.pipeline.runtime.new_warehouse() as warehouse:
            return set(warehouse.other_dataset(self.names[client]).marks())

    def rows(self, client, *views):
        with self.pipeline.runtime.new_warehouse() as warehouse:
            dataset = warehouse.other_dataset(self.names[client])
            return [
                row for view in views for row in warehouse.query(Statement(f"SELECT * FROM {dataset.name_of(view)}"))
            ]

    def accounts(self, client):
        return {row["account_id"] for row in self.rows(client, REPORT)}


@pytest.fixture
def datasets(pipeline):
    return Datasets(pipeline)


@pytest.mark.duckdb_only
def test_views_show_the_clients_accounts_and_nothing_of_anyone_else(agency, datasets, monkeypatch):
    agency.tokens = {"token_of_globex": agency.tokens["meta_ads_default"]}
    agency.run()
    agency.tokens["token_of_globex"], good = "EAArevoked", agency.tokens["token_of_globex"]
    agency.clock.advance(days=1)
    assert not agency.run().green
    assert "token_of_globex" in str(agency.table("tracked_accounts"))

    assert datasets.keep(acme=[HARBOR, OUTLET], globex=[SAKURA], share=["tracked_accounts"]) == []

    views = datasets.views("acme")
    assert {
        REPORT,
        "ads",
        "ads_history",
        "collection_status",
        "campaign_performance_daily",
        "tracked_accounts",
    } <= views
    assert not views & {"alerts", "api_responses", "deadlines", "recovery_jobs", "consumers"}
    everything = datasets.rows("acme", *views)
    assert {row["account_id"] for row in everything} == {HARBOR, OUTLET}
    assert [word for word in (SAKURA, "Sakura", "globex", good) if word in str(everything)] == []
    assert sorted(datasets.rows("globex", REPORT), key=repr) == [
        row for row in agency.table(REPORT) if row["account_id"] == SAKURA
    ]

    monkeypatch.setattr("meta_ads_provider.warehouse.duckdb.dataset.DuckDBDataset._write", None)
    monkeypatch.setattr("meta_ads_provider.warehouse.duckdb.DuckDBWarehouse.transact", None)
    assert datasets.keep(acme=[OUTLET, HARBOR], globex=[SAKURA], share=["tracked_accounts"]) == [], "nothing is written"
    monkeypatch.setattr("meta_ads_provider.warehouse.duckdb.dataset.DuckDBDataset.columns", None)
    follow_clients(agency.runtime)  # A run's first task looks at no table.


@pytest.mark.duckdb_only
def test_a_dataset_has_the_stated_tables_and_what_share_adds(agency, datasets):
    agency.configure(entities=["activities"])
    agency.run()
    for name in ("margins", "budget_pacing"):
        agency.execute(f"CREATE TABLE {{ds}}.{name} AS SELECT account_id, 'globex' AS client FROM {{ds}}.accounts")

    assert datasets.keep(acme=[HARBOR], globex=[SAKURA], share=["Margins", "activities"]) == []

    assert datasets.views("globex") == {
        *("accounts", "campaigns", "adsets", "ads", "creatives", "custom_conversions"),
        *("campaigns_history", "adsets_history", "ads_history"),
        *(REPORT, f"{REPORT}_actions", "ad_insights_today", "ad_insights_today_actions", "ad_insights_today_totals"),
        *("campaign_performance_daily", "collection_status", "accepted_differences"),
    }
    assert datasets.views("acme") - datasets.views("globex") == {"margins", "activities"}
    assert datasets.rows("acme", "margins") == [{"account_id": HARBOR, "client": "acme"}]

    misspelt, without_accounts = datasets.keep(acme=[HARBOR], share=["margin", "fx_rates", "ad_performance_daily"])

    assert misspelt.startswith("clients.acme.share: meta_ads has no table or view 'margin'; did you mean 'margins'?")
    assert without_accounts.startswith("clients.acme.share: fx_rates has no `account_id`")
    assert not datasets.views("acme") & {"margins", "activities"}
    assert datasets.keep(acme=[HARBOR], share=["margins", "ad_performance_daily"]) == []

    agency.execute("CREATE TABLE {ds}.fees AS SELECT 100 AS fee")
    (refusal,) = datasets.keep(acme=[HARBOR], share=["fees"])
    assert "add that column" in refusal
    agency.execute(f"ALTER TABLE {{ds}}.fees ADD COLUMN account_id STRING DEFAULT '{HARBOR}'")
    assert datasets.keep(acme=[HARBOR], share=["fees"]) == []
    assert datasets.rows("acme", "fees") == [{"fee": 100, "account_id": HARBOR}]


@pytest.mark.duckdb_only
def test_a_log_that_is_not_collected_cannot_be_shared_and_no_refused_table_is_suggested(agency, collected, datasets):
    uncollected, unknown = datasets.keep(acme=[HARBOR], share=["activities", "alert"])

    assert (
        uncollected == "clients.acme.share: no account collects activities; add it to `entities`, or remove the entry"
    )
    assert "choose from accepted_differences" in unknown
    assert not any(name in unknown for name in ("alerts", "collection_ledger", "recovery_jobs"))

    agency.configure(entities=["activities"])
    assert agency.run().green
    assert datasets.keep(acme=[HARBOR], share=["activities"]) == []
    assert "activities" in datasets.views("acme")


@pytest.mark.duckdb_only
def test_the_dashboards_views_come_with_the_rebuild_and_a_move_rewrites_no_view(agency, datasets, monkeypatch):
    agency.run()
    datasets.keep(acme=[HARBOR, OUTLET], globex=[SAKURA])
    agency.execute(f"DELETE FROM {{ds}}.campaigns WHERE account_id = '{SAKURA}'")
    task = RebuildReportOperator(task_id="rebuild", consumer="meta_ads_reporting", through=0)
    task.runtime = agency.runtime
    with pytest.raises(PermanentWarehouseError, match="cannot be rebuilt"):
        task.perform({})
    assert {"ad_performance_daily", "budget_pacing"} <= datasets.views("acme")

    def seen(client):
        return {(row["account_id"], row["client"]) for row in datasets.rows(client, "ad_performance_daily")}

    shutil.rmtree(agency.staging.root)
    datasets.configure(acme=[HARBOR], globex=[SAKURA, OUTLET])
    monkeypatch.setattr("meta_ads_provider.warehouse.duckdb.dataset.DuckDBDataset._write", None)
    follow_clients(agency.runtime)

    assert (seen("acme"), seen("globex")) == ({(HARBOR, "acme")}, {(SAKURA, "globex"), (OUTLET, "globex")})
    assert agency.rows("SELECT DISTINCT client FROM {ds}.ad_performance_daily WHERE account_id = @id", id=OUTLET) == [
        {"client": "globex"}
    ]


@pytest.mark.duckdb_only
def test_views_of_an_earlier_release_are_found_in_the_warehouse_and_replaced_or_dropped(agency, datasets):
    agency.run()
    with agency.runtime.new_warehouse() as warehouse:
        for client, account_id in {"acme": OUTLET, "globex": SAKURA}.items():
            select = f"SELECT * FROM meta_ads.{{}} WHERE account_id IN ('{account_id}')"
            selects = {name: select.format(name) for name in (REPORT, "invalidations")}
            warehouse.other_dataset(datasets.names[client]).keep_views("client", selects)
    agency.execute("DROP TABLE {ds}._client_accounts; DROP TABLE {ds}._client_datasets")

    datasets.configure(acme=[HARBOR])
    follow_clients(agency.runtime)

    assert (datasets.accounts("acme"), datasets.views("globex")) == ({HARBOR}, set())
    assert "invalidations" not in datasets.views("acme")


@pytest.mark.duckdb_only
def test_a_dataset_that_a_config_with_a_new_prefix_claims_loses_its_old_accounts(agency, datasets):
    agency.run()
    datasets.keep(acme=[HARBOR, OUTLET])
    for prefix, accounts in (("renamed", {SAKURA}), ("meta_ads", {HARBOR, OUTLET})):
        agency.configure(prefix=prefix)
        datasets.configure(acme=list(accounts))
        follow_clients(agency.runtime)
        assert datasets.accounts("acme") == accounts


@pytest.mark.duckdb_only
def test_a_table_that_we_did_not_make_is_kept_and_stops_no_account_from_moving(agency, datasets):
    agency.run()
    datasets.keep(acme=[HARBOR, OUTLET])
    agency.execute("DROP VIEW acme_ads.ads")
    agency.execute("CREATE TABLE acme_ads.ads AS SELECT 'theirs' AS note")

    (problem,) = datasets.keep(acme=[HARBOR], globex=[OUTLET])

    assert problem.startswith("clients.acme.dataset: acme_ads has ads, which this config did not make")
    assert (datasets.accounts("acme"), datasets.accounts("globex")) == ({HARBOR}, {OUTLET})
    agency.configure(prefix="another")
    assert datasets.keep() == []
    agency.configure(prefix="meta_ads")
    assert datasets.accounts("globex") == {OUTLET}
    assert datasets.keep() == []
    assert (datasets.views("acme"), datasets.views("globex")) == ({"ads"}, set())
    assert datasets.rows("acme", "ads") == [{"note": "theirs"}]


@pytest.mark.duckdb_only
def test_a_broken_view_of_the_users_leaves_no_moved_account_with_its_old_client(agency, datasets):
    agency.run()
    agency.execute("CREATE TABLE main.t AS SELECT '1' AS account_id; CREATE VIEW {ds}.mine AS SELECT * FROM main.t")
    assert datasets.keep(acme=[HARBOR, OUTLET], share=["mine"]) == []
    agency.execute("DROP TABLE main.t")
    agency.execute("DROP VIEW acme_ads.mine")

    assert len(datasets.keep(acme=[HARBOR], share=["mine"])) == 1

    assert datasets.accounts("acme") == {HARBOR}


@pytest.mark.bigquery
@pytest.mark.xdist_group("bigquery")
def test_on_bigquery_the_dataset_is_authorized_until_its_client_is_removed(pipeline, datasets):
    from google.cloud.bigquery import AccessEntry

    from meta_ads_provider.families.builtin import BASE_REPORT
    from meta_ads_provider.warehouse.client_tables import CLIENT_TABLES
    from meta_ads_provider.warehouse.reporting_tables import REPORTING_STATE
    from meta_ads_provider.warehouse.tables import API_RESPONSES, PURGES, STATE

    with pipeline.runtime.new_warehouse() as warehouse:
        for table in (BASE_REPORT.table, API_RESPONSES, STATE, PURGES, REPORTING_STATE, *CLIENT_TABLES):
            warehouse.create_table(table)
    pipeline.execute(f"INSERT INTO {{ds}}.{REPORT} (account_id) VALUES ('{HARBOR}'), ('{OUTLET}')")
    pipeline.execute(f"CREATE VIEW {{ds}}.pacing AS SELECT account_id FROM {{ds}}.{REPORT}")
    with pipeline.engine.client() as client:
        ours = client.get_dataset(pipeline.engine.dataset)
        ours.access_entries = [analysts := AccessEntry("READER", "groupByEmail", "analysts@example.com")]
        client.update_dataset(ours, ["access_entries"])

        assert datasets.keep(acme=[HARBOR], share=["pacing"]) == []
        assert (datasets.views("acme"), datasets.accounts("acme")) == ({REPORT, "pacing"}, {HARBOR})
        kept, added, view = client.get_dataset(ours.reference).access_entries
        assert view.view == ours.table("pacing")
        assert (kept, added.dataset.dataset_id, added.dataset_target_types) == (
            analysts,
            datasets.names["acme"],
            ["VIEWS"],
        )
        jobs, etag = len(pipeline.engine.jobs()), client.get_dataset(ours.reference).etag
        follow_clients(pipeline.runtime)
        assert (len(pipeline.engine.jobs()), client.get_dataset(ours.reference).etag) == (jobs + 1, etag)
        assert datasets.keep(acme=[HARBOR], share=["pacing"]) == []
        assert client.get_dataset(ours.reference).etag == etag

        pipeline.execute(f"CREATE OR REPLACE VIEW {{ds}}.pacing AS SELECT DISTINCT account_id FROM {{ds}}.{REPORT}")
        assert datasets.keep(acme=[HARBOR], share=["pacing"]) == []
        assert client.get_dataset(ours.reference).modified > client.get_table(view.view).modified

        pipeline.execute("DELETE FROM {ds}._client_datasets WHERE TRUE")  # The access list still names it.
        assert datasets.keep() == []
        assert (datasets.views("acme"), client.get_dataset(ours.reference).access_entries) == (set(), [analysts, view])
