"""Suggestions in the window: the dialog with the estimate, and the strip that pauses a run."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from dragoman.agent.suggest import wording
from dragoman.agent.suggest.job import Job, Options
from dragoman.endpoints import Endpoint, current_endpoint
from dragoman.errors import DragomanError, InputError
from dragoman.facts.targets import resolve_function
from dragoman.text import counted
from dragoman.tools.call import Call
from dragoman.ui import consent, dialogs
from dragoman.ui import widgets as w

if TYPE_CHECKING:
    from dragoman.ui.views.changes import ChangesView

_NO_MODEL = " No model is set; the chat's Settings connects one."


class Runner:
    """One run at a time for a program. Its progress and Stop are in the view's status line."""

    def __init__(self, view: ChangesView) -> None:
        self._view = view
        self._job: Job | None = None
        self._label = w.label()
        self._pause = w.button("Pause", self._toggle_pause)
        self.component = w.card(w.row(self._label, self._pause, stretch=self._label), fill="surface", outline=None)
        self.component.setVisible(False)

    def check_idle(self) -> None:
        if self._job:
            raise InputError("Suggestions are being made already. Wait for them, or press Stop.")

    def for_function(self, address: str) -> None:
        def prepare(call: Call) -> tuple[Job, Endpoint | None]:
            self.check_idle()
            function = resolve_function(call.workspace.facts, address)
            if function.library or function.thunk is not None:
                raise InputError(f"{function.name} only stands for another function. Choose one with code.")
            return Job(call.workspace, Options([function.address]), call.task), current_endpoint()

        self._view.run(prepare, lambda found: self.start(*found, _NO_MODEL * (found[1] is None)))

    def start(self, job: Job, endpoint: Endpoint | None, note: str = "") -> None:
        def allowed(host: str) -> None:
            if endpoint and host != endpoint.host:
                raise InputError("The model was changed meanwhile. Suggest again.")
            self._run(job, endpoint, note)

        if endpoint and job.functions:
            consent.with_consent(self._view, allowed)
        else:
            self._run(job, None, note)

    def _run(self, job: Job, endpoint: Endpoint | None, note: str) -> None:
        self.check_idle()
        self._job = job
        self._label.setText(f"Suggesting for {counted(len(job.functions), 'function')}")
        self._pause.setText("Pause")
        self.component.setVisible(endpoint is not None and len(job.functions) > 1)

        def work(call: Call) -> list[int]:
            job.run(endpoint, call.task)
            return [edit.id for edit in job.proposed()]

        def ended() -> None:
            self._job = None
            self.component.setVisible(False)

        def done(ids: list[int]) -> None:
            ended()
            self._view.reveal(ids)
            self._view.status.show(wording.after(job.result, len(ids)) + note, "bad" if job.result.failed else "muted")

        def failed(error: DragomanError) -> None:
            ended()
            self._view.show_error(error)

        self._view.run(work, done, key="suggest", failed=failed)

    def _toggle_pause(self) -> None:
        if job := self._job:
            (job.pacer.resume if job.pacer.paused else job.pacer.pause)()
            self._pause.setText("Resume" if job.pacer.paused else "Pause")


class SuggestDialog:
    """Nothing is sent or proposed until Start."""

    def __init__(self, view: ChangesView, runner: Runner, functions: list[int] | None) -> None:
        runner.check_idle()
        self._view, self._runner, self._options = view, runner, Options(functions)
        self._ready: tuple[Job, Endpoint | None] | None = None
        self._use_model = w.checkbox("Ask the model about the rest", True, self._estimate)
        self._details = w.checkbox("Also variables, types and a comment", True, self._estimate)
        self._files = w.paragraph("", "small", "muted")
        self._forecast = w.named(w.paragraph(), "Estimate")
        scope = "the whole program" if functions is None else counted(len(functions), "selected function")
        content = w.column(
            w.paragraph(
                f"Names for {scope}, as one batch to review. Named and library functions are left alone.", "small"
            ),
            w.row(w.button("Add Header, Archive or PDB…", self._choose_file)),
            self._files,
            self._use_model,
            self._details,
            w.card(self._forecast, fill="surface", outline=None),
        )
        self._dialog = dialogs.Dialog(view.component, "Suggest Names", content, [("Start", self._start)])
        self._estimate()

    def _choose_file(self) -> None:
        def add(file: Path) -> None:
            self._options = replace(self._options, files=[*self._options.files, file])
            self._estimate()

        dialogs.choose_file(self._files, "C Header, Type Archive, PDB or Function ID Database", add)

    def _estimate(self) -> None:
        self._ready, uses_model = None, self._use_model.isSelected()
        options = replace(self._options, details=bool(self._details.isSelected()))
        self._details.setEnabled(uses_model)
        self._files.setText(", ".join(file.name for file in options.files))
        self._files.setVisible(bool(options.files))
        self._forecast.setText("Working out what it would cost…")
        self._dialog.fit()

        def prepare(call: Call) -> tuple[Job, Endpoint | None, str]:
            job, endpoint = Job(call.workspace, options, call.task), current_endpoint() if uses_model else None
            forecast = wording.before(job.estimate(), endpoint.label if endpoint else "")
            return job, endpoint, forecast + _NO_MODEL * bool(uses_model and not endpoint)

        def show(found: tuple[Job, Endpoint | None, str]) -> None:
            self._ready = found[:2]
            self._forecast.setText(found[2])
            self._dialog.fit()

        def failed(error: DragomanError) -> None:
            self._dialog.show_problem(str(error))
            if options.files:  # go on without the one that was just added
                self._options = replace(options, files=options.files[:-1])
                self._estimate()

        self._view.run(prepare, show, key="estimate", failed=failed)

    def _start(self) -> bool:
        if self._ready:
            self._runner.start(*self._ready)
        return self._ready is not None
