"""The open program beside an older build: what has changed, and carrying the work on that one over."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from dragoman.diff import carry, partner, report
from dragoman.diff.compare import Comparison
from dragoman.diff.items import Item
from dragoman.engine.projects import ProgramLocation, locate, saved_programs
from dragoman.errors import InputError
from dragoman.text import counted
from dragoman.tools.call import Call
from dragoman.ui import dialogs
from dragoman.ui import widgets as w
from dragoman.ui.code import code_block
from dragoman.ui.table import Cells, Record, Table
from dragoman.ui.view import View
from dragoman.workspace.headless import HeadlessWorkspace

_KINDS = {
    "changed": ("name", "old_name", "growth"),
    "added": ("name", "size", "strings"),
    "removed": ("name", "size", "strings"),
    "possibly matched": ("name", "old_name", "confidence"),
    "unchanged": ("name", "old_name"),
}
_INTRODUCTION = "Compare this program with an older build, to see what has changed and to carry your work over."
_MOST_LISTED = 30


class _Shown(NamedTuple):
    location: ProgramLocation
    comparison: Comparison
    name: str
    tables: dict[str, Cells]
    notes: list[str]


def _compared(call: Call, location: ProgramLocation) -> _Shown:
    with closing(HeadlessWorkspace(location, call.task)) as old:
        comparison = Comparison(old, call.workspace, call.task)
        partner.remember(call.workspace, partner.Partner(location, is_older=True))
        tables: dict[str, list[Record]] = {kind: [] for kind in _KINDS}
        for function in comparison.pairs:
            row = report.match_row(comparison, function)
            kind = (
                "possibly matched"
                if function not in comparison.matches
                else "changed"
                if row["changed"]
                else "unchanged"
            )
            tables[kind].append(row | {"id": function, "address": row["new"], "name": row["new_name"]})
        tables["changed"].sort(key=lambda row: -abs(row["growth"]))
        tables["added"] = report.function_rows(comparison.new, comparison.added)
        tables["removed"] = [
            {"old": row.pop("address")} | row for row in report.function_rows(comparison.old, comparison.removed)
        ]
        cells = {kind: Cells(rows, _KINDS[kind]) for kind, rows in tables.items()}
        return _Shown(location, comparison, old.facts.about["name"], cells, report.notes(comparison))


class DiffView(View):
    def build(self) -> Any:
        self._shown: _Shown | None = None
        self.choices: dict[str, ProgramLocation] = {}
        self._code = w.named(w.column(padding=10), "Difference")
        self.table = Table(
            "Functions", lambda row: self.window.go_to(row.get("address")), self._selected, empty=_INTRODUCTION
        )
        self._kind = w.named(w.choice([], self._show_table), "Kind")
        self._title = w.label("No older build", "bold")
        self._carry = w.button("Carry…", self._plan, "primary", "Names, types, comments, indexes and findings")
        self._second_row = w.row(self._kind, self._carry, stretch=self._kind)
        self._second_row.setVisible(False)
        first_row = w.row(self._title, w.menu_button("Compare With", self._menu), stretch=self._title)
        bar = w.column(first_row, self._second_row).padded(6, 10, 6, 6)
        return w.frame(w.split(self.table.component, w.scrolling(self._code), 0.45), top=bar)

    def succeed(self, old: View) -> None:
        if isinstance(old, DiffView) and old._shown:
            self._show(old._shown)
            self._kind.setSelectedIndex(old._kind.getSelectedIndex())
            self.table.select(lambda row: row in old.table.selected())

    def reload(self) -> None:
        file = self.program.java.getDomainFile()
        locator, own_path = file.getProjectLocator(), file.getPathname()
        project = None if locator is None or locator.isTransient() else Path(locator.getMarkerFile().getPath())

        def find(call: Call) -> dict[str, ProgramLocation]:
            last = partner.recalled(call.workspace)
            choices = {str(last.location.binary or last.location.path): last.location} if last and last.is_older else {}
            for saved in saved_programs(project)[:_MOST_LISTED] if project else ():
                if project and saved.path != own_path:
                    choices[saved.path] = ProgramLocation(project, saved.path)
            return choices

        self.run(find, lambda choices: setattr(self, "choices", choices), key="choices", refresh=False)

    def _menu(self) -> list[w.MenuItem]:
        def known(name: str) -> w.MenuItem:
            return name, lambda: self.run(lambda call: _compared(call, self.choices[name]), self._show, key="compare")

        def typed() -> None:
            prompt = "The older build: a binary, a .gzf file, or project.gpr:/path/in/project."
            dialogs.ask_text(self.component, "Older Build", prompt, self.compare, verb="Compare")

        return [
            *map(known, self.choices),
            *[None] * bool(self.choices),
            (
                "A File…",
                lambda: dialogs.choose_file(self.component, "Older Build", lambda file: self.compare(str(file))),
            ),
            ("A Program in Another Project…", typed),
            None,
            ("Let the Assistant Read Both Builds", self._shown and self._share),
        ]

    def compare(self, program: str) -> None:
        self.run(lambda call: _compared(call, locate(program.strip())), self._show, key="compare")

    def _share(self) -> None:
        def told(hosts: list[str]) -> None:
            self.status.show(
                f"The older build's code may now go to {', '.join(hosts)}." if hosts else "It already can."
            )

        self._with_comparison(
            lambda call, shown: partner.extend_consent(call.workspace, shown.comparison.workspaces[0]), told
        )

    def _show(self, shown: _Shown) -> None:
        is_new, self._shown = shown is not self._shown, shown
        if is_new:
            self._title.setText(w.never_markup(f"Since {shown.name}"))
            labels = [f"{len(cells.rows):,} {kind}" for kind, cells in shown.tables.items()]
            w.set_options(self._kind, labels, max(self._kind.getSelectedIndex(), 0))
            self._second_row.setVisible(True)
            self.status.show(" ".join(shown.notes))
            self._show_table()

    def _show_table(self) -> None:
        if self._shown:
            kind = list(_KINDS)[self._kind.getSelectedIndex()]
            self.table.show(self._shown.tables[kind], empty=f"No function is {kind}.")

    def _with_comparison[T](
        self, work: Callable[[Call, _Shown], T], done: Callable[[T], object], key: str = ""
    ) -> None:
        """The builds are compared again first if either has changed. The older one's project is not kept open."""
        known = self._shown
        assert known

        def attempt(call: Call) -> tuple[_Shown, T]:
            with closing(known.comparison.workspaces[0]) as old:
                old.refresh(call.task)
            shown = known if known.comparison.is_current else _compared(call, known.location)
            with closing(shown.comparison.workspaces[0]):
                return shown, work(call, shown)

        def finish(found: tuple[_Shown, T]) -> None:
            if self._shown and self._shown.location == known.location:
                self._show(found[0])
                done(found[1])

        self.run(attempt, finish, key=key)

    def _selected(self, rows: list[Record]) -> None:
        if not rows or not self._shown:
            hint = [w.paragraph("Select a function to see its code.", tone="muted")] if self._shown else []
            self._code.replaceFrom(0, *hint)
            return
        row = rows[0]

        def read(call: Call, shown: _Shown) -> tuple[str, str, str]:
            comparison = shown.comparison
            if row.get("id") in comparison.changed:
                found = report.function_diff(comparison, row["id"], call.task)
                return " ".join(found.get("notes", ())), found.get("diff", ""), "diff"
            workspace, address = (
                (call.workspace, row["address"]) if "address" in row else (comparison.workspaces[0], row["old"])
            )
            code = workspace.code(workspace.facts.addresses.parse(address) or 0, call.task)
            return "" if "address" in row else "As the older build has it.", code.code or code.error, "c"

        def show(found: tuple[str, str, str]) -> None:
            pair = "id" in row and f"{row['old']} is now {row['new']}, with confidence {row['confidence']}."
            said = f"{pair or ''} {found[0]}".strip()
            note = [w.paragraph(said, "small", "muted")] if said else []
            self._code.replaceFrom(0, *note, code_block(*found[1:]))

        self._with_comparison(read, show, "code")

    def _plan(self) -> None:
        def plan(call: Call, shown: _Shown) -> tuple[list[Item], Cells]:
            items = sorted(carry.plan(shown.comparison, call.task), key=lambda item: not item.arrives)
            rows = carry.rows(shown.comparison, items)
            for number, (item, row) in enumerate(zip(items, rows, strict=True)):
                row |= {"id": number} | (
                    {} if item.arrives else {"address": None, "remark": f"Left behind. {item.remark}"}
                )
            return items, Cells(rows, ("kind", "address", "what", "remark"))

        self._with_comparison(plan, lambda found: self._review(*found), "carry")

    def _review(self, items: list[Item], cells: Cells) -> None:
        coming = sum(item.arrives for item in items)
        if not items:
            self.status.show("This build already has everything that the older one has.")
            return
        table = Table("To carry")
        table.show(cells)

        def bring(chosen: list[Item]) -> None:
            if not chosen:
                raise InputError("Select the rows to carry first.")
            self._with_comparison(lambda call, shown: carry.carry(shown.comparison, chosen, call.task), self._carried)

        said = (
            f"{coming:,} of {counted(len(items), 'item')} can come. Names, types and comments "
            "arrive as one batch of proposals. Indexes and findings are added, and marked where code has changed."
        )
        buttons = [
            ("Carry All", lambda: bring(items)),
            ("Carry Selected", lambda: bring([items[row["id"]] for row in table.selected()])),
        ]
        content = w.frame(table.component, top=w.column(w.paragraph(said, "small"), padding=12))
        dialogs.Dialog(self.component, "Carry Work to This Build", content, buttons, size=(780, 480))

    def _carried(self, outcome: dict[str, Any]) -> None:
        added = (
            f"{counted(len(outcome['indexes']), 'index', 'indexes')} and {counted(len(outcome['findings']), 'finding')}"
        )
        refused = outcome["refused"] and f" {len(outcome['refused'])} refused: {outcome['refused'][0]['remark']}"
        said = f"Proposed {counted(len(outcome['proposals']), 'edit')}, and added {added}.{refused or ''}"
        self.status.show(said, "warning" if refused else "good", ("Review", lambda: self.window.show("changes")))
