"""Finds Ghidra installs and JDKs on this machine, without starting either."""

import glob
import os
import platform
import re
import shutil
import sys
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
    "~/.asdf/installs/java/*", "~/.local/share/mise/installs/java/*", "$CONDA_PREFIX/lib/jvm",
    "$ProgramFiles/*/*jdk*", "$ProgramFiles/Zulu/*", "$LOCALAPPDATA/Programs/*/*jdk*", "~/scoop/apps/*jdk*/current",
)  # fmt: skip
_MODULE_GROUPS = ("Framework", "Configurations", "Features", "Debug", "Processors", "../GPL", "Extensions")
_PROCESSORS = {"amd64": "x86_64", "x86_64": "x86_64", "aarch64": "arm_64", "arm64": "arm_64"}
_SYSTEMS = {"darwin": "mac", "win32": "win"}


class Install(NamedTuple):
    """A Ghidra folder, or the embedded engine's jar."""

    path: Path
    version: str
    oldest_java: int

    @property
    def embedded(self) -> bool:
        return self.path.suffix == ".jar"

    @property
    def full_name(self) -> str:
        """As Ghidra names its settings folder."""
        return f"ghidra_{self.version}_{self.value('application.release.name')}"

    def value(self, key: str) -> str:
        return _properties(self.path / "Ghidra" / "application.properties").get(key, "")

    def jars(self) -> list[Path]:
        """In the order of Ghidra's own launcher, which puts last the jars that repeat other libraries."""
        if self.embedded:
            return [self.path]
        groups = [(self.path / "Ghidra" / group).resolve() for group in _MODULE_GROUPS]
        groups += sorted({group.resolve() for group in (self.path / "Ghidra").iterdir()} - set(groups))
        manifests = [manifest for group in groups for manifest in sorted(group.glob("*/Module.manifest"))]
        fat = {Path(line).name for manifest in manifests for line in _lines(manifest) if line.startswith("FAT JAR:")}
        return sorted(module_jars(manifests), key=lambda jar: jar.name in fat)

    def launch_values(self, *keys: str) -> list[str]:
        """What support/launch.properties sets, in order. A key may come many times."""
        pairs = _pairs(self.path / "support" / "launch.properties")
        return [value for key, value in pairs if key in keys and value]

    def vm_arguments(self) -> list[str]:
        system = {"darwin": "MACOS", "win32": "WINDOWS"}.get(sys.platform, "LINUX")
        return [re.sub(r'="(.*)"$', r"=\1", value) for value in self.launch_values("VMARGS", f"VMARGS_{system}")]

    def settings_folder(self, *, as_pyghidra_run: bool = False) -> Path:
        """Where Ghidra keeps the user's tools and extensions. pyghidraRun works it out a little differently."""
        option = "-Dapplication.settingsdir="
        named = [argument.removeprefix(option) for argument in self.vm_arguments() if argument.startswith(option)]
        home = Path.home() if as_pyghidra_run else _account_home()
        chosen = next(filter(None, [*named, os.environ.get("XDG_CONFIG_HOME")]), None)
        if not chosen:
            usual = {"darwin": home / "Library", "win32": Path(os.environ.get("APPDATA", home))}
            return usual.get(sys.platform, home / ".config") / "ghidra" / self.full_name
        shared = not (as_pyghidra_run or Path(chosen).is_relative_to(home))
        return Path(chosen, f"{_account_name()}-ghidra" if shared else "ghidra", self.full_name)

    def has_decompiler(self) -> bool:
        """Whether the native decompiler was built for this machine."""
        system, processor = _SYSTEMS.get(sys.platform, sys.platform.rstrip("0123456789")), _processor()
        emulated = system in ("mac", "win")  # both run x86 programs on ARM
        if self.embedded:
            return system in ("linux", "mac", "win") and (emulated or processor == "x86_64")
        module = self.path / "Ghidra" / "Features" / "Decompiler"
        kinds = [f"{system}_{processor}", *([f"{system}_x86_64"] if emulated else [])]
        return any(any(module.glob(f"{place}/{kind}/decompile*")) for place in ("os", "build/os") for kind in kinds)


class Jdk(NamedTuple):
    home: Path
    version: int

    @property
    def draws_windows(self) -> bool:
        """Linux distributions also package a JDK without Swing's native part."""
        return sys.platform != "linux" or (self.home / "lib" / "libawt_xawt.so").exists()


def module_jars(manifests: Iterable[Path]) -> list[Path]:
    return [jar for manifest in manifests for jar in sorted(manifest.parent.glob("lib/*.jar"))]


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
    return Install(folder, values["application.version"], int(values.get("application.java.min") or 21))


def install_at(typed: str | Path, name: str) -> Install:
    """The install that a user means by its folder, a path inside it, or the folder that they unzipped it in."""
    folder = _typed_path(typed).resolve()
    inside = _newest_first(map(read_install, _expand([f"{folder}/ghidra*"])))
    install = next(filter(None, [read_install(folder), *inside, *map(read_install, folder.parents[:2])]), None)
    if not (install and folder.exists()):
        raise InputError(f"{name} is {folder}, which is not a Ghidra install. Name the folder with ghidraRun.")
    if version_numbers(install.version) < OLDEST_GHIDRA:
        raise InputError(f"{name} names Ghidra {install.version}. Dragoman needs 12.0 or newer: name one of those.")
    return install


