"""The settings dialog. A key goes to the system's keyring, never into Ghidra's options."""

from collections.abc import Callable
from functools import partial
from typing import Any

from javax.swing import JPasswordField

from dragoman import endpoints
from dragoman.endpoints import PRESETS
from dragoman.errors import DragomanError, InputError
from dragoman.settings import Settings, environment_overrides, load_settings, same_endpoint, save_settings
from dragoman.text import counted, one_line
from dragoman.tools.call import Call
from dragoman.ui import theme
from dragoman.ui import widgets as w
from dragoman.ui.dialogs import Dialog
from dragoman.ui.view import View

_NUMBERS = {
    "max_tool_turns": "Max tool turns",
    "script_timeout": "Script timeout, in seconds",
    "context_tokens": "Context size, in tokens (0 finds it out)",
    "index_cores": "Cores for indexing (0 is all but one)",
}
_MOST_MODELS_LISTED = 40


def show(view: View) -> None:
    view.run(lambda _: load_settings(), lambda settings: _SettingsDialog(view, settings), refresh=False)


class _SettingsDialog:
    def __init__(self, view: View, settings: Settings) -> None:
        self._view = view
        presets = list(PRESETS.values())
        self._preset = w.named(w.choice([preset.name for preset in presets], self._use_preset), "Preset")
        self._fields = {"api_base": w.text_field("Address"), "model_name": w.text_field("Model name")}
        self._fields |= {name: w.named(w.text_field(), text) for name, text in _NUMBERS.items()}
        known = [at for at, preset in enumerate(presets) if same_endpoint(preset.base_url, settings.api_base)]
        self._preset.setSelectedIndex(known[0] if known else len(presets) - 1 if settings.api_base else 0)
        overridden = environment_overrides()
        for name, field in self._fields.items():
            if (value := getattr(settings, name)) != "":
                field.setText(f"{value:g}" if isinstance(value, float) else str(value))
            field.setEnabled(name not in overridden)
        self._preset.setEnabled("api_base" not in overridden)
        self._key = w.named(JPasswordField(), "Key")
        self._outcome = w.named(w.paragraph("", "small", "muted"), "Outcome")
        self._list = w.button("List…", self._list_models, tooltip="Ask the endpoint which models it has")
        model = self._fields["model_name"]
        set_outside = f"Set in the environment, which wins: {', '.join(overridden.values())}."
        content = w.column(
            _labelled("Provider", self._preset),
            _labelled(
                "Address of its OpenAI-compatible API. This receives the program's code.", self._fields["api_base"]
            ),
            _labelled("Key, kept in the system's keyring. Empty keeps the saved one.", self._key),
            _labelled("Model", w.row(model, self._list, stretch=model)),
            w.row(w.button("Test Connection", self._test)),
            self._outcome,
            w.rule(),
            *(w.row(text := w.label(words), self._fields[name], stretch=text) for name, words in _NUMBERS.items()),
            w.paragraph(set_outside, "small", "warning") if overridden else None,
            gap=8,
        )
        self._dialog = Dialog(view.component, "Dragoman Settings", content, [("Save", self._save)], size=(520, 0))

    def _use_preset(self) -> None:
        if address := list(PRESETS.values())[self._preset.getSelectedIndex()].base_url:
            self._fields["api_base"].setText(address)

    def _typed(self) -> tuple[str, str, str]:
        address, model = (self._fields[name].getText().strip() for name in ("api_base", "model_name"))
        return address, model, "".join(map(str, self._key.getPassword())).strip()

    def _say(self, text: str, tone: str = "muted") -> None:
        self._outcome.setText(one_line(text, 900))
        self._outcome.setForeground(theme.color(tone))
        self._dialog.fit()

    def _attempt(self, doing: str, work: Callable[[Call], Any], done: Callable[[Any], object]) -> None:
        def failed(error: DragomanError) -> None:
            self._say(str(error), "bad")

        self._say(doing)
        self._view.run(work, done, key="settings", failed=failed, refresh=False)

    def _list_models(self) -> None:
        address, typed, key = self._typed()

        def fetch(call: Call) -> list[str]:
            from dragoman.setup.model import models_at

            return models_at(address, key, call.task)

        def offer(models: list[str]) -> None:
            matching = (
                models if len(models) <= _MOST_MODELS_LISTED else [m for m in models if typed.lower() in m.lower()]
            )
            advice = " Type part of a name to narrow the list." * (len(matching) > _MOST_MODELS_LISTED)
            self._say(f"It has {counted(len(models), 'model')}.{advice}")
            choose = self._fields["model_name"].setText
            if matching and self._list.isShowing():
                w.show_menu(self._list, [(name, partial(choose, name)) for name in matching[:_MOST_MODELS_LISTED]])

        self._attempt("Asking for its models…", fetch, offer)

    def _test(self) -> None:
        address, model, key = self._typed()

        def test(call: Call) -> str:
            from dragoman.setup.model import check

            if not model:
                raise InputError("Choose a model first. List… shows those that the endpoint has.")
            return check(endpoints.endpoint_for(address, model, key), call.task)

        self._attempt("Testing…", test, lambda verdict: self._say(verdict, "good"))

    def _save(self) -> bool:
        values = {name: field.getText().strip() or None for name, field in self._fields.items() if field.isEnabled()}
        address, _, key = self._typed()

        def save(_: Call) -> None:
            save_settings(**values)
            if key:
                endpoints.store_key(address, key)

        def saved(_: None) -> None:
            self._dialog.close()
            self._view.window.changed()

        self._attempt("Saving…", save, saved)
        return False


def _labelled(text: str, field: Any) -> Any:
    return w.column(w.paragraph(text, "small", "muted"), field, gap=1)
