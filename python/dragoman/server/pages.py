"""Keeps a long result, so that a client takes it a page at a time."""

import itertools

from dragoman.errors import InputError

PAGE = 40_000  # characters; some clients refuse a result of over 25,000 tokens
_MOST_KEPT = 32 << 20


def split(text: str) -> list[str]:
    """At the end of a line, where one is in the second half of the page."""
    pages, start = [], 0
    while len(text) - start > PAGE:
        end = text.rfind("\n", start + PAGE // 2, start + PAGE) + 1 or start + PAGE
        pages.append(text[start:end])
        start = end
    return [*pages, text[start:]]


class Pages:
    def __init__(self) -> None:
        self._numbers = itertools.count(1)
        self._kept: dict[int, list[str]] = {}

    def first(self, text: str) -> str | None:
        """None for a text that fits on one page."""
        if len(text) <= PAGE:
            return None
        number = next(self._numbers)
        self._kept[number] = split(text)
        while len(self._kept) > 1 and sum(map(len, self._kept.values())) * PAGE > _MOST_KEPT:
            del self._kept[next(iter(self._kept))]
        return self.page(number, 1)

    def page(self, result: int, page: int) -> str:
        if result not in self._kept:
            raise InputError(f"Result {result} is not kept. Make the call that gave it again.")
        pages = self._kept[result]
        if page > len(pages):
            raise InputError(f"Result {result} has {len(pages)} pages.")
        following = f' Next: read_more {{"result": {result}, "page": {page + 1}}}' if page < len(pages) else ""
        return pages[page - 1].removesuffix("\n") + f"\n[Page {page} of {len(pages)}.{following}]"
