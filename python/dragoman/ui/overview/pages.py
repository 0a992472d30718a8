"""Lays out the overview, a function's signals, a trace and an emulation. Every address is a link."""

from collections.abc import Callable, Iterator
from typing import Any

from dragoman.text import counted, one_line
from dragoman.ui import widgets as w
from dragoman.ui.table import Record

Go = Callable[[str], object]

BAND_TONES = {"critical": "bad", "high": "warning", "medium": "text", "low": "muted"}
_STATE_TONES = {"yes": "good", "partial": "warning", "no": "bad", "unknown": "muted"}
_STEP_TONES = {"source": "warning", "sink": "bad", "check": "good", "gave up": "warning"}
_SHOWN = 8


def linked(address: str, text: str, go: Go, tone: str = "text", style: str = "plain") -> Any:
    body = w.paragraph(text, style, tone)
    return w.row(w.button(address, lambda: go(address), "link", "Go there"), body, stretch=body)


def _section(title: str, *parts: Any) -> Any:
    return w.column(w.label(title, "bold"), *parts, gap=3) if any(parts) else None


def summary(overview: Record, ranking: list[Record] | None, go: Go, open_page: Callable[..., object]) -> list[Any]:
    """`ranking` is None while it is being worked out."""
    counts = ", ".join(counted(overview[f"{noun}s"], noun) for noun in ("function", "import", "export", "string"))
    about = f"{overview['format']}, {overview['language']}\n{counts}"
    warnings = [
        w.card(
            w.paragraph(kind["kind"], "bold", "warning"),
            w.paragraph(f"{_sentence(kind['evidence'])} {kind['limits']}", "small"),
        )
        for kind in overview["kind"]
    ]
    hardening = [
        w.tip(w.label(f"{m['name']}: {m['state']}", tone=_STATE_TONES[m["state"]]), m["detail"])
        for m in overview["mitigations"]
    ]
    indicators, crypto = overview["indicators"], overview["crypto"]
    parts = [
        w.column(w.paragraph(overview["name"], "title"), w.paragraph(about, "small", "muted"), gap=2),
        *warnings,
        _section("Hardening", w.row(*hardening, gap=12)),
        _section("Review first", *_first(ranking, open_page)),
        _section("Packing", *(w.paragraph(_sentence(sign), tone="warning") for sign in overview["packing"])),
        _section(
            "Indicators",
            *(linked(i["address"], one_line(i["value"], 120), go, style="code") for i in indicators[:_SHOWN]),
            _more(indicators, "Indicators", open_page),
        ),
        _section(
            "Cryptography",
            *(linked(c["address"], c["algorithm"], go) for c in crypto[:_SHOWN]),
            _more(crypto, "Crypto constants", open_page),
        ),
        _section(
            "Imports by capability",
            *(_capability(group, go) for group in overview["capabilities"] if group["capability"] != "other"),
        ),
    ]
    return [part for part in parts if part is not None]


def _sentence(text: str) -> str:
    first = text[:1] if text.partition(" ")[0].endswith(":") else text[:1].upper()  # a call's name keeps its case
    return f"{first}{text[1:].rstrip('.')}."


def _first(ranking: list[Record] | None, open_page: Callable[..., object]) -> Iterator[Any]:
    def entry(row: Record) -> Any:
        name = w.button(one_line(row["name"], 40), lambda: open_page("Ranking", row["address"]), "link")
        score = w.label(f"{row['score']:.0f} {row['band']}", "small", BAND_TONES[row["band"]])
        return w.column(
            w.row(name, score), w.paragraph(_sentence(row["signals"][0]["detail"]), "small", "muted"), gap=0
        )

    if not ranking:
        text = "Following the data flow…" if ranking is None else "No function has a signal, which does not mean safe."
        yield w.paragraph(text, tone="muted")
    yield from map(entry, (ranking or [])[:3])
    yield _more(ranking or [], "Ranking", open_page, 3)


