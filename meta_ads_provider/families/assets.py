"""An account's audiences, images and videos. Each has a table only once some account collects it."""

from dataclasses import replace

from meta_ads_provider.families.entity import REMOVED_AT, Attribute, Entity, signed_url

_PAGE_SIZE = 100
_TIMES = (
    Attribute("created_time", "When it was uploaded.", "instant"),
    Attribute("updated_time", "When Meta last saw an edit.", "instant"),
)

AUDIENCES = Entity(
    "audiences",
    "Custom and lookalike audiences that the account can use, as last seen. `adsets.targeting` names them by id.",
    edge="customaudiences",
    sdk_class="CustomAudience",
    id_column="audience_id",
    # Without `rule`, for which Meta refuses whole pages as too much data.
    attributes=(
        Attribute("name", "Name."),
        Attribute("description", "Description."),
        Attribute("subtype", "Its kind, such as WEBSITE or LOOKALIKE."),
        Attribute("approximate_count_lower_bound", "Meta's low estimate of its size; -1 if it has none.", "integer"),
        Attribute("approximate_count_upper_bound", "Meta's high estimate of its size; -1 if it has none.", "integer"),
        Attribute("retention_days", "How long a person stays in it.", "integer"),
        Attribute("delivery_status", "Whether it can be used, as JSON text.", "json"),
        Attribute("created_time", "When it was created.", "instant", field="time_created"),
        Attribute("updated_time", "When Meta last saw an edit.", "instant", field="time_updated"),
        REMOVED_AT,
    ),
    page_size=_PAGE_SIZE,
    counted=False,
    chosen_by="entities",
)
IMAGES = Entity(
    "images",
    "The account's images, as last seen, deleted ones too. Join `creatives` on `account_id` and `image_hash`.",
    edge="adimages",
    sdk_class="AdImage",
    id_column="image_hash",
    id_separator=":",
    attributes=(
        Attribute("name", "File name."),
        Attribute("status", "ACTIVE, INTERNAL or DELETED."),
        Attribute("width", "In pixels.", "integer"),
        Attribute("height", "In pixels.", "integer"),
        signed_url("url", "The image."),
        Attribute("permalink_url", "Meta's `permalink_url`.", is_extra=True, is_signed=True),
        *_TIMES,
        REMOVED_AT,
    ),
    page_size=_PAGE_SIZE,
    counted=False,
    chosen_by="entities",
)
VIDEOS = Entity(
    "videos",
    "The account's videos, as last seen. A creative can also use a video of its Page, which is not among them.",
    edge="advideos",
    sdk_class="AdVideo",
    id_column="video_id",
    attributes=(
        Attribute("name", "Title.", field="title"),
        Attribute("description", "Description."),
        Attribute("length_seconds", "How long it plays.", "number", field="length"),
        replace(signed_url("thumbnail_url", "A still."), field="picture"),
        Attribute("permalink_url", "Its address on Facebook, which may lack the host."),
        *_TIMES,
        REMOVED_AT,
    ),
    page_size=_PAGE_SIZE,
    counted=False,
    chosen_by="entities",
)