def named_install(saved: str | Path | None) -> Install | None:
    """The install that the user named, in the environment or the settings. A wrong name is an error."""
    named = {name: os.environ.get(name) for name in ("GHIDRA_INSTALL_DIR", "GHIDRA_HOME")} | {"ghidra_dir": saved}
    return next((install_at(value, name) for name, value in named.items() if value and str(value).strip()), None)


def discover_installs() -> list[Install]:
    """Usable installs, newest first."""
    folders = [Path(line) for file in _expand(_LAST_RUN_FILES) for line in _lines(file)[:1] if line]
    folders += [*_expand(_GHIDRA_PLACES), *paths.downloads().glob("ghidra_*"), *_folders_with("ghidraRun")]
    installs = _newest_first(read_install(Path(os.path.realpath(folder))) for folder in folders)
    return [install for install in installs if version_numbers(install.version) >= OLDEST_GHIDRA]


def find_jdk(oldest: int, saved: str | Path | None, install: Install | None = None, window: bool = False) -> Jdk | None:
    """A named JDK if it fits, or else the newest that does."""
    fitting = (jdk for jdk in known_jdks(saved, install) if jdk.version >= oldest)
    return next((jdk for jdk in fitting if jdk.draws_windows or not window), None)


def known_jdks(saved: str | Path | None, install: Install | None = None) -> list[Jdk]:
    """Those that the user named, then the others, newest first."""
    named = [os.environ.get("JAVA_HOME"), saved]
    if install and not install.embedded:  # what the user told Ghidra's own launcher
        named += [*install.launch_values("JAVA_HOME_OVERRIDE"), *_lines(install.settings_folder() / "java_home.save")]
    homes = [folder.parent for folder in _folders_with("javac")] + _expand(_JDK_PLACES)
    others = sorted(filter(None, map(_read_jdk, homes)), key=lambda jdk: -jdk.version)
    return list(dict.fromkeys(filter(None, [*(jdk_at(value) for value in named if value), *others])))


def jdk_at(typed: str | Path) -> Jdk | None:
    """People also name the bin folder, the java program or the macOS bundle."""
    folder = _typed_path(typed)
    return next(filter(None, map(_read_jdk, (folder, folder / "Contents" / "Home", *folder.parents[:2]))), None)


def _read_jdk(home: Path) -> Jdk | None:
    values = _properties(home / "release")
    numbers = version_numbers(values.get("JAVA_VERSION", ""))
    # The JVM is loaded into this process, so it must be built for the same processor as Python.
    loadable = _PROCESSORS.get(values.get("OS_ARCH", "").strip('"'), _processor()) == _processor()
    return Jdk(home, numbers[0]) if numbers and loadable and any(home.glob("bin/javac*")) else None


def _processor() -> str:
    machine = "amd64" if "AMD64" in sys.version else platform.machine().lower()  # Windows reports the host's
    return _PROCESSORS.get(machine, machine)


def _account_home() -> Path:
    """Java takes it from the account, not from HOME."""
    named = Path(os.path.expanduser(f"~{_account_name()}"))  # noqa: PTH111 - Path's raises for an unknown user
    return named if named.is_absolute() else Path.home()


def _account_name() -> str:
    if sys.platform == "win32":
        return os.environ.get("USERNAME", "").replace(" ", "")
    import pwd

    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # a container's anonymous user
        return "?"


def _newest_first(installs: Iterable[Install | None]) -> list[Install]:
    return sorted(dict.fromkeys(filter(None, installs)), key=lambda found: version_numbers(found.version), reverse=True)


def _folders_with(program: str) -> list[Path]:
    # Windows also looks in the working directory, which may be a folder of samples.
    return [Path(found).resolve().parent for found in [shutil.which(program)] if found and Path(found).is_absolute()]


def _typed_path(value: str | Path) -> Path:
    return Path(os.path.expanduser(str(value).strip().strip("\"'"))).absolute()  # noqa: PTH111


def _lines(file: Path) -> list[str]:
    try:
        return [line.strip() for line in file.read_text("utf-8-sig", "replace").splitlines()]
    except OSError:
        return []


def _pairs(file: Path) -> list[tuple[str, str]]:
    return [(found[1], found[2]) for line in _lines(file) if (found := re.fullmatch(r"([\w.]+) *= *(.*)", line))]


def _properties(file: Path) -> dict[str, str]:
    return dict(_pairs(file))


def _expand(patterns: Iterable[str]) -> list[Path]:
    # A pattern for another system is relative here, and must not match in the working directory.
    expanded = [Path(os.path.expandvars(pattern)).expanduser() for pattern in patterns]
    escaped = [glob.escape(str(path)).replace("[*]", "*") for path in expanded if path.is_absolute()]
    return [Path(found) for pattern in escaped for found in sorted(glob.glob(pattern))]  # noqa: PTH207
