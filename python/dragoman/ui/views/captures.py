"""Runtime captures of this build: their events, what they reached, and where two runs part."""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ghidra.app.services import MarkerService
from java.awt import Color

from dragoman.evidence.captures import questions
from dragoman.evidence.captures.questions import Capture
from dragoman.evidence.document import markdown_text
from dragoman.evidence.questions import Asked
from dragoman.evidence.removal import remove_capture
from dragoman.evidence.scope import Scope
from dragoman.text import counted, one_line
from dragoman.tools.call import Call
from dragoman.ui import dialogs, theme
from dragoman.ui import widgets as w
from dragoman.ui.markdown import Block, blocks
from dragoman.ui.prose import Prose
from dragoman.ui.table import Cells, Table
from dragoman.ui.view import View

_MOST_EVENTS = 5000
_ARROWS = {"function_enter": "→", "function_leave": "←"}
_EMPTY = (
    "A capture is a recorded run of this program. Write a Frida script from the menu, run it yourself, and import "
    "its folder. With a working and a failing run you can then see where they part."
)


class _Page(NamedTuple):
    captures: list[Capture]
    chosen: Capture | None = None
    events: Cells = Cells([])
    note: str = ""
    spans: tuple[tuple[int, int], ...] = ()  # of what it reached
    comparison: tuple[Block, ...] = ()
    parting: tuple[str | None, int] | None = None  # where to go in the program, and to which event


class CapturesView(View):
    def build(self) -> Any:
        self._page = _Page([])
        self._wanted: tuple[str, str] = ("", "")  # the capture, and the one to compare it with
        self._marks: Any = None
        self._choice = w.named(w.choice([], self._chosen), "Capture")
        self._other = w.named(w.choice([], self._chosen), "Compare with")
        self._highlight = w.checkbox("Highlight the functions it reached", on_change=self._paint)
        self._prose = Prose(self.window.go_to)
        self._jump = w.button("Go to Divergence", self.go_to_divergence, "primary")
        self._verdict = w.named(
            w.card(self._prose.component, w.row(self._jump), fill="surface", outline=None), "Comparison"
        )
        self._controls = w.column(self._other, self._highlight, self._verdict)
        self._table = Table("Events", lambda row: self.window.go_to(row["address"]), empty=_EMPTY)
        menu = w.named(w.menu_button("☰", self._menu, "link", "Menu"), "Captures menu")
        importer = w.button("Import…", self._choose_folder, "link", "Import a capture's folder or its pack")
        self._controls.setVisible(False)
        top = w.column(w.row(self._choice, importer, menu, stretch=self._choice, gap=2), self._controls, padding=6)
        return w.frame(self._table.component, top=top)

    def succeed(self, old: View) -> None:
        assert isinstance(old, CapturesView)
        self._wanted = old._wanted
        self._highlight.setSelected(old._highlight.isSelected())

    def dispose(self) -> None:
        super().dispose()
        self._clear_marks()

    def _chosen(self) -> None:
        captures, other = self._page.captures, self._other.getSelectedIndex()
        if captures:
            compared = captures[other - 1].capture_id if other > 0 else ""
            self._wanted = captures[self._choice.getSelectedIndex()].capture_id, compared
            self.reload()

    def reload(self) -> None:
        self.run(partial(_read, *self._wanted), self._show, key="page")

    def _show(self, page: _Page) -> None:
        old, self._page = self._page, page
        ids = [capture.capture_id for capture in page.captures]
        scenarios = [capture.scenario for capture in page.captures]
        labels = [name if scenarios.count(name) == 1 else uid for name, uid in zip(scenarios, ids, strict=True)]
        if (old.captures, old.chosen) != (page.captures, page.chosen) or not ids:
            w.set_options(
                self._choice, labels or ["No captures"], page.captures.index(page.chosen) if page.chosen else 0
            )
            compared = ids.index(self._wanted[1]) + 1 if self._wanted[1] in ids else 0
            w.set_options(self._other, ["Compare with…", *(f"Compared with {label}" for label in labels)], compared)
        self._choice.setEnabled(bool(ids))
        self._controls.setVisible(bool(ids))
        self._other.setVisible(len(ids) > 1)
        self._prose.show(list(page.comparison))
        self._verdict.setVisible(bool(page.comparison))
        self._jump.setVisible(page.parting is not None)
        self._table.show(page.events, empty="It has no events." if ids else _EMPTY)
        if self._table.table is not None:
            digits = self._table.table.getFontMetrics(theme.font()).stringWidth(f"{page.events.rows[-1]['id']:03}")
            self._table.table.getColumnModel().getColumn(0).setMaxWidth(digits + 24)
        if page.note != old.note:
            self.status.show(page.note)
        if page.spans != old.spans:
            self._paint()

    def go_to_divergence(self) -> None:
        if self._page.parting:
            address, ordinal = self._page.parting
            self._table.select(lambda row: row["id"] == ordinal)
            self.window.go_to(address)

    def _clear_marks(self) -> None:
        if self._marks is not None and (service := self.window.tool.getService(MarkerService)) is not None:
            service.removeMarker(self._marks, self.program.java)
        self._marks = None

    def _paint(self) -> None:
        """Markers colour the listing without changing the program."""
        self._clear_marks()
        if self._highlight.isSelected() and self._page.spans:
            service, color = self.window.tool.getService(MarkerService), Color(theme.rgb("good-tint"))
            shown = "Reached", "Reached in a Dragoman capture"
            self._marks = service.createAreaMarker(*shown, self.program.java, 0, True, True, True, color)
            self._marks.add(self.program.spaces.address_set(self._page.spans))

    def _menu(self) -> list[w.MenuItem]:
        prompt = "The functions to trace: an index's name, or BNQL such as /function[@size > 200]."
        ask = partial(
            dialogs.ask_text, self.component, "Write a Frida Script", prompt, self._choose_script, verb="Next"
        )
        chosen = self._page.chosen
        question = "Take this capture out of the evidence? Its pack stays, and can be imported again."
        remove = chosen and partial(
            dialogs.confirm, self.component, "Remove Capture", question, "Remove", partial(self._remove, chosen)
        )
        return [
            ("Write a Frida Script…", ask),
            ("Import a Capture…", self._choose_folder),
            ("Remove This Capture…", remove),
        ]

    def _choose_script(self, wanted: str) -> None:
        dialogs.choose_file(self.component, "A Folder for the Run", partial(self.write_script, str(wanted)), "run")

    def write_script(self, wanted: str, folder: Path) -> None:
        from dragoman.evidence.captures import script

        def work(call: Call) -> dict[str, Any]:
            index, query = ("", wanted) if "/" in wanted else (wanted, "")
            functions = script.chosen_functions(call.workspace, [], index, query, call.task)
            return script.write_script(call.workspace, functions, folder, call.task)

        self.run(work, lambda result: self.status.show(f"Wrote {result['script']}. Its first lines say how to run it."))

    def _choose_folder(self) -> None:
        title = "Choose a capture.json, or a pack's manifest.json"
        dialogs.choose_file(self.component, title, lambda file: self.import_folder(file.parent))

    def import_folder(self, folder: Path) -> None:
        from dragoman.evidence.captures import pack

        def work(call: Call) -> tuple[str, bool]:
            scope = Scope.of(call.workspace)
            result = (
                pack.import_pack(folder, call.task)
                if pack.is_pack(folder)
                else pack.seal(folder, None, scope, call.task)
            )
            ours = [capture.capture_id for capture in questions.all_captures(Scope.of(call.workspace))]
            return result["capture_id"], result["capture_id"] in ours

        def show(outcome: tuple[str, bool]) -> None:
            self._wanted = outcome[0], ""
            elsewhere = "" if outcome[1] else " It is of another build, so it does not show here."
            self.status.show(f"Imported {outcome[0]}.{elsewhere}", "warning" if elsewhere else "good")
            self.window.changed()

        self.run(work, show)

    def _remove(self, capture: Capture) -> None:
        self.run(
            lambda call: remove_capture(Scope.of(call.workspace).store, capture.id), lambda _: self.window.changed()
        )


