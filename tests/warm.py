"""Runs `python -m MODULE` in a fork of a process that has loaded the libraries, which saves most of a short command.

None of viewrank is loaded beforehand, so each command still starts from nothing of its own.
"""

import atexit
import json
import os
import runpy
import subprocess
import sys
import threading
import traceback
from functools import cache
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

LIBRARIES = """
    numpy.random scipy.linalg scipy.optimize scipy.sparse.csgraph scipy.spatial scipy.special
    pyarrow.compute pyarrow.csv pyarrow.parquet msgspec psutil tabulate
""".split()  # noqa: SIM905
STREAMS = {1: "stdout", 2: "stderr"}
_one_at_a_time = threading.Lock()


def run(module, words, cwd=None):
    """What `subprocess.run` would give, with its output captured as text."""
    with _one_at_a_time, TemporaryDirectory() as folder:
        server, cwd = _server(), Path(cwd or ".").absolute()
        print(json.dumps([module, words, str(cwd), dict(os.environ), folder]), file=server.stdin, flush=True)
        code = int(server.stdout.readline())
        return subprocess.CompletedProcess(words, code, *(Path(folder, name).read_text() for name in STREAMS.values()))


@cache
def _server():
    settings = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "ARROW_DEFAULT_MEMORY_POOL": "system"}
    server = subprocess.Popen(
        [sys.executable, __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=os.environ | settings
    )
    atexit.register(server.communicate)
    return server


def _serve():
    for library in LIBRARIES:
        import_module(library)
    while request := sys.stdin.readline():
        if child := os.fork():
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
        else:
            _become(*json.loads(request))


def _become(module, words, cwd, environment, folder):
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for number, name in STREAMS.items():
        os.dup2(os.open(Path(folder, name), os.O_WRONLY | os.O_CREAT), number)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv[1:], code = words, 0
    try:
        runpy.run_module(module, run_name="__main__", alter_sys=True)
    except SystemExit as ending:
        code = ending.code or 0
    except BaseException:
        traceback.print_exc()
        code = 1
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


if __name__ == "__main__":
    _serve()
