"""`viewrank report`. Whatever became of the attempt, it gets a page, and the last line printed is that page's path."""

import os
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from tempfile import TemporaryDirectory

from viewrank.cli.terminal import say, say_json
from viewrank.errors import InputError
from viewrank.progress import log
from viewrank.report.cards import MAX_CARDS
from viewrank.report.folder import PAGE, write_report
from viewrank.report.standing import standing_of


def main(arguments: Namespace) -> None:
    _require_extra()
    from viewrank.report.bundle import require_bundle_allowed, write_bundle
    from viewrank.report.page import build_report

    if (cards := len(set(arguments.card))) > MAX_CARDS:
        raise InputError(f"a report holds at most {MAX_CARDS} cards, not {cards}. `viewrank explain` shows any number.")
    with _font_cache():
        standing, files = build_report(standing_of(arguments.run, arguments.out), arguments.card)
    if arguments.bundle:
        require_bundle_allowed(arguments.bundle, standing)
    if cards and not standing.shows_results:
        log.warning("this attempt has no result to show, so the cards are left out")
    folder = standing.out / "reports" / standing.id
    write_report(folder, files)
    if arguments.bundle:
        write_bundle(arguments.bundle, standing, files)
    if arguments.json:
        paths = {"report": str(folder / PAGE), "bundle": arguments.bundle and str(arguments.bundle)}
        say_json(standing.summary() | paths)
    else:
        bundled = [f"Bundle: {arguments.bundle}"] if arguments.bundle else []
        say(standing.in_sentences(), *bundled, str(folder / PAGE))


def _require_extra() -> None:
    if missing := [name for name in ("jinja2", "matplotlib") if not find_spec(name)]:
        raise InputError(
            f"`viewrank report` needs {' and '.join(missing)}. In the checkout, run: pip install '.[report]'"
        )


@contextmanager
def _font_cache() -> Iterator[None]:
    """Without a home to write in, Matplotlib would complain, and then leave a folder of its own behind."""
    if os.environ.get("MPLCONFIGDIR") or os.access(os.path.expanduser("~"), os.W_OK):  # noqa: PTH111 (never raises)
        yield
        return
    with TemporaryDirectory(prefix="viewrank-") as folder:
        os.environ["MPLCONFIGDIR"] = folder
        yield
