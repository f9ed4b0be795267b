"""What a report is, and the tables that follow from its declaration."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from meta_ads_provider.digests import digest
from meta_ads_provider.families.entities import HIERARCHY
from meta_ads_provider.families.entity import Entity
from meta_ads_provider.families.family import LONGEST_RETENTION_MONTHS, DatedFamily, Period
from meta_ads_provider.families.fields import VIDEO, is_action_list, may_be_summed, metric_column
from meta_ads_provider.families.results import RESULT_COUNT, RESULT_INDICATOR, RESULTS
from meta_ads_provider.families.tables import ACCOUNT_ID, CURRENCY, LOADED_AT, Column, Table

Level = Literal["account", "campaign", "adset", "ad"]

LEVELS: tuple[Level, ...] = ("account", "campaign", "adset", "ad")
DELIVERY = ("spend", "impressions", "clicks")
ACTIONS = ("actions", "action_values")


@dataclass(frozen=True)
class Report(DatedFamily):
    name: str
    description: str
    level: Level = "ad"
    fields: tuple[str, ...] = (*DELIVERY, *ACTIONS)
    """A report that is stored has `DELIVERY`, which the checks need, and both of `ACTIONS` or neither."""
    breakdowns: tuple[str, ...] = ()
    action_breakdowns: tuple[str, ...] = ()
    """Those beyond `action_type`."""
    attribution_windows: tuple[str, ...] = ()
    period: Period = "day"
    """A week or month is filed under its first day, in the table and in the ledger."""
    retention_months: int = LONGEST_RETENTION_MONTHS
    sums: bool = True
    """Whether its rows add up to the account's totals."""
    keeps_actions: bool = True
    """Whether Meta keeps every action under its breakdowns. Under some it drops pixel and app conversions."""
    sparse: bool = False
    """Covers only some ads, so a day with delivery may have no rows."""
    opt_in: str | None = None
    """The Insights feature without which Meta may answer with no rows."""
    fanout: int = 1
    """Rough number of rows for one object and day."""

    @property
    def parents(self) -> tuple[Entity, ...]:
        return HIERARCHY[: LEVELS.index(self.level)]

    @property
    def id_columns(self) -> list[str]:
        return [parent.id_column for parent in self.parents]

    @property
    def key(self) -> tuple[str, ...]:
        return ("account_id", "date_start", *self.id_columns[-1:], *self.breakdowns)

    @property
    def metrics(self) -> list[Column]:
        return [metric_column(field) for field in self.fields if not is_action_list(field)]

    @property
    def lists(self) -> list[str]:
        return [field for field in self.fields if is_action_list(field)]

    @property
    def checks_actions(self) -> bool:
        # Under an action breakdown, Meta drops app conversions and the values of web conversions.
        return self.sums and self.keeps_actions and "actions" in self.fields and not self.action_breakdowns

    @property
    def checked(self) -> tuple[str, ...]:
        """The fields that must add up to the account's own figures."""
        return (*(DELIVERY if self.sums else ()), *(ACTIONS if self.checks_actions else ()))

    @cached_property
    def definition(self) -> str:
        asked = (self.fields, self.breakdowns, self.action_breakdowns, self.attribution_windows)
        text = repr([self.level, self.period, *map(sorted, asked)])
        return digest(text)[:12]

    @cached_property
    def table(self) -> Table:
        stop = Column("date_stop", "DATE", "Last day covered; a running period ends at its last finished day.")
        results = (RESULT_INDICATOR, RESULT_COUNT) if RESULTS in self.fields else ()
        return self._table(self.name, self.description, (stop, *self.metrics, *results), ())

    @cached_property
    def actions_table(self) -> Table | None:
        if "actions" not in self.fields:
            return None
        values = (*self._values("value", "Count"), *self._values("action_value", "Worth"))
        about = f"Actions of `{self.name}`, one row per action type. Types overlap: never sum across them."
        return replace(self._table(f"{self.name}_actions", about, values, self._entry_key), holds="actions")

    @cached_property
    def lists_table(self) -> Table | None:
        if all(field in ACTIONS for field in self.lists):
            return None
        about = f"The other action lists of `{self.name}`, one row per field and action type."
        if ratios := [field for field in self.lists if not may_be_summed(field)]:
            about += f" Never sum {', '.join(f'`{field}`' for field in ratios)}."
        key = (Column("field", "STRING", "Meta's name of the list."), *self._entry_key)
        table = replace(
            self._table(f"{self.name}_lists", about, self._values("value", "Value"), key), ratio_fields=tuple(ratios)
        )
        # Any other list can lose its only entry to an ordinary restatement.
        return replace(table, holds="video plays") if set(self.lists) <= {*ACTIONS, *VIDEO} else table

    @property
    def tables(self) -> list[Table]:
        return [table for table in (self.table, self.actions_table, self.lists_table) if table]

    @property
    def _entry_key(self) -> tuple[Column, ...]:
        return (
            Column("action_type", "STRING", "Meta's action type."),
            *(Column(name, "STRING", "Action breakdown value.") for name in self.action_breakdowns),
        )

    def _values(self, name: str, noun: str) -> tuple[Column, ...]:
        return (
            Column(name, "NUMERIC", f"{noun} under the ad set's attribution setting."),
            *(Column(f"{name}_{w}", "NUMERIC", f"{noun} in the {w} window.") for w in self.attribution_windows),
        )

    def _table(self, name: str, about: str, values: tuple[Column, ...], key: tuple[Column, ...]) -> Table:
        columns = (
            ACCOUNT_ID,
            Column("date_start", "DATE", "The day, or a week's or month's first day, in the account's time zone."),
            *(Column(parent.id_column, "STRING", f"Key of `{parent.name}`.") for parent in self.parents),
            *(Column(b, "STRING", "Breakdown value; NULL where Meta gave none.") for b in self.breakdowns),
            *key,
            *values,
            CURRENCY,
            LOADED_AT,
        )
        full_key = (*self.key, *(column.name for column in key))
        return Table(name, about, columns, full_key, partition="date_start", cluster=("account_id",))
