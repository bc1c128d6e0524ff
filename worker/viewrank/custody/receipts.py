"""Reads the checker's receipts, and says which one speaks for an attempt now (V2, V5, V8, V9)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from viewrank.custody.attempt import COMPARISON_SUMMARY, MANIFEST
from viewrank.errors import InputError
from viewrank.io.files import hashes_in, read_json

EARLIER_ATTEMPTS = "earlier-attempts.json"  # attached to a registration that is not prior (V11)
_REACH: dict[str | None, int] = {"raw_inputs": 3, "input_arrays": 3, "imported_copies": 2, "saved_arrays": 1}


class Subject(Struct):
    name: str
    digest: dict[str, str]


class Finding(Struct):
    code: str
    stage: str
    message: str
    clause: str | None = None
    artifact: str | None = None
    fold: int | None = None
    designation: str | None = None
    found: object = None
    expected: object = None
    tolerance: object = None


class RelatedAttempt(Struct):
    """Another attempt on some of the same labelled objects, as it reports itself (V10)."""

    id: str
    status: str | None
    protocol_sha256: str | None
    verdict: str | None
    name: str | None = None  # a version-1 receipt gives none of these
    when: str = "earlier"
    shared_labels: int | None = None


class RegistrationNote(Struct):
    note: str | None = None
    prior: bool = False


class Predicate(Struct):
    """The fields that the worker reads, of either version."""

    attempt: str
    verified: bool
    verdict: str | None
    checked_from: str | None
    simulated: bool | None
    studies: dict[str, str]
    scope: dict[str, bool]
    findings: list[Finding]
    registration: RegistrationNote
    unmet: list[str] = []
    limits: list[str] = []
    earlier_attempts: list[RelatedAttempt] = []
    related_attempts: list[RelatedAttempt] = []
    worker_reported: list[str] = []
    checker: dict[str, object] = {}

    @property
    def reach(self) -> int:
        return _REACH.get(self.checked_from, 0)

    def is_consistent(self, attempt: str, verdict: str | None) -> bool:
        if self.attempt != attempt or not self.verified == (not self.findings) == (self.verdict is not None):
            return False
        if not self.verified:
            return not any(self.scope.values())
        implied = {
            "supported": self.verdict == "supported",
            "raw-inputs": self.checked_from == "raw_inputs",
            "real-data": not self.simulated,
        }
        return (
            self.studies.get("comparison") == "verified"
            and self.studies.get("ablation") in ("verified", "not_run")
            and None not in (self.checked_from, self.simulated)
            and implied.items() <= self.scope.items()
            and self.verdict == verdict
        )


class Statement(Struct):
    subject: list[Subject]
    predicate: Predicate


class _Summary(Struct):
    verdict: str


@dataclass(frozen=True)
class Receipt:
    path: Path
    predicate: Predicate
    changes: list[str]  # to the attempt's files, since the check
    same_results: bool  # the manifest is the one that was checked, though the log may have changed

    @property
    def verified(self) -> bool:
        return self.predicate.verified and not self.changes

    @property
    def failed(self) -> bool:
        return not self.predicate.verified and (self.same_results or not self.changes)


def current_receipt(attempt: Path) -> Receipt | None:
    return deciding_receipt(receipts_of(attempt, hashes_in(attempt)))


def deciding_receipt(receipts: Sequence[Receipt]) -> Receipt | None:
    """A failure that stands; or else the newest that matches the attempt's files; or else the newest."""
    passed, standing = -1, []
    for receipt in receipts:
        if receipt.predicate.verified and receipt.same_results:
            passed = max(passed, receipt.predicate.reach)
        elif receipt.failed and receipt.predicate.reach > passed:
            standing.append(receipt)
    if standing:
        return max(standing, key=lambda receipt: receipt.predicate.reach)
    return min(receipts, key=lambda receipt: bool(receipt.changes), default=None)


def receipts_of(attempt: Path, hashes: Mapping[str, str]) -> list[Receipt]:
    """Newest first, each held against these hashes. One that is damaged or contradicts itself counts for nothing."""
    folder, verdict, receipts = attempt.resolve(), stated_verdict(attempt), []
    for path in sorted((folder.parent.parent / "receipts" / folder.name).glob("[!.]*.json"), reverse=True):
        statement = read_if_sound(path, Statement)
        if statement and statement.predicate.is_consistent(folder.name, verdict):
            checked = {
                item.name.removeprefix("run/"): item.digest.get("sha256", "")
                for item in statement.subject
                if item.name.startswith("run/")
            }
            same_results = MANIFEST in checked and checked[MANIFEST] == hashes.get(MANIFEST)
            receipts.append(Receipt(path, statement.predicate, changes_between(checked, hashes), same_results))
    return receipts


def stated_verdict(attempt: Path) -> str | None:
    summary = read_if_sound(attempt / COMPARISON_SUMMARY, _Summary)
    return summary.verdict if summary else None


def read_if_sound[T](path: Path, shape: type[T]) -> T | None:
    """A failed attempt may lack any file, and an altered one may hold anything."""
    try:
        return read_json(path, shape)
    except InputError, OSError, UnicodeDecodeError:
        return None


def changes_between(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """
    >>> changes_between({"a": "1", "b": "2", "c": "3"}, {"a": "1", "b": "0", "d": "4"})
    ['b was changed', 'c is missing', 'd was added']
    """
    return [
        f"{name} {'was added' if name not in before else 'was changed' if name in now else 'is missing'}"
        for name in sorted({*before, *now})
        if before.get(name) != now.get(name)
    ]
