"""The `viewrank` process: its limits, its signals, and the exit code for however it ends."""

import gc
import os
import signal
import sys
import traceback
from importlib import import_module
from importlib.machinery import ModuleSpec
from typing import TYPE_CHECKING, NoReturn, cast

from viewrank.cli import terminal
from viewrank.cli.arguments import parse_arguments
from viewrank.errors import INTERNAL_ERROR, Stopped, ViewrankError, outcome

if TYPE_CHECKING:
    from importlib.abc import Loader


def main() -> NoReturn:
    code = 0
    try:
        arguments = parse_arguments(sys.argv[1:])
        _prepare_process()
        if pipe := os.environ.pop("VIEWRANK_PARENT_PIPE", None):
            arguments.json = True
            terminal.report_to_parent(int(pipe))
        else:
            terminal.show_log()
        import_module(f"viewrank.cli.commands.{arguments.module}").main(arguments)
        sys.stdout.flush()
    except (Exception, Stopped) as error:
        code = _report(error)
    # Everything is closed and flushed, and unloading SciPy and Arrow would add a tenth to a run.
    os._exit(code)


def _prepare_process() -> None:
    from viewrank.custody.limits import use_one_cpu

    def stop(number: int, _frame: object) -> None:
        raise Stopped(number)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, stop)
    use_one_cpu()
    # Arrow's default allocator holds on to 30 MiB more, and glibc's is fragmented by its aligned buffers.
    os.environ["ARROW_DEFAULT_MEMORY_POOL"] = "jemalloc" if sys.platform == "linux" else "system"
    if os.path.expanduser("~") == "~":  # noqa: PTH111 (a user ID with no home, on which Astropy would not load)
        os.environ["HOME"] = os.environ.get("TMPDIR", "/tmp")
    sys.meta_path.insert(0, _LeanArrow())
    bytes(30 * 2**20)  # freeing one large block, never touched, makes glibc reuse smaller ones and not remap each
    gc.set_threshold(50_000)  # at the default of 700, the collector walks SciPy over and over as it loads


class _LeanArrow:
    """Hides optional modules that Arrow loads wherever they exist, and that would take 42 MiB and never be used."""

    HIDDEN = ("pandas", "pyarrow._azurefs", "pyarrow._gcsfs", "pyarrow._hdfs", "pyarrow._s3fs")

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return (
            ModuleSpec(name, cast("Loader", self)) if name in self.HIDDEN else None
        )  # Astropy's probes must not raise

    def create_module(self, spec: ModuleSpec) -> NoReturn:
        raise ModuleNotFoundError(name=spec.name)

    def exec_module(self, module: object) -> None:
        """Never reached, but Python takes a loader without it for one of the old kind."""


def _report(error: BaseException) -> int:
    code, reason = outcome(error)
    if code == INTERNAL_ERROR and not isinstance(error, ViewrankError):
        traceback.print_exception(error)
    terminal.complain(code, reason, getattr(error, "__notes__", []))
    return code


if __name__ == "__main__":
    main()
