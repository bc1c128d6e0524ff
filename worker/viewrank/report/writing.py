"""Writes an attempt's report into its folder, and packs a verified attempt as one archive."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from viewrank.custody.stored import budgets_in_force
from viewrank.errors import BudgetError, InputError
from viewrank.io.files import files_in, json_bytes, sha256_of, write_bytes
from viewrank.progress import log
from viewrank.report.cards import MAX_CARDS
from viewrank.report.page import PAGE, Files, build_report, render
from viewrank.report.standing import Standing, other_attempts, standing_of
from viewrank.spec.settings import MIB

CHECKSUMS = "SHA256SUMS"
_READABLE_FILE = 0o100644 << 16  # a Unix mode, where a zip entry keeps it


@dataclass(frozen=True)
class Report:
    standing: Standing
    page: Path
    bundle: Path | None

    def record(self) -> dict[str, object]:
        return self.standing.summary() | {"report": str(self.page), "bundle": self.bundle and str(self.bundle)}

    def text(self) -> str:
        """The page's path comes last, for scripts."""
        bundled = [f"Bundle: {self.bundle}"] if self.bundle else []
        return "\n".join([self.standing.in_sentences(), *bundled, str(self.page)])


def make_report(run: str | None, out: Path, cards: Sequence[str] = (), bundle: Path | None = None) -> Report:
    """Whatever became of the attempt, it gets a page."""
    if missing := [name for name in ("jinja2", "matplotlib") if not find_spec(name)]:
        raise InputError(f"a report needs {' and '.join(missing)}. In the checkout, run: pip install '.[report]'")
    if (asked := len(set(cards))) > MAX_CARDS:
        raise InputError(f"a report holds at most {MAX_CARDS} cards, not {asked}. `viewrank explain` shows any number.")
    standing, files = build_report(standing_of(run, out), cards)
    if bundle:
        require_bundle_allowed(bundle, standing)
    if cards and not standing.shows_results:
        log.warning("this attempt has no result to show, so the cards are left out")
    folder = standing.out / "reports" / standing.id
    write_report(folder, files)
    if bundle:
        write_bundle(bundle, standing, files)
    return Report(standing, folder / PAGE, bundle)


def with_checksums(files: Files) -> dict[str, bytes]:
    """Adds the list that `sha256sum -c` reads."""
    lines = "".join(f"{sha256_of(content)}  {name}\n" for name, content in sorted(files.items()))
    return {**files, CHECKSUMS: lines.encode(errors="surrogateescape")}


def write_report(folder: Path, files: Files) -> None:
    try:
        _remove_earlier_report(folder)
        for name, content in with_checksums(files).items():
            write_bytes(folder / name, content)
    except OSError as error:
        raise InputError(f"{folder}: cannot write the report here ({error.strerror}). Make it writable.") from None


def _remove_earlier_report(folder: Path) -> None:
    """Lists and figures stamped as verified must not outlive the page that said so."""
    present = files_in(folder)
    if CHECKSUMS in present:
        listed = {line.partition("  ")[2] for line in present[CHECKSUMS].read_text(errors="replace").splitlines()}
        for name in listed & present.keys():
            present[name].unlink(missing_ok=True)


def require_bundle_allowed(path: Path, standing: Standing) -> None:
    if standing.state != "verified":
        raise standing.refusal("only an attempt that `viewrank-check` has passed can be bundled")
    if path.suffix.lower() != ".zip":
        raise InputError(f"{path}: the bundle is a zip archive, so give a name that ends in .zip.")
    if path.exists():
        raise InputError(f"{path} already exists. Name a new file; nothing is overwritten.")
    if any(path.resolve().is_relative_to(kept.resolve()) for kept in (standing.folder, standing.out / "runs")):
        raise InputError(f"{path} lies among the attempts, which must never change. Name a file elsewhere.")


def write_bundle(path: Path, standing: Standing, report: Files) -> None:
    assert standing.receipt and standing.registration  # a verified attempt has both
    kept = {"runs": standing.folder, "receipts": standing.receipt.path.parent}
    files = {
        f"{kind}/{standing.id}/{name}": file.read_bytes()
        for kind, folder in kept.items()
        for name, file in files_in(folder).items()
    }
    files |= {f"reports/{standing.id}/{name}": content for name, content in report.items()}
    files["other_attempts.json"] = json_bytes(other_attempts(standing))
    files["README.txt"] = render("bundle_readme.txt", standing=standing)
    budgets = budgets_in_force(standing.record, standing.registration)
    assert budgets
    archive, limit = _zipped(with_checksums(files)), budgets.combined_output_mib
    if len(archive) > limit * MIB:
        raise BudgetError(
            f"the bundle would take {len(archive) / MIB:.1f} MiB, and the run's `budgets.combined_output_mib` is "
            f"{limit:g}. The report was written; to bundle it, raise that budget in a spec and run again."
        )
    write_bytes(path, archive)


def _zipped(files: Files) -> bytes:
    """Entries carry no time, so the same files give the same archive."""
    buffer = io.BytesIO()
    with ZipFile(buffer, "w") as archive:
        for name, content in sorted(files.items()):
            entry = ZipInfo(name)
            entry.external_attr = _READABLE_FILE
            archive.writestr(entry, content, ZIP_DEFLATED)
    return buffer.getvalue()
