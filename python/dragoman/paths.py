"""Where Dragoman keeps its files."""

import os
from pathlib import Path

import platformdirs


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


def private_folder(path: Path) -> Path:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path
