"""The JSON records that the checker cannot rebuild whole, as strict types."""

from datetime import datetime
from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from ..spec.protocol import Budgets, Seeds, Strict

ATTEMPT = "attempt.json"
LOG = "log.txt"
MANIFEST = "manifest.json"
ORIGIN = "origin.json"
CONTROLS = "controls/controls.json"
REGISTRATION = "registration/registration.json"
SPLITS = "registration/splits.csv.gz"
AWAITED = "comparison/awaited.json"
POSITIONS = "comparison/positions.parquet"
SOURCES = "comparison/sources.parquet"
COMPARISON_SUMMARY = "comparison/summary.json"

Sha256 = Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]
Size = Annotated[int, Meta(ge=0)]
Seconds = Annotated[float, Meta(ge=0)]
Time = Annotated[datetime, Meta(tz=True)]
Source = Literal["catalogues", "table", "arrays"]
Status = Literal["running", "finished", "failed"]
Verdict = Literal["supported", "no_gain_demonstrated", "insufficient_evidence"]


class Summary(Struct):
    """As much of a comparison's summary as is taken from one that is not being checked."""

    verdict: Verdict


class Limits(Strict, frozen=True):
    cgroup_version: Literal[1, 2] | None
    memory_bytes: Size | None
    swap_bytes: Size | None
    cpus: float | None
    processes: Size | None


class StageRecord(Strict, frozen=True):
    name: Literal["controls", "registration", "comparison", "ablation"]
    seconds: Seconds
    cpu_seconds: Seconds
    sampled_peak_bytes: Size
    peak_bytes: Size
    output_bytes: Size
    min_free_bytes: Size


class AttemptRecord(Strict, frozen=True):
    format_version: Literal[1, 2]
    id: str
    status: Status
    reason: str | None
    exit_code: int | None
    started_at: Time
    ended_at: Time | None
    studies: list[Literal["comparison", "ablation"]]
    data: str | None
    imported_copy: str | None
    cpus: int
    limits: Limits
    stages: list[StageRecord]
    manifest_sha256: str | None
    budgets: Budgets | UnsetType | None = UNSET  # in format 2 alone


class Manifest(Strict, frozen=True):
    format_version: Literal[1]
    files: dict[str, str]


class InputFile(Strict, frozen=True):
    path: str
    bytes: Size
    sha256: Sha256


class CatalogueFile(InputFile, frozen=True):
    catalogue: str
    copied: bool


class Awaited(Strict, frozen=True):
    format_version: Literal[2]
    inputs: list[CatalogueFile]


class Build(Strict, frozen=True):
    version: str
    code_sha256: str
    python: str
    libraries: dict[str, str]


class _Registered(Strict, frozen=True):
    name: str
    protocol_sha256: str
    frozen: bool
    source: Source
    simulated: bool
    versions: dict[str, int]
    specs: dict[str, str]
    originals: list[InputFile]
    splits_sha256: str
    requested: Size
    features: list[str]
    seeds: Seeds
    attached: dict[str, str]
    build: Build


class Registration(_Registered, frozen=True):
    format_version: Literal[1]
    budgets: Budgets
    inputs: list[InputFile]


class RegistrationV2(_Registered, frozen=True):
    format_version: Literal[2]
    budgets: dict[str, Any]
    inputs: list[CatalogueFile]
    views: dict[str, list[str]]
    awaited: list[str]


AnyRegistration = Registration | RegistrationV2


class Origin(Strict, frozen=True):
    format_version: Literal[1]
    id: str
    manifest_sha256: Sha256
    build: Build
