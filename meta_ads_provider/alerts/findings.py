"""What a check or a run finds, as a record. Its text is rendered from the record whenever it is needed."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import BaseModel

from meta_ads_provider.alerts.causes import INCOMPLETE
from meta_ads_provider.alerts.details import Detail, accounts_of
from meta_ads_provider.alerts.repairs import Repair
from meta_ads_provider.alerts.wording import accounts_in, bullets, cut, gap_lines, one_line, problem_lines

Severity = Literal["warning", "error"]

CLEARED_BY_MONITOR_ONLY = "the checks"
"""An alert with this subject stays open after a green run, since only the monitor's checks can disprove it."""
CLEARED_BY_A_RUN_ONLY = "its gaps"
"""A check that leaves this unseen cannot disprove an alert that has gaps."""


class Finding(BaseModel, extra="forbid"):
    cause: str
    """Findings with the same cause are one alert. Its parts, between slashes, go from general to particular."""
    kind: str
    severity: Severity
    headline: str
    """`{accounts}` in it stands for their number, as in "2 accounts". Like the advice, it names no account."""
    details: list[Detail] = []
    """The worst first."""
    advice: str = ""
    repair: Repair | None = None
    subjects: list[str] = []
    """What else it is about. A warning is sent again when it spreads to a new account or subject.

    One that belongs to an account starts with the account's id and a slash.
    """
    is_symptom: bool = False
    """It is worth a message only for those of its details or gaps that no other alert explains."""
    lapses_after_days: int | None = None
    """For a cause that nothing may ever look at again."""
    gaps: list[Detail] = []
    """The ledger's gaps that the cause has left. Each belongs to one open alert."""
    unfinished: list[Detail] = []
    """What a failed recovery set out to do. Only recoveries that do it clear the finding."""

    def but(self, **changes: object) -> Self:
        return self.model_copy(update=changes)

    def keeping(self, is_kept: Callable[[Detail], bool]) -> Self:
        """With only some of its details, gaps and unfinished days. A purge and a client's share both narrow it so."""
        return self.but(
            details=[*filter(is_kept, self.details)],
            gaps=[*filter(is_kept, self.gaps)],
            unfinished=[*filter(is_kept, self.unfinished)],
        )

    def is_under(self, *causes: str) -> bool:
        return any(f"{self.cause}/".startswith(f"{cause}/") for cause in causes)

    @property
    def _faults(self) -> list[Detail]:
        """The alert about incomplete days has nothing to tell but its gaps."""
        return self.gaps if self.cause == INCOMPLETE else self.details

    @property
    def account_ids(self) -> list[str]:
        """The accounts in which the cause was found."""
        return accounts_of([*self.details, *self._faults])

    @property
    def affected_accounts(self) -> list[str]:
        """These include the accounts whose days it only holds back."""
        return sorted(accounts_of([*self.details, *self.gaps, *self.unfinished]))

    @property
    def about(self) -> set[str]:
        return {*self.account_ids, *self.subjects}

    @property
    def recovery_params(self) -> dict[str, Any] | None:
        """Those of the first job, if several are needed."""
        return next(iter(self.repair.jobs(self._faults)), None) if self.repair else None

    @property
    def title(self) -> str:
        return one_line(self.headline.replace("{accounts}", accounts_in(self.account_ids)), 200)

    @property
    def lines(self) -> list[str]:
        is_of_days = self.cause == INCOMPLETE
        return bullets(gap_lines(self.gaps, with_problems=True) if is_of_days else problem_lines(self.details))

    @property
    def held_back_lines(self) -> list[str]:
        return [] if self.cause == INCOMPLETE else bullets(gap_lines(self.gaps, with_problems=False))

    @property
    def message(self) -> str:
        """For those who run the DAGs. A client's message is rendered in `for_clients`."""
        parts = [self.title, *self.lines, self.advice, self.repair.advice(self._faults) if self.repair else ""]
        if held_back := self.held_back_lines:
            parts += ["It holds back:", *held_back]
        return cut("\n".join(filter(None, parts)))


@dataclass(frozen=True)
class Unseen:
    """Accounts or subjects that a check could not look at. Its open alerts about them stay open."""

    names: Collection[str]


Observations = Iterator[Finding | Unseen]


class Outcome(BaseModel):
    findings: list[Finding] = []
    examined: dict[str, list[str]] = {}
    """The causes, or their first parts, that were looked for, each with what stayed unseen."""
    done: list[Detail] = []
    """What the run planned and left no gap in."""

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    def clears(self, earlier: Finding) -> bool:
        about = earlier.about | ({CLEARED_BY_A_RUN_ONLY} if earlier.gaps else set())
        return all(finding.cause != earlier.cause for finding in self.findings) and any(
            earlier.is_under(cause) and about.isdisjoint(unseen) for cause, unseen in self.examined.items()
        )

    def masked(self, mask: Callable[[str], str]) -> Self:
        """With `mask` applied to the problems, as only they can quote an error and so a secret."""

        def all_masked(details: list[Detail]) -> list[Detail]:
            return [detail.but(problem=mask(detail.problem)) for detail in details]

        findings = [each.but(details=all_masked(each.details), gaps=all_masked(each.gaps)) for each in self.findings]
        return self.model_copy(update={"findings": findings})
