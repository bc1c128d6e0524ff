"""What the work says as it goes. Whoever runs it decides where that is shown."""

import logging

log = logging.getLogger("viewrank")
PROGRESS = logging.INFO - 1


def progress(text: str) -> None:
    log.log(PROGRESS, text)
