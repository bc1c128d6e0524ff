"""What the operating system allows this process, and what it has used. Light to import."""

import os
import resource
import sys
from contextlib import suppress
from math import ceil
from pathlib import Path

import psutil

from viewrank.custody.records import Limits
from viewrank.spec.settings import MIB

_UNLIMITED = 2**60  # cgroup v1 writes "no limit" as a number near 2**63


def allowed_cpus() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return int(os.environ.get("OPENBLAS_NUM_THREADS", os.cpu_count() or 1))


def peak_bytes() -> int:
    """The most memory that this process has held. On Linux `ru_maxrss` would count the parent's too."""
    if sys.platform == "linux":
        return 1024 * int(Path("/proc/self/status").read_bytes().partition(b"VmHWM:")[2].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def memory_on_machine_mib() -> float:
    """What this process has, and what it could still be given."""
    return (
        min(
            psutil.virtual_memory().available + psutil.Process().memory_info().rss,
            cgroup_limits().memory_bytes or 2**62,
        )
        / MIB
    )


def more_memory(needed_mib: float) -> str:
    if cgroup_limits().memory_bytes:
        return f"Raise the container's limit (in Compose, VIEWRANK_MEMORY={ceil(1.25 * needed_mib / 64) * 64}m)."
    return "Use a machine with more memory, or fewer rows, features or --jobs."


def cgroup_limits(membership: Path = Path("/proc/self/cgroup"), root: Path = Path("/sys/fs/cgroup")) -> Limits:
    """The tightest limits on this process's cgroup and those above it."""
    groups: dict[str, str] = {}
    with suppress(OSError):
        for line in membership.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            groups |= dict.fromkeys(controllers.split(","), path)

    def settings(controller: str, *names: str) -> list[list[int]]:
        """The numbers in these files, at each level where they set a limit."""
        own, found = Path(groups.get(controller, "/").lstrip("/")), []
        for level in (own, *own.parents):  # a container sees its own cgroup at the root
            with suppress(OSError, ValueError):  # no such file, or "max"
                words = " ".join((root / controller / level / name).read_text() for name in names).split()
                if all(0 <= int(word) < _UNLIMITED for word in words):
                    found.append([int(word) for word in words])
        return found

    def least(controller: str, name: str) -> int | None:
        return min((numbers[0] for numbers in settings(controller, name)), default=None)

    def cpus(controller: str, *names: str) -> float | None:
        return min((quota / period for quota, period in settings(controller, *names)), default=None)

    if "memory" in groups:
        memory, with_swap = least("memory", "memory.limit_in_bytes"), least("memory", "memory.memsw.limit_in_bytes")
        swap = None if memory is None or with_swap is None else with_swap - memory
        return Limits(1, memory, swap, cpus("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"), least("pids", "pids.max"))
    if "" in groups:
        memory, swap = least("", "memory.max"), least("", "memory.swap.max")
        return Limits(2, memory, swap, cpus("", "cpu.max"), least("", "pids.max"))
    return Limits(None, None, None, None, None)
