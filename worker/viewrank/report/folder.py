"""Writes a report's folder. It replaces an earlier report's files, and leaves alone any that the user put there."""

from collections.abc import Mapping
from pathlib import Path

from viewrank.errors import InputError
from viewrank.io.files import files_in, sha256_of, write_bytes

PAGE, CHECKSUMS = "report.html", "SHA256SUMS"
Files = Mapping[str, bytes]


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
