"""Lines two runs up, so that an extra or a missing event does not put the rest out of step."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

# Aligning costs the square of the length, so long runs are aligned a stretch at a time.
WINDOW = 16_384


class Difference(NamedTuple):
    """Positions in each run, without the end."""

    left: range
    right: range


def differences(left: Sequence[int], right: Sequence[int], window: int = WINDOW) -> list[Difference]:
    found, at_left, at_right = [], 0, 0
    for start_left, start_right, size in [*_matches(left, right, window), (len(left), len(right), 0)]:
        if (start_left, start_right) != (at_left, at_right):
            found.append(Difference(range(at_left, start_left), range(at_right, start_right)))
        at_left, at_right = start_left + size, start_right + size
    return found


def _matches(left: Sequence[int], right: Sequence[int], window: int) -> Iterator[tuple[int, int, int]]:
    from rapidfuzz.distance import LCSseq

    at_left = at_right = 0
    while at_left < len(left) and at_right < len(right):
        ours, theirs = left[at_left : at_left + window], right[at_right : at_right + window]
        is_last = at_left + window >= len(left) and at_right + window >= len(right)
        blocks = [(block.a, block.b, block.size) for block in LCSseq.editops(ours, theirs).as_matching_blocks()[:-1]]
        if not is_last:  # near the edge of a window, the alignment cannot see what follows
            half = window // 2
            early = [(a, b, min(size, half - max(a, b))) for a, b, size in blocks if max(a, b) < half]
            blocks = early or blocks[:1]
        yield from ((at_left + a, at_right + b, size) for a, b, size in blocks)
        if is_last:
            return
        if blocks:
            at_left, at_right = at_left + blocks[-1][0] + blocks[-1][2], at_right + blocks[-1][1] + blocks[-1][2]
        elif len(left) - at_left > len(right) - at_right:  # nothing in common: the longer run has the extra stretch
            at_left += window
        else:
            at_right += window
