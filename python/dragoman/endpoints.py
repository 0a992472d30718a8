"""Which model gets the program's code, and which key goes with it."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from dragoman.api_url import is_loopback, normal_url
from dragoman.errors import DragomanError, InputError
from dragoman.settings import PREFIX, Settings, environments, load_settings, same_endpoint

_KEYRING_SERVICE = "dragoman"


@dataclass(frozen=True)
class Preset:
    name: str
    base_url: str
    needs_key: bool


PRESETS = {
    "ollama": Preset("Ollama", "http://localhost:11434/v1", needs_key=False),
    "lmstudio": Preset("LM Studio", "http://localhost:1234/v1", needs_key=False),
    "openai": Preset("OpenAI", "https://api.openai.com/v1", needs_key=True),
    "openrouter": Preset("OpenRouter", "https://openrouter.ai/api/v1", needs_key=True),
    "custom": Preset("Custom", "", needs_key=False),
}


@dataclass(frozen=True)
class Endpoint:
    """Make one from what a user typed with `endpoint_for`."""

    base_url: str
    model: str
    key: str = field(default="", repr=False)
    options: Settings = field(default_factory=Settings, repr=False, hash=False)
    key_source: str = ""  # a variable's name or "the keyring", for messages

    @property
    def host(self) -> str:
        """With the port, where it is not the usual one."""
        return urlsplit(self.base_url).netloc

    @property
    def is_local(self) -> bool:
        return is_loopback(urlsplit(self.base_url).hostname or "")

    @property
    def label(self) -> str:
        return f"{self.model} at {self.host}" if self.model else self.host


def current_endpoint(settings: Settings | None = None) -> Endpoint | None:
    """None until both an address and a model are set."""
    settings = settings or load_settings()
    if not (settings.api_base and settings.model_name):
        return None
    return endpoint_for(settings.api_base, settings.model_name, settings=settings)


def endpoint_for(base_url: str, model: str = "", key: str = "", settings: Settings | None = None) -> Endpoint:
    """An endpoint that need not be saved yet. Without `key`, it gets the one that was set for this address."""
    url = _checked_url(base_url)
    settings = settings or load_settings()
    if not same_endpoint(base_url, settings.api_base):
        settings = settings.model_copy(update={"extra_headers": {}})
    key, source = (key, "the form") if key.strip() else _find_key(base_url)
    return Endpoint(url, model.strip(), _checked_key(key, source), settings, source)


def store_key(base_url: str, key: str) -> None:
    """Keep `key` in the system's keyring for this endpoint alone. An empty key removes it."""
    import keyring

    url, key = _checked_url(base_url), _checked_key(key, "the form")
    try:
        if key:
            keyring.set_password(_KEYRING_SERVICE, url, key)
        elif _stored_key(url):
            keyring.delete_password(_KEYRING_SERVICE, url)
    except Exception as error:  # each backend raises its own platform's errors
        raise DragomanError(
            f"The key was not saved, because there is no usable keyring here ({type(error).__name__}). "
            f"Use the environment instead: set {PREFIX}API_BASE={url} and {PREFIX}API_KEY to the key."
        ) from None


def key_advice(endpoint: Endpoint) -> str:
    """What to do when the endpoint refuses us."""
    if endpoint.key:
        origin = f" from {endpoint.key_source}" if endpoint.key_source else ""
        return f"Check the key{origin}, or enter another with `dragoman setup`."
    unsent = [name for source in environments() for name in (f"{PREFIX}API_KEY", "API_KEY") if name in source]
    if unsent:
        base = unsent[0].replace("KEY", "BASE")
        return (
            f"{unsent[0]} was not sent, as it was not set with this endpoint. Set {base}={endpoint.base_url} with it."
        )
    return "No key is set for it: run `dragoman setup`, or set API_BASE and API_KEY together."


def _find_key(base_url: str) -> tuple[str, str]:
    sources = environments()
    for own, other in ((PREFIX, ""), ("", PREFIX)):
        for source in sources:
            # A key belongs to the address beside it: the one spelt like it, or else the only one there.
            set_with = source.get(f"{own}API_BASE") or source.get(f"{other}API_BASE", "")
            if f"{own}API_KEY" in source and same_endpoint(set_with, base_url):
                return source[f"{own}API_KEY"], f"{own}API_KEY"
    url = normal_url(base_url)
    if key := _stored_key(url):
        return key, "the keyring"
    for source in sources:
        meant_for_openai = _is_openai(source.get("OPENAI_BASE_URL", url))
        if "OPENAI_API_KEY" in source and _is_openai(url) and meant_for_openai:
            return source["OPENAI_API_KEY"], "OPENAI_API_KEY"
    return "", ""


def _is_openai(url: str) -> bool:
    return bool(re.match(r"https://([a-z]+\.)?api\.openai\.com(/|$)", url))


def _stored_key(url: str) -> str:
    import keyring

    with suppress(Exception):  # a missing or locked keyring holds no key, and most local servers need none
        return keyring.get_password(_KEYRING_SERVICE, url) or ""
    return ""


def _checked_url(typed: str) -> str:
    try:
        return normal_url(typed)
    except ValueError as error:
        raise InputError(f"Bad endpoint: {error}.") from None


def _checked_key(typed: str, source: str) -> str:
    key = re.sub(r"(?i)^bearer\s+", "", typed.strip().strip("\"'"))
    if not re.fullmatch(r"[ -~]*", key):
        raise InputError(f"The key from {source} has a line break or a character outside ASCII. Copy it again.")
    return key
