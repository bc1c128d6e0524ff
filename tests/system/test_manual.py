"""The manual's commands and code are run as written, and its links lead somewhere."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest

from support import ROOT, SHARED, command, newest
from viewrank.cli.arguments import parse_arguments

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
MODULES = {"viewrank": "viewrank", "viewrank-check": "viewrank_check"}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def shell_lines(page):
    return [words for block in blocks(page, "sh") for line in block.splitlines() if (words := shlex.split(line, True))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings], (
                target
            )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_is_understood(page):
    """This covers the few that are not run below, such as `fetch`, which would go to the archives."""
    for words in shell_lines(page):
        if words[0] == "viewrank" and not any("[" in word for word in words):
            assert getattr(parse_arguments(words[1:]), "refusal", None) is None, words


def follow(pages, folder, **names):
    """Runs each line in turn. RUN is the newest attempt, and FILE and SHA256 are what `register` printed."""
    shutil.copytree(ROOT / "examples", folder / "examples", ignore=shutil.ignore_patterns("out"))
    printed = []
    for program, *words in (words for page in pages for words in shell_lines(ROOT / page)):
        if program == "cd":
            folder /= words[0]
        elif program in MODULES:
            names |= {"RUN": newest(folder / "out")} if "RUN" in words else {}
            printed.append(command(MODULES[program], *(names.get(word, word) for word in words), cwd=folder).stdout)
            if words[0] == "register":
                names["FILE"], names["SHA256"] = (
                    re.search(rf"--{key} (\S+)", printed[-1])[1] for key in ("registration", "expect-registration")
                )
    return " ".join(" ".join(printed).split()), folder


@pytest.mark.sweep
@pytest.mark.parametrize("page", ["README.md", "docs/own-study.md"])
def test_the_example_reaches_a_verified_report_and_a_follow_up_list(page, tmp_path):
    printed, folder = follow([page], tmp_path)
    assert "Gain supported. The embedding found 78 of 90 positives in 108 reviews." in printed
    (report,) = (folder / "out/reports").iterdir()
    assert "Verified" in (report / "report.html").read_text()
    assert len((report / "follow_up/embedding.csv").read_text().splitlines()) == 101


@pytest.mark.sweep
def test_the_how_to_pages(tmp_path):
    printed, _ = follow(
        ["docs/running.md", "docs/scoring.md"],
        tmp_path,
        DATA="examples/own-table",
        SPEC="examples/own-table/study.toml",
    )
    assert "Scored 1,200 objects" in printed


@pytest.mark.sweep
@pytest.mark.skipif(not SHARED.is_dir(), reason="needs ../shared, which is not distributed with the project")
def test_arrays_that_are_not_the_published_ones_fail_the_manuals_gate(tmp_path):
    run, gate, _ = shell_lines(ROOT / "docs/published-study.md")[:3]
    shutil.copytree(SHARED / "cases/published-format/data", tmp_path / "published")
    (tmp_path / "spec.toml").write_text("budgets.reserve_gib = 0")
    command("viewrank", *run[1:], "--spec", "spec.toml", cwd=tmp_path)
    command("viewrank_check", *gate[1:], "--spec", "spec.toml", cwd=tmp_path, expect=4)


@pytest.mark.sweep
def test_the_python_pages(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns("out"))
    code = "".join(block for page in ("python", "scoring") for block in blocks(ROOT / f"docs/{page}.md", "python"))
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "SIMULATED; scores not checked" in done.stdout
