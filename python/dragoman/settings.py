"""Settings: the environment, then the file that --env-file names, then settings.toml."""

import difflib
import io
import json
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError, ValidationInfo, field_validator

from dragoman import paths
from dragoman.api_url import normal_url
from dragoman.errors import DragomanError, InputError
from dragoman.files import read_text, replacing

PREFIX = "DRAGOMAN_"
_UNPREFIXED = ("api_base", "model_name", "llm_stream", "llm_timeout")
_ENV_FILE = "DRAGOMAN_ENV_FILE"  # a variable, so that child processes read the same file
_READ_ELSEWHERE = ("GHIDRA_INSTALL_DIR", "GHIDRA_HOME", "JAVA_HOME", "DRAGOMAN_ENGINE", "DRAGOMAN_HOME")
_SECRET_HEADER = re.compile("auth|key|token|secret|password|cookie", re.IGNORECASE)
_SWITCH = dict.fromkeys(("1", "yes", "on"), "true") | dict.fromkeys(("0", "no", "off"), "false")
_SECONDS = {"s": 1, "m": 60, "h": 3600}
_MAX_SECONDS = 30 * 86400


class Settings(BaseModel):
    """`Settings(...)` holds only what it is given; `load_settings()` reads the user's."""

    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True, hide_input_in_errors=True)

    api_base: str = ""
    model_name: str = ""
    llm_stream: Literal["auto", "true", "false"] = "auto"
    llm_timeout: float = Field(default=600, gt=0, le=_MAX_SECONDS)  # of silence, never of a whole reply
    llm_api: Literal["auto", "chat", "responses"] = "auto"
    tool_protocol: Literal["auto", "native", "text"] = "auto"
    context_tokens: int = Field(default=0, ge=0)
    extra_headers: dict[str, SecretStr] = {}
    reasoning_effort: str = ""
    embedding_model: str = ""
    max_tool_turns: int = Field(default=10, ge=1)
    script_timeout: float = Field(default=60, gt=0, le=_MAX_SECONDS)
    ghidra_dir: Path | None = None
    java_home: Path | None = None
    analysis_seconds: int = Field(default=0, ge=0, le=_MAX_SECONDS)
    index_cores: int = Field(default=0, ge=0)

    @field_validator("api_base")
    @classmethod
    def _address(cls, value: str) -> str:
        if value:
            normal_url(value)
        return value

    @field_validator("llm_stream", "llm_api", "tool_protocol", "reasoning_effort", mode="before")
    @classmethod
    def _choice(cls, value: object, info: ValidationInfo) -> str:
        word = str(value).strip().lower()
        return _SWITCH.get(word, word) if info.field_name == "llm_stream" else word

    @field_validator("llm_timeout", "script_timeout", "analysis_seconds", mode="before")
    @classmethod
    def _duration(cls, value: object) -> object:
        seconds = parse_seconds(str(value))
        return value if seconds is None else seconds

    @field_validator("context_tokens", mode="before")
    @classmethod
    def _token_count(cls, value: object) -> object:
        found = re.fullmatch(r"(\d{1,9}) *(k?)", str(value).lower().replace(",", ""))
        return int(found[1]) * (1024 if found[2] else 1) if found else value

    @field_validator("ghidra_dir", "java_home", mode="before")
    @classmethod
    def _folder(cls, value: object) -> object:
        if not isinstance(value, str | Path):
            return value
        text = str(value).strip().strip("\"'")
        return os.path.expanduser(text) if text else None  # noqa: PTH111 (Path's raises for an unknown user)

    @field_validator("extra_headers", mode="before")
    @classmethod
    def _header_text(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        if value.lstrip().startswith("{"):
            return json.loads(value)
        lines = (line.partition(":") for line in value.splitlines() if line.strip())
        return {name.strip(): text.strip() for name, _, text in lines}

    @field_validator("extra_headers")
    @classmethod
    def _sendable_headers(cls, headers: dict[str, SecretStr]) -> dict[str, SecretStr]:
        for name, value in headers.items():
            if not re.fullmatch(r"[A-Za-z0-9_.-]+", name) or not re.fullmatch(r"[ -~]+", value.get_secret_value()):
                raise ValueError('write each header in ASCII as "Name: value", or all as a JSON object')
        return headers


def parse_seconds(typed: str) -> float | None:
    """A time such as 90, 90s, 5 min or 1h."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?) *(s|secs?|seconds?|m|mins?|minutes?|h|hours?)?", typed.strip().lower())
    return float(found[1]) * _SECONDS[(found[2] or "s")[0]] if found else None


def settings_file() -> Path:
    return paths.home() / "settings.toml"


def load_settings() -> Settings:
    saved, origins = _saved_values()
    values = dict(saved)
    for field, (variable, value) in _environment_values().items():
        values[field], origins[field] = value, variable
    settings = _validated(values, origins)
    saved_headers = values.get("extra_headers") is saved.get("extra_headers")
    if saved_headers and not same_endpoint(settings.api_base, str(saved.get("api_base") or settings.api_base)):
        return settings.model_copy(update={"extra_headers": {}})  # like a key, they belong to their endpoint
    return settings


def environment_overrides() -> dict[str, str]:
    """Each field that the environment sets, with the name of the variable that sets it."""
    return {field: variable for field, (variable, _) in _environment_values().items()}


def use_env_file(path: str | Path) -> None:
    """Read variables from `path` too, in this process and its children. The real environment wins."""
    file = Path(path).expanduser().absolute()
    variables = _env_file_variables(file)
    os.environ[_ENV_FILE] = str(file)
    for name in variables.keys() & _READ_ELSEWHERE:
        os.environ.setdefault(name, variables[name])


def environments() -> list[dict[str, str]]:
    """The process's variables, then the env file's. Empty ones count as unset."""
    file = os.environ.get(_ENV_FILE)
    return [_tidied(os.environ), *([_env_file_variables(Path(file))] if file else [])]


def save_settings(**changes: object) -> Settings:
    """Change settings.toml and return the settings now in force. None restores a default.

    A value that only repeats the environment's is left out, so a form can hand back every field.
    """
    import tomlkit
    from filelock import FileLock

    given = {field: value for field, value in changes.items() if value is not None}
    _refuse_unknown({field: field for field in changes})
    checked = _validated(given, {field: field for field in given})
    for field, (variable, value) in _environment_values().items():
        if field in given and getattr(_validated({field: value}, {field: variable}), field) == getattr(checked, field):
            del changes[field]
    file = settings_file().resolve()
    try:
        with FileLock(f"{file}.lock"):
            document = tomlkit.parse(_saved_text()[0])
            moved = "api_base" in changes and not same_endpoint(checked.api_base, str(document.get("api_base", "")))
            if moved and "api_base" in document:
                changes.setdefault("extra_headers", None)
            for field in changes:
                for spelling in [name for name in document if _field_name(name) == field and name != field]:
                    del document[spelling]
                if getattr(checked, field) == Settings.model_fields[field].default:
                    document.pop(field, None)
                else:
                    document[field] = _savable(getattr(checked, field))
            with replacing(file) as staged:
                staged.touch(mode=0o600)
                staged.write_text(tomlkit.dumps(document), "utf-8")
    except OSError as error:
        raise DragomanError(f"Cannot write {file}: {error.strerror}. Check its folder's rights and space.") from None
    return load_settings()


def same_endpoint(one: str, other: str) -> bool:
    try:
        return normal_url(one) == normal_url(other)
    except ValueError:
        return False


def _environment_values() -> dict[str, tuple[str, str]]:
    sources = environments()
    found: dict[str, tuple[str, str]] = {}
    for prefix, fields in ((PREFIX, tuple(Settings.model_fields)), ("", _UNPREFIXED)):
        for source in sources:
            for field in fields:
                if (variable := prefix + field.upper()) in source:
                    found.setdefault(field, (variable, source[variable]))
    return found


def _env_file_variables(file: Path) -> dict[str, str]:
    from dotenv import dotenv_values

    values = dotenv_values(stream=io.StringIO(read_text(file)))
    return _tidied({name.upper(): value for name, value in values.items()})


def _tidied(variables: Mapping[str, str | None]) -> dict[str, str]:
    return {name: value.strip() for name, value in variables.items() if value and value.strip()}


def _saved_text() -> tuple[str, dict[str, Any]]:
    file = settings_file()
    text = read_text(file) if file.exists() else ""
    try:
        return text, tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hint = "Text needs quotes, and a path with backslashes needs 'single' ones."
        raise InputError(f"{file} is not valid TOML: {error}. {hint}") from None


def _saved_values() -> tuple[dict[str, Any], dict[str, str]]:
    """The file's values, and the place of each."""
    text, table = _saved_text()
    file, origins = settings_file(), {}
    for name in table:
        found = re.search(rf"""^[ \t]*["'\[]?{re.escape(name)}\b""", text, re.MULTILINE)
        line = text.count("\n", 0, found.start()) + 1 if found else 1
        origins[_field_name(name)] = f"{name} in {file}, line {line}"
        _refuse_unknown(origins)
    return {_field_name(name): value for name, value in table.items()}, origins


def _field_name(spelling: str) -> str:
    return spelling.lower().replace("-", "_")


def _refuse_unknown(origins: dict[str, str]) -> None:
    for field in origins.keys() - Settings.model_fields.keys():
        if field.endswith("key"):
            advice = "Keys are not kept in this file: run `dragoman setup`, or set API_BASE and API_KEY."
        elif close := difflib.get_close_matches(field, Settings.model_fields, n=1, cutoff=0.5):
            advice = f"Did you mean {close[0]}?"
        else:
            advice = f"The settings are {', '.join(Settings.model_fields)}."
        raise InputError(f"Unknown setting {origins[field]}. {advice}")


def _validated(values: dict[str, Any], origins: dict[str, str]) -> Settings:
    try:
        return Settings(**values)
    except ValidationError as error:
        first = error.errors()[0]
        reason = first["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        raise InputError(f"Bad value for {origins[str(first['loc'][0])]}: {reason}.") from None


def _savable(value: object) -> object:
    if isinstance(value, dict):
        for name in filter(_SECRET_HEADER.search, value):
            raise InputError(f"The header {name} looks secret, so it is not saved. Set {PREFIX}EXTRA_HEADERS instead.")
        return {name: secret.get_secret_value() for name, secret in value.items()}
    return str(value.absolute()) if isinstance(value, Path) else value