def _read(wanted: str, other: str, call: Call) -> _Page:
    scope, facts = Scope.of(call.workspace), call.workspace.facts
    captures = questions.all_captures(scope)
    if not captures or scope.program is None:
        return _Page([])
    chosen = next((capture for capture in captures if capture.capture_id == wanted), captures[-1])
    asked, spans = Asked(scope, call.task, 50), set()
    for address in filter(None, map(scope.program.address, questions.reached(scope, chosen))):
        body = facts.rows("SELECT address, end FROM ranges WHERE function = ?", (address,))
        spans.update(body or [(address, address)] * bool(facts.section_containing(address)))
    is_compared = any(capture.capture_id == other for capture in captures)
    compared = questions.compare(asked, chosen.capture_id, other) if is_compared else None
    parting = compared and compared["parting"]
    first = max(parting["index"] - _MOST_EVENTS // 2, 0) if parting else 0
    events = list(questions.events_of(asked, chosen, skip=first, most=_MOST_EVENTS))
    total = questions.summary(scope, chosen)["events"]
    note = f"Events {first + 1:,} to {first + len(events):,} of {total:,}." if len(events) < total else ""
    page = _Page(
        captures, chosen, Cells(list(map(_row, events)), ["id", "event", "values"]), note, tuple(sorted(spans))
    )
    if compared is None:
        return page
    near = (parting and (parting["left"] or parting["last_common"])) or {}
    jump = (parting["address"], near.get("ordinal", 0)) if parting else None
    return page._replace(comparison=tuple(blocks(_comparison(compared), facts)), parting=jump)


def _row(event: dict[str, Any]) -> dict[str, Any]:
    values = ", ".join(f"{name} = {value}" for name, value in event.get("fields", {}).items())
    return {
        "id": event["ordinal"],
        "event": f"{_ARROWS.get(event['kind'], event['kind'])} {event.get('function') or event['name']}",
        "values": values or event.get("summary", ""),
        "address": event.get("address"),
    }


def _named(event: dict[str, Any]) -> str:
    is_traced = event.get("address") and event.get("kind", "function_").startswith("function_")
    return f"[function:{event['address']}]" if is_traced else one_line(event["name"], 60)


def _comparison(compared: dict[str, Any]) -> str:
    parting, lines = compared["parting"], []
    if parting:
        within = f" in {_named(parting['within'])}" if parting["within"] else ""
        lines.append(f"The runs part{within}, after {counted(parting['index'], 'event')}.")
        for side, who in (("left", "this run"), ("right", "the other")):
            if event := parting[side]:
                verb = {"function_enter": "calls", "function_leave": "leaves"}.get(event["kind"], "has")
                lines.append(f"Only {who} then {verb} {_named(event)}.")
    else:
        lines.append("The runs have the same events in the same order.")
    for row in compared["changed_before"][:2]:
        values = one_line(f"{row['left']} here and {row['right']}", 100)
        lines.append(f"{'Before that, ' * bool(parting)}{row['field']} of {_named(row)} was {values} in the other.")
    if len(compared["differences"]) > 1:
        lines.append(f"They differ in other places too; {compared['matched']:,} events match.")
    return markdown_text(" ".join(lines))
