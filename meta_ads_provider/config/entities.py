"""The streams that `entities` chooses from, and the columns that `entity_fields` adds to them."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from meta_ads_provider.config.section import LowerNames, lower_names
from meta_ads_provider.families.activities import ACTIVITIES
from meta_ads_provider.families.assets import AUDIENCES, IMAGES, VIDEOS
from meta_ads_provider.families.entities import ENTITIES
from meta_ads_provider.families.entity import Attribute, Entity, ValueKind
from meta_ads_provider.families.family import Family
from meta_ads_provider.families.sdk import object_field_types
from meta_ads_provider.parsing import suggestion

MAX_ADDED_FIELDS = 50
OPT_IN: tuple[Family, ...] = (AUDIENCES, IMAGES, VIDEOS, ACTIVITIES)
"""These have no table until some account chooses them, and until then a custom report may have their name."""
_STREAMS: dict[str, Family] = {**ENTITIES, **{family.name: family for family in OPT_IN}}
_KINDS: dict[str, ValueKind] = {
    "int": "integer",
    "unsigned int": "integer",
    "float": "number",
    "bool": "flag",
    "datetime": "instant",
}
_IN_MINOR_UNITS = frozenset(
    {
        *("bid_amount", "daily_min_spend_target", "daily_spend_cap", "lifetime_min_spend_target"),
        *("lifetime_spend_cap", "min_campaign_group_spend_cap", "min_daily_budget"),
    }
)


def _known_streams(names: list[str]) -> list[str]:
    for name in names:
        if name not in _STREAMS:
            raise ValueError(f"unknown entity {name!r:.60}; {suggestion(name[:100], _STREAMS)}")
    return names


def _fields_by_entity(given: object) -> dict[str, list[str]]:
    if not isinstance(given, Mapping):
        raise ValueError(f"write it like {{adsets: [learning_stage_info]}}, not {given!r:.60}")
    fields: dict[str, list[str]] = {}
    for typed, listed in given.items():
        (name,) = _known_streams([str(typed).strip().lower()])
        if not isinstance(entity := _STREAMS[name], Entity):
            raise ValueError(f"{name} has fixed columns; remove it here")
        fields[name] = sorted({*fields.get(name, ()), *lower_names(listed)})
        if len(fields[name]) > MAX_ADDED_FIELDS:
            raise ValueError(f"{name} has more fields than the limit of {MAX_ADDED_FIELDS}; remove some")
        known = object_field_types(entity.sdk_class)
        for field in fields[name]:
            if field not in known:
                raise ValueError(f"unknown field {field!r:.60} of {name}; {suggestion(field[:100], known)}")
    return fields


def resolve_streams(
    chosen: Collection[str], fields: Mapping[str, list[str]], reports: Collection[str]
) -> dict[str, Family]:
    """Every stream that has a table, with its added fields. `chosen` are the names that some account lists."""
    streams: dict[str, Family] = {**ENTITIES, **{family.name: family for family in OPT_IN if family.name in chosen}}
    if taken := streams.keys() & reports:
        raise ValueError(
            f"entities: {min(taken)!r} is also the name of a custom report, and the two would share a table; "
            "rename the report and its table, or leave the stream out"
        )
    for name, names in fields.items():
        if not isinstance(entity := streams.get(name), Entity):
            raise ValueError(f"entity_fields: no account collects {name}; add it to `entities`, or remove it here")
        streams[name] = _with_fields(entity, names)
    return streams


def _with_fields(entity: Entity, names: list[str]) -> Entity:
    types = object_field_types(entity.sdk_class)
    added = tuple(name for name in names if name not in ("id", *entity.table.names))
    attributes = tuple(_attribute(name, types[name]) for name in added)
    return replace(entity, attributes=(*entity.attributes, *attributes), added_fields=added)


def _attribute(name: str, sdk_type: str) -> Attribute:
    if name in _IN_MINOR_UNITS:
        return Attribute(name, f"Meta's `{name}`, in whole currency units.", "budget", is_extra=True)
    kind = _KINDS.get(sdk_type, "any")
    return Attribute(name, f"Meta's `{name}`.", kind, is_extra=True, is_signed=kind == "any")


Entities = Annotated[LowerNames, AfterValidator(_known_streams)]
EntityFields = Annotated[dict[str, list[str]], BeforeValidator(_fields_by_entity)]
