"""The entities that every warehouse has: accounts, campaigns, ad sets, ads, creatives and custom conversions."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from meta_ads_provider.families.conversions import CUSTOM_PREFIX
from meta_ads_provider.families.entity import Attribute, Entity, signed_url
from meta_ads_provider.families.links import CONTENT_PATHS, LINK_PATHS, TAG_PATHS, UTM_TAGS, derived_columns, fields_of


def _name_in_actions(conversion: Mapping[str, Any]) -> dict[str, str]:
    return {"action_type": f"{CUSTOM_PREFIX}{conversion['id']}"}


def _or_from_specs(attribute: Attribute) -> Attribute:
    name = attribute.name
    return replace(
        attribute,
        description=f"{attribute.description} If Meta gives none, the first in the creative's specs.",
        derived_from=fields_of(name, *CONTENT_PATHS[name]),
    )


_NAME = Attribute("name", "Name.")
_CREATED = Attribute("created_time", "When it was created.", "instant")
_COMMON = (
    _NAME,
    Attribute("status", "The status that its owner set."),
    Attribute("effective_status", "The status in force, counting parents and review."),
    _CREATED,
    Attribute("updated_time", "When Meta last saw an edit.", "instant"),
)
_BUDGETS = (
    Attribute("daily_budget", "The budget for each day, in whole currency units.", "budget"),
    Attribute("lifetime_budget", "The budget for its whole schedule, in whole currency units.", "budget"),
    Attribute("budget_remaining", "What is left of the budget, in whole currency units.", "budget"),
    Attribute("bid_strategy", "How bids are set."),
    Attribute("start_time", "Scheduled start.", "instant"),
)
_TRACKED = ("name", "status", "effective_status")
_TRACKED_BUDGETS = (*_TRACKED, "daily_budget", "lifetime_budget", "bid_strategy")

ACCOUNTS = Entity(
    "accounts",
    "Ad accounts, as last seen.",
    edge="",
    sdk_class="AdAccount",
    id_column="account_id",
    attributes=(
        _NAME,
        Attribute("timezone_name", "The zone that the account's days are in."),
        Attribute("account_status", "Meta's status number; 1 is active.", "integer"),
        _CREATED,
        Attribute("spend_cap", "The spending limit, in whole currency units; NULL if none.", "cap", is_extra=True),
        Attribute(
            "amount_spent",
            "What counts against `spend_cap`, in whole currency units. It can be reset, so it is no lifetime total.",
            "budget",
            is_extra=True,
        ),
    ),
)
CAMPAIGNS = Entity(
    "campaigns",
    "Campaigns, as last seen. Archived ones are included, and deleted ones that were seen or that other rows name.",
    edge="campaigns",
    sdk_class="Campaign",
    id_column="campaign_id",
    attributes=(
        *_COMMON,
        *_BUDGETS,
        Attribute("stop_time", "Scheduled end.", "instant"),
        Attribute("objective", "Campaign objective."),
        Attribute("buying_type", "AUCTION or RESERVED."),
        Attribute("spend_cap", "The spending limit, in whole currency units.", "budget"),
    ),
    statuses=("ACTIVE", "PAUSED", "ARCHIVED", "IN_PROCESS", "WITH_ISSUES"),
    tracked=(*_TRACKED_BUDGETS, "spend_cap"),
)
ADSETS = Entity(
    "adsets",
    "Ad sets, as last seen. Archived ones are included, and deleted ones that were seen or that other rows name.",
    edge="adsets",
    sdk_class="AdSet",
    id_column="adset_id",
    attributes=(
        *_COMMON,
        *_BUDGETS,
        Attribute("end_time", "Scheduled end.", "instant"),
        Attribute("bid_amount", "The bid, in whole currency units.", "budget"),
        Attribute("optimization_goal", "What delivery is optimised for."),
        Attribute("billing_event", "What is paid for."),
        Attribute("attribution_spec", "The attribution setting, as JSON text.", "json"),
        Attribute("promoted_object", "The pixel, app or page promoted, as JSON text.", "json"),
        Attribute("targeting", "Who is shown its ads, as JSON text.", "json", is_extra=True),
    ),
    parents=(CAMPAIGNS,),
    statuses=(*CAMPAIGNS.statuses, "CAMPAIGN_PAUSED"),
    tracked=(*_TRACKED_BUDGETS, "bid_amount", "targeting"),
)
ADS = Entity(
    "ads",
    "Ads, as last seen. Archived ones are included, and deleted ones that were seen or that reports name.",
    edge="ads",
    sdk_class="Ad",
    id_column="ad_id",
    attributes=(*_COMMON, Attribute("creative_id", "Key of `creatives`.", field="creative.id")),
    parents=(CAMPAIGNS, ADSETS),
    statuses=(*ADSETS.statuses, "ADSET_PAUSED", "PENDING_REVIEW", "DISAPPROVED", "PREAPPROVED", "PENDING_BILLING_INFO"),
    tracked=(*_TRACKED, "creative_id"),
)
CREATIVES = Entity(
    "creatives",
    "Ad creatives, as last seen.",
    edge="adcreatives",
    sdk_class="AdCreative",
    id_column="creative_id",
    attributes=(
        _NAME,
        Attribute("status", "Status."),
        _or_from_specs(Attribute("title", "Headline.")),
        _or_from_specs(Attribute("body", "Primary text.")),
        Attribute("object_type", "Kind of creative."),
        _or_from_specs(Attribute("call_to_action_type", "The button.")),
        Attribute("link_url", "Meta's `link_url`."),
        Attribute("url_tags", "Query string that Meta appends to links."),
        Attribute(
            "landing_url", "The first link that the creative holds, as written.", derived_from=fields_of(*LINK_PATHS)
        ),
        *(
            Attribute(tag, "From `url_tags`, else from `landing_url`.", derived_from=fields_of(*TAG_PATHS, *LINK_PATHS))
            for tag in UTM_TAGS
        ),
        _or_from_specs(Attribute("image_hash", "Image hash.")),
        _or_from_specs(Attribute("video_id", "Video id.")),
        Attribute("effective_object_story_id", "The post that is shown."),
        Attribute("object_story_spec", "The post's definition, as JSON text.", "json", is_signed=True),
        Attribute("asset_feed_spec", "Dynamic creative assets, as JSON text.", "json", is_signed=True),
        signed_url("thumbnail_url", "A picture of 64 by 64 pixels."),
        _or_from_specs(signed_url("image_url", "The image in full size, or a video's still.")),
    ),
    page_size=100,
    counted=False,
    used_by=ADS,
    derive=derived_columns,
    chosen_by="entities",
)
CUSTOM_CONVERSIONS = Entity(
    "custom_conversions",
    "Custom conversions, as last seen. Join any actions table on `account_id` and `action_type`.",
    edge="customconversions",
    sdk_class="CustomConversion",
    id_column="custom_conversion_id",
    attributes=(
        _NAME,
        Attribute("action_type", "What actions tables call it.", derived_from=("id",)),
        Attribute("custom_event_type", "Its category, such as PURCHASE."),
        Attribute("created_time", "When it was created.", "instant", field="creation_time"),
    ),
    counted=False,
    derive=_name_in_actions,
    names_actions=CUSTOM_PREFIX,
    chosen_by="entities",
)

ENTITIES = {entity.name: entity for entity in (ACCOUNTS, CAMPAIGNS, ADSETS, ADS, CREATIVES, CUSTOM_CONVERSIONS)}
"""The entities whose tables every warehouse has. `families/assets.py` has those that a config may add."""
HIERARCHY = (CAMPAIGNS, ADSETS, ADS)
