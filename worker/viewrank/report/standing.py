"""What may be said of an attempt: whether it finished, whether its files are intact, and what the checker found."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from viewrank.custody.attempt import LOG, MANIFEST, RECORD, find_attempt
from viewrank.custody.receipts import (
    Receipt,
    RelatedAttempt,
    changes_between,
    deciding_receipt,
    read_if_sound,
    receipts_of,
)
from viewrank.custody.records import AttemptRecord, Manifest, Registration
from viewrank.custody.related import related_attempts
from viewrank.errors import InputError
from viewrank.io.files import hashes_in
from viewrank.spec import load_spec
from viewrank.spec.loading import USER_SPEC

State = Literal["verified", "unverified", "stale", "check_failed", "altered", "unreadable", "failed", "cut_off"]

REGISTRATION = "registration/registration.json"
REGISTERED_SPEC = f"registration/specs/{USER_SPEC}"
WORDS: dict[State, tuple[str, str]] = {
    "verified": ("Verified", "The independent checker found no fault, and its receipt matches the attempt's files."),
    "unverified": ("Not yet verified", "No receipt exists. These are the worker's own figures; do not quote them yet."),
    "stale": ("Not verified", "The attempt's files changed after the last check, so its receipt no longer counts."),
    "check_failed": ("Check failed", "The independent checker did not accept this attempt."),
    "altered": ("Files altered", "The attempt's files are not those that the run wrote, so no receipt counts."),
    "unreadable": ("Attempt unreadable", "The attempt's files cannot be read as a finished study."),
    "failed": ("Run failed", "The run stopped before it had finished."),
    "cut_off": ("Run unfinished", "The run recorded no end: it is still at work, or was cut off."),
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
        return WORDS[self.state][1]

    @property
    def shows_results(self) -> bool:
        """Any failure stops claims."""
        return self.state in ("verified", "unverified", "stale")

    @property
    def simulated(self) -> bool:
        registered = self.registration and self.registration.simulated
        return bool(registered or (self.receipt and self.receipt.predicate.simulated))

    @property
    def stamp(self) -> str:
        """What must travel with every figure, list and card, since each may be passed on without the page."""
        own_spec = bool(self.registration and not self.registration.frozen)
        marks = ["SIMULATED"] * self.simulated + [self.headline.lower()] + ["not the frozen study"] * own_spec
        return "; ".join(marks)

    @property
    def user_spec(self) -> Path | None:
        path = self.folder / REGISTERED_SPEC
        return path if path.is_file() else None

    def command(self, *words: str) -> str:
        """A command to type in the output folder, with the registered spec if the run had one."""
        spec = ["--spec", f"runs/{self.id}/{REGISTERED_SPEC}"] if self.user_spec else []
        return shlex.join([*words, *spec])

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
    receipt = deciding_receipt(receipts)
    record = read_if_sound(folder / RECORD, AttemptRecord)
    state, reasons = _fault(folder, record, hashes) or _outcome_of_check(receipt)
    own_out = folder.parent.parent if folder.parent.name == "runs" else out
    return Standing(
        folder, own_out, state, reasons, record, read_if_sound(folder / REGISTRATION, Registration), receipt, receipts
    )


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


def _outcome_of_check(receipt: Receipt | None) -> tuple[State, list[str]]:
    if receipt is None:
        return "unverified", []
    if receipt.changes and not receipt.failed:
        return "stale", receipt.changes + ["that check had failed"] * (not receipt.predicate.verified)
    if receipt.verified:
        return "verified", []
    return "check_failed", [
        ": ".join(filter(None, (first.artifact, first.message))) for first in receipt.predicate.findings[:1]
    ]


def other_attempts(standing: Standing) -> list[RelatedAttempt]:
    """Those beside this one now, and those that any check saw, even if they have since been removed."""
    seen = (own.predicate.related_attempts or own.predicate.earlier_attempts for own in reversed(standing.receipts))
    groups = [*seen, related_attempts(standing.folder, load_spec().protocol.sky)]
    return [other for _, other in sorted({other.id: other for group in groups for other in group}.items())]


def earlier_readouts_of_other_specs(standing: Standing, others: list[RelatedAttempt]) -> int:
    own = standing.registration and standing.registration.protocol_sha256
    return sum(1 for other in others if other.id < standing.id and other.verdict and other.protocol_sha256 != own)
