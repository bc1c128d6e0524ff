"""Walks through a selection, in smaller requests wherever larger ones fail."""

from collections.abc import Iterator

from viewrank.io.tap.faults import Fault, Retries, TooLarge
from viewrank.progress import log, progress
from viewrank.surveys.download.record import Options
from viewrank.surveys.download.selections import Piece, Selection


def pieces(name: str, selection: Selection, start: int, options: Options) -> Iterator[tuple[range, Piece]]:
    """Whole answers for consecutive ranges of steps, from `start` to the end."""
    batch, retries = selection.batch, Retries(name, options)
    while start < selection.steps:
        # A service that is out of time may only hang up, so a request that keeps failing shrinks too.
        size = max(1, min(batch, selection.steps - start) >> max(0, retries.failures - 1))
        progress(f"{name}: asking for {selection.step_name} {start + 1:,} to {start + size:,} of {selection.steps:,}")
        try:
            piece = selection.get(start, start + size)
        except Fault as fault:
            if isinstance(fault, TooLarge) and size > 1:
                batch = size // 2
                log.warning(f"{name}: {fault}; splitting into requests of {batch:,} {selection.step_name}")
            else:
                retries.wait_after(fault)
        else:
            yield range(start, start + size), piece
            start, retries = start + size, Retries(name, options)
            del piece  # or it would be held while the next one is read
