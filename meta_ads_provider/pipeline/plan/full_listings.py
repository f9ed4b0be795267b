"""When an account's creatives must all be listed. On other days, those that its ads use are enough."""

from datetime import date

from meta_ads_provider.days import DAY
from meta_ads_provider.families.entity import IN_USE, Entity
from meta_ads_provider.ledger.queries import Ledger
from meta_ads_provider.staging.records import FullListing

LISTED_EVERY_DAYS = 7


def listing_day(account_id: str, today: date) -> date:
    """The latest day on which a full listing was due. The id picks the weekday, to spread accounts over the week."""
    return today - DAY * ((today.toordinal() - int(account_id)) % LISTED_EVERY_DAYS)


def recent_listings(ledger: Ledger, entity: Entity, todays: dict[str, date]) -> dict[str, FullListing]:
    """The last full listing of each account that is not due another. `todays` has the accounts' local days."""
    since = min(todays.values()) - DAY * LISTED_EVERY_DAYS
    return {
        row["account_id"]: FullListing(
            day=row["day"],
            row_count=row["row_count"],
            absent_fields=row["absent_fields"].split(",") if row["absent_fields"] else [],
        )
        for row in ledger.read("read_full_listings", family=entity.name, since=since, in_use=IN_USE)
        if (today := todays.get(row["account_id"]))
        # A day has one row in the ledger, so a second run must not put less in the place of today's full listing.
        and listing_day(row["account_id"], today) <= row["day"] < today
        and (row["definition"] or "") == entity.definition
    }
