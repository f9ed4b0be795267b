"""One cause, from when it is raised until everybody knows that it is resolved."""

import json
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any
from uuid import uuid4

from pydantic import BaseModel, Field

from meta_ads_provider.alerts.causes import INCOMPLETE, OF_A_CONNECTION
from meta_ads_provider.alerts.findings import Finding, Severity

# An hour short of a day, or a run that ends a minute sooner than yesterday's would stay silent.
REPEAT_AFTER = timedelta(hours=23)
REPLACED = "Another alert takes its place"


class Delivery(BaseModel):
    """What a destination was last told."""

    at: datetime
    severity: Severity
    about: set[str]
    was_resolved: bool
    faults: set[tuple[str, str]]


class Alert(BaseModel):
    alert_id: str = Field(default_factory=lambda: uuid4().hex)
    finding: Finding
    raised_at: datetime
    seen_at: datetime
    run_url: str
    resolved_at: datetime | None = None
    closed_because: str | None = None
    """For one that ends though its cause is not known to be gone."""
    leaves_gaps: bool = False
    """Its cause is gone, and its gaps have passed to the alert about incomplete days."""
    deliveries: dict[str, Delivery | None] = {}
    """By destination; None for one that is owed its first message."""
    sending_since: dict[str, datetime] = {}
    """By destination, while a run is sending it there. Other runs then leave the message to that one."""
    mirrored_digest: str = ""
    """Of the row that was last written to the table `alerts`."""

    @property
    def faults(self) -> set[tuple[str, str]]:
        """Accounts, each with what is wrong in it. An alert about a connection is one fault, whatever it holds back."""
        finding = self.finding
        if finding.cause == INCOMPLETE:
            gaps = [gap for gap in finding.gaps if not gap.is_left_over]
            # That the newest day fails is news, even in an account whose old gap has been told.
            newest = (gap for gap in gaps if gap.last_finished and gap.last_day >= gap.last_finished)
            return {(gap.account_id, "newest day") for gap in newest} | {(g.account_id, g.kind.value) for g in gaps}
        return set() if finding.subjects else {(account_id, "") for account_id in finding.account_ids}

    def has_news_for(self, destination: str) -> bool:
        told = self.deliveries.get(destination)
        if self.resolved_at or not told:
            return not self.resolved_at
        return self.finding.severity == "error" and (told.severity != "error" or not self.faults <= told.faults)

    def is_due(self, destination: str, now: datetime) -> bool:
        told = self.deliveries.get(destination)
        if self.resolved_at:
            return destination in self.deliveries and not (told and told.was_resolved)
        if not told or told.was_resolved or self.has_news_for(destination):
            return True
        is_error = self.finding.severity == "error"
        return now - told.at >= REPEAT_AFTER and (is_error or not self.finding.about <= told.about)

    def delivery(self, now: datetime) -> Delivery:
        return Delivery(
            at=now,
            severity=self.finding.severity,
            about=self.finding.about,
            was_resolved=bool(self.resolved_at),
            faults=self.faults,
        )

    @property
    def message(self) -> str:
        return self.finding.message

    @property
    def title(self) -> str:
        state = "Closed" if self.closed_because else "Resolved" if self.resolved_at else self.finding.severity.title()
        return f"[Meta Ads] {state}: {self.finding.title}"

    @property
    def text(self) -> str:
        """The whole message, as plain text."""
        finding = self.finding
        if self.resolved_at:
            rest = (
                "Its gaps stay in an alert until they are fetched" if self.leaves_gaps else "Nothing more needs doing"
            )
            body = [f"{self.closed_because or rest}. It was about:", *finding.lines, *finding.held_back_lines]
        else:
            body = self.message.splitlines()[1:]
        footer = f"{finding.kind}, raised {self.raised_at:%Y-%m-%d %H:%M} UTC. Run: {self.run_url}"
        return "\n".join([self.title, *body, footer])

    def row(self) -> dict[str, Any]:
        """The columns of the table `alerts`."""
        finding, params = self.finding, self.finding.recovery_params
        return {
            "alert_id": self.alert_id,
            "kind": finding.kind,
            "severity": finding.severity,
            "message": self.message,
            "raised_at": self.raised_at,
            "resolved_at": self.resolved_at,
            "recovery_params": json.dumps(params) if params else None,
            "run_url": self.run_url,
            **account_columns(finding.affected_accounts),
        }

    def without_accounts(self, account_ids: Collection[str]) -> "Alert | None":
        """None if it was about those alone. A broken connection stays broken, whichever accounts it serves."""
        finding = self.finding
        affected = set(finding.affected_accounts)
        if affected and affected.issubset(account_ids) and not finding.is_under(*OF_A_CONNECTION):
            return None

        def is_kept(name: str) -> bool:
            return name.partition("/")[0] not in account_ids

        rest = self.model_copy(deep=True)
        rest.finding = finding.keeping(lambda detail: detail.account_id not in account_ids)
        rest.finding.subjects = [*filter(is_kept, finding.subjects)]
        for told in filter(None, rest.deliveries.values()):
            told.about = {*filter(is_kept, told.about)}
            told.faults = {fault for fault in told.faults if fault[0] not in account_ids}
        return rest


def account_columns(account_ids: list[str]) -> dict[str, str | None]:
    return {"account_id": account_ids[0] if len(account_ids) == 1 else None, "account_ids": json.dumps(account_ids)}
