"""What may be said of an attempt: whether it finished, whether its files are intact, and what the checker found."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from viewrank.custody.attempt import LOG, MANIFEST, RECORD, REGISTERED, REGISTERED_SPEC, find_attempt
from viewrank.custody.receipts import (
    Predicate,
    Receipt,
    RelatedAttempt,
    changes_between,
    deciding_receipt,
    read_if_sound,
    receipts_of,
)
from viewrank.custody.records import AttemptRecord, Manifest, Registration
from viewrank.custody.related import related_attempts
from viewrank.custody.stored import notices_of
from viewrank.errors import InputError
from viewrank.io.files import hashes_in, sha256_of
from viewrank.report.table import counted, listed
from viewrank.spec import load_spec

State = Literal["verified", "unverified", "stale", "check_failed", "altered", "unreadable", "failed", "cut_off"]

WORDS: dict[State, tuple[str, str]] = {
    "verified": ("Verified", "An independent program rebuilt this result"),
    "unverified": ("Not yet verified", "No independent check has passed, so do not quote these figures yet."),
    "stale": ("Not verified", "The attempt's files changed after the last check, so that check no longer counts."),
    "check_failed": ("Check failed", "The independent checker did not accept this attempt."),
    "altered": ("Files altered", "The attempt's files are not those that the run wrote, so no check counts."),
    "unreadable": ("Attempt unreadable", "The attempt's files cannot be read as a finished study."),
    "failed": ("Run failed", "The run stopped before it had finished."),
    "cut_off": ("Run unfinished", "The run recorded no end: it is still at work, or was cut off."),
}
# Where a check began, and what it could therefore not see.
_STARTS = {
    "raw_inputs": ("from the original files", None),
    "input_arrays": ("from saved arrays, whose features and labels it took as given", None),
    "imported_copies": ("from converted copies of the files", "The copies were not compared with the original files."),
    "saved_arrays": (
        "from the features and labels that the run saved",
        "The check did not read the inputs, so features and labels were taken as given.",
    ),
}


@dataclass(frozen=True)
class Standing:
    folder: Path
    out: Path  # the output folder that the attempt belongs to
    state: State
    reasons: list[str]
    record: AttemptRecord | None
    registration: Registration | None
    receipt: Receipt | None  # the one that decides
    receipts: list[Receipt]

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def headline(self) -> str:
        return WORDS[self.state][0]

    @property
    def explanation(self) -> str:
        start = f" {_STARTS[str(self.passed.checked_from)][0]}." if self.passed else ""
        return WORDS[self.state][1] + start

    @property
    def passed(self) -> Predicate | None:
        return self.receipt.predicate if self.receipt and self.state == "verified" else None

    @property
    def unchecked(self) -> str | None:
        return _STARTS[str(self.passed.checked_from)][1] if self.passed else None

    @property
    def timing(self) -> str:
        """Only the checker may call a registration prior (V11)."""
        if self.passed and self.passed.registration.prior:
            return (
                "The study matches a prior registration, whose hash was given to the checker. Unless that hash was "
                "published beforehand, this shows only that the file came before the run here."
            )
        return "Nothing here shows that the study was fixed before its labels were seen."

    @property
    def shows_results(self) -> bool:
        """Any failure stops claims."""
        return self.state in ("verified", "unverified", "stale")

    @property
    def simulated(self) -> bool:
        registered = self.registration and self.registration.simulated
        return bool(registered or (self.receipt and self.receipt.predicate.simulated))

    def stamp(self, marks: Sequence[str] = ()) -> str:
        """What must travel with every figure, table, list and card, since each may be passed on without the page."""
        given = bool(self.unchecked or (self.registration and self.registration.source == "arrays"))
        return "; ".join(
            [*["SIMULATED"] * self.simulated, self.headline.lower(), *marks, *["inputs taken as given"] * given]
        )

    @cached_property
    def related(self) -> list[RelatedAttempt]:
        """Those beside this one now, and those that any check saw, even if they have since been removed."""
        seen = (own.predicate.related_attempts or own.predicate.earlier_attempts for own in reversed(self.receipts))
        groups = [*seen, related_attempts(self.folder, load_spec().protocol.sky)]
        return [other for _, other in sorted({other.id: other for group in groups for other in group}.items())]

    @cached_property
    def registration_sha256(self) -> str | None:
        return _registration_hash(self.folder)

    def repeats(self, other: RelatedAttempt) -> bool:
        """The same registration can only give the same verdict."""
        return _registration_hash(self.folder.parent / other.id) == self.registration_sha256

    def cautions(self) -> Iterator[str]:
        if self.unchecked:
            yield self.unchecked
        if self.passed and self.passed.unmet:
            yield f"The check was required to show {listed(f'`{name}`' for name in self.passed.unmet)}, and did not."
        if tries := [other.when for other in self.related if other.verdict and not self.repeats(other)]:
            times = listed(f"{tries.count(when)} {when}" for when in ("earlier", "later") if when in tries)
            yield (
                f"These labels were used more than once: {counted(len(tries), 'other attempt')} ({times}) reached a "
                "verdict on some of the same objects. The more tries, the likelier a gain by luck."
            )
        yield from notices_of(self.folder)

    @property
    def has_spec(self) -> bool:
        return (self.folder / REGISTERED_SPEC).is_file()

    def command(self, *words: str) -> str:
        """A command to type in the output folder, with the registered spec if the run had one."""
        return shlex.join([*words, *(["--spec", f"runs/{self.id}/{REGISTERED_SPEC}"] if self.has_spec else [])])

    def in_sentences(self) -> str:
        reasons = "".join(f"\n  {reason}" for reason in self.reasons)
        return f"{'SIMULATED data. ' * self.simulated}{self.headline}. {self.explanation}{reasons}"

    def summary(self) -> dict[str, object]:
        return {
            "attempt": str(self.folder),
            "state": self.state,
            "verified": self.state == "verified",
            "reasons": self.reasons,
            "simulated": self.simulated,
            "frozen": self.registration and self.registration.frozen,
        }

    def refusal(self, what: str) -> InputError:
        return InputError(f"{self.folder}: {what}.\n{self.in_sentences()}")


def standing_of(run: str | None, out: Path) -> Standing:
    folder = find_attempt(run, out)
    if folder.parent.name != "runs":  # such as "."
        folder = folder.resolve()
    hashes = hashes_in(folder)
    receipts = receipts_of(folder, hashes)
    receipt, record = deciding_receipt(receipts), read_if_sound(folder / RECORD, AttemptRecord)
    state, reasons = _fault(folder, record, hashes) or _outcome_of_check(receipt, receipts)
    own_out = folder.parent.parent if folder.parent.name == "runs" else out
    registration = read_if_sound(folder / REGISTERED, Registration)
    return Standing(folder, own_out, state, reasons, record, registration, receipt, receipts)


def _fault(folder: Path, record: AttemptRecord | None, hashes: dict[str, str]) -> tuple[State, list[str]] | None:
    """What the attempt's own records show to be wrong, whatever a receipt says."""
    if record is None:
        return ("unreadable", [f"{RECORD} is damaged"]) if RECORD in hashes else ("cut_off", [])
    if record.status == "running":
        return "cut_off", []
    if record.status == "failed":
        return "failed", [record.reason or "no reason was recorded"]
    manifest = read_if_sound(folder / MANIFEST, Manifest)
    if manifest is None:
        return "altered", [f"{MANIFEST} is missing or damaged"]
    written = manifest.files | {MANIFEST: record.manifest_sha256 or ""}
    changes = changes_between(written, {name: hashes[name] for name in hashes if name not in (RECORD, LOG)})
    return ("altered", changes) if changes else None


def _outcome_of_check(receipt: Receipt | None, receipts: Sequence[Receipt]) -> tuple[State, list[str]]:
    if receipt is None:
        return "unverified", []
    if receipt.verified:
        return "verified", []
    if not receipt.failed:
        return "stale", receipt.changes + ["that check had failed"] * (not receipt.predicate.verified)
    first = receipt.predicate.findings[0]
    buried = any(other.verified and other.path > receipt.path for other in receipts)
    return "check_failed", [
        ": ".join(filter(None, (first.artifact, first.message))),
        *["a later check passed, but it did not go as far back, so this failure stands"] * buried,
    ]


def _registration_hash(attempt: Path) -> str | None:
    return sha256_of(attempt / REGISTERED) if (attempt / REGISTERED).is_file() else None
