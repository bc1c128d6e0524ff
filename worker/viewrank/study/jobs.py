"""Independent tasks on one thread or several, with the same results in the same order."""

import operator
from collections import deque
from collections.abc import Callable, Iterable, Iterator

from viewrank.progress import progress


def run_tasks[T](what: str, tasks: Iterable[Callable[[], T]], total: int, jobs: int) -> Iterator[T]:
    """Tasks are made only as they are needed, since each may hold a fold's worth of memory."""
    progress(what, 0.0)
    for done, result in enumerate(map(operator.call, tasks) if jobs == 1 else _in_threads(tasks, jobs), 1):
        progress(what, done / total)
        yield result


def _in_threads[T](tasks: Iterable[Callable[[], T]], jobs: int) -> Iterator[T]:
    """Threads are enough, since NumPy and scikit-learn do their long work without Python's lock."""
    from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

    pool, started = ThreadPoolExecutor(jobs), deque[Future[T]]()
    try:
        for task in tasks:
            started.append(pool.submit(task))
            while len(busy := [future for future in started if not future.done()]) > jobs:
                wait(busy, return_when=FIRST_COMPLETED)
            while started and started[0].done():
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # a breach or a signal must not wait for a long fit
