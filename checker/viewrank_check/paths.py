"""What is at a path. Unlike `Path`'s methods, these raise `OSError` where they cannot tell, as without permission.

Taking such a path for absent would blame the attempt for a missing input, or pass over a report unchecked (V4).
"""

import errno
import stat
from pathlib import Path

ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)


def exists(path: Path) -> bool:
    return _mode(path) is not None


def is_file(path: Path) -> bool:
    return stat.S_ISREG(_mode(path) or 0)


def is_dir(path: Path) -> bool:
    return stat.S_ISDIR(_mode(path) or 0)


def _mode(path: Path) -> int | None:
    try:
        return path.stat().st_mode
    except ValueError:  # a name that no file can have
        return None
    except OSError as error:
        if error.errno in ABSENT:
            return None
        raise
