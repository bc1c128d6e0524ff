"""The checker's own limits: memory, time and free space (R6, U23)."""

import math
import os
import resource
import shutil
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import BudgetExceeded
from .paths import exists
from .process import handling
from .spec.protocol import Budgets
from .spec.study import UNLIMITED

KIB, MIB, GIB = 2**10, 2**20, 2**30
POLL_SECONDS = 0.1
NEARLY_ALL = 0.95  # of the machine's memory: past this the system may end the process before it can say why


def peak_bytes() -> int:
    """The true peak of resident memory. On Linux `ru_maxrss` would include the parent's."""
    if sys.platform == "linux":
        return int(Path("/proc/self/status").read_bytes().partition(b"VmHWM:")[2].split()[0]) * KIB
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else KIB)


def resident_bytes() -> int:
    import psutil

    return psutil.Process().memory_info().rss


def address_space_left() -> int | None:
    """What `ulimit -v` still allows, if it is set."""
    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    if limit == resource.RLIM_INFINITY:
        return None
    import psutil

    return limit - psutil.Process().memory_info().vms


def machine_memory() -> int:
    """The most that this process could hold now: what the machine has free, within its cgroup's limit."""
    import psutil

    free = psutil.virtual_memory().available + resident_bytes()
    return min(free, cgroup_memory_limit() or free)


def cgroup_memory_limit(root: Path = Path("/")) -> int | None:
    """The lowest memory limit on this process's cgroup or on one above it, under cgroup v1 or v2."""
    membership = root / "proc/self/cgroup"
    files: list[Path] = []
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, path = line.split(":", 2)
        if controllers == "" or "memory" in controllers.split(","):
            mount, name = ("memory", "memory.limit_in_bytes") if controllers else ("", "memory.max")
            group = Path(path.lstrip("/"))
            files += [root / "sys/fs/cgroup" / mount / level / name for level in (group, *group.parents)]
    limits = [file.read_text().strip() for file in files if os.access(file, os.R_OK)]
    return min((int(limit) for limit in limits if limit != "max"), default=None)


class Guard:
    """Raises `BudgetExceeded` when the check goes over a budget, or is sure to."""

    def __init__(self, budgets: Budgets, receipts: Path) -> None:
        self.budgets = budgets
        self.receipts = receipts
        self.ceiling = math.inf
        self.started = time.monotonic()
        self.allow(budgets.checker.comparison_seconds, "checker.comparison_seconds")

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    @contextmanager
    def watching(self) -> Iterator[None]:
        with handling(signal.SIGALRM, lambda _: self.poll()):
            signal.setitimer(signal.ITIMER_REAL, POLL_SECONDS, POLL_SECONDS)
            try:
                yield
            finally:
                signal.setitimer(signal.ITIMER_REAL, 0)
        self.poll()

    def allow(self, seconds: float, budget: str) -> None:
        """Start the clock on the next part of the check."""
        self.deadline = time.monotonic() + seconds
        self.late = f"the check ran past the {seconds:g} s that budgets.{budget} allows it; raise that in the spec"

    def poll(self) -> None:
        if time.monotonic() > self.deadline:
            raise BudgetExceeded(self.late)
        self._require_memory(peak_bytes(), "the check reached")

    def admit(self) -> None:
        """Refuse a machine that cannot give the budgets. Where memory has none, the machine's own is the limit."""
        budgets, limit = self.budgets, cgroup_memory_limit()
        if budgets.memory_mib >= UNLIMITED:
            self.ceiling = NEARLY_ALL * machine_memory()
        elif limit is not None and limit < budgets.memory_mib * MIB:
            raise BudgetExceeded(
                f"this cgroup's memory limit is {limit / MIB:.0f} MiB, under budgets.memory_mib = "
                f"{budgets.memory_mib:g}; give the container more memory"
            )
        volume = next(folder for folder in (self.receipts, *self.receipts.parents) if exists(folder))
        free = shutil.disk_usage(volume).free
        if free < budgets.reserve_gib * GIB:
            raise BudgetExceeded(
                f"{volume} has {free / GIB:.1f} GiB free, under budgets.reserve_gib = {budgets.reserve_gib:g}; "
                "free some space, or give --out on another volume"
            )

    def expect(self, extra_bytes: int, purpose: str) -> None:
        """Refuse at once what would not fit, before the system kills the process for it."""
        self._require_memory(resident_bytes() + extra_bytes, f"{purpose} would take")

    def has_room(self, extra_bytes: int) -> bool:
        """Whether there is room for something that the check can do without."""
        left, most = address_space_left(), min(self.budgets.memory_mib * MIB, NEARLY_ALL * machine_memory())
        return resident_bytes() + extra_bytes <= most and (left is None or extra_bytes <= left)

    def admit_receipt(self, receipt_bytes: int, attempt_bytes: int) -> None:
        """Refuse a receipt that is too large alone, or that would take its attempt over the combined budget."""
        combined = self.budgets.combined_output_mib * MIB
        if receipt_bytes > self.budgets.checker.output_mib * MIB:
            raise BudgetExceeded(f"a receipt of {receipt_bytes:,} bytes is over budgets.checker.output_mib")
        if attempt_bytes <= combined < attempt_bytes + receipt_bytes:  # an attempt over it alone has a finding
            raise BudgetExceeded(
                f"the attempt and its receipt, {attempt_bytes + receipt_bytes:,} bytes, "
                "are over budgets.combined_output_mib"
            )

    def _require_memory(self, needed: int, what: str) -> None:
        mib = math.ceil(needed / MIB)
        if needed > self.ceiling:
            raise BudgetExceeded(
                f"{what} {mib} MiB, and this machine or container can spare {self.ceiling / MIB:.0f} MiB; "
                "check on one with more memory"
            )
        if needed > self.budgets.memory_mib * MIB:
            raise BudgetExceeded(
                f"{what} {mib} MiB, over budgets.memory_mib = {self.budgets.memory_mib:g}; "
                f"run and check with a spec that sets it to at least {mib}"
            )
