"""What a planner is, and what it works with. Each kind of run has its own."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from typing import ClassVar

from meta_ads_provider.config import MetaAdsConfig
from meta_ads_provider.families.entities import ACCOUNTS, ENTITIES
from meta_ads_provider.families.entity import Entity
from meta_ads_provider.families.family import DatedFamily
from meta_ads_provider.ledger.expectations import TrackedAccount
from meta_ads_provider.ledger.queries import Ledger
from meta_ads_provider.ledger.status import LedgerRow
from meta_ads_provider.pipeline.plan.discovery import Discovery
from meta_ads_provider.pipeline.plan.full_listings import recent_listings
from meta_ads_provider.pipeline.provisional import ProvisionalDays
from meta_ads_provider.runtime import Runtime
from meta_ads_provider.staging.records import AccountWork, FamilyWork, FullListing, Plan
from meta_ads_provider.staging.run_folder import KEEP_RUNS_FOR, RunFolder
from meta_ads_provider.warehouse.base import Warehouse

LOW_QUOTA_CEILING = 50
"""For backfills and today runs. The other half of each quota is left to the daily run."""


@dataclass
class Planning:
    """What a planner works with."""

    runtime: Runtime
    run: RunFolder
    warehouse: Warehouse
    plan: Plan
    accounts: list[TrackedAccount]
    """Those that the planner selected."""
    as_of: datetime
    """The run's own time, so that a cleared run asks for the same days."""
    lists_in_full: bool = True
    provisional_days: ProvisionalDays = field(default_factory=dict)
    """Those that are stored."""
    _listings: dict[str, dict[str, FullListing]] = field(default_factory=dict)
    _uses: dict[str, dict[str, dict[str, bool]]] = field(default_factory=dict)

    def askable(self, account: TrackedAccount, family: DatedFamily, days: Iterable[date]) -> list[date]:
        """The family's periods over those days, less any that Meta cannot serve or that are not finished."""
        oldest, _ = account.available_from(family, self.runtime.clock.now())
        periods = {family.period_start(day) for day in days if day <= account.last_day(self.as_of)}
        return sorted(period for period in periods if period >= oldest)

    def work(
        self, account: TrackedAccount, dated: Mapping[str, FamilyWork], entities: Iterable[str] = ()
    ) -> list[AccountWork]:
        """The account's work, if it has any, with snapshots of `entities` and of all that the families need."""
        config, today = self.runtime.config, account.today(self.as_of)
        dated = {name: work for name, work in dated.items() if work.days}
        wanted = [config.families[name] for name in (*entities, *dated)]
        needed = {ACCOUNTS.name, *entities, *(parent.name for family in wanted for parent in family.parents)}
        has_actions = any("action_type" in table.key for family in wanted for table in family.tables)
        snapshots = {}
        for entity in config.entities_of(account.account_id):
            last = self._last_snapshots.get((account.account_id, entity.name))
            was_listed_today = bool(last and last.batch_id and last.report_date >= today)
            if entity.name in needed or (entity.names_actions and has_actions and not was_listed_today):
                # Skipping the request would overwrite the record of a failure, or of today's listing.
                must_ask = was_listed_today or bool(last and last.status.is_gap)
                snapshots[entity.name] = FamilyWork(
                    window=[today],
                    must_ask=must_ask,
                    used_before=self._used_before(entity).get(account.account_id, {}),
                    full_listing=self._recent_listings(entity).get(account.account_id),
                )
        return [self.exact_work(account, {**snapshots, **dated})] if wanted else []

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.warehouse)

    @cached_property
    def _last_snapshots(self) -> dict[tuple[str, str], LedgerRow]:
        families = (entity.name for entity in ENTITIES.values() if entity.names_actions)
        return self.ledger.newest((account.account_id for account in self.accounts), families, only_stored=False)

    def _recent_listings(self, entity: Entity) -> dict[str, FullListing]:
        if self.lists_in_full or not entity.used_by:
            return {}
        if entity.name not in self._listings:
            todays = {account.account_id: account.today(self.as_of) for account in self.accounts}
            self._listings[entity.name] = recent_listings(self.ledger, entity, todays)
        return self._listings[entity.name]

    def _used_before(self, entity: Entity) -> dict[str, dict[str, bool]]:
        if entity.name not in self._uses:
            uses = self._uses[entity.name] = {}
            if entity.used_by:
                tables = {
                    "users": self.warehouse.name_of(entity.used_by.table),
                    "table": self.warehouse.name_of(entity.table),
                }
                for row in self.warehouse.query(
                    self.warehouse.sql("pipeline/plan/used_before", id=entity.id_column, **tables)
                ):
                    uses.setdefault(row["account_id"], {})[row["id"]] = row["is_stored"]
        return self._uses[entity.name]

    def exact_work(self, account: TrackedAccount, families: dict[str, FamilyWork]) -> AccountWork:
        return AccountWork(
            account_id=account.account_id,
            label=f"{account.account_id} {account.label or ''}".strip(),
            connection_id=account.connection_id,
            snapshot_date=account.today(self.as_of),
            families=families,
            problem=account.problem,
            node=account.node,
            last_spend=account.last_spend,
        )


class Planner(ABC):
    kind: ClassVar[str]
    asks_meta = True
    """If not, `choose` writes every manifest itself."""
    records = True
    """Whether the plan stores the accounts and days that it expects."""
    asks_ended_accounts = True
    """Whether it asks accounts past their `end_date` for a day's spend, to learn whether they can still be read."""
    lists_in_full = True
    """If not, unused creatives are listed only on each account's day of the week."""
    is_provisional = False
    """Whether it plans a provisional family. Those figures move, so nothing of an earlier plan of the run is kept."""
    keep_run_for = KEEP_RUNS_FOR
    """How long the run's records stay in staging."""

    def refuse_config(self, config: MetaAdsConfig) -> None:  # noqa: B027
        """Raises, before any request is sent, if the config does not allow this kind of run."""

    def refuse_purged(self, runtime: Runtime) -> None:  # noqa: B027
        """For a planner whose accounts the user has named."""

    def refuse_time(  # noqa: B027
        self, config: MetaAdsConfig, accounts: list[TrackedAccount], as_of: datetime, now: datetime
    ) -> None:
        """For a planner whose days follow the run's own time, which may be long past."""

    def select(
        self, config: MetaAdsConfig, accounts: list[TrackedAccount], found: Discovery, now: datetime
    ) -> list[TrackedAccount]:
        return [account for account in accounts if account.is_active]

    def asks_for(self, account_id: str, family: str) -> bool:
        """Whether the run is incomplete without this family, which the config gives the account."""
        return not self.is_provisional

    @abstractmethod
    def choose(self, planning: Planning) -> list[AccountWork]: ...
