"""Keeps lists of origins short by merging neighbours, at some cost in precision."""

from collections.abc import Iterable
from functools import lru_cache

from dragoman.analysis.flow.records import GLOBALS, Origin, Parameter, Region, Root, Source

MOST_ORIGINS = 6
_MOST_SHARED = 6


@lru_cache(maxsize=1 << 14)
def blurred(root: Root) -> Root:
    keep = root.kind == "global"  # the first offset says which global
    return Root(root.kind, root.id, (*root.path[:keep], *(None for _ in root.path[keep:])))


def is_remote(root: Root) -> bool:
    """Two pointers away by unknown fields. In a large program nearly everything is that near to everything else."""
    return root.kind == "parameter" and root.path == (None, None)


def hull(a: Region, b: Region) -> Region:
    return Region(a.root, min(a.start, b.start), max(a.end, b.end))


def merged(origins: Iterable[Origin], most: int = MOST_ORIGINS) -> tuple[Origin, ...]:
    found = list(dict.fromkeys(origins))
    for widen in (False, True):
        if len(found) <= most:
            break
        regions: dict[Root, Region] = {}
        others = []
        for origin in found:
            if isinstance(origin, Region) and origin.root != GLOBALS:
                region = Region(blurred(origin.root)) if widen and origin.root.path else origin
                regions[region.root] = hull(regions[region.root], region) if region.root in regions else region
            else:
                others.append(origin)
        found = [*others, *(region for root, region in regions.items() if not is_remote(root))]
    if len(found) > 2 * most:
        shared = sorted(filter(is_shared, found), key=lambda origin: not isinstance(origin, Source))
        found = [*shared[:_MOST_SHARED], *(origin for origin in found if not is_shared(origin))]
    return tuple(found)


def may_be_same(a: Origin, b: Origin) -> bool:
    return a == b or (isinstance(a, Region) and isinstance(b, Region) and a.overlaps(b))


def of_parameter(location: int) -> list[Origin]:
    """Its value, what it points to, and what the pointers there point to."""
    return [Parameter(location), *(Region(Root("parameter", location, path)) for path in ((), (None,)))]


def location_of(origin: Origin) -> int:
    """Of the parameter that an origin is, or is reached from."""
    assert not isinstance(origin, Source)
    return origin.location if isinstance(origin, Parameter) else origin.root.id


def is_shared(origin: Origin) -> bool:
    """Whether it means the same in every function."""
    return isinstance(origin, Source) or (isinstance(origin, Region) and origin.root.kind == "global")
