"""Comparing what the worker saved with what the checker rebuilt. NaN never passes for agreement."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import Halt
from .findings import Code, Finding, Findings, Scalar

MAX_TEXT = 400  # characters kept of any text, since most of it comes from files that are not trusted


@dataclass(frozen=True)
class Site:
    """A place where a fault could lie, and the code under which it would be reported."""

    findings: Findings
    code: Code
    artifact: str | None = None
    fold: int | None = None
    clause: str | None = None

    def under(self, code: Code, clause: str | None = None) -> Site:
        return replace(self, code=code, clause=clause)

    def report(
        self,
        message: str,
        found: object = None,
        expected: object = None,
        tolerance: float | None = None,
        designation: str | None = None,
    ) -> None:
        finding = Finding(
            code=self.code.slug,
            stage=self.findings.stage,
            clause=self.clause or self.code.clause,
            message=_shorten(message, 2 * MAX_TEXT),
            artifact=self.artifact and _shorten(self.artifact),
            fold=self.fold,
            designation=designation and _shorten(designation),
            found=_scalar(found),
            expected=_scalar(expected),
            tolerance=tolerance,
        )
        self.findings.add(finding)

    def halt(self, message: str, found: object = None, expected: object = None) -> Halt:
        """Report a fault that ends the check. The caller raises the result."""
        self.report(message, found, expected)
        return Halt()

    def agree(
        self,
        what: str,
        found: ArrayLike,
        expected: ArrayLike,
        tolerance: float | None = None,
        *,
        names: NDArray[Any] | None = None,
        nullable: bool = False,
        relative: bool = False,
    ) -> bool:
        """Compare arrays of one shape, exactly or within a tolerance, and report the first difference.

        `names` are the designations along the first axis. Only a `nullable` comparison reads NaN as null, and
        then both sides must have it in the same places. A `relative` tolerance grows with an expected value over 1.
        """
        saved, rebuilt = np.asarray(found), np.asarray(expected)
        same = saved == rebuilt if tolerance is None else np.abs(saved - rebuilt) <= tolerance
        if nullable and saved.dtype.kind == rebuilt.dtype.kind == "f":
            same |= np.isnan(saved) & np.isnan(rebuilt)
        if relative and tolerance is not None and not np.all(same):
            same |= np.isfinite(rebuilt) & (np.abs(saved - rebuilt) <= tolerance * np.abs(rebuilt))
        if np.all(same):
            return True
        first = tuple(int(index) for index in np.unravel_index(np.argmin(same), np.shape(same)))
        where = f" in {np.count_nonzero(~same)} of {same.size} values, first at {list(first)}" if first else ""
        designation = None if names is None else names[first[0]]
        self.report(f"{what} differs{where}", saved[first], rebuilt[first], tolerance, designation)
        return False

    def same_rows(self, found: NDArray[Any], expected: NDArray[Any]) -> bool:
        """Compare two lists of designations, and name the first that is missing or extra. One may have many rows."""
        if np.array_equal(found, expected):
            return True
        saved, rebuilt = Counter(found), Counter(expected)
        name = min((saved - rebuilt) + (rebuilt - saved), default=None)
        if name is None:
            return self.agree("the order of the rows", found, expected, names=expected)
        problem = "is missing" if saved[name] < rebuilt[name] else "is extra"
        self.report(f"a row for {name} {problem}", saved[name], rebuilt[name], designation=name)
        return False

    def match(
        self, what: str, found: object, expected: object, tolerance: float | None = None, *, relative: bool = False
    ) -> bool:
        """Compare decoded JSON key for key and type for type. The tolerance applies to real numbers alone."""
        if isinstance(expected, dict) and isinstance(found, dict):
            return self._match_keys(what, found, expected, tolerance, relative)
        if isinstance(expected, list) and isinstance(found, list):
            return self._match_items(what, found, expected, tolerance, relative)
        if isinstance(expected, float | Fraction):
            value = float(expected)
            slack = (tolerance or 0) * (max(1, abs(value)) if relative else 1)
            same = _is_number(found) and value - slack <= found <= value + slack
        else:
            same, tolerance = type(found) is type(expected) and found == expected, None
        if not same:
            self.report(f"{what} differs", found, expected, tolerance)
        return same

    def has_hash(self, what: str, registered: str | None, now: str | None) -> bool:
        """Compare a recorded hash with the file's. Either may be the altered one, so neither is called expected."""
        if registered != now:
            self.report(f"{what} differs: registered {registered or 'nothing'}, now {now or 'nothing'}")
        return registered == now

    def has_hashes(self, what: str, registered: Mapping[str, str], now: Mapping[str, str]) -> None:
        for name in sorted(registered.keys() | now.keys()):
            self.has_hash(f"{what} {name}", registered.get(name), now.get(name))

    def _match_keys(
        self, what: str, found: dict[str, Any], expected: dict[str, Any], tolerance: float | None, relative: bool
    ) -> bool:
        odd = sorted(found.keys() ^ expected.keys())
        for key in odd:
            self.report(f"{what} {'lacks the' if key in expected else 'has an unexpected'} key {key!r}")
        shared = [
            self.match(f"{what}.{key}", found[key], expected[key], tolerance, relative=relative)
            for key in expected
            if key in found
        ]
        return not odd and all(shared)

    def _match_items(
        self, what: str, found: list[Any], expected: list[Any], tolerance: float | None, relative: bool
    ) -> bool:
        if len(found) != len(expected):
            self.report(f"{what} has the wrong length", len(found), len(expected))
            return False
        items = [
            self.match(f"{what}[{at}]", found[at], item, tolerance, relative=relative)
            for at, item in enumerate(expected)
        ]
        return all(items)


def _is_number(value: object) -> TypeGuard[float]:
    return type(value) in (int, float)  # not bool


def _shorten(text: str, limit: int = MAX_TEXT) -> str:
    return text if len(text) <= limit else text[:limit] + "..."


def _scalar(value: object) -> Scalar:
    """A value as a receipt can hold it: small, and never NaN."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float | Fraction):
        return float(value) if math.isfinite(value) else None if math.isnan(value) else str(value)
    if value is None or (isinstance(value, int) and abs(value) <= np.iinfo(np.int64).max):
        return value
    return _shorten(str(value))
