"""What a step of the set-up reports, and how it changes a file that belongs to another program."""

import shutil
import time
from pathlib import Path
from typing import Literal, NamedTuple

from dragoman.files import replacing


class Step(NamedTuple):
    name: str
    status: Literal["done", "unchanged", "planned", "skipped", "failed"]
    detail: str


def write_file(name: str, file: Path, content: bytes, dry_run: bool, what: str = "") -> Step:
    """An earlier version stays beside it. A link, as dotfile managers make, and the file's mode are kept."""
    shown, file = f"{what or file}", file.resolve()
    existed = file.exists()
    if existed and file.read_bytes() == content:
        return Step(name, "unchanged", shown)
    if dry_run:
        return Step(name, "planned", shown)
    file.parent.mkdir(parents=True, exist_ok=True)
    with replacing(file) as staged:
        staged.write_bytes(content)
        if existed:
            shutil.copymode(file, staged)
            shown += f" (backup: {_back_up(file).name})"
    return Step(name, "done", shown)


def _back_up(file: Path) -> Path:
    stem = f"{file.name}.{time.strftime('%Y%m%d-%H%M%S')}"
    earlier = sum(other.name.startswith(stem) for other in file.parent.iterdir())
    return Path(shutil.copy2(file, file.with_name(f"{stem}{f'-{earlier}' if earlier else ''}.bak")))
