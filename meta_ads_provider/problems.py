"""Problems as values, which tasks store and hand on. Code decides by their fields, never by their wording.

The ledger's `reason`, in rows of 0.2.0 too, has only a problem's text. So `split_held_back` and `cause_of` read that
text, to lay out a message that says each cause once. No day's status and no run's outcome depends on them.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict

from meta_ads_provider.errors import Kind, MetaAdsError, PermanentError

_OF_A_WHOLE_ACCOUNT = (Kind.TOKEN, Kind.OUTAGE, Kind.VERSION, Kind.BLOCKED)
_FROM_THE_ERROR = ("message", "kind", "remedy", "code", "subcode", "meta_words", "trace_id")
# A terminal's escape sequences, other control characters, and those that change the direction of text.
_ESCAPES = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|[\u202a-\u202e\u2066-\u2069]"
)
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")
_HELD_BACK = re.compile(r"held back by (.+?): ")
_TRACE = re.compile(r" \[fbtrace_id \S*\]")
# The first group holds the numbers that tell causes apart: Meta's codes, an HTTP status, and a line to paste.
_FIGURES = re.compile(r"(Meta error [-\d/]+|HTTP \d+|`[^`]*`)|\d+(?:[,.:-]\d+)*")


class Problem(BaseModel):
    model_config = ConfigDict(frozen=True)

    message: str
    kind: Kind = Kind.INCOMPLETE
    remedy: str | None = None
    connection_id: str | None = None
    account_id: str | None = None
    code: int | None = None
    subcode: int | None = None
    meta_words: str | None = None
    trace_id: str | None = None
    """The codes, the words and this `fbtrace_id` are Meta's, if it gave any. Its support asks for the id."""
    is_transient: bool = True
    """Whether trying again may help, with no person acting first."""
    account_wide: bool = False
    """The problem says nothing about the day that met it, so it does not lengthen that day's pause between tries."""
    held_back_by: str | None = None
    """What failed, if that is not the family itself but something that it needs."""
    causes: tuple[Problem, ...] = ()

    @classmethod
    def of(cls, error: BaseException, **details: Any) -> Problem:
        if isinstance(error, ProblemError):
            return error.problem.but(**details)
        if not isinstance(error, MetaAdsError):
            return cls(message=f"{type(error).__name__}: {error}", kind=Kind.UNEXPECTED).but(**details)
        return cls(
            **{name: getattr(error, name) for name in _FROM_THE_ERROR},
            is_transient=not isinstance(error, PermanentError),
            account_wide=error.kind in _OF_A_WHOLE_ACCOUNT,
            causes=error.causes if isinstance(error, PlanError) else (),
        ).but(**details)

    def but(self, **details: Any) -> Problem:
        return self.model_copy(update=details)

    @property
    def bare_message(self) -> str:
        """What Meta said, without our explanation."""
        return with_trace(self.meta_words, self.trace_id) if self.meta_words else self.message

    def holding_back(self, what: str) -> Problem:
        """The problem of a family that needs `what`. In a chain of them, the first to fail is named."""
        return self.but(held_back_by=self.held_back_by or what, account_wide=True)

    def __str__(self) -> str:
        whose = f"account {self.account_id}" if self.account_id else f"connection {self.connection_id}"
        prefixes = [
            (self.account_id or self.connection_id) and whose,
            self.held_back_by and f"held back by {self.held_back_by}",
        ]
        return ": ".join(filter(None, [*prefixes, self.message])) + (f"; {self.remedy}" if self.remedy else "")


def with_trace(meta_words: str, trace_id: str | None) -> str:
    return f"{meta_words} [fbtrace_id {trace_id}]" if trace_id else meta_words


def split_held_back(reason: str) -> tuple[str, str]:
    """The `held_back_by` of a problem that is stored as text, and the rest of that text."""
    match = _HELD_BACK.match(reason)
    return (match[1], reason[match.end() :]) if match else ("", reason)


def for_any_account(reason: str, account_id: str) -> str:
    if not account_id or account_id not in reason:
        return reason
    return re.sub(rf"(?<!\d)(?<!\d[.,-])(?<!Meta error ){account_id}(?![.,-]?\d)", "<id>", reason)


def cause_of(reason: str, account_id: str = "", *, exact: bool = False) -> str:
    """Equal for reasons that differ only in their account, their trace id and, unless `exact`, their figures."""
    general = for_any_account(_TRACE.sub("", split_held_back(reason)[1]), account_id)
    return general if exact else _FIGURES.sub(lambda match: match[1] or "0", general)


def without_escapes(text: str) -> str:
    """For text from outside, which must not steer the terminal that shows a log or a message."""
    return _CONTROLS.sub(" ", _ESCAPES.sub("", text))


class ProblemError(MetaAdsError):
    """Raises a problem that was recorded earlier."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(str(problem), code=problem.code, subcode=problem.subcode)
        self.problem, self.kind = problem, problem.kind


class PlanError(PermanentError):
    """A run has no plan. `causes` are the problems that kept its accounts from being listed."""

    def __init__(self, message: str, *, kind: Kind, causes: Sequence[Problem]) -> None:
        super().__init__(message, kind=kind)
        self.causes = tuple(causes)
