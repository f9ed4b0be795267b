"""The keys of the config. `make docs` puts the docstring under each key into docs/reference/config.md."""

import re
from collections.abc import Collection, Mapping
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from meta_ads_provider.config.clients import Clients, refuse_shared
from meta_ads_provider.config.conversions import AD_SET_WINDOW, ConversionSettings, refuse_uncollected_windows
from meta_ads_provider.config.custom_report import Windows
from meta_ads_provider.config.entities import Entities, EntityFields, resolve_streams
from meta_ads_provider.config.fivetran import FivetranSettings
from meta_ads_provider.config.monitor import MonitorSettings
from meta_ads_provider.config.rates import FxSource, FxUrl
from meta_ads_provider.config.reports import Reports, name_of, resolve
from meta_ads_provider.config.schedule import Schedule
from meta_ads_provider.config.section import (
    AccountId,
    AccountIds,
    Currency,
    Day,
    Identifier,
    Names,
    Section,
    key_of,
    matching,
)
from meta_ads_provider.errors import ConfigError
from meta_ads_provider.families.builtin import BASE_REPORT
from meta_ads_provider.families.conversions import Conversions
from meta_ads_provider.families.entity import Entity
from meta_ads_provider.families.family import DatedFamily, Family
from meta_ads_provider.families.reports import Report
from meta_ads_provider.parsing import near_miss, parse_account_id, parse_account_ids, split_list, suggestion

_EARLIEST_YEAR = 1970


def _location(text: str) -> str:
    """Refuse a variable or a mistyped URL, which would otherwise become a local folder with an odd name."""
    if re.search(r"^\$|\$\{|\{\{", text):
        raise ValueError(f"variables are not expanded in {text!r:.60}; write the path itself")
    if re.match(r"(gs|gcs|s3|abfs|file):(?!//)", text, re.IGNORECASE):
        raise ValueError(f"{text!r:.60} is not a URL; write it like gs://bucket/folder")
    return re.sub(r"^\w+://", lambda scheme: scheme[0].lower(), text)


Location = Annotated[str, Field(min_length=1), AfterValidator(_location)]
TableName = Annotated[
    str,
    matching(
        r"(?a)((([a-z0-9.-]+:)?\w[\w-]*\.)?\w+\.)?\w[\w-]*",
        "a name such as finance.rates or my-project.finance.rates",
        lambda name: name.replace("`", ""),
    ),
]


def _first_day(day: date) -> date:
    if day.year < _EARLIEST_YEAR:
        raise ValueError(f"{day} is before {_EARLIEST_YEAR}; correct the year. Meta keeps 37 months")
    return day


StartDate = Annotated[Day, AfterValidator(_first_day)]


class TotalsTolerance(Section):
    plain: float = Field(default=0.001, ge=0, lt=1)
    """The share by which a day's rows may differ from the account's totals: 0.001 is 0.1%."""
    breakdown: float = Field(default=0.01, ge=0, lt=1)
    """The same share, for a report with breakdowns."""


class AccountSettings(Section):
    label: str | None = None
    """What the account's task is labelled with, in place of the account's name."""
    reports: Reports | None = None
    """The reports of this account, in place of the general list."""
    entities: Entities | None = None
    """The entities of this account, in place of the general list."""
    totals_tolerance: TotalsTolerance | None = None
    """This account's tolerances."""
    conversions: ConversionSettings | None = None
    """What counts as this account's purchases and leads."""
    start_date: StartDate | None = None
    """This account's oldest day."""
    end_date: Day | None = None
    """The last day to collect, for a client who left. The account's history stays."""

    @model_validator(mode="after")
    def _dates_in_order(self) -> Self:
        if self.start_date and self.end_date and self.end_date < self.start_date:
            raise ValueError(f"end_date {self.end_date} is before start_date {self.start_date}; swap them")
        return self


class BreakerSettings(Section):
    failures: int = Field(default=5, ge=1)
    """How many transient failures in a row open an account's circuit."""
    pause_seconds: float = Field(default=300, ge=0, le=86_400)
    """How long a circuit stays open, and the pause before a failed task is retried."""


