from dragoman.cli.output import clear_progress, emit, reporting
from dragoman.cli.program import EnvFile, Json, use_env_file
from dragoman.errors import DragomanError


def command(as_json: Json = False, env_file: EnvFile = None) -> None:
    """Check each link from Python through Ghidra to the model, and say how to mend a broken one."""
    from dragoman.setup.doctor import examine

    use_env_file(env_file)
    checks = []
    with reporting() as task:
        for check in examine(task):
            checks.append(check)
            if not as_json:
                clear_progress()
                fix = f"\n{'':<8}Fix: {check.fix}" if check.fix else ""
                emit(f"{check.status:<8}{check.name}: {check.detail}{fix}", False)
    failed = [check.name for check in checks if check.status == "failed"]
    if as_json:
        emit({"ok": not failed, "checks": [check._asdict() for check in checks]}, True)
    if failed:
        raise DragomanError(f"These need mending: {', '.join(failed)}.")
