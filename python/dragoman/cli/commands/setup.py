import json
import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from dragoman.cli.output import clear_progress, emit, reporting
from dragoman.cli.program import EnvFile, Json, use_env_file
from dragoman.errors import DragomanError, InputError
from dragoman.task import Task

if TYPE_CHECKING:
    from dragoman.setup.steps import Step


def _in(panel: str, *names: str, says: str) -> Any:
    return Option(*names, help=says, rich_help_panel=panel, show_default=False)


def command(
    preset: Annotated[str, _in("Model", says="ollama, lmstudio, openai, openrouter or custom.")] = "",
    api_base: Annotated[str, _in("Model", says="The address of an OpenAI-compatible endpoint.")] = "",
    model: Annotated[str, _in("Model", says="The model's name there.")] = "",
    key_stdin: Annotated[bool, _in("Model", "--key-stdin", says="Read the key from stdin, for the keyring.")] = False,
    list_models: Annotated[bool, _in("Model", "--list-models", says="Print the endpoint's models.")] = False,
    no_test: Annotated[bool, _in("Model", "--no-test", says="Save without testing the connection.")] = False,
    download_ghidra: Annotated[bool, _in("Ghidra", "--download-ghidra", says="Fetch the official release.")] = False,
    ghidra_dir: Annotated[str, _in("Ghidra", says="Use this install.")] = "",
    java_home: Annotated[str, _in("Ghidra", says="Use this JDK.")] = "",
    extension: Annotated[bool | None, _in("Ghidra", says="Add Dragoman to Ghidra, for its pyghidraRun.")] = None,
    client: Annotated[
        list[str] | None,
        _in("Agents", says="claude-code, claude-desktop, codex, cursor, copilot, pi, omp, or all that are here."),
    ] = None,
    print_mcp: Annotated[bool, _in("Agents", "--print-mcp", says="Print the entry for any other MCP client.")] = False,
    yes: Annotated[bool, Option("--yes", "-y", "--non-interactive", help="Ask nothing.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would change.")] = False,
    as_json: Json = False,
    env_file: EnvFile = None,
) -> None:
    """Connect Ghidra, a model and your agents. With no options it asks; with some, it does only those."""
    from dragoman.setup import clients

    use_env_file(env_file)
    if print_mcp:
        print(json.dumps({"mcpServers": {clients.SERVER_NAME: clients.server_entry()}}, indent=2))
        return
    chosen_clients, key = clients.named(client or []), _key_from_stdin() if key_stdin else ""
    if list_models:
        _list_models(preset, api_base, key, as_json)
        return
    for_model, for_ghidra = any((preset, api_base, model, key)), any((download_ghidra, ghidra_dir))
    in_general = not (for_model or for_ghidra or java_home or client or extension is not None)
    if in_general and not (yes or as_json) and sys.stdin.isatty():
        from dragoman.cli.setup_wizard import ask_all

        _report(ask_all(dry_run), as_json)
        return

    def steps(task: Task) -> Iterator[Step]:
        from dragoman.setup import ghidra
        from dragoman.setup.steps import Step

        yield from ghidra.choose_folders(ghidra_dir, java_home, dry_run)
        if download_ghidra:
            yield ghidra.download_ghidra(task, dry_run)
        if (for_ghidra or in_general) if extension is None else extension:
            yield from _add_to_ghidra(ghidra_dir, task, dry_run, required=bool(extension))
        if for_model:
            yield from _connect(preset, api_base, model, key, task, not no_test, dry_run)
        elif in_general:
            yield _model_in_force()
        for one in chosen_clients:
            yield from clients.register(one, dry_run)
        if client and not chosen_clients:
            yield Step("Agents", "skipped", "None was found. Name one, or use --print-mcp.")

    with reporting() as task:
        _report(steps(task), as_json)


def _key_from_stdin() -> str:
    import getpass

    key = (getpass.getpass("API key: ") if sys.stdin.isatty() else sys.stdin.read(1 << 16)).removeprefix("\ufeff")
    if not key.strip():
        raise InputError("--key-stdin got no key. Pipe it in, as in: dragoman setup --key-stdin < key.txt")
    return key


def _list_models(preset: str, api_base: str, key: str, as_json: bool) -> None:
    from dragoman.setup import model

    with reporting() as task:
        models = model.models_at(model.address_of(preset, api_base), key, task)
    emit(models if as_json else "\n".join(models), as_json)


def _add_to_ghidra(folder: str, task: Task, dry_run: bool, *, required: bool) -> list[Step]:
    from dragoman.engine import installs, runtime
    from dragoman.setup import ghidra
    from dragoman.setup.steps import Step

    if install := installs.install_at(folder, "--ghidra-dir") if folder else ghidra.current_install():
        return ghidra.add_to(install, task, dry_run)
    return [Step("Extension", "failed" if required else "skipped", f"It needs Ghidra 12. {runtime.UPGRADE_ADVICE}")]


def _connect(preset: str, api_base: str, name: str, key: str, task: Task, test: bool, dry_run: bool) -> list[Step]:
    from dragoman.settings import load_settings, same_endpoint
    from dragoman.setup import model

    address, settings = model.address_of(preset, api_base), load_settings()
    name = name or (settings.model_name if same_endpoint(address, settings.api_base) else "")
    return model.connect(address, name or model.only_model(address, key, task), key, task, test=test, dry_run=dry_run)


def _model_in_force() -> Step:
    from dragoman.endpoints import current_endpoint
    from dragoman.setup.steps import Step

    if endpoint := current_endpoint():
        return Step("Model", "unchanged", endpoint.label)
    return Step("Model", "skipped", "None is set. Add one, as in: dragoman setup --preset ollama --model qwen3:8b")


def _report(steps: Iterable[Step], as_json: bool) -> None:
    done = []
    for step in steps:
        done.append(step)
        if not as_json:
            clear_progress()
            emit(f"{step.status:<9} {step.name}: {step.detail}", False)
    if as_json:
        emit([step._asdict() for step in done], True)
    if failed := [step.name for step in done if step.status == "failed"]:
        raise DragomanError(f"The set-up is not complete: {', '.join(failed)}.")
