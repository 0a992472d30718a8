"""What Dragoman writes into a program's options, where it is saved, undone and redone with the program."""

import hashlib
import json
from typing import Any

_EDITS = "Dragoman Edits"
_BASELINES = "Dragoman Baselines"
_NOTES = "Dragoman Notes"


def _read(program: Any, group: str) -> dict[str, str]:
    if group not in program.getOptionsNames():
        return {}
    options = program.getOptions(group)
    values = {name: options.getString(name, None) for name in options.getOptionNames()}
    return {name: value for name, value in values.items() if value}


def _write(program: Any, group: str, name: str, value: str) -> None:
    if value:
        program.getOptions(group).setString(name, value)
    else:
        program.getOptions(group).removeOption(name)


def edit_marks(program: Any) -> dict[str, str]:
    """For each edit's uid: "applied" or "reverted", and when."""
    return _read(program, _EDITS)


def mark_edit(program: Any, uid: str, mark: str) -> None:
    _write(program, _EDITS, uid, mark)


def notes(program: Any) -> dict[str, str]:
    """Warnings about the import or the analysis, by topic."""
    return _read(program, _NOTES)


def set_note(program: Any, topic: str, text: str) -> None:
    _write(program, _NOTES, topic, text)


def _baseline_name(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:20]  # option names cannot hold every character


def baseline(program: Any, key: str) -> Any:
    options, name = program.getOptions(_BASELINES), _baseline_name(key)
    return json.loads(options.getString(name, None) or "null") if options.contains(name) else None


def set_baseline(program: Any, key: str, value: Any) -> None:
    _write(program, _BASELINES, _baseline_name(key), "" if value is None else json.dumps(value))
