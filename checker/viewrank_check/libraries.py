"""Loading the numerical libraries: with one thread, little memory, and a clean refusal where they do not fit."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

from .errors import BudgetExceeded
from .guard import MIB, address_space_left

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
# Arrow loads these wherever they are installed, and does without them where they are not.
UNWANTED = ("pandas", "pyarrow._azurefs", "pyarrow._gcsfs", "pyarrow._hdfs", "pyarrow._s3fs")
ADDRESS_SPACE = 640 * MIB  # what the libraries map, though they touch little of it
WARM_UP_SIZE = 256  # large enough that OpenBLAS takes its buffer


class _LeanFinder(PathFinder):
    """Finds all but the unwanted modules. A None in `sys.modules` would not do: Arrow takes it for the module."""

    @classmethod
    def find_spec(
        cls, fullname: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return None if fullname in UNWANTED else super().find_spec(fullname, path, target)


@contextmanager
def lean_libraries() -> Iterator[None]:
    """Enter this before NumPy is first imported."""
    os.environ.update(dict.fromkeys((*THREAD_VARIABLES, "ARROW_IO_THREADS"), "1"), ARROW_DEFAULT_MEMORY_POOL="system")
    sys.meta_path[sys.meta_path.index(PathFinder)] = _LeanFinder
    try:
        if (left := address_space_left()) is not None:
            _claim_address_space(left)
        import pyarrow

        pyarrow.set_cpu_count(1)
        pyarrow.enable_signal_handlers(False)
        yield
    finally:
        sys.meta_path[sys.meta_path.index(_LeanFinder)] = PathFinder


def _claim_address_space(left: int) -> None:
    """OpenBLAS hangs, or exits with 1, if it cannot map its buffer. So it does that now, while there is room."""
    if left < ADDRESS_SPACE:
        raise BudgetExceeded(
            f"`ulimit -v` leaves {left // MIB} MiB of address space, and the numerical libraries need "
            f"{ADDRESS_SPACE // MIB} MiB; raise that limit"
        )
    import numpy as np
    from scipy.linalg import cho_factor

    square = np.eye(WARM_UP_SIZE)
    cho_factor(square @ square)  # NumPy and SciPy each have their own OpenBLAS
