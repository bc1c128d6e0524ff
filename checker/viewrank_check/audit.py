"""One check in progress: what it was given, and what it has established so far."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from .custody.folder import AttemptFolder
from .findings import Code, Findings, Stage
from .guard import Guard
from .request import Request
from .site import Site
from .spec.study import Study


@dataclass
class Audit:
    request: Request
    study: Study
    guard: Guard
    folder: AttemptFolder
    findings: Findings
    completed: list[Stage] = field(default_factory=list)
    ran_to_end: bool = False
    has_ablation: bool | None = None
    checked_from: str | None = None
    simulated: bool | None = None
    verdict: str | None = None
    counts: dict[str, int] = field(default_factory=dict)
    input_digests: dict[str, str] = field(default_factory=dict)
    unconfirmed: list[str] = field(default_factory=list)  # records that only the worker can know
    limits: list[str] = field(default_factory=list)  # sentences on what this check took as given (V5)
    loosened: list[dict[str, Any]] = field(default_factory=list)  # V6

    @property
    def verified(self) -> bool:
        return self.ran_to_end and not self.findings.kept

    @property
    def has_published_inputs(self) -> bool:
        """Whether each input that was read has its hash in `published.toml`."""
        published = {f"data/{name}": digest for name, digest in self.study.published["sha256"].items()}
        return self.input_digests.items() <= published.items()

    @contextmanager
    def stage(self, stage: Stage) -> Iterator[None]:
        self.findings.stage = stage
        yield
        self.completed.append(stage)

    def at(self, code: Code, artifact: str | None = None, fold: int | None = None, clause: str | None = None) -> Site:
        return Site(self.findings, code, artifact, fold, clause)
