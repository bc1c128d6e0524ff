"""The records of custody: what was registered, what an attempt did, and what it cost (R2 to R7, U22).

A field that only format 2 has is unset, and so not written, in format 1.
"""

from typing import Any, Literal

from msgspec import UNSET, UnsetType

from viewrank.io.files import InputFile
from viewrank.records import Format, Record, SourceKind, Version
from viewrank.spec.protocol import Seeds, StudyName
from viewrank.spec.settings import Budgets

StageName = Literal["controls", "registration", "comparison", "ablation"]


class RegisteredFile(InputFile, frozen=True):
    catalogue: str | UnsetType = UNSET
    copied: bool | UnsetType = UNSET


class Awaited(Record, frozen=True):
    format_version: Format
    inputs: list[RegisteredFile]


class Build(Record, frozen=True):
    version: str
    code_sha256: str
    python: str
    libraries: dict[str, str]


class Registration(Record, frozen=True):
    format_version: Format
    name: str
    protocol_sha256: str
    frozen: bool
    source: SourceKind
    simulated: bool
    versions: dict[str, int]
    budgets: dict[str, Any]
    specs: dict[str, str]
    inputs: list[RegisteredFile]
    originals: list[InputFile]
    splits_sha256: str
    requested: int
    features: list[str]
    seeds: Seeds
    attached: dict[str, str]
    build: Build
    views: dict[str, list[str]] | UnsetType = UNSET
    awaited: list[str] | UnsetType = UNSET


class Control(Record, frozen=True):
    name: str
    passed: bool


class Controls(Record, frozen=True):
    format_version: Version
    controls: list[Control]


class Manifest(Record, frozen=True):
    format_version: Version
    files: dict[str, str]


class Origin(Record, frozen=True):
    format_version: Version
    id: str
    manifest_sha256: str
    build: Build


class StageRecord(Record, frozen=True):
    name: StageName
    seconds: float
    cpu_seconds: float
    sampled_peak_bytes: int
    peak_bytes: int
    output_bytes: int
    min_free_bytes: int


class Limits(Record, frozen=True):
    cgroup_version: Literal[1, 2] | None
    memory_bytes: int | None
    swap_bytes: int | None
    cpus: float | None
    processes: int | None


class AttemptRecord(Record, frozen=True):
    format_version: Format
    id: str
    status: Literal["running", "finished", "failed"]
    reason: str | None
    exit_code: int | None
    started_at: str
    ended_at: str | None
    studies: list[StudyName]
    data: str | None
    imported_copy: str | None
    cpus: int
    limits: Limits
    stages: list[StageRecord]
    manifest_sha256: str | None
    budgets: Budgets | UnsetType | None = UNSET
