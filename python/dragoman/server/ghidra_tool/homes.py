"""Which Ghidra, JDK and cache a call uses. An argument may choose among known installs, and never names a new one."""

import json
import os
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from dragoman import paths
from dragoman.engine import download, installs
from dragoman.engine.installs import Install, Jdk
from dragoman.errors import DragomanError, InputError
from dragoman.files import replacing
from dragoman.server.ghidra_tool.request import ACTIONS, Request
from dragoman.server.pool import Setting, absolute
from dragoman.settings import load_settings
from dragoman.text import one_line

_ANALYSIS_SECONDS = 600
_KEYS = ("ghidraHome", "javaHome", "cacheDir")


class Chosen(NamedTuple):
    install: Install | None  # None for the embedded engine, or until one has been downloaded
    cache: Path
    setting: Setting

    @property
    def home(self) -> str | None:
        return str(self.install.path) if self.install else None


class Homes:
    def __init__(self) -> None:
        self._file = paths.home() / "ghidra-profile.json"
        self._chosen: dict[tuple[str, ...], Chosen] = {}

    @cached_property
    def _settings(self) -> Any:
        return load_settings()

    def _config(self) -> dict[str, str]:
        try:
            saved = json.loads(self._file.read_text("utf-8-sig")) if self._file.exists() else {}
        except ValueError:
            saved = None
        if not isinstance(saved, dict) or not all(isinstance(value, str) for value in saved.values()):
            raise InputError(f"{self._file} is not a JSON object of paths. Correct it or delete it.")
        return saved

    def _installs(self) -> list[Install]:
        """In the order of preference."""
        from_pi = os.environ.get("PI_GHIDRA_HOME")
        named = [from_pi and installs.read_install(Path(from_pi)), installs.named_install(self._settings.ghidra_dir)]
        found = [install for install in [*named, *installs.discover_installs()] if install]
        usable = [install for install in found if installs.version_numbers(install.version) >= installs.OLDEST_GHIDRA]
        by_folder: dict[Path, Install] = {}
        for install in usable:
            by_folder.setdefault(install.path.resolve(), install)
        return list(by_folder.values())

    def _jdks(self) -> list[Jdk]:
        return installs.known_jdks(self._settings.java_home)

    def choose(self, given: Request) -> Chosen:
        key = given.ghidra_home, given.java_home, given.cache_dir, given.cwd
        if key not in self._chosen:
            self._chosen[key] = self._choose(given)
        return self._chosen[key]

    def _choose(self, given: Request) -> Chosen:
        config, known = self._config(), self._installs()
        in_environment = any(os.environ.get(name) for name in ("PI_GHIDRA_HOME", "GHIDRA_INSTALL_DIR", "GHIDRA_HOME"))
        if given.ghidra_home:
            install = _among(known, absolute(given.ghidra_home, given.cwd), "ghidraHome", "GHIDRA_INSTALL_DIR")
        else:
            saved = [found for found in known if not in_environment and str(found.path) == config.get("ghidraHome")]
            install = next(iter(saved + known), None)
        environment = {"GHIDRA_INSTALL_DIR": str(install.path)} if install else {}
        if given.java_home:
            jdk = _among(self._jdks(), absolute(given.java_home, given.cwd), "javaHome", "JAVA_HOME")
            if install and jdk.version < install.oldest_java and not installs.embedded_is_forced():
                raise InputError(
                    f"Ghidra {install.version} needs a JDK {install.oldest_java}, and that is {jdk.version}."
                )
            environment["JAVA_HOME"] = str(jdk.home)
        elif "javaHome" in config and not os.environ.get("JAVA_HOME"):
            environment["JAVA_HOME"] = config["javaHome"]
        usual = paths.home() / "projects"
        named = given.cache_dir or os.environ.get("PI_GHIDRA_CACHE") or config.get("cacheDir")
        cache = Path(absolute(named, given.cwd)) if named else usual
        opening: dict[str, Any] = {"analysis_limit": self._settings.analysis_seconds or _ANALYSIS_SECONDS}
        opening |= {"projects": str(cache)} if cache != usual else {}
        return Chosen(None if installs.embedded_is_forced() else install, cache, Setting(environment, opening))

    def discover(self, given: Request) -> tuple[str | None, dict[str, Any]]:
        known = self._installs()
        return str(known[0].path) if known else "", {
            "configPath": str(self._file),
            "config": self._config(),
            "ghidraHomes": [{"path": str(install.path), "version": install.version} for install in known],
            "javaHomes": [{"path": str(jdk.home), "version": jdk.version} for jdk in self._jdks()],
        }

    def setup(self, given: Request) -> tuple[str | None, dict[str, Any]]:
        chosen = self._choose(given)
        values = (
            chosen.home,
            given.java_home and chosen.setting.environment["JAVA_HOME"],
            given.cache_dir and chosen.cache,
        )
        if given.cache_dir and (problem := _cache_error(chosen.cache)):
            raise InputError(problem)
        config = self._config() | {key: str(value) for key, value in zip(_KEYS, values, strict=True) if value}
        with replacing(self._file) as staged:
            staged.write_text(json.dumps(config, indent=2), "utf-8")
        self._chosen.clear()
        version = chosen.install.version if chosen.install else installs.EMBEDDED_VERSION
        return chosen.home, {"configured": True, "configPath": str(self._file), "config": config, "version": version}

    def health(self, given: Request) -> tuple[str | None, dict[str, Any]]:
        """Reports a fault instead of failing, so that it is a safe first call."""
        report: dict[str, Any] = dict.fromkeys(("version", "javaHome", "cacheDir", "cacheError", "error"))
        report |= {"configPath": str(self._file), "config": {}, "detectedHomes": [], "actions": ACTIONS}
        try:
            report |= {"config": self._config(), "detectedHomes": [str(found.path) for found in self._installs()]}
            chosen = self._choose(given)
        except DragomanError as error:
            return None, report | {"error": str(error)}
        oldest = chosen.install.oldest_java if chosen.install else download.EMBEDDED_OLDEST_JAVA
        wanted = chosen.setting.environment.get("JAVA_HOME")
        jdks = sorted((jdk for jdk in self._jdks() if jdk.version >= oldest), key=lambda jdk: str(jdk.home) != wanted)
        report |= {"cacheDir": str(chosen.cache), "cacheError": _cache_error(chosen.cache)}
        if chosen.install or installs.embedded_is_forced():
            report["version"] = chosen.install.version if chosen.install else installs.EMBEDDED_VERSION
        else:
            report["error"] = "No Ghidra 12 was found. The first action on a binary downloads an engine."
        if not jdks:
            return chosen.home, report | {
                "error": f"No JDK {oldest} or newer was found. Install one, or set JAVA_HOME."
            }
        return chosen.home, report | {"javaHome": str(jdks[0].home)}


def _among(known: list[Any], typed: str, argument: str, variable: str) -> Any:
    for found in known:
        if found[0].resolve() == Path(typed).resolve():
            return found
    raise InputError(
        f"{argument} {one_line(typed, 200)} is not an install that was discovered or that the user registered. "
        f"The user can register it with `dragoman setup` or {variable}. "
        f"Known: {', '.join(str(found[0]) for found in known) or 'none'}."
    )


def _cache_error(folder: Path) -> str | None:
    existing = next(parent for parent in (folder, *folder.parents) if os.path.lexists(parent))
    usable = existing.is_dir() and os.access(existing, os.W_OK)
    return None if usable else f"{existing} is not a folder that can be written. Choose another cacheDir."
