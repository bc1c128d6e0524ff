"""What the work says as it goes. Whoever runs it decides where that is shown."""

import logging

log = logging.getLogger("viewrank")
PROGRESS = logging.INFO - 1


def progress(text: str, share: float | None = None) -> None:
    """`share` is how much of a long job is done, from 0 to 1, and gives it a time estimate."""
    log.log(PROGRESS, text, extra={"share": share})
