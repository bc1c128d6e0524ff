"""One archive of a verified attempt, laid out as an output folder so that the checker runs where it is unpacked."""

import io
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from viewrank.errors import BudgetError, InputError
from viewrank.io.files import files_in, json_bytes, write_bytes
from viewrank.report.folder import Files, with_checksums
from viewrank.report.history import other_attempts
from viewrank.report.page import render
from viewrank.report.standing import Standing
from viewrank.spec.settings import MIB

_READABLE_FILE = 0o100644 << 16  # a Unix mode, where a zip entry keeps it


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
    archive, limit = _zipped(with_checksums(files)), standing.registration.budgets.combined_output_mib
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
