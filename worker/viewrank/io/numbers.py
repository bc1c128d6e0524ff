"""Numbers that are not written as I5 wants them: other units, decimal commas, sexagesimal angles. Light to import."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

from viewrank.io.units import NO_CONVERSION, Conversion

DECIMAL = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
COMMA_DECIMAL = re.compile("[+\N{MINUS SIGN}-]?[0-9]*,[0-9]+([eE][+-]?[0-9]+)?")
_MAY_BE_THOUSANDS = re.compile(r"[+\-\u2212]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_GROUPED = re.compile(r"[+-]?[0-9]+([.,'\s][0-9]+)+")
_SEXAGESIMAL = re.compile(
    r"(?P<sign>[+-]?)(?P<whole>\d{1,3})(?P<mark>[hd°: ]) *"
    r"(?:(?P<minutes>\d\d?)[m': ] *(?P<seconds>\d\d?(?:\.\d*)?)[s\"]?|(?P<minutes_alone>\d\d?(?:\.\d*)?)[m']?)"
)
_DEGREES_PER = {"h": 15, "d": 1, "°": 1}


class Unreadable(Exception):
    """What is wrong with a cell, and the remedy, worded to follow its value."""


def looks_numeric(cell: str) -> bool:
    text = _with_ascii_minus(cell.strip())
    return any(form.fullmatch(text) for form in (DECIMAL, COMMA_DECIMAL, _GROUPED, _SEXAGESIMAL))


def has_decimal_commas(cells: Iterable[str]) -> bool:
    """Judged by most of the cells that can be read in only one way.

    >>> has_decimal_commas(["1,234", "0,5"]), has_decimal_commas(["1,234", "7"])
    (True, False)
    """
    clear = [cell for cell in map(str.strip, cells) if not _MAY_BE_THOUSANDS.fullmatch(cell)]
    commas = sum(1 for cell in clear if "," in cell and COMMA_DECIMAL.fullmatch(cell))
    return commas > 0 and commas > sum(1 for cell in clear if "." in cell and DECIMAL.fullmatch(cell))


@dataclass(frozen=True)
class Notation:
    """How one column writes its numbers.

    >>> Notation(decimal_comma=True).plain("11,10"), Notation(is_angle=True).plain("-00d30m00s")
    ('11.10', '-0.5')
    """

    conversion: Conversion = NO_CONVERSION
    decimal_comma: bool = False
    is_angle: bool = False
    missing_values: tuple[float, ...] = ()

    def plain(self, cell: str) -> str:
        """What is no number in any notation is returned as it is, for the plain reader to judge."""
        text = self._with_decimal_point(_with_ascii_minus(cell))
        if DECIMAL.fullmatch(text):
            return text if self.conversion == NO_CONVERSION else self._converted(text)
        if self.is_angle and (angle := _SEXAGESIMAL.fullmatch(text)):
            return self._degrees(angle)
        if _GROUPED.fullmatch(text):
            raise Unreadable(
                "has a thousands separator, or a decimal mark that the first rows do not use. "
                "Write every number with one kind of decimal mark and no grouping."
            )
        return cell

    def _with_decimal_point(self, text: str) -> str:
        if not self.decimal_comma:
            return text
        if "." in text and DECIMAL.fullmatch(text):
            raise Unreadable(
                "has a point, in a file with decimal commas, so it may be a thousands separator. "
                "Write every number with one kind of decimal mark and no grouping."
            )
        return text.replace(",", ".")

    def _converted(self, text: str) -> str:
        if float(text) in self.missing_values:
            return text
        if self.conversion.sexagesimal:
            raise Unreadable("is a decimal, but the column's unit is sexagesimal. Correct the unit.")
        try:
            return str(self.conversion.apply(Decimal(text)))
        except ArithmeticError:
            raise Unreadable("is too large for the column's unit. Correct the unit or the value.") from None

    def _degrees(self, angle: re.Match[str]) -> str:
        stated = self.conversion.sexagesimal or self.conversion.factor == _DEGREES_PER["h"]
        scale = _DEGREES_PER.get(angle["mark"], self.conversion.factor if stated else None)
        if scale is None:
            raise Unreadable(
                "is sexagesimal, and no unit says whether in hours or degrees. "
                "Give decimal degrees, or the unit h:m:s or d:m:s in a row below the header."
            )
        minutes, seconds = Decimal(angle["minutes"] or angle["minutes_alone"]), Decimal(angle["seconds"] or 0)
        if max(minutes, seconds) > 60:  # 60 itself comes of rounding
            raise Unreadable("has more than 60 minutes or seconds. Correct it.")
        degrees = float((int(angle["whole"]) * 3600 + minutes * 60 + seconds) * scale / 3600)
        return repr(-degrees if angle["sign"] == "-" else degrees)


def _with_ascii_minus(text: str) -> str:
    return text.replace("\N{MINUS SIGN}", "-")
