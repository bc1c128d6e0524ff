"""Writes an attempt's report into its folder, and packs a verified attempt as one archive."""

import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from io import BytesIO
from itertools import chain, count
from pathlib import Path, PurePosixPath
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from viewrank.custody.stored import budgets_in_force
from viewrank.errors import BudgetError, InputError
from viewrank.io.files import files_in, json_bytes, sha256_of, whole_file, write_bytes
from viewrank.progress import log
from viewrank.report.cards import MAX_CARDS
from viewrank.report.outcome import verdict_text
from viewrank.report.page import PAGE, Contents, Files, build_report, render
from viewrank.report.standing import Standing, standing_of
from viewrank.report.table import listed, paragraph
from viewrank.report.words import why_no_follow_up
from viewrank.spec.settings import MIB

CHECKSUMS = "SHA256SUMS"
_READABLE_FILE = 0o100644 << 16  # a Unix mode, where a zip entry keeps it


@dataclass(frozen=True)
class Report:
    contents: Contents
    page: Path
    bundle: Path | None
    kept: dict[str, str | None]  # the files that the user had changed, each with the name of ours beside it

    @property
    def standing(self) -> Standing:
        return self.contents.standing

    def record(self) -> dict[str, object]:
        paths = {"report": str(self.page), "bundle": self.bundle and str(self.bundle), "kept": self.kept}
        return self.standing.summary() | paths | {"cautions": list(self.contents.cautions)}

    def text(self) -> str:
        """The page's path comes last, for scripts."""
        results, bundled = self.contents.results, [f"Bundle: {self.bundle}"] if self.bundle else []
        verdict = ["", verdict_text(results, self.contents.cautions), ""] if results else []
        if results and (reason := why_no_follow_up(results)):
            verdict += [paragraph("The follow-up lists are empty:", reason), ""]
        return "\n".join([self.standing.in_sentences(), *verdict, *bundled, str(self.page)])


def make_report(run: str | None, out: Path, cards: Sequence[str] = (), bundle: Path | None = None) -> Report:
    """Whatever became of the attempt, it gets a page."""
    if missing := [name for name in ("jinja2", "matplotlib") if not find_spec(name)]:
        raise InputError(f"a report needs {' and '.join(missing)}. In the checkout, run: pip install '.[report]'")
    if (asked := len(set(cards))) > MAX_CARDS:
        raise InputError(f"a report holds at most {MAX_CARDS} cards, not {asked}. `viewrank explain` shows any number.")
    standing = standing_of(run, out)
    if bundle:
        require_bundle_allowed(bundle, standing)
    contents = build_report(standing, cards)
    if cards and not contents.results:
        log.warning("this attempt has no result to show, so the cards are left out")
    folder = standing.out / "reports" / standing.id
    kept = write_report(folder, contents.files)
    if bundle:
        write_bundle(bundle, contents)
    return Report(contents, folder / (kept.get(PAGE) or PAGE), bundle, kept)


def write_report(folder: Path, files: Files) -> dict[str, str | None]:
    """Replaces an earlier report, but no file that has changed since it was written. Returns those files."""
    try:
        changed = _remove_earlier_report(folder)
        places = {name: _free_name(folder, name, content) for name, content in files.items()}
        moved = {name: place for name, place in places.items() if place != name}
        placed = {places[name]: _relinked(own, moved) if name == PAGE else own for name, own in files.items()}
        write_bytes(folder / CHECKSUMS, checksums(placed))  # first, in case we are stopped
        for name, content in placed.items():
            write_bytes(folder / name, content)
    except OSError as error:
        raise InputError(f"{folder}: cannot write the report here ({error.strerror}). Make it writable.") from None
    if moved:
        pairs = listed(f"{name} (the new one is {PurePosixPath(place).name})" for name, place in moved.items())
        log.warning(f"changed since the last report, and so kept as it is: {pairs}")
    if outdated := [name for name in changed if name not in moved]:
        log.warning(f"changed since the last report, and so kept, but no longer part of it: {listed(outdated)}")
    return dict.fromkeys(outdated) | moved


def checksums(files: Mapping[str, bytes | Path]) -> bytes:
    """The list that `sha256sum -c` reads."""
    return "".join(f"{sha256_of(files[name])}  {name}\n" for name in sorted(files)).encode(errors="surrogateescape")


