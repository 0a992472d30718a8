"""The script library: read, edit, run, approve and promote."""

from typing import Any

from dragoman.errors import DragomanError
from dragoman.inputs import parse_json
from dragoman.scripts import active, indexes
from dragoman.scripts.library import Library
from dragoman.scripts.run import as_tool, run
from dragoman.store.scripts import PROGRAM, SHARED, SHIPPED, Script
from dragoman.text import counted
from dragoman.tools.call import Call
from dragoman.tools.render import render
from dragoman.ui import dialogs, script_dialogs
from dragoman.ui import widgets as w
from dragoman.ui.code import code_block
from dragoman.ui.table import Cells, Record, Table
from dragoman.ui.view import View

_SCOPES = {PROGRAM: "This program", SHARED: "Shared", SHIPPED: "Shipped"}
_AT_CURSOR = ("target", "address", "function", "logger")
_LONGEST_OUTPUT = 100_000


class ScriptsView(View):
    def build(self) -> Any:
        self._row: Record | None = None
        self._wanted, self._is_refilling = "", False
        self._fields: dict[str, Any] = {}
        self.table = Table("Scripts", lambda _: self._run(), self._selected, lambda _: self._menu())
        self.results = Table("Script result", lambda row: self.window.go_to(row.get("address")), empty="No rows.")
        self._header, self._body = w.column(gap=5).padded(8, 10, 8, 10), w.frame()
        new = w.button("New Script…", lambda: self._edit(Script("", "", script_dialogs.TEMPLATE)))
        bar = w.column(w.row(new, w.button("Active Tools…", self.show_active_tools)), padding=6)
        return w.frame(w.split(self.table.component, w.frame(self._body, top=self._header), 0.35), top=bar)

    def show_active_tools(self) -> None:
        script_dialogs.ActiveTools(self)

    def reload(self) -> None:
        def read(call: Call) -> list[Record]:
            library = Library(call.workspace)
            scripts = sorted(library.all(), key=lambda script: list(_SCOPES).index(script.scope))
            return [
                {"name": it.name, "where": _SCOPES[it.scope], "script": it}
                | {"standing": library.standing(it), "parameters": as_tool(it).parameters}
                for it in scripts
            ]

        self.run(read, self._show, key="list", refresh=False)

    def succeed(self, old: View) -> None:
        if isinstance(old, ScriptsView) and old._row:
            self._wanted = old._row["name"]

    def _show(self, rows: list[Record]) -> None:
        wanted, self._wanted = self._wanted or (self._row or rows[0])["name"], ""
        self._is_refilling = True
        self.table.show(rows, ("name", "where"))
        self.table.select(lambda row: row["name"] == wanted, scroll=False)
        self._is_refilling = False
        self._selected(self.table.selected())

    def _saved(self, script: Script) -> None:
        self._wanted = script.name
        self.reload()

    def _selected(self, rows: list[Record]) -> None:
        row = rows[0] if rows else None
        if row == self._row or self._is_refilling:
            return
        typed = {name: field.getText() for name, field in self._fields.items()}
        is_same, self._row = bool(row and self._row and row["name"] == self._row["name"]), row
        if row is None:
            self._header.replaceFrom(0, w.paragraph("Select a script to read or run it.", tone="muted"))
            w.refill(self._body, w.frame())
            return
        script, waits = row["script"], row["standing"] == "needs approval"
        self._fields = {name: self._field(name, row["parameters"]) for name in row["parameters"]["properties"]}
        for name in self._fields.keys() & typed.keys() if is_same else ():
            self._fields[name].setText(typed[name])
        title = w.label(script.name, "bold")
        first = w.button("Approve…", self._approve, "primary") if waits else w.button("Run", self._run, "primary")
        runs = f"Flat API, {row['standing']}" if script.flat_api else "sandboxed"
        self._header.replaceFrom(
            0,
            w.row(title, first, w.menu_button("More", self._menu), stretch=title),
            w.label(
                f"Revision {script.revision} by {script.author} · {runs}", "small", "warning" if waits else "muted"
            ),
            *(w.row(w.label(name, "code"), field, stretch=field) for name, field in self._fields.items()),
        )
        self._show_source()

    def _field(self, name: str, schema: dict[str, Any]) -> Any:
        part = schema["properties"][name]
        hint = "required" if name in schema.get("required", ()) else str(part.get("default", "optional"))
        hint = "at the cursor" if hint == "required" and name in _AT_CURSOR else hint
        return w.named(w.text_field(hint, self._run), f"Argument {name}")

    def _show_source(self) -> None:
        if self._row:
            script = self._row["script"]
            is_bare = script.description == script.name.replace("_", " ")
            said = None if is_bare else w.paragraph(script.description, "small")
            content = w.column(said, w.card(code_block(script.source.rstrip(), "python"), fill="surface"))
            w.refill(self._body, w.scrolling(content.padded(0, 10, 8, 10)))

    def _menu(self) -> list[w.MenuItem]:
        if not self._row:
            return []
        script, is_approved = self._row["script"], self._row["standing"] == "approved"
        is_own = script.scope != SHIPPED

        def changing(change: Any) -> w.Action:
            return lambda: self.run(lambda call: change(call.workspace), lambda _: self.reload(), refresh=False)

        return [
            ("Edit…", lambda: self._edit(script)),
            ("Revisions…", (lambda: self._revisions(script)) if is_own else None),
            ("Fill an Index…", None if script.flat_api else lambda: self._fill(script)),
            ("Pin as an Active Tool", changing(lambda workspace: active.set_pinned(workspace, script.name, True))),
            None,
            ("Promote to Shared…", (lambda: script_dialogs.promote(self, script)) if script.scope == PROGRAM else None),
            ("Revoke Approval", changing(lambda it: Library(it).revoke(script.name)) if is_approved else None),
            ("Delete", (lambda: self._delete(script)) if is_own else None),
        ]

    def _edit(self, script: Script) -> None:
        script_dialogs.edit(self, script, self._saved)

    def _approve(self) -> None:
        if self._row:
            script_dialogs.approve(self, self._row["script"])

    def _revisions(self, script: Script) -> None:
        def show(found: list[Script]) -> None:
            script_dialogs.revisions(self, found, self._saved)

        self.run(lambda call: Library(call.workspace).revisions(script.name), show, refresh=False)

    def _delete(self, script: Script) -> None:
        def undo() -> None:
            self.status.show("")
            self.run(lambda call: Library(call.workspace).save(script), self._saved, refresh=False)

        def deleted(_: Script) -> None:
            self.status.show(f"Deleted {script.name}.", action=("Undo", undo))
            self.reload()

        self.run(lambda call: Library(call.workspace).delete(script.name), deleted, refresh=False)

    def _arguments(self) -> dict[str, Any]:
        assert self._row
        schema, here = self._row["parameters"], self.window.place().address
        given: dict[str, Any] = {}
        for name, field in self._fields.items():
            text, kind = field.getText().strip(), schema["properties"][name].get("type")
            if text and kind == "array" and not text.startswith("["):
                given[name] = [part.strip() for part in text.split(",")]
            elif text:
                given[name] = parse_json(text) if kind == "object" else text
            elif name in _AT_CURSOR and name in schema.get("required", ()) and here is not None:
                given[name] = self.program.spaces.format(here)
        return given

    def _run(self) -> None:
        if not self._row or self._row["standing"] == "needs approval":
            self._approve()
            return
        script, arguments = self._row["script"], self._arguments()

        def work(call: Call) -> tuple[dict[str, Any], Cells | str]:
            call.task.progress(f"Running {script.name}")
            outcome = run(call, script, arguments, may_change=True)
            value = outcome["result"]
            if isinstance(value, list) and all(isinstance(row, dict) for row in value) and "printed" not in outcome:
                return outcome, Cells(value)
            return outcome, outcome.get("printed", "") + render(value)

        def failed(error: DragomanError) -> None:
            self._show_output(
                f"{script.name} failed", w.scrolling(w.column(w.paragraph(str(error), "code", "bad"), padding=10))
            )

        self.run(work, lambda found: self._show_result(script, *found), key="run", failed=failed)

    def _show_result(self, script: Script, outcome: dict[str, Any], shown: Cells | str) -> None:
        if isinstance(shown, Cells):
            self.results.show(shown)
            self._show_output(f"{counted(len(shown.rows), 'row')} from {script.name}", self.results.component)
        else:
            text = shown[:_LONGEST_OUTPUT] + "\n…" * (len(shown) > _LONGEST_OUTPUT)
            block = code_block(text or "It returned nothing.", on_link=self.window.go_to)
            self._show_output(f"Result of {script.name}", w.scrolling(w.column(block, padding=10)))
        if proposals := outcome.get("proposals"):
            self.status.show(
                f"It proposed {counted(len(proposals), 'edit')}.",
                action=("Review", lambda: self.window.show("changes")),
            )
        else:
            self.status.show(" ".join(outcome.get("notes", ())))

    def _show_output(self, heading: str, content: Any) -> None:
        label = w.named(w.label(heading, "small", "muted"), "Outcome")
        bar = w.column(w.rule(), w.row(label, w.button("Source", self._show_source, "link"), stretch=label), gap=2)
        w.refill(self._body, w.frame(content, top=bar.padded(0, 10, 2, 10)))

    def _fill(self, script: Script) -> None:
        arguments = self._arguments()

        def filled(result: dict[str, Any]) -> None:
            said = f"{result['index']} has {counted(result['size'], 'row')}."
            self.status.show(said, action=("Show", lambda: self.window.show("indexes")))

        def fill(name: str) -> None:
            self.run(lambda call: indexes.fill(call, name, script, arguments), filled, key="run")

        prompt = "The index to fill with the rows that the script returns. Refreshing it runs the script again."
        dialogs.ask_text(self.component, "Fill an Index", prompt, fill, script.name.replace("_", " "), verb="Fill")
