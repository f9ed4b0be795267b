"""A report that a config defines or extends. docs/guides/reports.md has examples."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from meta_ads_provider.config.section import LowerNames, Section, matching
from meta_ads_provider.families.breakdowns import broken_down, lacking
from meta_ads_provider.families.builtin import BUILTIN_REPORTS
from meta_ads_provider.families.family import LONGEST_RETENTION_MONTHS
from meta_ads_provider.families.reports import ACTIONS, DELIVERY, LEVELS, Level, Report
from meta_ads_provider.families.results import RESULT_COUNT, RESULT_INDICATOR, RESULTS
from meta_ads_provider.families.sdk import metadata
from meta_ads_provider.families.tables import BATCH_ID, CURRENCY, LOADED_AT
from meta_ads_provider.parsing import suggestion

MAX_FIELDS = 100
MAX_BREAKDOWNS = 5
WINDOWS = (
    *("1d_click", "7d_click", "28d_click", "1d_view", "1d_ev", "1d_sequenced", "7d_sequenced", "28d_sequenced", "dda"),
    *("incrementality", "incrementality_all_conversions", "incrementality_first_conversion"),
    *("skan_click", "skan_click_second_postback", "skan_click_third_postback"),
    *("skan_view", "skan_view_second_postback", "skan_view_third_postback"),
)
_NO_WINDOWS = {
    "default": "the column `value` always has each ad set's own setting, so remove it",
    "custom": "it stands for no fixed window, so name the windows that you want",
    "inline": "Meta has counted it in 1d_click and 1d_view since 2025-06-10, so use those",
}
_REFUSED = {
    "dma": "Meta withdrew dma on 2026-06-22; use comscore_market",
    "mmm": "Meta serves mmm only from jobs, and small reports are not asked for as jobs; remove it",
    "objective_results": "Meta answers objective_results under the name results; ask for that",
    **{
        window + counted: f"Meta has returned no data for {window} since 2026-01-12; use 1d_view"
        for window in ("7d_view", "28d_view")
        for counted in ("", "_all_conversions", "_first_conversion")
    },
    **{
        field: f"Meta refuses {field}, although its SDK lists it; remove it"
        for field in ("conversion_lead_rate", "cost_per_conversion_lead", "adset_start", "wish_bid")
    },
}


def _known(names: list[str], noun: str, known: Collection[str], most: int, elsewhere: Mapping[str, str]) -> list[str]:
    """`elsewhere` says what to do with names that mean something, but not here."""
    if len(names) > most:
        raise ValueError(f"{len(names):,} names are over the limit of {most}; split the report")
    for name in names:
        if name in _REFUSED:
            raise ValueError(_REFUSED[name])
        if name not in known:
            hint = elsewhere.get(name) or suggestion(name[:100], set(known) - _REFUSED.keys())
            raise ValueError(f"unknown {noun} {name!r:.60}; {hint}")
    return names


def _belongs_in(key: str, names: Collection[str]) -> dict[str, str]:
    return dict.fromkeys(names, f"it belongs in `{key}`")


def _choice(noun: str, choices: Collection[str], ending: str) -> BeforeValidator:
    """`Ad Set`, `ad_sets` and `adset` are one word, as are `weekly` and `week`."""

    def choose(given: object) -> str:
        word = re.sub(r"[\s_-]+", "", str(given).lower()).replace("daily", "day").removesuffix(ending)
        return _known([word], noun, choices, 1, {})[0]

    return BeforeValidator(choose)


def _known_fields(names: list[str]) -> list[str]:
    sdk = metadata()
    ours = dict.fromkeys((CURRENCY.name, LOADED_AT.name, BATCH_ID.name), "that column is ours, so remove it")
    ours |= dict.fromkeys((RESULT_INDICATOR.name, RESULT_COUNT.name), f"ask for `{RESULTS}`, which gives that column")
    elsewhere = _belongs_in("action_breakdowns", sdk.action_breakdowns) | _belongs_in("breakdowns", sdk.breakdowns)
    return _known(names, "field", sdk.field_types, MAX_FIELDS, elsewhere | ours)


def _metrics(level: Level, asked: Sequence[str]) -> list[str]:
    """The fields asked for and those that every report has, less those that are its key."""
    for below in LEVELS[LEVELS.index(level) + 1 :]:
        if finer := [name for name in asked if name in (f"{below}_id", f"{below}_name")]:
            raise ValueError(f"a row at level {level} has no {finer[0]}; remove it, or write `level: {below}`")
    key = {"date_start", "date_stop", *(f"{each}_id" for each in LEVELS)}
    fields = [*DELIVERY, *(name for name in asked if name not in key)]
    return list(dict.fromkeys([*fields, *(ACTIONS if set(ACTIONS) & set(fields) else ())]))


def _refuse_twin_columns(report: Report) -> None:
    for table in report.tables:
        if twice := [name for name in table.names if table.names.count(name) > 1]:
            raise ValueError(f"{twice[0]} would be two columns of {table.name}; ask for it under one key only")


Fields = Annotated[LowerNames, AfterValidator(_known_fields)]
Windows = Annotated[
    LowerNames, AfterValidator(lambda names: _known(names, "attribution window", WINDOWS, 20, _NO_WINDOWS))
]


class CustomReport(Section):
    name: Annotated[str, matching(r"[a-z][a-z0-9_]{0,59}", "a letter, then up to 59 letters, digits or _", str.lower)]
    """The name of the report and of its table. Choose one that no other report, table or view has."""
    level: Annotated[Any, _choice("level", LEVELS, "s")] = "ad"
    """What one row is about."""
    period: Annotated[Any, _choice("period", ("day", "week", "month"), "ly")] = "day"
    """The time that one row covers."""
    fields: Fields = list(ACTIONS)
    """Meta's fields. Ids, dates, `spend`, `impressions` and `clicks` are always there, and `actions` and
    `action_values` come together."""
    breakdowns: LowerNames = []
    """Meta's breakdowns. Each becomes a column of the key, and an asset is stored by its id."""
    action_breakdowns: LowerNames = []
    """Meta's action breakdowns, which split the rows of the `_actions` and `_lists` tables."""
    attribution_windows: Windows = []
    """The report's own windows, in place of the general `attribution_windows`."""
    sums: bool | None = None
    """Whether each day must add up to the account's totals. Without it, a day must, unless a breakdown is other than
    age, gender, country, region, market, platform, position, device or the advertiser's hour."""
    retention_months: int = Field(default=LONGEST_RETENTION_MONTHS, ge=1, le=LONGEST_RETENTION_MONTHS)
    """A shorter history than Meta keeps for the report. Older days are `unavailable`, and are never pulled again."""

    @field_validator("breakdowns")
    @classmethod
    def _known_breakdowns(cls, names: list[str]) -> list[str]:
        sdk = metadata()
        elsewhere = _belongs_in("action_breakdowns", sdk.action_breakdowns) | _belongs_in("fields", sdk.field_types)
        return _known(names, "breakdown", sdk.breakdowns, MAX_BREAKDOWNS, elsewhere)

    @field_validator("action_breakdowns")
    @classmethod
    def _known_action_breakdowns(cls, names: list[str]) -> list[str]:
        sdk = metadata()
        elsewhere = _belongs_in("breakdowns", sdk.breakdowns)
        _known(names, "action breakdown", sdk.action_breakdowns, MAX_BREAKDOWNS, elsewhere)
        return [name for name in names if name != "action_type"]

    def declaration(self) -> Report:
        """Raises ValueError for a combination that cannot work."""
        plain = Report(
            self.name,
            "A report defined in the config.",
            self.level,
            self._metrics(),
            action_breakdowns=tuple(self.action_breakdowns),
            attribution_windows=tuple(self.attribution_windows),
            period=self.period,
            retention_months=self.retention_months,
        )
        report = broken_down(plain, *self.breakdowns)
        if report.action_breakdowns and not report.actions_table:
            raise ValueError("Meta serves action_breakdowns only with the field actions; add it to fields")
        _refuse_twin_columns(report)
        if self.sums is None:
            return report
        return replace(report, sums=self.sums, sparse=report.sparse and not self.sums)

    def _metrics(self) -> tuple[str, ...]:
        fields = _metrics(self.level, self.fields)
        if self.level == "ad" and not lacking("attribution_setting", tuple(self.breakdowns)):
            fields.append("attribution_setting")
        return tuple(dict.fromkeys(fields))


class ExtendedReport(Section):
    """A built-in report with more fields, in its own tables."""

    name: Annotated[str, AfterValidator(str.lower)]
    """The name of a built-in report."""
    add_fields: Fields = []
    """More of Meta's fields for it, stored in its own tables."""

    def declaration(self) -> Report:
        """Raises ValueError for a field that the report cannot have."""
        built_in = BUILTIN_REPORTS[self.name]
        fields = tuple(_metrics(built_in.level, (*built_in.fields, *self.add_fields)))
        report = broken_down(replace(built_in, fields=fields), *built_in.breakdowns)
        _refuse_twin_columns(report)
        return report
