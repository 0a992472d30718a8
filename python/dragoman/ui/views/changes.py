"""Every edit, pending and past: tick, correct, apply, reject and revert them, and ask for suggestions."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from dragoman.edits import log, review, transfer
from dragoman.edits.log import EditRow
from dragoman.errors import InputError
from dragoman.text import counted
from dragoman.tools.call import Call
from dragoman.ui import dialogs
from dragoman.ui import widgets as w
from dragoman.ui.changes.decisions import UNDECIDED, Decisions
from dragoman.ui.changes.details import Details
from dragoman.ui.changes.suggesting import Runner, SuggestDialog
from dragoman.ui.swing import COMMAND, Widgets, guarded
from dragoman.ui.table import Cells, Record, Table
from dragoman.ui.view import View

_GROUPS = {
    "To review": UNDECIDED,
    "Applied": ("applied",),
    "Rejected or reverted": ("rejected", "reverted"),
    "All": (*UNDECIDED, "applied", "rejected", "reverted"),
}
_TICK = " "  # its column has no heading
_NOTHING_PENDING = "Nothing to review. Edits from the chat wait here, and Suggest proposes names."

_KEYS = {"A": ["Apply", "Reopen"], "E": ["Correct…"], "F2": ["Correct…"], "DELETE": ["Reject…"], "R": ["Revert"]}


class ChangesView(View):
    def build(self) -> Any:
        self._ticks: dict[int, bool] = {}  # where the analyst has chosen; otherwise all but protected edits are ticked
        self._to_select: list[int] = []
        self._watched: Any = None
        self.decisions, self._details, self._runner = Decisions(self), Details(self), Runner(self)
        self._group = w.named(w.choice(list(_GROUPS), self.reload), "Show")
        self._table = Table("Changes", self._open, self._show_details, self._menu, _NOTHING_PENDING)
        keys = {"SPACE": self._toggle, f"{COMMAND} ENTER": self._apply_ticked}
        keys |= {key: partial(self._choose, *labels) for key, labels in _KEYS.items()}
        for key, action in keys.items():
            self._table.on_key(key, action)
        self._apply = w.button("Apply", self._apply_ticked, "primary", "As one undo step (Ctrl+Return)")
        self._ticked_row = w.row(self._apply, w.button("Reject Ticked…", lambda: self.decisions.reject(self._ticked())))
        self._ticked_row.setVisible(False)
        suggest, more = w.menu_button("Suggest", self._suggestions), w.menu_button("More", self._more, "quiet")
        header = w.row(self._group, suggest, more, stretch=self._group)
        self._details.show([])
        top = w.column(header, self._runner.component, self._ticked_row, padding=8)
        return w.frame(w.split(self._table.component, self._details.component, 0.45), top=top)

    def succeed(self, old: View) -> None:
        if isinstance(old, ChangesView):
            self._ticks, self._to_select = old._ticks, [edit["id"] for edit in old._selected()]
            self._group.setSelectedIndex(old._group.getSelectedIndex())

    def suggest_for_function(self, address: str) -> None:
        self._runner.for_function(address)

    def focus(self) -> None:
        (self._table.table or self._group).requestFocusInWindow()

    def reveal(self, ids: list[int]) -> None:
        """Show pending edits, with the first of these selected."""
        self._to_select = ids[:1]
        self._group.setSelectedIndex(0)
        self.reload()

    def reload(self) -> None:
        group, ticks = list(_GROUPS)[self._group.getSelectedIndex()], dict(self._ticks)

        def read(call: Call) -> tuple[Cells, list[str]]:
            edits = log.rows(call.workspace, call.workspace.store.edits.all())
            counts, held = Counter(edit["status"] for edit in edits), set(review.apply_all_ids(call.workspace)[1])
            shown = [edit for edit in edits if edit["status"] in _GROUPS[group]]
            records = [_record(edit, ticks.get(edit["id"], edit["id"] not in held)) for edit in shown]
            columns = {"To review": [_TICK, "change", "address"], "Applied": ["change", "address"]}
            cells = Cells(
                records if group == "To review" else records[::-1], columns.get(group, ["status", "change", "address"])
            )
            return cells, [
                f"{name} ({sum(counts[status] for status in statuses):,})" for name, statuses in _GROUPS.items()
            ]

        def show(found: tuple[Cells, list[str]]) -> None:
            old = self._table.table
            place = -1 if old is None else old.getSelectedRow()
            if not self._group.isPopupVisible():
                w.set_options(self._group, found[1], self._group.getSelectedIndex())
            if ticks != self._ticks:
                self.reload()
            self._table.show(found[0], empty=_NOTHING_PENDING if group == "To review" else "No such edits.")
            self._watch()
            wanted, self._to_select, table = set(self._to_select), [], self._table.table
            if wanted:
                self._table.select(lambda record: record["id"] in wanted)
            elif table is old and place >= 0 and table.getRowCount() and table.getSelectedRow() < 0:
                place = min(place, table.getRowCount() - 1)  # the next one takes the place of what was decided
                table.setRowSelectionInterval(place, place)
            self._count_ticked()

        self.run(read, show, key="list")

    def _watch(self) -> None:
        """The table is made anew when its columns change."""
        table = self._table.table
        if table is not None and table is not self._watched:
            self._watched = table
            table.getModel().addTableModelListener(guarded(self._count_ticked))
            widest = max((record["address"] for record in self._table.cells.rows[:100]), key=len)
            address = table.getColumnModel().getColumn(table.getColumnCount() - 1)
            address.setMinWidth(max(64, table.getFontMetrics(table.getFont()).stringWidth(widest) + 20))
            address.setMaxWidth(2 * address.getMinWidth())
            if self._table.cells.columns[0] == _TICK:
                column = table.getColumnModel().getColumn(0)
                column.setMinWidth(26)
                column.setMaxWidth(26)
                Widgets.onClick(table, 1, guarded(self._clicked))

    def _clicked(self) -> None:
        table = self._table.table
        if (point := table.getMousePosition()) is not None and table.convertColumnIndexToModel(
            table.columnAtPoint(point)
        ) == 0:
            self._toggle()

    def _selected(self) -> list[EditRow]:
        return [record["edit"] for record in self._table.selected()]

    def _ticked(self) -> list[EditRow]:
        """What the filter hides is never acted on."""
        table, records = self._table.table, self._table.cells.rows
        is_filtered = table is not None and table.getRowCount() < len(records)
        records = self._table.visible() if is_filtered else records
        return (
            [record["edit"] for record in records if self._is_ticked(record)]
            if _TICK in self._table.cells.columns
            else []
        )

    def _is_ticked(self, record: Record) -> bool:
        return record["edit"]["status"] == "pending" and bool(self._ticks.get(record["id"], record["ticked"]))

    def _count_ticked(self) -> None:
        count = len(self._ticked())
        self._apply.setText(f"Apply {count:,} Ticked")
        for button in self._ticked_row.getComponents():
            button.setEnabled(count > 0)
        self._ticked_row.setVisible(self._table.table is not None and _TICK in self._table.cells.columns)

    def _toggle(self) -> None:
        records = self._table.selected()
        self._tick(records, not all(map(self._is_ticked, records)))

    def _tick(self, records: Sequence[Record], on: bool) -> None:
        """An edit is ticked with what it needs, and unticked with what needs it."""
        ids = {record["id"] for record in records}
        if on:
            ids.update(need for record in records for need in record["edit"].get("needs", ()))
        else:
            ids |= {other["id"] for other in self._table.cells.rows if ids.intersection(other["edit"].get("needs", ()))}
        self._ticks |= dict.fromkeys(ids, on)
        self._count_ticked()
        old, ticks = self._table.cells, dict(self._ticks)

        def redraw(_: Call) -> Cells:
            return Cells(
                [_record(one["edit"], bool(ticks.get(one["id"], one["ticked"]))) for one in old.rows], old.columns
            )

        def show(cells: Cells) -> None:
            self._table.show(cells) if self._table.cells is old else self.reload()

        self.run(redraw, show, key="ticks", refresh=False)

    def _open(self, record: Record) -> None:
        self.window.go_to(record["address"])

    def _show_details(self, records: list[Record]) -> None:
        self._details.show([record["edit"] for record in records])

    def _choose(self, *labels: str) -> None:
        for _, action in [choice for choice in self.decisions.choices(self._selected()) if choice[0] in labels][:1]:
            action()

    def _menu(self, records: list[Record]) -> list[w.MenuItem]:
        return [*self.decisions.choices([record["edit"] for record in records])]

    def _apply_ticked(self) -> None:
        self.decisions.apply(self._ticked())

    def _suggestions(self) -> list[w.MenuItem]:
        address, selection = self.window.place().address, self.window.plugin.getProgramSelection()
        current = partial(self.suggest_for_function, self.program.spaces.format(address or 0))
        return [
            ("Current Function", None if address is None else current),
            (
                "Selected Functions…",
                None if selection is None or selection.isEmpty() else partial(self._suggest_in, selection),
            ),
            ("Whole Program…", partial(SuggestDialog, self, self._runner, None)),
        ]

    def _suggest_in(self, selection: Any) -> None:
        def functions(call: Call) -> list[int]:
            sql = "SELECT function FROM ranges WHERE end >= ? AND address <= ?"
            found = {
                each for span in self.program.spaces.spans(selection) for each in call.workspace.facts.column(sql, span)
            }
            if not found:
                raise InputError("The selection holds no function. Select some code in the listing.")
            return sorted(found)

        self.run(functions, partial(SuggestDialog, self, self._runner))

    def _more(self) -> list[w.MenuItem]:
        choose = partial(dialogs.choose_file, self.component)
        export = partial(choose, "Export Ticked Edits", self._export, "edits.json")
        return [
            (
                "Tick All",
                lambda: self._tick([each for each in self._table.visible() if not each["edit"]["protected"]], True),
            ),
            ("Untick All", lambda: self._tick(self._table.visible(), False)),
            None,
            ("Import Proposals…", partial(choose, "Import Proposals", self._import)),
            ("Export Ticked…", export if self._ticked() else None),
        ]

    def _export(self, file: Path) -> None:
        ids = [edit["id"] for edit in self._ticked()]

        def work(call: Call) -> str:
            transfer.export_edits(call.workspace, log.find(call.workspace, ids), file)
            return f"Wrote {counted(len(ids), 'edit')} to {file}."

        self.decisions.change(work)

    def _import(self, file: Path) -> None:
        def work(call: Call) -> str:
            proposed = transfer.import_edits(call.workspace, file, call.task)
            left = [f" Left out {len(proposed.refused):,}. The first: {cause}" for cause in proposed.refused.values()]
            return f"Imported {counted(len(proposed.rows), 'edit')}.{''.join(left[:1])}"

        self._group.setSelectedIndex(0)
        self.decisions.change(work)


def _summary(edit: EditRow) -> str:
    value = " ".join(edit["after"].split())
    if edit["op"] in ("patch", "declare", "recover_struct", "disassemble", "create_function") or not value:
        return edit["title"]
    if edit["op"] == "rename" and edit["before"]:
        return f"{value} ← {edit['before']}"  # the new name first, as a narrow column cuts off the end
    return {"retype": "", "signature": "", "comment": "// "}.get(edit["op"], f"{edit['title']}: ") + value


def _record(edit: EditRow, ticked: bool) -> Record:
    is_pending = edit["status"] == "pending"
    mark = ("☑" if ticked else "☐") if is_pending else "!"
    change = "⚠ " * (is_pending and bool(edit["warnings"])) + _summary(edit)
    return {**edit, _TICK: mark, "change": change, "ticked": ticked, "edit": edit}
