"""An attempt's folder: made before anything is validated, and left in place whatever happens (R5)."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from viewrank.custody.limits import allowed_cpus, cgroup_limits
from viewrank.custody.records import AttemptRecord, Manifest, StageRecord
from viewrank.errors import INTERNAL_ERROR, InputError, outcome, printable
from viewrank.io.files import hashes_in, sha256_of, write_json
from viewrank.progress import log
from viewrank.records import FORMAT_VERSION
from viewrank.spec.loading import USER_SPEC
from viewrank.spec.protocol import StudyName

RECORD, LOG, MANIFEST, ORIGIN = "attempt.json", "log.txt", "manifest.json", "origin.json"
REGISTRATION = "registration.json"
REGISTERED, REGISTERED_SPEC = f"registration/{REGISTRATION}", f"registration/specs/{USER_SPEC}"
AWAITED, COMPARISON_SUMMARY = "comparison/awaited.json", "comparison/summary.json"
_ID = "%Y%m%dT%H%M%S.%fZ"


class Attempt:
    def __init__(self, out: Path, studies: list[StudyName]) -> None:
        self.folder = _new_folder(out / "runs")
        self.record = AttemptRecord(
            format_version=FORMAT_VERSION,
            id=self.folder.name,
            status="running",
            reason=None,
            exit_code=None,
            started_at=_now().isoformat(),
            ended_at=None,
            studies=studies,
            data=None,
            imported_copy=None,
            cpus=allowed_cpus(),
            limits=cgroup_limits(),
            stages=[],
            manifest_sha256=None,
        )
        self.update()

    def update(self, **changes: Any) -> None:
        self.record = replace(self.record, **changes)
        write_json(self.folder / RECORD, self.record)

    def add_stage(self, stage: StageRecord) -> None:
        self.update(stages=[*self.record.stages, stage])

    def finish(self) -> None:
        files = {name: digest for name, digest in hashes_in(self.folder).items() if name not in (RECORD, LOG)}
        write_json(self.folder / MANIFEST, Manifest(FORMAT_VERSION, files))
        digest = sha256_of(self.folder / MANIFEST)
        self.update(status="finished", exit_code=0, ended_at=_now().isoformat(), manifest_sha256=digest)


@contextmanager
def new_attempt(out: Path, studies: list[StudyName]) -> Iterator[Attempt]:
    """The attempt is finished only if the block ends well. After a kill it stays `running`, which no check accepts."""
    attempt = Attempt(out, studies)
    handler = logging.FileHandler(attempt.folder / LOG, encoding="utf-8", errors="backslashreplace")
    handler.setLevel(logging.INFO)
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    log.addHandler(handler)
    try:
        yield attempt
        attempt.finish()
    except BaseException as error:
        code, reason = outcome(error)
        attempt.update(status="failed", reason=printable(reason), exit_code=code, ended_at=_now().isoformat())
        text = traceback.format_exc() if code == INTERNAL_ERROR else reason
        handler.handle(logging.makeLogRecord({"msg": text, "levelname": "ERROR"}))
        error.add_note(f"The failed attempt is kept in {attempt.folder}")
        raise
    finally:
        log.removeHandler(handler)
        handler.close()


def find_attempt(run: str | None, out: Path) -> Path:
    """RUN is a folder or an id. Without it, the newest attempt, even a failed one."""
    if run is None:
        if attempts := attempts_in(out):
            return attempts[-1]
        raise InputError(f"{out / 'runs'} holds no attempt. Make one with `viewrank run`, or give --out.")
    for folder in (out / "runs" / run, Path(run)):
        if folder.is_dir() and (folder.absolute().parent.name == "runs" or (folder / RECORD).exists()):
            return folder
    raise InputError(f"{run}: no such attempt. Give its folder, or an id from {out / 'runs'}.")


def attempts_in(out: Path) -> list[Path]:
    return sorted(folder for folder in (out / "runs").glob("[!.]*") if folder.is_dir())


def _new_folder(runs: Path) -> Path:
    """Making a folder is atomic, so two runs that start together cannot get the same one."""
    try:
        runs.mkdir(parents=True, exist_ok=True)
        while True:
            folder = runs / max(_now(), _after_the_newest(runs)).strftime(_ID)
            with suppress(FileExistsError):
                folder.mkdir()
                return folder
    except OSError as error:
        raise InputError(f"{runs}: cannot write here ({error.strerror}). Make it writable, or give --out.") from None


def _after_the_newest(runs: Path) -> datetime:
    """The attempt made last must sort last, even if the clock was once ahead."""
    for folder in sorted(runs.iterdir(), reverse=True):
        with suppress(ValueError, OverflowError):
            return datetime.strptime(folder.name, _ID).replace(tzinfo=UTC) + timedelta(microseconds=1)
    return _now()


def _now() -> datetime:
    return datetime.now(UTC)
