"""A path that cannot be looked at is not taken for one that is absent: the check ends without a result (V4)."""

import errno
import os
import shutil

import pytest

from support import SMALL
from viewrank_check.__main__ import main
from viewrank_check.paths import exists, is_dir, is_file

REASON = os.strerror(errno.ENAMETOOLONG)


def make_unreachable(path):
    """Taking away permissions would not stop root. A link to an overlong name stops everyone."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to("x" * 300)
    return path


@pytest.mark.parametrize("ask", [exists, is_dir, is_file])
def test_only_what_is_surely_not_there_is_absent(tmp_path, ask):
    (tmp_path / "file").touch()
    (tmp_path / "loop").symlink_to("loop")
    assert not any(ask(tmp_path / name) for name in ("nothing", "file/below", "loop", "null\0"))
    with pytest.raises(OSError, match=REASON):
        ask(make_unreachable(tmp_path / "link"))


@pytest.mark.parametrize("name", ["report.html", "review_lists/embedding.csv"])
def test_an_unreachable_report_is_not_passed_over(attempt, name):
    make_unreachable(attempt.out / "reports" / attempt.path.name / name)
    assert attempt.check() == (2, None)


def test_an_unreachable_input_is_not_a_finding(attempt, tmp_path):
    data = shutil.copytree(SMALL / "data", tmp_path / "data")
    (catalogue := min(data.iterdir())).unlink()
    make_unreachable(catalogue)
    assert attempt.check("--data", data) == (2, None)


def test_unreachable_data_is_refused_with_the_reason(attempt, tmp_path, capsys):
    assert attempt.check("--data", make_unreachable(tmp_path / "data")) == (2, None)
    assert REASON in capsys.readouterr().err


def test_an_unreachable_attempt_may_be_the_newest_but_is_passed_over_as_a_neighbour(attempt):
    make_unreachable(attempt.path.parent / "newest")
    assert main(["--out", str(attempt.out), "--spec", str(attempt.spec)]) == 2
    assert attempt.codes() == []
