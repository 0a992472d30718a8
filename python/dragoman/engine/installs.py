"""Finds Ghidra installs and JDKs on this machine, without starting either."""

import glob
import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from dragoman import paths
from dragoman.errors import InputError

OLDEST_GHIDRA = (12, 0)
EMBEDDED_VERSION = "10.3"

_GHIDRA_PLACES = (
    "~/ghidra*", "~/*/ghidra*", "/opt/ghidra*", "/usr/share/ghidra*", "/usr/local/ghidra*", "/usr/lib/ghidra*",
    "/snap/ghidra/current/ghidra*", "/var/lib/flatpak/app/org.ghidra_sre.Ghidra/current/active/files/lib/ghidra",
    "/Applications/ghidra*", "/opt/homebrew/opt/ghidra/libexec", "/usr/local/opt/ghidra/libexec",
    "/opt/homebrew/Caskroom/ghidra/*/ghidra*", "/usr/local/Caskroom/ghidra/*/ghidra*",
    "C:/ghidra*", "C:/Tools/ghidra*", "$ProgramFiles/ghidra*", "$ProgramData/chocolatey/lib/ghidra/tools/ghidra*",
    "~/scoop/apps/ghidra/current",
)  # fmt: skip
_LAST_RUN_FILES = (
    "$XDG_CONFIG_HOME/ghidra/lastrun", "~/.config/ghidra/lastrun", "~/Library/ghidra/lastrun",
    "$APPDATA/ghidra/lastrun",
)  # fmt: skip
_JDK_PLACES = (
    "/usr/lib/jvm/*", "/usr/lib64/jvm/*", "/usr/java/*", "/opt/*jdk*", "~/.sdkman/candidates/java/*", "~/.jdks/*",
    "/Library/Java/JavaVirtualMachines/*/Contents/Home", "~/Library/Java/JavaVirtualMachines/*/Contents/Home",
    "/opt/homebrew/opt/openjdk*/libexec/openjdk.jdk/Contents/Home",
    "/usr/local/opt/openjdk*/libexec/openjdk.jdk/Contents/Home",
    "$ProgramFiles/*/*jdk*", "$ProgramFiles/Zulu/*", "~/scoop/apps/*jdk*/current",
)  # fmt: skip


class Install(NamedTuple):
    """A Ghidra folder, or the embedded engine's jar."""

    path: Path
    version: str
    oldest_java: int

    @property
    def embedded(self) -> bool:
        return self.path.suffix == ".jar"


class Jdk(NamedTuple):
    home: Path
    version: int


def version_numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))


def embedded_is_forced() -> bool:
    choice = os.environ.get("DRAGOMAN_ENGINE", "").strip().lower()
    if choice not in ("", "auto", "embedded"):
        raise InputError(f"DRAGOMAN_ENGINE is {choice!r}. Set it to embedded, or unset it to use an installed Ghidra.")
    return choice == "embedded"


def read_install(folder: Path) -> Install | None:
    values = _properties(folder / "Ghidra" / "application.properties")
    if "application.version" not in values or not os.path.isdir(folder / "support"):  # noqa: PTH112 - never raises
        return None
    return Install(folder, values["application.version"], int(values.get("application.java.min", 21)))


def named_install(saved: str | Path | None) -> Install | None:
    """The install that the user named, in the environment or the settings. A wrong name is an error."""
    named = {name: os.environ.get(name) for name in ("GHIDRA_INSTALL_DIR", "GHIDRA_HOME")} | {"ghidra_dir": saved}
    for name, value in named.items():
        if not value:
            continue
        folder = _typed_path(value)
        install = read_install(folder) or next(filter(None, map(read_install, sorted(folder.glob("ghidra*")))), None)
        if not install:
            raise InputError(f"{name} is {folder}, which is not a Ghidra install. Name the folder with ghidraRun.")
        if version_numbers(install.version) < OLDEST_GHIDRA:
            raise InputError(f"{name} names Ghidra {install.version}. Dragoman needs 12.0 or newer: name one of those.")
        return install
    return None


def discover_installs() -> list[Install]:
    """Usable installs, newest first."""
    folders = [*_expand(_GHIDRA_PLACES), *paths.downloads().glob("ghidra_*")]
    folders += [Path(file.read_text("utf-8").strip()) for file in _expand(_LAST_RUN_FILES)]
    folders += [Path(found).resolve().parent for found in [shutil.which("ghidraRun")] if found]
    installs = dict.fromkeys(filter(None, (read_install(folder.resolve()) for folder in folders)))
    usable = [install for install in installs if version_numbers(install.version) >= OLDEST_GHIDRA]
    return sorted(usable, key=lambda install: version_numbers(install.version), reverse=True)


def find_jdk(oldest: int, saved: str | Path | None) -> Jdk | None:
    """A named JDK if it fits, or else the oldest that does, since Ghidra is tested on the version it asks for."""
    named = [_typed_path(value) for value in (os.environ.get("JAVA_HOME"), saved) if value]
    on_path = [Path(found).resolve().parent.parent for found in [shutil.which("javac")] if found]
    others = sorted(filter(None, map(_read_jdk, on_path + _expand(_JDK_PLACES))), key=lambda jdk: jdk.version)
    return next((jdk for jdk in [*map(_read_jdk, named), *others] if jdk and jdk.version >= oldest), None)


def _read_jdk(home: Path) -> Jdk | None:
    numbers = version_numbers(_properties(home / "release").get("JAVA_VERSION", ""))
    return Jdk(home, numbers[0]) if numbers and shutil.which("javac", path=home / "bin") else None


def _typed_path(value: str | Path) -> Path:
    return Path(str(value).strip().strip('"')).expanduser().absolute()


def _properties(file: Path) -> dict[str, str]:
    try:
        return dict(re.findall(r"^([\w.]+)=(.*?)\s*$", file.read_text("latin-1"), re.M))
    except OSError:
        return {}


def _expand(patterns: Iterable[str]) -> list[Path]:
    # A pattern for another system is relative here, and must not match in the working directory.
    expanded = [Path(os.path.expandvars(pattern)).expanduser() for pattern in patterns]
    return [Path(found) for path in expanded if path.is_absolute() for found in sorted(glob.glob(str(path)))]  # noqa: PTH207
