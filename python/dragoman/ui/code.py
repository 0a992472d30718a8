"""Highlighted code, in the decompiler's colours."""

from collections.abc import Callable, Sequence
from typing import Any

from jpype import JBoolean, JInt, JString

from dragoman.ui import theme
from dragoman.ui.highlight import Run, runs
from dragoman.ui.swing import StyledText, guarded

OnLink = Callable[[str], object]


def styled(parts: Sequence[Run], style: str = "code", on_link: OnLink | None = None) -> Any:
    made = StyledText(theme.font(style), theme.color("text"), on_link and guarded(on_link, with_arguments=True))
    colors = [-1 if run.tone is None or (run.is_link and not on_link) else theme.rgb(run.tone) for run in parts]
    links = [run.is_link and on_link is not None for run in parts]
    return made.show(JString[:]([run.text for run in parts]), JInt[:](colors), JBoolean[:](links))


def code_block(code: str, language: str = "", on_link: OnLink | None = None) -> Any:
    """`language` is c, asm, python, json, diff or nothing. `on_link` gets an address that was clicked."""
    return styled(runs(code, language), "code", on_link)
