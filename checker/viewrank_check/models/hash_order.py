"""An order that owes nothing to how objects were named or listed (U8, B6)."""

import hashlib
from collections.abc import Iterable

import numpy as np

from ..reading.cells import Ints


def hash_places(texts: Iterable[str]) -> Ints:
    """Each text's place, from 0, in ascending order of the SHA-256 digests."""
    digests = np.fromiter((hashlib.sha256(text.encode()).digest() for text in texts), "S32")
    places = np.empty(len(digests), np.int64)
    places[np.argsort(digests, kind="stable")] = np.arange(len(digests))
    return places