class Schedules(Section):
    daily: Schedule | None = "0 9 * * *"
    """When the daily DAG runs."""
    lookback: Schedule | None = "0 12 * * *"
    """When the lookback DAG runs."""
    monitor: Schedule | None = "0 15 * * *"
    """When the monitor DAG runs."""
    today: Schedule | None = "15 * * * *"
    """When the DAG for today's provisional figures runs."""

    @classmethod
    def _nullable(cls) -> tuple[str, ...]:
        return tuple(cls.model_fields)


class _Datasets(Section):
    dataset: Identifier = "meta_ads"
    """The dataset of the tables and views that you query."""
    raw_dataset: Identifier = "raw_meta_ads"
    """The dataset of Meta's raw pages."""


class DuckDBConfig(_Datasets):
    type: Literal["duckdb"] = "duckdb"
    """The engine."""
    path: Location | None = None
    """DuckDB: a local file. Without it, the file is in `$AIRFLOW_HOME/meta_ads`."""
    lock_wait_seconds: float = Field(default=60, ge=0, le=86_400)
    """DuckDB: how long to wait while another program has the file open."""
    memory_limit_mb: int = Field(default=512, ge=128)
    """DuckDB: how much memory it may use."""

    @field_validator("path")
    @classmethod
    def _is_a_file(cls, path: str | None) -> str | None:
        if path and (":memory:" in path or "://" in path or path.startswith("md:")):
            raise ValueError(f"{path!r} is not a local file; give a path such as ./data/warehouse.duckdb")
        return path


_LabelKey = Annotated[str, matching(r"[a-z][\w-]{0,62}", "a letter, then up to 62 letters, digits, _ or -", str.lower)]
_LabelValue = Annotated[
    str, BeforeValidator(str), matching(r"[\w-]{0,63}", "up to 63 letters, digits, _ or -", str.lower)
]


class BigQueryConfig(_Datasets):
    type: Literal["bigquery"] = "bigquery"
    project: Annotated[
        str, matching(r"([a-z0-9.-]+:)?[a-z][a-z0-9-]{1,62}", "the project's id, such as my-project", str.lower)
    ]
    """BigQuery: the project that has the datasets. DuckDB needs none."""
    gcp_conn_id: str = "google_cloud_default"
    """BigQuery: the Airflow connection to Google Cloud."""
    location: Annotated[str, matching(r"[A-Za-z0-9-]+", "a location such as US or europe-west1")] = "US"
    """BigQuery: where the datasets are, or are to be created."""
    impersonation_chain: Names = []
    """BigQuery: the service accounts to act as."""
    labels: dict[_LabelKey, _LabelValue] = {}
    """BigQuery: labels for its jobs. Names and values have up to 63 letters, digits, `_` or `-`, and are put in lower
    case."""


def _all_or_ids(value: object) -> str | list[str]:
    if [word.lower() for word in split_list(value)] == ["all"]:
        return "all"
    if ids := parse_account_ids(value):
        return ids
    raise ValueError("no account is listed; write `all` or the ids")


