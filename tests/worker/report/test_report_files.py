"""Reporting again never costs the user a file, and what is meant for a paper is fit for one."""

import re

import pytest

from support import ROOT, check
from viewrank.report.paper import REFERENCES
from viewrank.report.table import Table
from viewrank.report.writing import write_report

FIRST, SECOND = (
    {"lists/a.csv": text, "old.pdf": b"old", "report.html": b'href="lists/a.csv"'} for text in (b"1", b"2")
)


def contents(folder):
    files = (path for path in folder.rglob("*.*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_an_unchanged_report_is_replaced(tmp_path, caplog):
    write_report(tmp_path, FIRST)
    assert write_report(tmp_path, {"lists/a.csv": b"2"}) == {}
    assert (contents(tmp_path), caplog.text) == ({"lists/a.csv": b"2"}, "")


def test_a_changed_file_is_kept_however_often_the_report_is_made_and_ours_goes_beside_it(tmp_path, caplog):
    write_report(tmp_path, FIRST)
    (tmp_path / "lists/a.csv").write_bytes(b"1, my note")
    for _ in range(2):
        assert write_report(tmp_path, SECOND) == {"lists/a.csv": "lists/a.new.csv"}
    assert "lists/a.csv (the new one is a.new.csv)" in caplog.text
    (tmp_path / "lists/a.new.csv").write_bytes(b"2, another")
    write_report(tmp_path, SECOND)
    assert contents(tmp_path) == {
        "lists/a.csv": b"1, my note",
        "lists/a.new.csv": b"2, another",
        "lists/a.new2.csv": b"2",
        "old.pdf": b"old",
        "report.html": b'href="lists/a.new2.csv"',
    }


def test_a_changed_file_is_kept_when_the_new_report_has_none_or_the_checksums_are_lost(tmp_path, caplog):
    write_report(tmp_path, FIRST)
    (tmp_path / "old.pdf").write_bytes(b"marked up")
    assert write_report(tmp_path, {"lists/a.csv": b"1"}) == {"old.pdf": None}
    assert "no longer part of it: old.pdf" in caplog.text
    (tmp_path / "SHA256SUMS").unlink()
    assert write_report(tmp_path, FIRST) == {"old.pdf": "old.new.pdf"}
    assert (tmp_path / "old.pdf").read_bytes() == b"marked up"


@pytest.mark.sweep
def test_notes_on_a_list_outlive_a_failed_check_and_do_not_fail_the_next(stored, report):
    listing, data = report(stored).folder / "review_lists/embedding.csv", stored.parent.parent / "data"
    annotated = "".join(f"{line},note\n" for line in listing.read_text().splitlines())
    listing.write_text(annotated)
    check(stored, "--data", data, "--expect-registration", "0" * 64, expect=1)
    assert "Check failed" in report(stored).first_screen
    check(stored, "--data", data)
    assert "Verified." in report(stored).first_screen
    assert listing.read_text() == annotated
    assert check(stored, "--data", data)["verified"]


def test_formatted_numbers_are_aligned_as_numbers_in_the_terminal():
    rows = [["a", "100.0%", '0.2"', "7"], ["bb", "5.0%", '10.2"', "none"], ["3c", "1,207.1", "by key", "none"]]
    assert Table.of("wxyz", rows).text().splitlines()[1:] == [
        'a     100.0%    0.2"  7',
        'bb      5.0%   10.2"  none',
        "3c   1,207.1  by key  none",
    ]


def test_a_users_text_stays_text_in_latex():
    rows = [{"Name": r"[x] \input{a} 5% & $_^~#", "Gain": -0.25}]
    lines = Table("t", "A_b", rows).latex("stamp").decode().splitlines()
    assert lines[1:3] == [r"\caption{A\_b. (stamp)}", r"\begin{tabular}{lr}"]
    assert lines[5] == (
        r"{[}x{]} \textbackslash{}input\{a\} 5\% \& \$\_\textasciicircum{}\textasciitilde{}\# & $-$0.250 \\"
    )


def test_the_methods_paragraph_follows_the_spec_and_lists_just_what_it_cites(own_report, verified_report):
    own, frozen = ((made.folder / "methods.tex").read_text() for made in (own_report, verified_report))
    for words in (
        "within 2 arcsec",
        "3 folds",
        r"25\% of the labelled",
        "1,999 random subsets",
        "not been independently",
    ):
        assert words in own
    assert "rank 6" in frozen
    assert ("Hartigan" in own, "Hartigan" in frozen, "Efron" in own, "Efron" in frozen) == (True, False, False, True)
    for text in (own, frozen):
        cited = re.findall(r"\(([A-Z][^()]* \d{4})\)", text)
        assert set(cited) <= REFERENCES.keys()
        assert text.count(r"\bibitem") == len(cited)
    assert (own_report.folder / "CITATION.cff").read_text() == (ROOT / "CITATION.cff").read_text()
