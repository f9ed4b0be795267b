"""Which tables and columns a client's dataset shows."""

from collections.abc import Iterable
from functools import cached_property

from meta_ads_provider.config import MetaAdsConfig
from meta_ads_provider.config.clients import may_be_shared
from meta_ads_provider.config.entities import OPT_IN
from meta_ads_provider.errors import ConfigError
from meta_ads_provider.families.today import today_tables
from meta_ads_provider.models.dashboards import DASHBOARD_VIEWS
from meta_ads_provider.models.pacing import CLIENT_PACING
from meta_ads_provider.parsing import suggestion
from meta_ads_provider.warehouse.other_dataset import OtherDataset
from meta_ads_provider.warehouse.reporting_tables import AGENCY_COLUMNS
from meta_ads_provider.warehouse.schema import all_tables

_ENTITIES = (
    "accounts",
    "campaigns",
    "adsets",
    "ads",
    "creatives",
    "custom_conversions",
    "audiences",
    "images",
    "videos",
)
_OTHER_TABLES = ("campaign_performance_daily", "collection_status", "accepted_differences")
_PRIVATE_COLUMNS = frozenset({"connection_id", "problem", "reason", "run_id", *(c.name for c in AGENCY_COLUMNS)})
"""These can hold the name of a connection, text that was not written for the client, or the agency's own accounting."""


class ShownTables:
    """Each table is looked at once, however many clients it is shown to. On BigQuery that takes no job."""

    def __init__(self, config: MetaAdsConfig, ours: OtherDataset | None) -> None:
        """`ours` is None before the first run has created the warehouse."""
        self._ours, self._dataset = ours, config.warehouse.dataset
        self._existing = set(ours.marks() if ours else ())
        self._columns: dict[str, list[str]] = {}
        self._listed = _listed_tables(config)
        self._made_by_a_run = {table.name: table for table in all_tables(config.families.values()) if not table.raw}

    @cached_property
    def default(self) -> list[str]:
        """What every client is shown. A table of the user's that has the name of one of ours is not among them."""
        return [
            name
            for name, known_by in self._listed.items()
            if name in self._existing and {_owner_column(name), *known_by}.issubset(self.columns(name))
        ]

    def columns(self, table: str) -> list[str]:
        if table not in self._columns:
            names = (
                self._ours.columns(table)
                if self._ours and table in self._existing
                else self._made_by_a_run[table].names
            )
            self._columns[table] = [name for name in names if name not in _PRIVATE_COLUMNS]
        return self._columns[table]

    def shared(self, typed: str) -> list[str]:
        """The table that an entry of `share` names, or none if it names one of ours that is yet to be made."""
        lower = typed.lower()
        found = [typed] if typed in self._existing else [name for name in self._existing if name.lower() == lower]
        if not found and lower in self._listed:
            return []
        if not found and lower in self._made_by_a_run:
            found = [lower]
        if not found and lower in (family.name for family in OPT_IN):
            raise ConfigError(f"no account collects {typed}; add it to `entities`, or remove the entry")
        if len(found) != 1:
            hint = suggestion(typed, filter(may_be_shared, {*self._existing, *self._listed, *self._made_by_a_run}))
            raise ConfigError(f"{self._dataset} has no table or view {typed!r}; {hint}")
        if "account_id" not in self.columns(found[0]) and found[0] not in self.default:
            raise ConfigError(
                f"{found[0]} has no `account_id` to tell the client's rows by; add that column, or remove the entry"
            )
        return found if found[0] in self._existing else []


def _owner_column(table: str) -> str:
    """The column that says whose a row is."""
    return "client" if table == CLIENT_PACING.name else "account_id"


def _listed_tables(config: MetaAdsConfig) -> dict[str, Iterable[str]]:
    """What every client is shown, with the columns that tell each from a user's table of the same name."""
    families = [family for name, family in config.families.items() if name in _ENTITIES or name in config.all_reports]
    tables = [*DASHBOARD_VIEWS, *today_tables(config.families), *(t for family in families for t in family.tables)]
    return {**dict.fromkeys(_OTHER_TABLES, ()), **{table.name: table.known_by for table in tables}}
