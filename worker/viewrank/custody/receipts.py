"""Reads the checker's receipts (V2). One counts only while the attempt's files still match it."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from viewrank.custody.files import files_in, read_json, sha256_of
from viewrank.errors import InputError


class Subject(Struct):
    name: str
    digest: dict[str, str]


class Predicate(Struct):
    verified: bool


class Statement(Struct):
    subject: list[Subject]
    predicate: Predicate


@dataclass(frozen=True)
class Receipt:
    path: Path
    verified: bool


def current_receipt(attempt: Path) -> Receipt | None:
    """The newest receipt that is about the attempt's files as they are now."""
    hashes = {f"run/{name}": sha256_of(path) for name, path in files_in(attempt).items()}
    folder = attempt.resolve()
    for path in sorted((folder.parent.parent / "receipts" / folder.name).glob("*.json"), reverse=True):
        with suppress(InputError):  # a damaged receipt vouches for nothing
            statement = read_json(path, Statement)
            if hashes == {
                item.name: item.digest.get("sha256") for item in statement.subject if item.name.startswith("run/")
            }:
                return Receipt(path, statement.predicate.verified)
    return None
