"""The attempts beside this one: the origin of a later ablation (R7), and earlier tries on the same inputs (V2)."""

import hashlib
import os
from pathlib import Path
from typing import Literal, TypeVar

import msgspec

from ..audit import Audit
from ..findings import Code
from ..guard import MIB
from ..request import attempts_in
from .folder import is_plain_name
from .records import (
    ATTEMPT,
    COMPARISON_SUMMARY,
    MANIFEST,
    ORIGIN,
    REGISTRATION,
    AttemptRecord,
    Manifest,
    Origin,
    Registration,
)

MAX_RECORD_BYTES = 8 * MIB
COPIED = ("registration/", "comparison/")
Record = TypeVar("Record")


class Verdict(msgspec.Struct):
    verdict: Literal["supported", "no_gain_demonstrated", "insufficient_evidence"]


def check_origin(audit: Audit, record: AttemptRecord) -> None:
    if ORIGIN not in audit.folder.sizes:
        return
    origin, site = audit.folder.record(ORIGIN, Origin), audit.at(Code.ORIGIN, ORIGIN)
    audit.unconfirmed.append("origin.json: build")
    if not is_plain_name(origin.id):
        raise site.under(Code.FILE_UNSAFE).halt("id is not the name of an attempt", origin.id)
    if origin.id >= record.id:
        site.report("id does not name an earlier attempt", origin.id)
    earlier = audit.request.run.parent / origin.id
    if not os.path.lexists(earlier):
        audit.unconfirmed.append("origin.json: id and manifest_sha256, since that attempt is not beside this one")
        return
    content = _read(earlier, MANIFEST)
    manifest = _decode(content, Manifest)
    site.match("manifest_sha256", origin.manifest_sha256, hashlib.sha256(content).hexdigest())
    theirs = {path: digest for path, digest in manifest.files.items() if path.startswith(COPIED)} if manifest else {}
    ours = {path: digest for path, digest in audit.folder.digests.items() if path.startswith(COPIED)}
    site.match("the copy", ours, theirs)


def earlier_attempts(run: Path) -> list[dict[str, str | None]]:
    """Earlier attempts that registered the same input bytes, as they report themselves."""
    own = _decode(_read(run, REGISTRATION), Registration)
    listed: list[dict[str, str | None]] = []
    for other in attempts_in(run.parent):
        theirs = _decode(_read(other, REGISTRATION), Registration) if other.name < run.name else None
        if own and theirs and _input_hashes(theirs) == _input_hashes(own):
            record = _decode(_read(other, ATTEMPT), AttemptRecord)
            summary = _decode(_read(other, COMPARISON_SUMMARY), Verdict)
            listed.append(
                {
                    "id": other.name,
                    "status": record.status if record else "running",
                    "protocol_sha256": theirs.protocol_sha256,
                    "verdict": summary.verdict if summary else None,
                }
            )
    return listed


def _input_hashes(registration: Registration) -> list[str]:
    return sorted(file.sha256 for file in registration.inputs)


def _read(attempt: Path, name: str) -> bytes:
    """A record of some attempt, or nothing if it is absent, huge, or behind a link."""
    path = attempt.parent.resolve() / attempt.name / name
    try:
        is_safe = Path(os.path.realpath(path)) == path and path.is_file() and path.stat().st_size <= MAX_RECORD_BYTES
        return path.read_bytes() if is_safe else b""
    except OSError:
        return b""


def _decode(content: bytes, kind: type[Record]) -> Record | None:
    try:
        return msgspec.json.decode(content, type=kind)
    except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError):
        return None
