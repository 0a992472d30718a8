"""Colours and fonts, from Ghidra's theme. The window is built again when that changes."""

from functools import cache
from typing import Any

from generic.theme import Gui
from java.awt import Color, Font
from javax.swing import UIManager

# On a light and on a dark background. Ghidra's own message colours are too faint on one or the other.
_TONES = {
    "accent": (0x1A5FD0, 0x7DB3FF),
    "good": (0x17752F, 0x6FD088),
    "bad": (0xC22A2A, 0xFF8F87),
    "warning": (0x96600A, 0xE8B455),
}
_TEXT_SHARES = {"background": 0.0, "surface": 0.045, "border": 0.2, "muted": 0.62, "text": 1.0}


def _mixed(base: int, other: int, share: float) -> int:
    return sum(round((base >> at & 255) * (1 - share) + (other >> at & 255) * share) << at for at in (0, 8, 16))


@cache
def rgb(name: str) -> int:
    """background, surface, border, muted, text, accent, good, bad, warning, one of the last four with `-tint`, or
    the id of a Ghidra colour."""
    if name.startswith("color."):
        return Gui.getColor(name).getRGB() & 0xFFFFFF
    background = rgb("color.bg")
    if name in _TEXT_SHARES:
        return _mixed(background, rgb("color.fg"), _TEXT_SHARES[name])
    if name.endswith("-tint"):
        return _mixed(background, rgb(name.removesuffix("-tint")), 0.12)
    return _TONES[name][(background >> 8 & 255) < 128]


def css(name: str) -> str:
    return f"#{rgb(name):06x}"


@cache
def color(name: str | None) -> Any:
    return None if name is None else Color(rgb(name))


@cache
def font(style: str = "plain") -> Any:
    """plain, bold, small, title or code."""
    base = UIManager.getFont("Label.font")
    size = int(base.getSize())
    if style == "code":
        return Font(Gui.getFont("font.monospaced").getFamily(), Font.PLAIN, Gui.getFont("font.monospaced").getSize())
    weight = Font.BOLD if style in ("bold", "title") else Font.PLAIN
    return base.deriveFont(weight, float(size + {"small": -1, "title": 4}.get(style, 0)))


def forget() -> None:
    for cached in (rgb, color, font):
        cached.cache_clear()
