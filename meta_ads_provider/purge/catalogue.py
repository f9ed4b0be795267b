"""Which of the tables in our two datasets are ours. The config alone cannot say, as it may have dropped some."""

from dataclasses import dataclass

from meta_ads_provider.config import MetaAdsConfig
from meta_ads_provider.config.entities import OPT_IN
from meta_ads_provider.families.builtin import BASE_REPORT
from meta_ads_provider.families.tables import LOADED_AT
from meta_ads_provider.families.today import PULLED_AT, TODAY
from meta_ads_provider.warehouse.base import Warehouse
from meta_ads_provider.warehouse.purges import Catalogue, Place, account_column, is_staged
from meta_ads_provider.warehouse.schema import all_tables
from meta_ads_provider.warehouse.tables import INVALIDATIONS, PURGES, REPORT_KEYS

PURGE_PLAN_ID = "purge"
"""Marks the invalidations that a purge leaves for consumers. They have no figures."""
FIXED_TABLES = all_tables(())


@dataclass(frozen=True)
class AccountTables:
    """The tables that have a column for the account."""

    optional: dict[Place, set[str]]
    """Those of ours that exist only where a config has asked for them, with their columns."""
    fixed: dict[Place, set[str]]
    """Those that every warehouse has, such as the ledger and the tables that others refer to."""
    foreign: list[Place]

    @property
    def ours(self) -> dict[Place, set[str]]:
        return self.optional | self.fixed

    def condition(self, place: Place) -> str:
        """The SQL that is true for the rows of this table which a purge of @accounts deletes."""
        condition = f"{account_column(self.ours[place])} IN UNNEST(@accounts)"
        if place[1] == INVALIDATIONS.name:
            return f"{condition} AND plan_id IS DISTINCT FROM '{PURGE_PLAN_ID}'"
        return condition


def find_tables(config: MetaAdsConfig, warehouse: Warehouse, existing: Catalogue) -> AccountTables:
    marks = _marks_of_ours(config, warehouse, existing)
    fixed = {(warehouse.dataset_of(table), table.name) for table in FIXED_TABLES}
    tables = AccountTables(optional={}, fixed={}, foreign=[])
    for place in sorted(warehouse.stored_tables() & existing.keys()):
        columns = existing[place]
        if not account_column(columns) or is_staged(warehouse, place) or place == (warehouse.dataset, PURGES.name):
            continue
        if place not in marks or not marks[place] <= columns:
            tables.foreign.append(place)
        elif place in fixed:
            tables.fixed[place] = columns
        else:
            tables.optional[place] = columns
    return tables


def _marks_of_ours(config: MetaAdsConfig, warehouse: Warehouse, existing: Catalogue) -> dict[Place, set[str]]:
    """Every name that we may have given a table, with the columns that tell it from a user's table of that name."""
    marks = {}
    if (warehouse.dataset, REPORT_KEYS.name) in existing:
        dated = {"date_start", LOADED_AT.name}
        marks = {(warehouse.dataset, row["table_name"]): dated for row in warehouse.read_table(REPORT_KEYS)}
        # Provisional tables are recorded nowhere, but each has the shape of one that is.
        twins = (name.replace(BASE_REPORT.name, TODAY) for _, name in marks if name.startswith(BASE_REPORT.name))
        marks = {(warehouse.dataset, name): {*dated, PULLED_AT.name} for name in twins} | marks
    for families in ([BASE_REPORT, *OPT_IN], config.families.values()):
        for table in all_tables(families):
            own = {*table.key, *table.known_by, *{LOADED_AT.name}.intersection(table.names)}
            marks.setdefault((warehouse.dataset_of(table), table.name), own)
    return marks
