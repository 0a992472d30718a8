"""Turns a question into terms, each with the other words that a program might use for it."""

from dataclasses import dataclass, field
from functools import cache

from dragoman.knowledge import files
from dragoman.search import words

MOST_TERMS = 32
SAME, RELATED = 2, 1
_LONGEST_PHRASE = 4
# How people ask, which says nothing about what they ask for.
_ASKING = frozenset(
    "function functions routine routines code find show locate list program binary implement implements implemented "
    "implementation responsible please look looks like something happen happens place".split()  # noqa: SIM905
)


@dataclass
class Term:
    word: str
    stem: str
    others: dict[str, int] = field(default_factory=dict)  # stems, each the SAME in meaning or RELATED


def _key(phrase: str) -> tuple[str, ...]:
    return tuple(map(words.stem, words.meaningful(words.tokens(phrase))))


@cache
def _by_phrase() -> dict[tuple[str, ...], list[tuple[list[str], list[str]]]]:
    found: dict[tuple[str, ...], list[tuple[list[str], list[str]]]] = {}
    for line in files.lines("thesaurus.txt"):
        same, _, related = line.partition("|")
        keys = [_key(phrase) for phrase in same.split(",")]
        entry = [key[0] for key in keys if len(key) == 1], related.split()
        for key in keys:
            found.setdefault(key, []).append(entry)
    return found


def terms(question: str) -> list[Term]:
    asked = words.meaningful(words.tokens(question))
    asked = _without_framing(asked)[: 4 * MOST_TERMS]
    found = [Term(word, words.stem(word)) for word in asked]
    for start in range(len(found)):
        for end in range(start + 1, min(start + _LONGEST_PHRASE, len(found)) + 1):
            phrase = found[start:end]
            others = _other_words(phrase)
            for term in phrase:
                term.others |= {stem: max(how, term.others.get(stem, 0)) for stem, how in others.items()}
    merged: dict[str, Term] = {}
    for term in found:
        merged.setdefault(term.stem, term).others.update(term.others)
    return list(merged.values())[:MOST_TERMS]


def _without_framing(asked: list[str]) -> list[str]:
    """`Which function checks the key` asks about the key, but `call a function` is about functions."""
    lead = next((index for index, word in enumerate(asked) if word not in _ASKING), 0)
    return (
        asked[lead:]
        if any(word.startswith(("function", "routine", "code", "program")) for word in asked[:lead])
        else asked
    )


def _other_words(phrase: list[Term]) -> dict[str, int]:
    entries = _by_phrase().get(tuple(term.stem for term in phrase), [])
    others = {words.stem(word): RELATED for _, related in entries for word in related}
    if len(phrase) == 1:
        others |= {words.stem(part): RELATED for part in words.with_parts(phrase[0].word)[1:]}
    elif len(phrase) == 2:
        others[words.stem(phrase[0].word + phrase[1].word)] = SAME
    else:
        others["".join(term.word[0] for term in phrase)] = RELATED
    return others | {stem: SAME for same, _ in entries for stem in same}
