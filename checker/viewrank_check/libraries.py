"""Loading the numerical libraries with one thread and little memory."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
# Arrow loads these wherever they are installed, and does without them where they are not.
UNWANTED = ("pandas", "pyarrow._azurefs", "pyarrow._gcsfs", "pyarrow._hdfs", "pyarrow._s3fs")


class _Refusal:
    """An import hook. A None in `sys.modules` would not do: Arrow's Cython code takes it for the module."""

    def find_spec(self, name: str, *_: object) -> None:
        if name in UNWANTED:
            raise ModuleNotFoundError(f"the checker does without {name}", name=name)


@contextmanager
def lean_libraries() -> Iterator[None]:
    """Enter this before NumPy is first imported."""
    os.environ.update(dict.fromkeys((*THREAD_VARIABLES, "ARROW_IO_THREADS"), "1"), ARROW_DEFAULT_MEMORY_POOL="system")
    refusal = _Refusal()
    sys.meta_path.insert(0, refusal)
    try:
        import pyarrow

        pyarrow.set_cpu_count(1)
        pyarrow.enable_signal_handlers(False)
        yield
    finally:
        sys.meta_path.remove(refusal)
