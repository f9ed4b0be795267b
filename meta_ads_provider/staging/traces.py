"""Finding and removing what staging has of some accounts, by paths and fields. Alerts have a store of their own."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from meta_ads_provider.config.scope_list import parse_scopes
from meta_ads_provider.staging.store import DamagedFileError, Staging

REFUSAL = "refused.json"
_KEPT_APART = ("state/alerts/", "state/purged/")
# A run's or a connection's own name is skipped, since it could be any number.
_OWNER = re.compile(r"(?:(?:runs|state/connections)/[^/]+/|state/(?!connections/))(?:[^/]+/)+?(\d+)(?:/|\.|-low\.)")
_SHARED_RECORD = re.compile(r"runs/[^/]+/[^/]+\.json(\.[^/]+)?")
"""A record about a whole run, such as its plan or receipt, or the draft of one."""


@dataclass
class Traces:
    staging: Staging
    account_ids: set[str]
    own: list[str] = field(default_factory=list)
    """Files and folders that belong to one of the accounts alone. A folder's path ends in a slash."""
    records: list[str] = field(default_factory=list)
    """Records of whole runs. Only reading one tells whether it lists an account."""

    @classmethod
    def find(cls, staging: Staging, account_ids: Collection[str], folders: Sequence[str] = ("runs", "state")) -> Self:
        traces = cls(staging, set(account_ids))
        for path in (path for folder in folders for path in staging.list_with_leftovers(folder, traces._is_of_another)):
            if _SHARED_RECORD.fullmatch(path):
                traces.records.append(path)
            elif owner_of(path) in traces.account_ids and not path.startswith(_KEPT_APART):
                traces.own.append(path)
        return traces

    def count(self) -> Counter[str]:
        """For each account, the number of its own files and of the records that list it."""
        return self._counted(self.staging.map(self._listed_in, self.records))

    def erase(self, *, opaque_too: bool = False) -> Counter[str]:
        """Returns how many files each account had. Only the purge itself may delete the opaque records."""
        listed = self.staging.map(lambda path: self._listed_in(path, rewrite=path.endswith(".json")), self.records)
        by_path = dict(zip(self.records, listed, strict=True))
        drafts = [path for path, ids in by_path.items() if ids and not path.endswith(".json")]
        self.staging.delete(*drafts, *(path for path in self.own if not path.endswith("/")))
        self.staging.delete_empty_folders(path for path in self.own if path.endswith("/"))
        if opaque_too:
            self.staging.delete(*(path for path, ids in by_path.items() if ids is None))
        return self._counted(listed)

    def _counted(self, listed: Iterable[set[str] | None]) -> Counter[str]:
        own = Counter(owner_of(path) for path in self.own if not path.endswith("/"))
        return own + Counter(account_id for ids in listed for account_id in ids or ())

    def _is_of_another(self, folder: str) -> bool:
        owner = owner_of(folder)
        return bool(owner) and owner not in self.account_ids

    def _listed_in(self, path: str, *, rewrite: bool = False) -> set[str] | None:
        """The accounts that the record lists. With `rewrite`, it is at once written back without them.

        Returns None if it is opaque: a refusal or a damaged file may name any account, and has no fields to tell by.
        """
        if REFUSAL in path.rpartition("/")[2]:
            return None
        try:
            record = self.staging.read_json(path)
        except DamagedFileError:
            return None
        removed: set[str] = set()
        rest = self._without_accounts(record, removed)
        if removed and rewrite:
            rest.pop("notices", None)  # A plan's notes on the config are free text, which may name the account.
            self.staging.write_json(path, rest)
        return removed

    def _without_accounts(self, value: Any, removed: set[str], field_name: str = "") -> Any:
        """A JSON value without the items and keys of the accounts. Those that it had are added to `removed`."""
        if isinstance(value, list):
            return [self._without_accounts(item, removed) for item in value if self._stays(item, field_name, removed)]
        if isinstance(value, dict):
            return {
                key: self._without_accounts(item, removed, key)
                for key, item in value.items()
                if self._stays(key, field_name, removed)
            }
        return value

    def _stays(self, item: Any, field_name: str, removed: set[str]) -> bool:
        if (account_id := _account_of(item, field_name)) not in self.account_ids:
            return True
        removed.add(account_id)
        return False


def owner_of(path: str) -> str:
    """The account that a file is named after, or that one of its folders is. Empty if there is none."""
    match = _OWNER.match(path)
    return match[1] if match else ""


def _account_of(item: Any, field_name: str) -> str:
    """An item is an account's if it is an object with that `account_id`, a recovery's line, a path, or the id."""
    if isinstance(item, dict):
        return item.get("account_id") or ""
    if not isinstance(item, str):
        return ""
    if field_name == "scopes":
        return next((scope.account_id for scope in parse_scopes([item])), "")
    return owner_of(item) or item