def _remove_earlier_report(folder: Path) -> list[str]:
    """Lists and figures stamped as verified must not outlive the page that said so. Returns those that were changed."""
    present, changed = files_in(folder), []
    for line in present[CHECKSUMS].read_text(errors="replace").splitlines() if CHECKSUMS in present else []:
        digest, _, name = line.partition("  ")
        if path := present.pop(name, None):
            if sha256_of(path) == digest:
                path.unlink()
            else:
                changed.append(name)
    for inner in ("review_lists", "follow_up", "figures"):
        with suppress(OSError):
            (folder / inner).rmdir()
    return changed


def _free_name(folder: Path, name: str, content: bytes) -> str:
    own = PurePosixPath(name)
    others = (str(own.with_suffix(f".new{number if number > 1 else ''}{own.suffix}")) for number in count(1))
    return next(
        place
        for place in chain([name], others)
        if not (path := folder / place).exists() or (path.is_file() and path.read_bytes() == content)
    )


def _relinked(page: bytes, moved: Mapping[str, str]) -> bytes:
    """The page vouches only for what was written with it."""
    for name, place in moved.items():
        page = page.replace(f'href="{name}"'.encode(), f'href="{place}"'.encode())
    return page


def require_bundle_allowed(path: Path, standing: Standing) -> None:
    if standing.state != "verified":
        raise standing.refusal("only an attempt that `viewrank-check` has passed can be bundled")
    if path.suffix.lower() != ".zip":
        raise InputError(f"{path}: the bundle is a zip archive, so give a name that ends in .zip.")
    if path.exists():
        raise InputError(f"{path} already exists. Name a new file; nothing is overwritten.")
    if any(path.resolve().is_relative_to(kept.resolve()) for kept in (standing.folder, standing.out / "runs")):
        raise InputError(f"{path} lies among the attempts, which must never change. Name a file elsewhere.")


def write_bundle(path: Path, contents: Contents) -> None:
    """Laid out as an output folder, so that the checker runs where it is unpacked."""
    require_bundle_allowed(path, contents.standing)
    with whole_file(path) as unfinished:
        _zip(unfinished, _bundled(contents))
        _require_within_budget(unfinished.stat().st_size, contents.standing)


def _bundled(contents: Contents) -> dict[str, bytes | Path]:
    standing, report = contents.standing, {**contents.files, CHECKSUMS: checksums(contents.files)}
    assert standing.receipt  # a verified attempt has one
    folders: dict[str, Mapping[str, bytes | Path]] = {"runs": files_in(standing.folder), "reports": report}
    folders["receipts"] = files_in(standing.receipt.path.parent)
    files: dict[str, bytes | Path] = {
        "other_attempts.json": json_bytes(standing.related),
        "CITATION.cff": report["CITATION.cff"],
        "README.txt": render("bundle_readme.txt", standing=standing, stamp=contents.stamp, cautions=contents.cautions),
    }
    for kind, own in folders.items():
        files |= {f"{kind}/{standing.id}/{name}": file for name, file in own.items()}
    return files | {CHECKSUMS: checksums(files)}


def _zip(path: Path, files: Mapping[str, bytes | Path]) -> None:
    """Streamed, however large the attempt. Entries carry no time, so the same files give the same archive."""
    with ZipFile(path, "w") as archive:
        for name in sorted(files):
            entry, own = ZipInfo(name), files[name]
            entry.external_attr, entry.compress_type = _READABLE_FILE, ZIP_DEFLATED
            entry.file_size = len(own) if isinstance(own, bytes) else own.stat().st_size  # decides on ZIP64
            with BytesIO(own) if isinstance(own, bytes) else own.open("rb") as source, archive.open(entry, "w") as sink:
                shutil.copyfileobj(source, sink)


def _require_within_budget(size: int, standing: Standing) -> None:
    """A budget that was sized from the forecast of a user's run was never meant for its report."""
    registration, budgets = standing.registration, budgets_in_force(standing.record, standing.registration)
    if budgets and registration and "combined_output_mib" in registration.budgets:
        limit = budgets.combined_output_mib
        if size > limit * MIB:
            raise BudgetError(
                f"the bundle would take {size / MIB:.1f} MiB, and the run's `budgets.combined_output_mib` is "
                f"{limit:g}. The report was written; to bundle it, raise that budget in a spec and run again."
            )
