import os

import pytest
from hypothesis import settings

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as in a real run, and before anything imports NumPy
os.environ.pop("VIEWRANK_DATA", None)
settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--fail-on-skip", action="store_true", help="count a skipped test as a failure")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--fail-on-skip"):
        report.outcome, report.longrepr = "failed", f"skipped: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session")
def small_run(tmp_path_factory):
    """An attempt on the small case. Copy it before changing it."""
    from support import SMALL, run

    return run(SMALL / "data", tmp_path_factory.mktemp("small"))
