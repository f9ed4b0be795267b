"""Reading account ids, lists, days and numbers as people type them."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from difflib import SequenceMatcher, get_close_matches

_QUOTES = "'\"\u2018\u2019\u201c\u201d"
_DATE_FORMATS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
"""All are tried, so that a date with two readings is refused. dateutil would pick one, and fill in a missing day."""
_NUMBER_BY_DECIMAL_MARK = {
    mark: re.compile(
        rf"[+-]?(?=[.,]?\d)(\d*|[1-9]\d{{0,2}}([{group}'\u2019\s]\d{{3}})+)([{mark}]\d+)?([eE][+-]?\d\d?)?"
    )
    for mark, group in (".,", ",.")
}


def parse_account_id(value: object) -> str:
    match = re.fullmatch(r"(?:act[_=])?([0-9]{1,32})", str(value).strip().strip(_QUOTES), re.IGNORECASE)
    if not match:
        raise ValueError(f"{value!r:.60} is not an ad account id; write its digits, with or without act_")
    return match[1]


def split_list(value: object) -> list[str]:
    """Items of a list or of pasted text, whether commas, semicolons or spaces part them."""
    items = value if isinstance(value, list | tuple) else [value]
    for item in items:
        if isinstance(item, Mapping | list | tuple | set):
            raise ValueError(f"{item!r:.60} is not a single value; write a plain list, like [first, second]")
    words = (word.strip(_QUOTES) for item in items if item is not None for word in re.split(r"[\s,;]+", str(item)))
    return list(dict.fromkeys(word for word in words if word))


def parse_account_ids(value: object) -> list[str]:
    return list(dict.fromkeys(parse_account_id(word) for word in split_list(value)))


def parse_day(value: object) -> date:
    """A calendar day in any common spelling that has only one reading."""
    if isinstance(value, date) and not isinstance(value, datetime):
        return value
    text = str(value).strip()
    with suppress(ValueError):
        moment = datetime.fromisoformat(text)
        if moment.time() == datetime.min.time():
            return moment.date()
    words = " ".join(re.split(r"[\s,./-]+", text))
    readings = set()
    for spelling in _DATE_FORMATS:
        with suppress(ValueError):
            readings.add(datetime.strptime(words, spelling).date())  # noqa: DTZ007
    if len(readings) > 1:
        raise ValueError(f"{text!r} is ambiguous; write {' or '.join(map(str, sorted(readings)))}")
    if not readings:
        raise ValueError(f"{text!r:.60} is not a date; write it as YYYY-MM-DD")
    return readings.pop()


def number_readings(text: str) -> dict[str, Decimal]:
    """What the number is under each decimal mark that fits it."""
    marks = (mark for mark, pattern in _NUMBER_BY_DECIMAL_MARK.items() if pattern.fullmatch(text))
    return {mark: Decimal(re.sub(rf"[^\deE+\-{mark}]", "", text).replace(",", ".")) for mark in marks}


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of an error message about an unknown name."""
    names = sorted(known)
    if nearest := near_miss(word, names):
        return f"did you mean {nearest!r}?"
    return f"choose from {', '.join(names[:30])}{', ...' if len(names) > 30 else ''}"


def near_miss(word: str, known: Iterable[str]) -> str | None:
    return next((name for name in get_close_matches(word, list(known), cutoff=0.66) if _is_near_miss(word, name)), None)


def _is_near_miss(word: str, name: str) -> bool:
    """Whether a slip of the hand explains the difference. A long prefix that many names or ids share does not."""
    shorter = min(len(word), len(name))
    shared = sum(block.size for block in SequenceMatcher(None, word, name).get_matching_blocks())
    return shorter - shared <= 1 + shorter // 16