class MetaAdsConfig(Section):
    connections: Names = Field(default=["meta_ads_default"], min_length=1)
    """The ids of the Airflow connections that have the tokens. An account that two tokens see is collected once."""
    accounts: Annotated[Literal["all"] | list[str], BeforeValidator(_all_or_ids)] = "all"
    """The accounts to collect. `all` is every account that the tokens list."""
    exclude_accounts: AccountIds = []
    """The accounts to leave out."""
    account_settings: dict[AccountId, AccountSettings] = {}
    """Settings for single accounts, by account id."""
    clients: Clients = {}
    """An agency's clients, by name. Each is a group of accounts."""
    reports: Reports = [BASE_REPORT]
    """The reports to collect: names of built-in ones, and definitions of your own. The tables for dashboards are built
    from `ad_insights_daily`."""
    entities: Entities = ["creatives", "custom_conversions"]
    """The entities to collect. Accounts, campaigns, ad sets and ads are collected whether or not you list them."""
    entity_fields: EntityFields = {}
    """More Graph fields for an entity, each stored as a column: `{adsets: [learning_stage_info]}`."""
    attribution_windows: Windows = ["1d_click", "7d_click", "1d_view"]
    """The windows in which actions are counted. Each adds columns, such as `value_7d_click`."""
    start_date: StartDate | None = None
    """The oldest day to keep complete. Without it, that is 28 days before an account's first collection. A year before
    1970 is refused as a typing error."""
    daily_days: int = Field(default=3, ge=1, le=93)
    """How many of the newest finished days the daily run always pulls."""
    heal_days: int = Field(default=31, ge=0, le=1200)
    """How many older incomplete days the daily run also pulls, for each account and report."""
    lookback_days: int = Field(default=28, ge=1, le=366)
    """How many days are checked again for Meta's restatements."""
    lookback_full: bool = False
    """Pull every day of the lookback, and not only those that changed."""
    backfill_days: int = Field(default=93, ge=1, le=366)
    """How many days one backfill run pulls, for each account and report."""
    recovery_max_account_days: int = Field(default=5000, ge=1)
    """The most account-days that one recovery may ask for."""
    consumers: Names | None = None
    """The names of the downstream jobs that rebuild from the data. Without it, there is one: `<prefix>_reporting`."""
    totals_tolerance: TotalsTolerance = TotalsTolerance()
    """How closely a day's rows must add up to the account's totals."""
    max_backoff_seconds: float = Field(default=60, ge=0, le=3600)
    """The longest pause between two tries, and the first pause for a quota when Meta gives no hint."""
    breaker: BreakerSettings = BreakerSettings()
    """The circuit breaker, which pauses the requests for an account that keeps failing."""
    job_deadline_seconds: float = Field(default=3600, gt=0, le=86_400)
    """How long a report job may run at Meta."""
    extract_deadline_seconds: float = Field(default=10_800, gt=0, le=604_800)
    """How long one try at an account may take, waits included."""
    staging: Location | None = None
    """The folder or object-store URL (`gs://`, `s3://`) through which tasks hand over files. Without it, they use
    `$AIRFLOW_HOME/meta_ads/staging`."""
    staging_conn_id: str | None = None
    """The Airflow connection for that URL. Without it, `gs://` with BigQuery uses the warehouse's account, and anything
    else the machine's own."""
    warehouse: DuckDBConfig | BigQueryConfig = DuckDBConfig()
    """Where the data is stored."""
    fivetran: FivetranSettings | None = None
    """Set this to get views in the shape of Fivetran's tables."""
    alert_connections: Names = []
    """The ids of the Slack webhook, SMTP or HTTP connections that alerts are sent to."""
    monitor: MonitorSettings = MonitorSettings()
    """The thresholds of the monitor's checks."""
    reporting_currency: Currency | None = None
    """The currency that dashboards convert to, which is also the agency's own. Stored money stays in each account's
    currency."""
    conversions: ConversionSettings = ConversionSettings()
    """What counts as purchases and leads."""
    fx_rates: TableName | None = None
    """Your own table or view of exchange rates, in place of ours: `name`, `dataset.name` or `project.dataset.name`."""
    fx_source: FxSource | None = None
    """`ecb` fetches the European Central Bank's reference rates."""
    fx_url: FxUrl | None = None
    """Another address for the folder that has the ECB's files."""
    fx_carry_days: int = Field(default=5, ge=0, le=366)
    """For how many days after its own a rate still applies."""
    prefix: Identifier = "meta_ads"
    """Starts every DAG id and asset name, so that a second config can run beside the first."""
    schedules: Schedules = Schedules()
    """When each DAG runs."""
    task_retries: int = Field(default=2, ge=0)
    """How often a failed task is retried, `breaker.pause_seconds` apart."""
    deferrable: bool = True
    """Free the worker during long waits. This needs a triggerer."""
    max_active_tasks: int = Field(default=16, ge=1)
    """How many tasks of one DAG run at once."""
    max_extract_tasks: int = Field(default=32, ge=1, le=1024)
    """With more accounts than this, accounts share tasks, about eight to a task."""
    pool: str | None = None
    """The pool of the extract tasks, in place of Airflow's default pool."""

    @field_validator("warehouse", mode="plain")
    @classmethod
    def _engine(cls, given: Any) -> DuckDBConfig | BigQueryConfig:
        if isinstance(given, DuckDBConfig | BigQueryConfig):
            return given
        keys = {str(k).strip().lower(): v for k, v in given.items()} if isinstance(given, Mapping) else {"type": given}
        engines: dict[str, type[DuckDBConfig | BigQueryConfig]] = {"duckdb": DuckDBConfig, "bigquery": BigQueryConfig}
        engine = str(keys.get("type") or "duckdb").strip().lower()
        if "project" in keys and not keys.get("type"):
            raise ValueError("`project` is a key of BigQuery; add `type: bigquery`")
        if engine not in engines:
            raise ValueError(f"unknown type {engine!r}; {suggestion(engine, engines)}")
        return engines[engine].model_validate({**keys, "type": engine})

    @field_validator("account_settings", mode="before")
    @classmethod
    def _one_entry_each(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        entries: dict[str, Any] = {}
        for key, settings in given.items():
            if entries.setdefault(parse_account_id(key), settings or {}) != (settings or {}):
                raise ValueError(f"account {parse_account_id(key)} has two different entries; join them")
        return entries

    @model_validator(mode="after")
    def _families_agree(self) -> Self:
        _ = self.families
        return self

    @model_validator(mode="after")
    def _conversion_windows_are_collected(self) -> Self:
        own = {f"account_settings.{id_}.conversions": each.conversions for id_, each in self.account_settings.items()}
        report = self.all_reports.get(BASE_REPORT.name)
        refuse_uncollected_windows(
            {"conversions": self.conversions, **own}, report.attribution_windows if report else ()
        )
        return self

    @model_validator(mode="after")
    def _clients_share_nothing(self) -> Self:
        datasets = {
            "warehouse.dataset": [self.warehouse.dataset],
            "warehouse.raw_dataset": [self.warehouse.raw_dataset],
            "fivetran.dataset": [self.fivetran.dataset] if self.fivetran else [],
            "fivetran.history_dataset": self.fivetran.history_dataset if self.fivetran else [],
        }
        refuse_shared(self.clients, datasets, self.alert_connections)
        return self

    @model_validator(mode="after")
    def _clients_end_after_they_start(self) -> Self:
        for id_, own in self.account_settings.items():
            if own.start_date and (end_date := self.settings_of(id_).end_date) and end_date < own.start_date:
                raise ValueError(
                    f"clients.{self.client_of(id_)}.end_date: {end_date} is before account_settings.{id_}.start_date "
                    f"{own.start_date}; correct one of them"
                )
        return self

    @cached_property
    def file(self) -> Path | None:
        """The file that this config was read from. Its reader sets it. It is not a key, so `==` ignores it."""
        return None

    @cached_property
    def all_reports(self) -> dict[str, Report]:
        """Every report that some account collects, with its attribution windows filled in."""
        own = {f"account_settings.{id_}.reports": each.reports or [] for id_, each in self.account_settings.items()}
        return resolve({"reports": self.reports, **own}, self.attribution_windows)

    @cached_property
    def families(self) -> dict[str, Family]:
        """Every family that some account collects, by name."""
        chosen = {*self.entities, *(name for each in self.account_settings.values() for name in each.entities or ())}
        return {**resolve_streams(chosen, self.entity_fields, self.all_reports), **self.all_reports}

    @cached_property
    def all_entities(self) -> dict[str, Entity]:
        """Every entity that has a table, with its `entity_fields`."""
        return {name: family for name, family in self.families.items() if isinstance(family, Entity)}

    @property
    def known_consumers(self) -> list[str]:
        return [f"{self.prefix}_reporting"] if self.consumers is None else self.consumers

    def settings_of(self, account_id: str) -> AccountSettings:
        """The account's own settings, with its client's `end_date` if it has none itself."""
        own = self.account_settings.get(account_id, AccountSettings())
        end_date = own.end_date or self._end_dates_of_clients.get(account_id)
        return own if end_date == own.end_date else own.model_copy(update={"end_date": end_date})

    @cached_property
    def _end_dates_of_clients(self) -> dict[str, date | None]:
        """By account."""
        return {id_: client.end_date for client in self.clients.values() for id_ in client.accounts}

    def start_date_of(self, account_id: str) -> date | None:
        return self.settings_of(account_id).start_date or self.start_date

    def totals_tolerance_of(self, account_id: str) -> TotalsTolerance:
        own = self.settings_of(account_id).totals_tolerance
        return self.totals_tolerance.model_copy(update=own.model_dump(exclude_unset=True) if own else {})

    @cached_property
    def all_conversions(self) -> Conversions:
        default = self.conversions.model_dump(exclude={"window"})
        own = {id_: each.conversions for id_, each in self.account_settings.items() if each.conversions}
        given = {id_: each.model_dump(exclude_unset=True, exclude={"window"}) for id_, each in own.items()}
        return Conversions(default, {id_: default | types for id_, types in given.items()})

    def conversion_window_of(self, account_id: str) -> str | None:
        """None stands for each ad set's own attribution setting."""
        own = self.settings_of(account_id).conversions
        window = (own if own and "window" in own.model_fields_set else self.conversions).window
        return None if window == AD_SET_WINDOW else window

    def client_of(self, account_id: str) -> str | None:
        return next((name for name, client in self.clients.items() if account_id in client.accounts), None)

    def client_named(self, typed: object) -> str:
        """The client's name as the config spells it. Letter case, and a space, - or _ in it, make no difference."""
        names = {key_of(name): name for name in self.clients}
        if (key := key_of(typed)) in names:
            return names[key]
        nearest = near_miss(key, names)
        hint = suggestion(names[nearest] if nearest else key, self.clients) if names else "the config has no `clients`"
        raise ConfigError(f"There is no client {typed!r:.80}; {hint}")

    def accounts_of(self, client: str) -> list[str]:
        """The client's accounts that must be complete, which are all but those in `exclude_accounts`."""
        name = self.client_named(client)
        if ids := [id_ for id_ in self.clients[name].accounts if id_ not in self.exclude_accounts]:
            return ids
        raise ConfigError(f"Every account of {name} is in `exclude_accounts`, so none is collected")

    def reporting_currency_of(self, account_id: str) -> str | None:
        client = self.client_of(account_id)
        return (self.clients[client].reporting_currency if client else None) or self.reporting_currency

    @property
    def reporting_currencies(self) -> list[str]:
        """Every currency that some account is reported in."""
        every = {self.reporting_currency, *(client.reporting_currency for client in self.clients.values())}
        return sorted(currency for currency in every if currency)

    def reports_of(self, account_id: str) -> list[Report]:
        own = self.settings_of(account_id).reports
        names = dict.fromkeys(map(name_of, self.reports if own is None else own))
        return [self.all_reports[name] for name in names]

    def without_reports(self, names: Collection[str]) -> Self:
        """A copy in which no account collects these reports."""

        def kept(reports: Reports) -> Reports:
            return [report for report in reports if name_of(report) not in names]

        return self.model_copy(
            update={
                "reports": kept(self.reports),
                "account_settings": {
                    id_: own.model_copy(update={"reports": own.reports and kept(own.reports)})
                    for id_, own in self.account_settings.items()
                },
                # A copy keeps the values of cached properties, so these two are replaced as well.
                "all_reports": {name: each for name, each in self.all_reports.items() if name not in names},
                "families": {name: each for name, each in self.families.items() if name not in names},
            }
        )

    def families_of(self, account_id: str) -> list[Family]:
        return [*self.entities_of(account_id), *self.dated_families_of(account_id)]

    def entities_of(self, account_id: str) -> list[Entity]:
        return [family for family in self._streams_of(account_id) if isinstance(family, Entity)]

    def dated_families_of(self, account_id: str) -> list[DatedFamily]:
        logs = (family for family in self._streams_of(account_id) if isinstance(family, DatedFamily))
        return [*self.reports_of(account_id), *logs]

    def _streams_of(self, account_id: str) -> list[Family]:
        """The account's families other than reports."""
        own = self.settings_of(account_id).entities
        chosen = self.entities if own is None else own
        return [family for name, family in self.families.items() if name in chosen or not family.chosen_by]

    def includes(self, account_id: str) -> bool:
        listed = self.accounts == "all" or account_id in self.accounts
        return listed and account_id not in self.exclude_accounts
