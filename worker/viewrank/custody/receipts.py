"""Reads the checker's receipts (V2). One counts only while the attempt's files still match it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from viewrank.errors import InputError
from viewrank.io.files import hashes_in, read_json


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


class ListedAttempt(Struct):
    """Another attempt on the same inputs, as it reports itself."""

    id: str
    status: str | None
    protocol_sha256: str | None
    verdict: str | None


class RegistrationNote(Struct):
    note: str | None = None


class Predicate(Struct):
    """The fields that the worker reads. Only `verified` decides anything; the others are shown."""

    verified: bool
    checked_at: str | None = None
    checked_from: str | None = None
    simulated: bool | None = None
    studies: dict[str, str] = {}
    scope: dict[str, bool] = {}
    unmet: list[str] = []
    registration: RegistrationNote | None = None
    findings: list[Finding] = []
    earlier_attempts: list[ListedAttempt] = []
    worker_reported: list[str] = []
    checker: dict[str, object] = {}


class Statement(Struct):
    subject: list[Subject]
    predicate: Predicate


@dataclass(frozen=True)
class Receipt:
    path: Path
    predicate: Predicate
    changes: list[str]  # to the attempt's files, since the check

    @property
    def verified(self) -> bool:
        return self.predicate.verified and not self.changes


def current_receipt(attempt: Path) -> Receipt | None:
    """The newest receipt that is about the attempt's files as they are now."""
    return next((receipt for receipt in receipts_of(attempt, hashes_in(attempt)) if not receipt.changes), None)


def receipts_of(attempt: Path, hashes: Mapping[str, str]) -> Iterator[Receipt]:
    """Newest first, each held against these hashes of the attempt's files."""
    folder = attempt.resolve()
    for path in sorted((folder.parent.parent / "receipts" / folder.name).glob("*.json"), reverse=True):
        with suppress(InputError):  # a damaged receipt vouches for nothing
            statement = read_json(path, Statement)
            checked = {
                item.name.removeprefix("run/"): item.digest.get("sha256", "")
                for item in statement.subject
                if item.name.startswith("run/")
            }
            yield Receipt(path, statement.predicate, changes_between(checked, hashes))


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
