"""The `viewrank` process: its limits, its signals, and the exit code for however it ends."""

import os
import signal
import sys
import traceback
from importlib import import_module
from typing import NoReturn

from viewrank.arguments import parse_arguments
from viewrank.errors import INTERNAL_ERROR, Stopped, ViewrankError, outcome


def main() -> NoReturn:
    code = 0
    try:
        arguments = parse_arguments(sys.argv[1:])
        _prepare_process()
        import_module(f"viewrank.commands.{arguments.module}").main(arguments)
        sys.stdout.flush()
    except (Exception, Stopped) as error:
        code = _report(error)
    # Everything is closed and flushed, and unloading SciPy and Arrow would add a tenth to a run.
    os._exit(code)


def _prepare_process() -> None:
    from viewrank.custody.limits import use_one_cpu
    from viewrank.terminal import show_log

    def stop(number: int, _frame: object) -> None:
        raise Stopped(number)

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, stop)
    use_one_cpu()
    os.environ["ARROW_DEFAULT_MEMORY_POOL"] = "system"  # one allocator, so NumPy reuses what Arrow frees
    sys.meta_path.insert(0, _WithoutPandas())
    show_log()


class _WithoutPandas:
    """Wherever pandas is installed Arrow loads it, 31 MiB, only to ask whether an array is a data frame."""

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def _report(error: BaseException) -> int:
    from viewrank.terminal import complain

    code, reason = outcome(error)
    if code == INTERNAL_ERROR and not isinstance(error, ViewrankError):
        traceback.print_exception(error)
    complain(f"viewrank: {reason}", *getattr(error, "__notes__", []))
    return code


if __name__ == "__main__":
    main()
