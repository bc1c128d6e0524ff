"""A CSV file keeps no units, so those that a service states are checked before they are lost."""

from collections.abc import Mapping

from viewrank.errors import InputError
from viewrank.io.layout import Layout
from viewrank.io.units import NO_CONVERSION, conversion
from viewrank.progress import log


def require_units(name: str, stated: Mapping[str, str], layout: Layout) -> None:
    """A unit that would change the numbers is refused. One that cannot be understood may only be misspelt."""
    expected = {title: column.unit for own, column in layout.columns.items() for title in (own, *column.aliases)}
    for title, unit in stated.items():
        if (needed := expected[title]) is None:
            continue
        found, mismatch = conversion(unit, needed, name), f"{name}: `{title}` comes in {unit}, but is read as {needed}."
        if found is None:
            log.warning(f"{mismatch} Check that these are the same.")
        elif found != NO_CONVERSION:
            raise InputError(f"{mismatch} Download the catalogue as a VOTable, and convert it with `viewrank import`.")
