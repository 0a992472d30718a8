"""Shows the blocks that `markdown` makes."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from dragoman.ui import theme
from dragoman.ui import widgets as w
from dragoman.ui.code import OnLink, code_block
from dragoman.ui.markdown import Block
from dragoman.ui.swing import HtmlText, copy, guarded

_CSS = """
p {{ margin-top: 7px; margin-bottom: 0 }}
h3, h4 {{ margin-top: 10px; margin-bottom: 0; font-weight: bold; font-size: {size}pt }}
h3 {{ font-size: {large}pt }}
ul, ol {{ margin-top: 5px; margin-bottom: 0; margin-left-ltr: 20px }}
li {{ margin-top: 2px }}
li p {{ margin-top: 2px }}
blockquote {{ margin: 7px 0 0 4px; padding-left: 8px; color: {muted}; border-left: 2px solid {border} }}
table {{ margin-top: 7px }}
th, td {{ padding: 2px 6px 2px 2px; text-align: left; border-bottom: 1px solid {border} }}
code {{ font-family: {mono}; font-size: {mono_size}pt }}
a {{ color: {accent}; text-decoration: none }}
.cited {{ background-color: {tint} }}
.code {{ margin-top: 4px; padding: 4px; background-color: {surface} }}
.unverified {{ color: {warning}; font-weight: bold }}
.first {{ margin-top: 0 }}
"""


@lru_cache(maxsize=2)
def _sheet(css: str) -> Any:
    return HtmlText.style(css)


def _style() -> Any:
    colors = {name: theme.css(name) for name in ("muted", "border", "accent", "surface", "warning")}
    size, code = theme.font().getSize(), theme.font("code")
    sizes = {"size": size, "large": size + 2, "mono_size": code.getSize()}
    return _sheet(_CSS.format(**colors, **sizes, tint=theme.css("accent-tint"), mono=code.getFamily()))


class Prose:
    """`on_link` gets the address or name of a link. `special` may make its own component for a code block."""

    def __init__(self, on_link: OnLink, special: Callable[[Block], Any] = lambda _: None) -> None:
        self.component = w.column(gap=7)
        self._on_link = on_link
        self._special = special
        self._shown: list[Block] = []

    def show(self, blocks: list[Block]) -> Prose:
        """Blocks that are as before keep their components, and so their selection."""
        old = list(zip(self._shown, self.component.getComponents(), strict=True))
        kept = {at: part for at, ((was, part), block) in enumerate(zip(old, blocks, strict=False)) if was == block}
        self.component.setChildren(*(kept[at] if at in kept else self._component(new) for at, new in enumerate(blocks)))
        self._shown = blocks
        return self

    def _component(self, block: Block) -> Any:
        if block.language is None:
            follow = guarded(lambda href: self._on_link(unquote(href.removeprefix("go:"))), with_arguments=True)
            return HtmlText(block.text, _style(), theme.font(), theme.color("text"), follow)
        return self._special(block) or code_card(block.text, block.language, self._on_link)


def code_card(code: str, language: str, on_link: OnLink, *actions: Any, title: str = "") -> Any:
    heading = w.label(title or language, "small", "muted")
    buttons = w.row(heading, *actions, w.button("Copy", lambda: copy(code), "quiet"), stretch=heading, gap=0)
    return w.card(buttons, code_block(code, language, on_link), fill="surface", outline=None, gap=0).padded(2, 9, 7, 4)
