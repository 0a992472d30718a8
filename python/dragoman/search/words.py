"""Cuts prose and identifiers into words that can be compared."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache

import Stemmer

from dragoman.knowledge import apis, files

_NOISE = re.compile(r"%[-+#0-9.*]*(?:ll|hh|[lhzjt]|I64)?[a-zA-Z](?![a-z]{2})|\b0x[0-9a-fA-F]+|['’][st]\b")
_WORD = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+\d*(?![a-z])|[A-Z]?[^\W\d_A-Z]+\d*")
# SQLite, IPv4 and XPath are single words, whatever their capitals suggest.
_ODDLY_CAPITALISED = re.compile(r"\b(?:[A-Z]{2,}[a-z]+|[a-z][A-Z]+[a-z]*|[A-Z][a-z]+[A-Z][A-Za-z]*)\d*\b")
_HYPHENATED = re.compile(r"\b([A-Za-z]{1,6})-(\d+|[A-Za-z]{2,})\b")
STOP_WORDS = frozenset(
    """a an the of to in on at by for from with as into onto is are was were be been being it its this that these those
    and or but if then than so such which who whom whose what when where whether how why do does did done has have had
    can could may might must shall should will would there their they them we you your our i me my he she his her
    not no any some each also about per via etc given using while another other one""".split()  # noqa: SIM905
)
_LONGEST_WORD = 30
_LONGEST_ODD_WORD = 10
_SHORT = ("to", "is", "io", "db", "fd", "id", "os", "by", "of", "up", "no", "gc", "vm", "op")


@lru_cache(maxsize=1 << 17)
def stem(word: str) -> str:
    return Stemmer.Stemmer("english", 0).stemWord(word)  # a stemmer may not be shared between threads


def _joined(match: re.Match[str]) -> str:
    """UTF-8 and b-tree are one word each, and well-known is two."""
    return match[1] + match[2] if match[2].isdigit() or len(match[1]) == 1 else match[0]


def tokens(text: str) -> list[str]:
    text = _HYPHENATED.sub(_joined, text) if "-" in text else text
    return [word.lower() for word in _WORD.findall(_NOISE.sub(" ", text)) if len(word) <= _LONGEST_WORD]


def meaningful(words: Iterable[str]) -> list[str]:
    return [word for word in words if word not in STOP_WORDS and (len(word) > 1 or not word.isascii())]


@cache
def lexicon() -> frozenset[str]:
    text = " ".join([*files.lines("thesaurus.txt"), *apis.descriptions().values()])
    return frozenset(word for word in re.findall(r"[a-z][a-z\d]+", text.lower()) if len(word) > 2 or word in _SHORT)


@lru_cache(maxsize=1 << 17)
def with_parts(word: str) -> tuple[str, ...]:
    """A word and what it is run together from: `tmpname` also says `tmp` and `name`."""
    known, bare = lexicon(), word.rstrip("0123456789")
    if bare != word:
        return word, *with_parts(bare)
    if len(word) < 5 or word in known or stem(word) in known:
        return (word,)
    # For each prefix, the cheapest way to spell it. A letter that is left over costs more than a word.
    best: list[tuple[float, tuple[str, ...]]] = [(0, ())]
    for end in range(1, len(word) + 1):
        choices = [(best[-1][0] + 1.2, best[-1][1])]
        for start in range(max(end - 14, 0), end - 1):
            part = word[start:end]
            if part in known or (end == len(word) and len(part) > 4 and stem(part) in known):
                choices.append((best[start][0] + 1, (*best[start][1], part)))
        best.append(min(choices))
    parts = best[-1][1]
    left_over = len(word) - sum(map(len, parts))
    return (word, *parts) if left_over == 0 or (left_over <= 2 and max(map(len, parts), default=0) > 3) else (word,)


@lru_cache(maxsize=1 << 17)
def of_clue(text: str) -> tuple[str, ...]:
    whole = [word.lower() for word in _ODDLY_CAPITALISED.findall(text) if len(word) <= _LONGEST_ODD_WORD]
    return tuple(dict.fromkeys(meaningful([*(part for word in tokens(text) for part in with_parts(word)), *whole])))
