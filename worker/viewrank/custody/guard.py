"""Holds each stage to the spec's budgets while it runs, and records what it used (R6)."""

import resource
import shutil
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from viewrank.custody.limits import more_memory, peak_bytes
from viewrank.custody.records import Limits, StageName, StageRecord
from viewrank.errors import BudgetError
from viewrank.io.files import size_of
from viewrank.spec.settings import GIB, MIB, UNLIMITED, Budgets, StageBudget

_SECONDS_BETWEEN_SAMPLES = 0.02
_LEAST_ADDRESS_SPACE_MIB = 1024
_SHARES_BUDGET_OF = {"registration": "comparison"}


class Guard:
    """Samples on a timer signal, in the main thread, so that a breach is an ordinary exception in the stage."""

    def __init__(self, folder: Path, budgets: Budgets, on_record: Callable[[StageRecord], None]) -> None:
        self._folder, self._budgets, self._on_record = folder, budgets, on_record
        self._process = psutil.Process()
        self._records: list[StageRecord] = []
        self._set_by_user = budgets

    def hold_to(self, budgets: Budgets) -> None:
        """A user's study is held to the machine's limits until its forecast is known, and then to what that gives."""
        self._budgets = budgets
        for record in self._sharing("controls"):
            self._require(record.seconds, budgets.controls.seconds, "s for its controls", "controls.seconds")

    @contextmanager
    def stage(self, name: StageName) -> Iterator[None]:
        self._name, self._started, cpu_started = name, time.monotonic(), time.process_time()
        self._sampled_peak, self._min_free = 0, shutil.disk_usage(self._folder).free
        earlier_handler = signal.signal(signal.SIGALRM, lambda *_: self._sample())
        signal.siginterrupt(signal.SIGALRM, False)
        try:
            self._sample()
            signal.setitimer(signal.ITIMER_REAL, _SECONDS_BETWEEN_SAMPLES, _SECONDS_BETWEEN_SAMPLES)
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, earlier_handler)
            self._observe()
            record = StageRecord(
                name=name,
                seconds=time.monotonic() - self._started,
                cpu_seconds=time.process_time() - cpu_started,
                sampled_peak_bytes=self._sampled_peak,
                peak_bytes=max(peak_bytes(), self._sampled_peak),
                output_bytes=size_of(self._folder / name),
                min_free_bytes=self._min_free,
            )
            self._on_record(record)
        self._enforce(record.seconds, record.peak_bytes)
        self._records.append(record)
        self._enforce_output()

    def _observe(self) -> None:
        self._sampled_peak = max(self._sampled_peak, self._process.memory_info().rss)
        self._min_free = min(self._min_free, shutil.disk_usage(self._folder).free)

    def _sample(self) -> None:
        self._observe()
        self._enforce(time.monotonic() - self._started, max(peak_bytes(), self._sampled_peak))

    def _enforce(self, seconds: float, peak: int) -> None:
        budgets, (key, budget) = self._budgets, self._stage_budget()
        self._require(peak / MIB, budgets.memory_mib, "MiB of memory", "memory_mib")
        self._require(
            seconds + sum(record.seconds for record in self._sharing(key)), budget.seconds, "s", f"{key}.seconds"
        )
        if key != "comparison":
            earlier = sum(record.seconds for record in self._sharing("controls"))
            self._require(seconds + earlier, budgets.cumulative_seconds, "s in all", "cumulative_seconds")
        if self._min_free < budgets.reserve_gib * GIB:
            raise BudgetError(
                f"{self._min_free / GIB:.1f} GiB is free at {self._folder.parent}, under the reserve of "
                f"{budgets.reserve_gib:g} GiB. Free some space, choose another --out, or lower `budgets.reserve_gib`."
            )

    def _enforce_output(self) -> None:
        key, budget = self._stage_budget()
        written = sum(record.output_bytes for record in self._sharing(key))
        self._require(written / MIB, budget.output_mib, "MiB of output", f"{key}.output_mib")
        combined = size_of(self._folder) / MIB
        self._require(combined, self._budgets.combined_output_mib, "MiB of output in all", "combined_output_mib")

    def _stage_budget(self) -> tuple[str, StageBudget]:
        key = _SHARES_BUDGET_OF.get(self._name, self._name)
        return key, getattr(self._budgets, key)

    def _sharing(self, key: str) -> list[StageRecord]:
        return [record for record in self._records if _SHARES_BUDGET_OF.get(record.name, record.name) == key]

    def _require(self, used: float, limit: float, unit: str, key: str) -> None:
        if used > limit:
            remedy = f"Raise `budgets.{key}` in a --spec file; that makes no new study."
            if key == "memory_mib" and limit != self._set_by_user.memory_mib:
                remedy = f"{more_memory(2 * limit)} If there is enough, set `budgets.{key}` in the spec."
            raise BudgetError(
                f"the {self._name} stage reached {used:.4g} {unit}, over the budget of {limit:g}. {remedy}"
            )


def require_room(limits: Limits, budgets: Budgets) -> None:
    """Under a smaller limit the kernel would kill the run before the guard could say why."""
    address_space = resource.getrlimit(resource.RLIMIT_AS)[0]
    if 0 <= address_space < _LEAST_ADDRESS_SPACE_MIB * MIB:  # OpenBLAS would hang or exit, not raise
        raise BudgetError(
            f"`ulimit -v` allows {address_space / MIB:,.0f} MiB of address space, and the libraries alone reserve "
            f"nearly {_LEAST_ADDRESS_SPACE_MIB:,}. Raise it, and limit memory with `budgets.memory_mib` instead."
        )
    if limits.memory_bytes is not None and limits.memory_bytes / MIB < budgets.memory_mib < UNLIMITED:
        raise BudgetError(
            f"this container allows {limits.memory_bytes / MIB:.0f} MiB, under the spec's budget of "
            f"{budgets.memory_mib:g} MiB. Raise the limit (in Compose, VIEWRANK_MEMORY={budgets.memory_mib:.0f}m)."
        )
