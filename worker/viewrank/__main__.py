"""The `viewrank` process, from its arguments to the exit code for however it ends."""

import sys
import traceback
from typing import NoReturn

from viewrank.cli import process
from viewrank.cli.arguments import parse_arguments
from viewrank.errors import INTERNAL_ERROR, Stopped, ViewrankError, outcome


def main() -> NoReturn:
    console, code = process.open_console(), 0
    try:
        arguments = parse_arguments(sys.argv[1:])
        with process.prepared(getattr(arguments, "jobs", 1)):
            from viewrank.cli import commands

            console.show(getattr(commands, arguments.command)(arguments), as_json=arguments.json)
    except (Exception, Stopped) as error:
        code, reason = outcome(error)
        if code == INTERNAL_ERROR and not isinstance(error, ViewrankError):
            console.write_error("".join(traceback.format_exception(error)))
        console.fail(code, reason, getattr(error, "__notes__", []))
    process.leave(code)


if __name__ == "__main__":
    main()
