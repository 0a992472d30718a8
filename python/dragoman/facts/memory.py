"""The program's bytes, for a job that makes many small reads."""

import math
from collections import Counter
from functools import lru_cache

from dragoman.facts.file import Facts
from dragoman.facts.intervals import Intervals

_CHUNKS_KEPT = 64
_LARGE = 1 << 18


class Memory:
    """Keeps what it has read, so make a new one for each job."""

    def __init__(self, facts: Facts) -> None:
        self._chunks = Intervals(facts.rows("SELECT address, end FROM memory"))
        sql = "SELECT bytes FROM memory WHERE address = ?"
        self._chunk = lru_cache(_CHUNKS_KEPT)(lambda start: facts.value(sql, (start,)) or b"")

    def read(self, address: int, length: int) -> bytes:
        """Fewer bytes than asked for where initialised memory ends."""
        parts = []
        while length > 0 and (span := self._chunks.find(address)):
            part = self._chunk(span[0])[address - span[0] : address - span[0] + length]
            if not part:
                break
            parts.append(part)
            address, length = address + len(part), length - len(part)
        return b"".join(parts)


@lru_cache(maxsize=4096)
def _weighted(count: int) -> float:
    return count * math.log2(count) if count else 0


def entropy(data: bytes) -> float:
    """In bits for each byte."""
    if len(data) < _LARGE:
        counts = list(Counter(data).values())
    else:
        import numpy as np  # which takes longer to import than a small count does

        counts = np.bincount(np.frombuffer(data, np.uint8)).tolist()
    return round((_weighted(len(data)) - sum(map(_weighted, counts))) / len(data), 6) if data else 0.0
