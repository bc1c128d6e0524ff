"""How people write numbers and angles, and what those are in the needed unit and frame (F17, F19, F20)."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError
from ..reading.cells import Floats, matches
from ..reading.units import DEGREES_PER_HOUR, Conversion

ANGLE_TOLERANCE = 1e-9  # degrees
WITH_POINT, WITH_COMMA = (rf"[+-]?([0-9]+[{mark}][0-9]*|[{mark}][0-9]+)([eEdD][+-]?[0-9]+)?" for mark in ".,")
SEXAGESIMAL = re.compile(
    r"(?P<sign>[+-]?)(?P<whole>[0-9]{1,3}) *(?P<mark>[hd°: ]) *"
    r"((?P<only>[0-9]{1,2}(\.[0-9]*)?) *[m']?"
    r"""|(?P<minutes>[0-9]{1,2}) *[m': ] *(?P<seconds>[0-9]{1,2}(\.[0-9]*)?) *[s"]?)"""
)


def in_plain_notation(text: pa.Array, decimal_comma: bool) -> pa.Array:
    """The text of a number column. Grouped digits stay as they are, for F9 to refuse."""
    text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
    if decimal_comma:
        if matches(text, WITH_POINT).any():
            raise InputError("F17", "a number has a decimal point among others that have a comma")
        text = pc.replace_substring(text, ",", ".")
    if pc.match_substring(pc.ascii_lower(text), "d").true_count:
        text = pc.replace_substring_regex(text, "([0-9.])[dD]([+-][0-9])", r"\1E\2")
    return text


def sexagesimal_degrees(text: str, unit: Conversion, is_ra: bool) -> float:
    """NaN for text of any other form."""
    angle = SEXAGESIMAL.fullmatch(text)
    if angle is None:
        return np.nan
    minutes, seconds = float(angle["only"] or angle["minutes"]), float(angle["seconds"] or 0)
    is_marked = angle["mark"] in "hd°"
    in_hours = angle["mark"] == "h" or (not is_marked and unit.factor == DEGREES_PER_HOUR)
    if max(minutes, seconds) > 60:
        raise InputError("F19", f"{text} has minutes or seconds over 60")
    if is_ra and not (is_marked or in_hours or unit.fields_are_degrees):
        raise InputError("F19", f"nothing says whether the RA {text} is in hours or degrees")
    size = int(angle["whole"]) + minutes / 60 + seconds / 3600
    return (-size if angle["sign"] == "-" else size) * (DEGREES_PER_HOUR if in_hours else 1)


def to_icrs(ra: Floats, dec: Floats, equinox: str) -> tuple[Floats, Floats]:
    from astropy.coordinates import FK4, FK5, SkyCoord

    frame = (FK4 if equinox.startswith("B") else FK5)(equinox=equinox)
    icrs = SkyCoord(ra, dec, unit="deg", frame=frame).icrs
    return icrs.ra.deg, icrs.dec.deg
