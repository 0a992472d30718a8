"""The local-only mark. It belongs to a build, so that importing the same bytes again does not lift it."""

from pathlib import Path

from dragoman import paths


def _mark(build: str) -> Path:
    return paths.private_folder(paths.home() / "local-only") / "".join(filter(str.isalnum, build.lower()))[:128]


def is_local_only(build: str) -> bool:
    return _mark(build).is_file()


def set_local_only(build: str, local_only: bool) -> None:
    if local_only:
        _mark(build).touch()
    else:
        _mark(build).unlink(missing_ok=True)
