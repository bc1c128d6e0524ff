"""The base of every JSON artifact's type. The schemas in `shared_specs/schemas` are held to these types by a test."""

from typing import Literal

from msgspec import Struct

Format = Literal[1, 2]  # of an attempt: the frozen study's, or that of a user's own
Version = Literal[1]  # of a record that both formats share
FORMAT_VERSION: Version = 1
SourceKind = Literal["catalogues", "table", "arrays"]


class Record(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """A part of a spec."""
