"""Keeps lists of origins short by merging neighbours, which loses precision but no flow."""

from collections.abc import Iterable

from dragoman.analysis.flow.records import GLOBALS, Origin, Region, Root, Source

MOST_ORIGINS = 8
_MOST_GLOBALS = 12


def blurred(root: Root) -> Root:
    keep = root.kind == "global"  # the first offset says which global
    return root._replace(path=(*root.path[:keep], *(None for _ in root.path[keep:])))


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
                region = origin._replace(root=blurred(origin.root)) if widen else origin
                regions[region.root] = hull(regions.get(region.root, region), region)
            else:
                others.append(origin)
        found = [*others, *regions.values()]
    if len(found) > 3 * most:
        shared = [origin for origin in found if is_shared(origin)]
        shared.sort(key=lambda origin: not isinstance(origin, Source))
        found = [*shared[:_MOST_GLOBALS], *(origin for origin in found if not is_shared(origin))]
    return tuple(found)


def is_shared(origin: Origin) -> bool:
    """Whether it means the same in every function."""
    return isinstance(origin, Source) or (isinstance(origin, Region) and origin.root.kind == "global")
