"""A client's share of an alert: what its own destination hears, and what the page shows when it is chosen.

Both take their details from `_own_part`, and differ in their readers. The page is read by the agency, so it keeps the
errors and the advice. A message is read by the client, and Meta's errors, connection ids, run ids and advice can all
name other clients. So it passes on no text, and is rendered from the accounts, their days and the fixed phrases here.
"""

import json
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from datetime import datetime

from meta_ads_provider.alerts.alert import REPLACED, Alert
from meta_ads_provider.alerts.causes import CIRCUIT, DEAD_TOKEN, DENIED, INCOMPLETE, VANISHED
from meta_ads_provider.alerts.details import Detail, accounts_of
from meta_ads_provider.alerts.findings import Finding
from meta_ads_provider.alerts.wording import bullets, gap_lines
from meta_ads_provider.errors import Kind
from meta_ads_provider.warehouse.base import Row

_HEADLINES = {
    (VANISHED, *DENIED): "Meta no longer lets us read accounts of {client}",
    (INCOMPLETE, DEAD_TOKEN, CIRCUIT, "version"): "Days are incomplete in accounts of {client}",
    ("freshness",): "New days are late in accounts of {client}",
    ("spend",): "Spend differs from Meta's in accounts of {client}",
    ("differences",): "Purchases or leads differ from Meta's totals in accounts of {client}",
    ("rows",): "There are fewer rows than usual in accounts of {client}",
}
"""By cause; the first that fits. Any other cause is a matter for those who run the DAGs."""
_REASONS = {
    Kind.TOKEN: "the access token does not work",
    Kind.ACCESS: "Meta refuses access",
    Kind.BLOCKED: "Meta has restricted the account or its user",
    Kind.OUTAGE: "Meta keeps failing",
}
_MOVED = "Its accounts are no longer collected for this client"
_NOT_NARROWED = "This alert may also be about other clients' accounts. Choose All clients to read it."


class ClientAlert(Alert):
    @property
    def _lines(self) -> list[str]:
        finding = self.finding
        dated = [detail for detail in (*finding.gaps, *finding.details) if detail.family]
        undated = sorted({*finding.affected_accounts} - {*accounts_of(dated)})
        return bullets([*gap_lines(dated, with_problems=True), *undated])

    @property
    def message(self) -> str:
        return "\n".join([self.finding.title, *self._lines])

    @property
    def text(self) -> str:
        ending = ":" if self.finding.affected_accounts else "."
        outcome = [f"{self.closed_because or 'It was about'}{ending}"] if self.resolved_at else []
        return "\n".join([self.title, *outcome, *self._lines, f"Raised {self.raised_at:%Y-%m-%d %H:%M} UTC."])


@dataclass(frozen=True)
class ClientDestination:
    client: str
    account_ids: frozenset[str]
    send: Callable[[Alert], None]

    def __call__(self, alert: Alert) -> None:
        self.send(alert)

    def share_of(self, alert: Alert, name: str, others: Iterable[Alert], now: datetime) -> Alert | None:
        """None if the alert is nothing to this client. `name` is the destination's.

        The share ends when the client's accounts have left the alert, though others' may keep it open.
        """
        if not (headline := _headline(alert.finding)):
            return None
        own = self._accounts_in(alert)
        resolved_at, closed_because = alert.resolved_at, alert.closed_because
        if not own:
            if not (told := alert.deliveries.get(name)):
                return None
            own, resolved_at = told.about & self.account_ids, resolved_at or now
            closed_because = closed_because if own else _MOVED
        # A client is not told that all is well while its accounts are in another error.
        errors = (other for other in others if not other.resolved_at and other.finding.severity == "error")
        if resolved_at and any(own & self._accounts_in(error) for error in errors):
            closed_because = REPLACED
        return ClientAlert(
            alert_id=alert.alert_id,
            finding=_in_fixed_phrases(alert.finding, own, headline.format(client=self.client)),
            raised_at=alert.raised_at,
            seen_at=alert.seen_at,
            run_url="",
            resolved_at=resolved_at,
            closed_because=closed_because,
            deliveries=alert.deliveries,
        )

    def _accounts_in(self, alert: Alert) -> set[str]:
        finding = alert.finding
        return set(_own_part(finding, self.account_ids).affected_accounts) if _headline(finding) else set()


def row_for_client(
    row: Row, record: Alert | None, account_ids: Collection[str], connection_ids: Collection[str]
) -> Row | None:
    """A row of the table `alerts` as the page shows it for one client. None if the alert is nothing to that client.

    A row has only finished text, so the client's share is rendered from the alert's record, unless staging has lost it.
    """
    named = set(record.finding.affected_accounts if record else json.loads(row["account_ids"] or "[]"))
    if named and named.isdisjoint(account_ids):
        return None
    if not record:
        is_own = row["account_ids"] and named.issubset(account_ids)
        return row if is_own else {**row, "message": _NOT_NARROWED, "recovery_params": None}
    details, part = record.finding.details, _own_part(record.finding, account_ids, connection_ids)
    if any(not (each.account_id or each.connection_id) for each in details):
        # Such a detail quotes an error, which may name any client or account.
        part.details.append(Detail(problem=_NOT_NARROWED))
    # An alert about no account concerns every client, unless it is about the connections of others.
    if named or part.details or not details:
        return record.model_copy(update={"finding": part}).row()
    return None


def _own_part(finding: Finding, account_ids: Collection[str], connection_ids: Collection[str] = ()) -> Finding:
    """Only what is about one of these accounts, or about one of these connections as a whole."""
    return finding.keeping(
        lambda each: each.account_id in account_ids if each.account_id else each.connection_id in connection_ids
    )


def _headline(finding: Finding) -> str | None:
    return next((headline for causes, headline in _HEADLINES.items() if finding.is_under(*causes)), None)


def _in_fixed_phrases(finding: Finding, own: set[str], headline: str) -> Finding:
    part = _own_part(finding, own)
    gaps = [gap.but(problem=_REASONS.get(gap.kind, "")) for gap in part.gaps]
    details = [detail.but(problem="") for detail in part.details]
    details += [Detail(account_id=account_id) for account_id in sorted(own)]
    return Finding(
        cause=finding.cause, kind=finding.kind, severity=finding.severity, headline=headline, details=details, gaps=gaps
    )
