"""The questions of `dragoman setup`, for a terminal."""

from collections.abc import Callable, Iterator

import typer

from dragoman import endpoints
from dragoman.cli.output import clear_progress, reporting, tell
from dragoman.endpoints import PRESETS
from dragoman.engine import installs, runtime
from dragoman.errors import Cancelled, DragomanError
from dragoman.settings import load_settings
from dragoman.setup import clients, ghidra, model
from dragoman.setup.steps import Step
from dragoman.task import Task

_MOST_MODELS_SHOWN = 30


def ask_all(dry_run: bool) -> Iterator[Step]:
    """Ctrl+C at a question ends the set-up, and what was done before stays."""
    yield from _ghidra(dry_run)
    yield from _model(dry_run)
    yield from _clients(dry_run)


def _ask(question: str, default: str = "", *, hidden: bool = False) -> str:
    clear_progress()
    return typer.prompt(question, default=default, show_default=bool(default), hide_input=hidden, err=True).strip()


def _confirm(question: str, default: bool = True) -> bool:
    clear_progress()
    return typer.confirm(question, default=default, err=True)


def _choose(title: str, choices: list[str], default: int = 1) -> int:
    tell("\n".join([title, *(f"  {number}. {choice}" for number, choice in enumerate(choices, 1))]))
    while True:
        answer = _ask("Number", str(default)).lower().rstrip(".")
        fitting = [n for n, choice in enumerate(choices, 1) if answer in (str(n), choice.lower())]
        if fitting:
            return fitting[0]
        tell(f"Type a number from 1 to {len(choices)}.")


def _tried(work: Callable[[Task], list[Step]]) -> list[Step] | None:
    """A failure is shown, so that the question can be asked again."""
    try:
        with reporting() as task:
            return work(task)
    except Cancelled:
        raise
    except DragomanError as error:
        tell(str(error))
        return None


def _ghidra(dry_run: bool) -> Iterator[Step]:
    while not (install := ghidra.current_install()) and not installs.embedded_is_forced():
        ways = ["Download Ghidra 12", "Name the folder of an install", "Not now"]
        way = _choose("No Ghidra 12 was found.", ways)
        if way == 3:
            yield Step("Ghidra", "skipped", runtime.UPGRADE_ADVICE)
            return
        steps = _get_ghidra(way == 1, dry_run)
        yield from steps or ()
        if steps and dry_run:
            return
    if install and _confirm(f"Add Dragoman to Ghidra {install.version} in {install.path}, for its pyghidraRun?"):
        added = _tried(lambda task: ghidra.add_to(install, task, dry_run))
        yield from added or [Step("pyghidraRun", "failed", "Run `dragoman setup --extension` once that is mended.")]


def _get_ghidra(download: bool, dry_run: bool) -> list[Step] | None:
    if download:
        return _tried(lambda task: [ghidra.download_ghidra(task, dry_run)])
    folder = _ask("Folder with ghidraRun")
    return _tried(lambda _: ghidra.choose_folders(folder, "", dry_run))


def _model(dry_run: bool) -> Iterator[Step]:
    presets, current = list(PRESETS.values()), endpoints.current_endpoint()
    last = f"Keep {current.label}" if current else "None for now: search, queries and triage need no model"
    choices = [f"{preset.name} ({preset.base_url or 'any OpenAI-compatible address'})" for preset in presets]
    while True:
        chosen = _choose("\nWhich model server gets the code that you ask about?", [*choices, last], len(choices) + 1)
        if chosen > len(presets):
            yield Step("Model", "unchanged", current.label) if current else Step("Model", "skipped", "none")
            return
        try:
            yield from _connect(presets[chosen - 1], dry_run)
            return
        except Cancelled:
            raise
        except DragomanError as error:
            tell(str(error))


def _connect(preset: endpoints.Preset, dry_run: bool) -> list[Step]:
    address = preset.base_url if preset.needs_key else _ask("Address", preset.base_url or load_settings().api_base)
    known, key = endpoints.endpoint_for(address), ""
    if preset.needs_key or not (preset.base_url and known.is_local):
        otherwise = f"Enter keeps the one from {known.key_source}" if known.key else "Enter for none"
        key = _ask(f"API key (not shown; {otherwise})", hidden=True)
    name = _pick_model(address, key)
    with reporting() as task:
        return model.connect(address, name, key, task, test=True, dry_run=dry_run)


def _pick_model(address: str, key: str) -> str:
    try:
        with reporting() as task:
            everything = model.models_at(address, key, task)
    except Cancelled:
        raise
    except DragomanError as error:
        tell(str(error))
        everything = []
    if not everything:  # some gateways have no list
        if name := _ask("Model name (Enter to choose another server)"):
            return name
        raise DragomanError("No model was chosen.")
    shown = everything
    while len(shown) > _MOST_MODELS_SHOWN:
        typed = _ask(f"It has {len(shown)} models. Type part of a name")
        if typed in everything:
            return typed
        shown = [name for name in everything if typed.lower() in name.lower()] or everything
    return shown[_choose("Which model?", shown) - 1]


def _clients(dry_run: bool) -> Iterator[Step]:
    for client in clients.present():
        if _confirm(f"Let {client.title} use Dragoman, by changing {client.file}?", default=False):
            yield from clients.register(client, dry_run)
