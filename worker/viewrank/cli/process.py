"""Every setting that affects the whole process. Only the command line makes them; importing viewrank makes none."""

import gc
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, cast

from viewrank.child import PIPE_VARIABLE
from viewrank.cli.console import Console, PipeToParent
from viewrank.errors import Stopped
from viewrank.progress import PROGRESS, log

if TYPE_CHECKING:
    from importlib.abc import Loader
    from io import TextIOWrapper

_THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


def open_console() -> Console:
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:  # a closed standard stream, which a file must not take over
        os.set_inheritable(spare, True)
    os.close(spare)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        cast("TextIOWrapper", stream).reconfigure(errors="backslashreplace")
    pipe = os.environ.pop(PIPE_VARIABLE, None)
    console = PipeToParent(int(pipe)) if pipe else Console()
    log.setLevel(PROGRESS)
    log.addHandler(console)
    return console


@contextmanager
def prepared(cpus: int) -> Iterator[None]:
    """Must come before NumPy is imported."""
    _raise_on_signals()
    _keep_to(cpus)
    _tune()
    with _a_home():
        yield


def leave(code: int) -> NoReturn:
    """Everything is closed and flushed. A plain exit would wait for a fit that a breach has left in a thread."""
    os._exit(code)


def _raise_on_signals() -> None:
    def stop(number: int, _frame: object) -> None:
        raise Stopped(number)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, stop)


def _keep_to(cpus: int) -> None:
    """More threads within a library would change the last bits, and crawl under a CPU quota."""
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
    if sys.platform == "linux":
        # Staying where the scheduler put us keeps two runs from crowding onto the first CPU.
        current = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[36])
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0), key=lambda cpu: cpu != current)[:cpus])


@contextmanager
def _a_home() -> Iterator[None]:
    """Astropy and Matplotlib complain, or will not load, for a user with no home to write in."""
    with ExitStack() as stack:
        if not os.access(os.path.expanduser("~"), os.W_OK):  # noqa: PTH111 (Path.home would raise)
            from tempfile import TemporaryDirectory

            os.environ["HOME"] = stack.enter_context(TemporaryDirectory(prefix="viewrank-"))
        yield


def _tune() -> None:
    """Each figure is for the frozen study at full size."""
    # Arrow's default allocator holds on to 25 MiB more, and glibc's is fragmented by its aligned buffers.
    os.environ["ARROW_DEFAULT_MEMORY_POOL"] = "jemalloc" if sys.platform == "linux" else "system"
    sys.meta_path.insert(0, _LeanImports())
    gc.set_threshold(30_000)  # with cycles looked for less often, the report's peak is 15 MiB lower


class _LeanImports:
    """Hides optional modules that Arrow and NumPy load if they exist, which would take 49 MiB and never be used."""

    HIDDEN = ("pandas", "pytest", "pyarrow._azurefs", "pyarrow._gcsfs", "pyarrow._hdfs", "pyarrow._s3fs")

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        """Astropy's probes must not raise, so the failure waits for the import itself."""
        return ModuleSpec(name, cast("Loader", self)) if name in self.HIDDEN else None

    def create_module(self, spec: ModuleSpec) -> NoReturn:
        raise ModuleNotFoundError(name=spec.name)

    def exec_module(self, module: object) -> None:
        """Never reached, but Python takes a loader without it for one of the old kind."""