def _more(rows: list[Record], page: str, open_page: Callable[..., object], shown: int = _SHOWN) -> Any:
    return w.row(w.button(f"Show all {len(rows):,}", lambda: open_page(page), "link")) if len(rows) > shown else None


def _capability(group: Record, go: Go) -> Any:
    def link(name: str) -> Any:
        return w.button(one_line(name, 32), lambda: go(name), "link")

    rest = len(group["imports"]) - _SHOWN
    more = w.label(f"and {rest} more", "small", "muted") if rest > 0 else None
    return w.row(w.label(group["capability"], "small", "muted"), *map(link, group["imports"][:_SHOWN]), more)


def signals(row: Record, go: Go, show_path: Callable[[int], object]) -> list[Any]:
    def entry(signal: Record) -> Any:
        lessens = signal["weight"] < 0
        title = w.label(f"{signal['weight']:+.0f} {signal['id']}", "bold", "good" if lessens else "text")
        site = w.button(signal["site"], lambda: go(signal["site"]), "link", "Go there")
        path = w.button("Show path", lambda: show_path(signal["finding"]), "link") if "finding" in signal else None
        part = w.column(w.row(title, site, path), w.paragraph(_sentence(signal["detail"]), "small"), gap=0)
        return part.padded(0, 14 * lessens, 0, 0)

    heading = f"Score {row['score']:.0f}, {row['band']}, confidence {row['confidence']:.2f}"
    return [w.paragraph(heading, "small", BAND_TONES[row["band"]]), *map(entry, row["signals"])]


def trace(result: Record, go: Go) -> list[Any]:
    parts = []
    for path in result.get("paths", ()):
        title = w.paragraph(f"{path['flaw'].capitalize()} in {path['function']} ({path['verdict']})", "bold")
        parts.append(
            w.card(title, *_steps([step for step in result["steps"] if step["path"] == path["path"]], go), gap=2)
        )
    if "paths" not in result and result["steps"]:
        parts.append(w.column(*_steps(result["steps"], go), gap=2))
    return [*parts, *filter(None, [_section("Where it gave up", *_steps(result["gave_up"], go))])]


def _steps(steps: list[Record], go: Go) -> Iterator[Any]:
    for earlier, step in zip([{}, *steps], steps, strict=False):
        if earlier.get("function") != step["function"]:
            yield w.label(f"in {step['function']}", "small", "muted")
        yield linked(step["address"], step["step"], go, _STEP_TONES.get(step["kind"], "text"))


def emulation(result: Record, go: Go) -> list[Any]:
    if result["status"] == "returned":
        outcome = w.paragraph(f"Returned {result['result']} ({result['result_as_int']})", "bold", "good")
    else:
        outcome = linked(result["at"], f"Stopped: {result['reason']}.", go, "warning")
    written = [
        w.column(
            w.label(f"{row['where']} at {row['address']}, {counted(row['size'], 'byte')}", "small", "muted"),
            w.paragraph(
                row.get("text") or " ".join(row["hex"][at : at + 2] for at in range(0, len(row["hex"]), 2)), "code"
            ),
            gap=0,
        )
        for row in result["memory_written"]
    ]
    calls = [
        linked(call["site"], call["name"] + (f"({call['arguments']})" if "arguments" in call else ""), go, style="code")
        for call in result["calls"]
    ]
    texts = (("Text at the result", "result_text"), ("Output", "output"))
    parts = [
        w.column(outcome, w.label(f"after {counted(result['steps'], 'step')}", "small", "muted"), gap=0),
        *(_section(title, w.paragraph(result[key].rstrip("\n"), "code")) for title, key in texts if key in result),
        _section("Memory written", *written),
        _section("Calls", *calls),
    ]
    return [part for part in parts if part is not None]


def decoded(result: Record, go: Go, review: w.Action) -> list[Any]:
    rows = [linked(row["address"], row["text"], go, style="code") for row in result["strings"]]
    button = w.button(f"Review {counted(len(result['proposals']), 'Comment')}", review, "primary")
    return [w.column(*rows, gap=2), *[w.row(button)] * bool(result["proposals"])]
