"""Where Dragoman keeps its files."""

import os
from pathlib import Path

import platformdirs

from dragoman.errors import DragomanError


def home() -> Path:
    """Settings, projects and stored data."""
    chosen = os.environ.get("DRAGOMAN_HOME") or platformdirs.user_data_dir("dragoman", appauthor=False)
    return private_folder(Path(chosen).expanduser().absolute())


def downloads() -> Path:
    """Engines and compiled shims, shared by every home."""
    # Ghidra's class search skips any path that contains "caches", as the macOS cache folder does.
    folder = platformdirs.user_cache_path("dragoman", appauthor=False)
    if "caches" in str(folder).lower():
        folder = platformdirs.user_data_path("dragoman-downloads", appauthor=False)
    return private_folder(folder)


def shipped() -> Path:
    """The folder with docs, ghidra_ext and ghidra_scripts: inside a wheel's package, or the root of a checkout."""
    package = Path(__file__).parent
    return package / "extension" if (package / "extension").is_dir() else package.parent.parent


def links() -> Path:
    """A folder of this user's with a plain path, for links to projects whose own paths Ghidra refuses."""
    import getpass
    import tempfile

    user = "".join(letter for letter in getpass.getuser() if letter.isascii() and letter.isalnum())
    folder = private_folder(Path(tempfile.gettempdir(), f"dragoman-links-{user}"))
    if hasattr(os, "getuid") and folder.lstat().st_uid != os.getuid():
        raise DragomanError(f"{folder} belongs to another user. Remove it, or set TMPDIR to a folder of your own.")
    return folder


def private_folder(path: Path) -> Path:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path
