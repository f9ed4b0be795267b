"""Adds to the planned work what the warehouse stores, so that a pull can tell what is new and what is gone."""

from collections.abc import Iterable, Mapping

from meta_ads_provider.days import DAY
from meta_ads_provider.families.activities import ActivityLog
from meta_ads_provider.families.entity import REMOVED_AT, Entity
from meta_ads_provider.families.family import Family, KeyedFamily
from meta_ads_provider.ledger.summary import day_bounds
from meta_ads_provider.staging.records import AccountWork, FamilyWork
from meta_ads_provider.warehouse.base import Statement, Warehouse, column_list


def note_stored(warehouse: Warehouse, families: Mapping[str, Family], work: list[AccountWork]) -> None:
    planned: dict[str, dict[str, FamilyWork]] = {}
    for account in work:
        for name, family_work in account.families.items():
            planned.setdefault(name, {})[account.account_id] = family_work
    queries = []
    for name, by_account in planned.items():
        if isinstance(family := families[name], ActivityLog):
            _note_events(warehouse, family, by_account)
        elif isinstance(family, Entity) and family.removal_columns:
            queries.append(_listed_ids(warehouse, family, by_account))
        elif family.is_provisional:
            _note_parents(warehouse, family, by_account)
    for row in warehouse.query_all(queries):
        planned[row["family"]][row["account_id"]].stored_ids = row["ids"]


def _note_parents(warehouse: Warehouse, family: Family, by_account: Mapping[str, FamilyWork]) -> None:
    """A provisional run lists no entity, so its pull needs these ids to tell which objects are new."""
    id_columns = {parent.name: parent.id_column for parent in family.parents}
    for row in warehouse.query_all([_stored_ids(warehouse, each, by_account, "TRUE") for each in family.parents]):
        by_account[row["account_id"]].stored_parents[id_columns[row["family"]]] = row["ids"]


def _listed_ids(warehouse: Warehouse, entity: Entity, by_account: Mapping[str, FamilyWork]) -> Statement:
    """The objects that the next listing should name, which are all but those known to be deleted."""
    column = entity.removal_columns[0]
    # Creatives that take several pages are listed in full once a week, and only that listing can miss one.
    accounts = [
        account_id
        for account_id, work in by_account.items()
        if not work.full_listing or work.full_listing.row_count <= entity.page_size
    ]
    is_not_removed = f"{column} IS NULL" if column == REMOVED_AT.name else f"{column} IS DISTINCT FROM 'DELETED'"
    return _stored_ids(warehouse, entity, accounts, f"NOT is_placeholder AND {is_not_removed}")


def _stored_ids(warehouse: Warehouse, entity: KeyedFamily, accounts: Iterable[str], condition: str) -> Statement:
    names = {"family": entity.name, "id": entity.id_column, "table": warehouse.name_of(entity.table)}
    query = warehouse.sql("pipeline/plan/stored_ids", condition=condition, **names)
    return query.bind(**{f"accounts_{entity.name}": sorted(accounts)})


def _note_events(warehouse: Warehouse, log: ActivityLog, by_account: Mapping[str, FamilyWork]) -> None:
    # Neighbouring days are read too, since a change of time zone can move an event by up to two days.
    days = {id_: {day + DAY * n for day in work.days for n in range(-2, 3)} for id_, work in by_account.items()}
    if not (all_days := {day for own in days.values() for day in own}):
        return
    query = warehouse.sql(
        "pipeline/plan/stored_events", table=warehouse.name_of(log.table), fields=column_list(log.fields)
    )
    for row in warehouse.query(query.bind(accounts=sorted(days), **day_bounds(all_days))):
        if row["date_start"] in days[row["account_id"]]:
            event = {name: row[name] for name in log.fields} | {"event_time": row["event_time"].isoformat()}
            by_account[row["account_id"]].stored_events.setdefault(row["date_start"], []).append(event)
