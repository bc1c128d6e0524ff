"""`viewrank-check`. The numerical libraries load late, so that help and refusals come at once."""

import argparse
import sys
import traceback
from contextlib import suppress
from pathlib import Path

from .custody.neighbours import attempt_format
from .errors import BudgetExceeded, Exit, Signalled, UsageError, is_out_of_memory
from .guard import Guard
from .libraries import lean_libraries
from .output.junit import write_junit, write_junit_error
from .output.terminal import describe, printable
from .process import printing_at_the_end, stopping_on_signals
from .request import junit_path, make_request, parse_arguments
from .spec.study import load_study


@printing_at_the_end()
def main(argv: list[str] | None = None) -> int:
    try:
        arguments = parse_arguments(argv)
    except SystemExit as refusal:
        if refusal.code:  # not --help or --version
            _report_error(junit_path(argv), "the command line was refused; standard error says why")
        raise
    try:
        with stopping_on_signals():
            return _check(arguments)
    except BudgetExceeded as error:
        return _give_up(arguments, f"budget exceeded: {error}", Exit.BUDGET)
    except Signalled as stop:
        return _give_up(arguments, str(stop), Exit.SIGNALLED + stop.number)
    except Exception as error:
        if is_out_of_memory(error):
            traceback.clear_frames(error.__traceback__)  # their arrays, which leave no room to say so
            return _give_up(arguments, "out of memory; give the check more, or raise `ulimit -v`", Exit.BUDGET)
        if isinstance(error, UsageError | OSError):
            return _give_up(arguments, str(error), Exit.USAGE)
        print(*map(printable, traceback.format_exc().splitlines()), sep="\n", file=sys.stderr)
        return _give_up(arguments, f"internal error, which says nothing about the attempt: {error!r}", Exit.INTERNAL)


def _check(arguments: argparse.Namespace) -> Exit:
    request = make_request(arguments)
    study = load_study(arguments.spec, attempt_format(request.run))
    guard = Guard(study.budgets, request.receipts)
    with lean_libraries():
        from .output import receipt
        from .verify import verify

        with guard.watching():
            audit = verify(request, study, guard)
            statement = receipt.make_statement(audit)
    text = receipt.encode(statement)
    guard.admit_receipt(len(text), audit.folder.total_bytes)
    path = receipt.save(text, request.receipts, statement["predicate"]["checked_at"])
    predicate = statement["predicate"]
    if arguments.junit:
        write_junit(arguments.junit, predicate, audit.completed, request.required)
    print(text if arguments.json else describe(predicate, path))
    if not predicate["verified"]:
        return Exit.FAILED
    return Exit.UNMET if predicate["unmet"] else Exit.VERIFIED


def _give_up(arguments: argparse.Namespace, message: str, code: int) -> int:
    print(f"viewrank-check: {printable(message)}", file=sys.stderr)
    _report_error(arguments.junit, message)
    return code


def _report_error(report: Path | None, message: str) -> None:
    if report:  # an earlier check's report must not stand for this one
        with suppress(OSError):  # the report's own path may be what was refused
            write_junit_error(report, message)


if __name__ == "__main__":
    sys.exit(main())
