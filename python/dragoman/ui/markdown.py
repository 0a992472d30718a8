"""Markdown from a model, as blocks that Swing can show. It needs no Java, so it runs off the Swing thread.

Only the tags written here come out. Raw HTML, images and web links stay text, so nothing can be fetched.
"""

import re
from collections.abc import Callable, Collection
from html import escape
from typing import Any, NamedTuple
from urllib.parse import quote

from markdown_it import MarkdownIt
from markdown_it.token import Token

from dragoman.agent.grounding import import_address
from dragoman.citations import BRACKET, Citation, in_bracket
from dragoman.errors import InputError
from dragoman.facts.file import Facts
from dragoman.facts.targets import resolve
from dragoman.text import one_line, visible
from dragoman.ui.highlight import ADDRESS, runs

# Each block is a component. While text streams only the last is made again, so it has to stay small.
_LONGEST_BLOCK = 2500
_LINKS = re.compile(f"{BRACKET.pattern}|{ADDRESS.pattern}", re.I)
_IDENTIFIER = re.compile(r"[A-Za-z_][\w:.$@]{2,200}(?:\(\))?")
_NAMED_CITATION = re.compile(rf"(?<![\w`])(`?)([\w:.]{{1,200}})\1 (\()?({BRACKET.pattern})(?(3)\))", re.I)
_TAGS = {"strong": "b", "em": "i", "s": "strike", "h1": "h3", "h2": "h3", "h3": "h4", "h5": "h4", "h6": "h4"}
_TAGS |= {tag: tag for tag in ("h4", "p", "ul", "ol", "li", "blockquote", "table", "tr", "th", "td")}
_FIRST = ' class="first"'
_GRID = ' cellspacing="0"'
_parser = MarkdownIt("js-default", {"html": False, "maxNesting": 20}).disable(
    ["image", "link", "reference", "autolink"]
)


class Block(NamedTuple):
    text: str  # HTML, or for a code block the code
    language: str | None = None  # set for a code block
    chart: Any = None  # the drawing of a Mermaid block


def blocks(text: str, facts: Facts | None, unverified: Collection[str] = ()) -> list[Block]:
    """With `facts`, citations and addresses become links to `go:TARGET`."""
    writer, found, html = _Writer(facts, unverified), [], ""
    source = _NAMED_CITATION.sub(writer.name_once, visible(text))
    # Markdown would take the underscores and stars in a citation for emphasis.
    source = BRACKET.sub(lambda cited: re.sub(r"\\.|(?<=:)_+|_+(?=\])|\*", _escaped, cited[0]), source)
    for token in _parser.parse(source):
        is_code = token.type in ("fence", "code_block") and token.level == 0
        if html and token.level == 0 and token.nesting >= 0 and (is_code or len(html) > _LONGEST_BLOCK):
            found.append(Block(html))
            html = ""
        if is_code:
            code, language = token.content.rstrip("\n"), "".join(token.info.lower().split()[:1])
            runs(code, language)  # cached now, which spares the Swing thread
            found.append(Block(code, language))
        else:
            html += writer.write(token, first=not html)
    return found + ([Block(html)] if html else [])


def _escaped(marks: re.Match[str]) -> str:
    return marks[0] if marks[0].startswith("\\") else "".join(f"\\{mark}" for mark in marks[0])


class _Writer:
    def __init__(self, facts: Facts | None, unverified: Collection[str]) -> None:
        self._facts = facts
        self._unverified = unverified

    def write(self, token: Token, *, first: bool = False) -> str:
        if token.type == "inline":
            return "".join(map(self.write, token.children or ()))
        if token.type == "text":
            return self._linked(token.content)
        if token.type == "code_inline":
            return f"<code>{self._code(token.content)}</code>"
        if token.type in ("fence", "code_block"):
            lines = escape(token.content.rstrip("\n")).replace("  ", "&nbsp; ").replace("\n", "<br>")
            return f'<div class="code"><code>{lines}</code></div>'
        if token.type in ("softbreak", "hardbreak", "hr"):
            return "<hr>" if token.type == "hr" else "<br>"
        if token.hidden or token.tag not in _TAGS:
            return ""
        if token.nesting < 0:
            return f"</{_TAGS[token.tag]}>"
        start = f' start="{int(token.attrs["start"])}"' if "start" in token.attrs else ""
        return f"<{_TAGS[token.tag]}{start}{_FIRST * first}{_GRID * (token.tag == 'table')}>"

    def name_once(self, match: re.Match[str]) -> str:
        """A citation is shown as a name, which models often write just before it too."""
        for cited in in_bracket(match[5])[:1]:
            if self._facts and (at := self._address(cited)) is not None and _label(self._facts, cited, at) == match[2]:
                return match[4]
        return match[0]

    def _code(self, text: str) -> str:
        """A name in backticks leads to what it names."""
        if self._facts and _IDENTIFIER.fullmatch(text) and not ADDRESS.search(text):
            sql = "SELECT address FROM symbols WHERE name = ? AND kind != 'import' LIMIT 2"
            if len(self._facts.column(sql, (text.removesuffix("()"),))) == 1:
                return _link(text, text)
        return self._linked(text)

    def _linked(self, text: str) -> str:
        return _substituted(_LINKS, text, self._reference) if self._facts else escape(text)

    def _reference(self, match: re.Match[str]) -> str:
        if match[1]:
            return ", ".join(map(self._citation, in_bracket(match[1])))
        return escape(match[0]) if self._address(Citation("address", match[0])) is None else _link(match[0], match[0])

    def _citation(self, cited: Citation) -> str:
        address = self._address(cited)
        flag = ' <span class="unverified">(unverified)</span>' * (cited.ref in self._unverified)
        if address is None or self._facts is None:
            return escape(cited.target) + flag
        return _link(self._facts.addresses.format(address), _label(self._facts, cited, address), "cited") + flag

    def _address(self, cited: Citation) -> int | None:
        assert self._facts
        try:
            imported = import_address(self._facts, cited.target) if cited.kind == "import" else None
            return resolve(self._facts, cited.target) if imported is None else imported
        except InputError:
            return None


def _label(facts: Facts, cited: Citation, address: int) -> str:
    """The name that the thing has now, so that an old answer shows a later rename."""
    item = facts.global_containing(address) if cited.kind == "string" else None
    if item and item.text is not None:
        return f'"{one_line(item.text, 40)}"'
    name = facts.name_at(address) if cited.kind != "address" else ""
    return one_line(name, 60) or facts.addresses.format(address)


def _link(target: str, text: str, kind: str = "plain") -> str:
    return f'<a class="{kind}" href="go:{quote(target)}">{escape(text)}</a>'


def _substituted(pattern: re.Pattern[str], text: str, replace: Callable[[Any], str]) -> str:
    parts, done = [], 0
    for match in pattern.finditer(text):
        parts += [escape(text[done : match.start()]), replace(match)]
        done = match.end()
    return "".join(parts) + escape(text[done:])
