"""A model endpoint's address, from the ways in which people type it."""

import ipaddress
import re
from urllib.parse import parse_qsl, urlsplit, urlunsplit

_ROUTE = re.compile(r"/(chat/completions|completions|responses|models|embeddings)$", re.IGNORECASE)
_OLLAMA_ROUTE = re.compile(r"/api/(chat|generate|tags)$", re.IGNORECASE)
_HOST = re.compile(r"[\w.-]+|[0-9a-f:.]+")
_EXAMPLE = "write it like http://localhost:11434/v1"


def normal_url(typed: str) -> str:
    """The base URL that routes are added to. A ValueError never repeats the text, which may hold a key."""
    text = typed.strip().strip("\"'<>")
    has_scheme = "://" in text
    try:
        parts = urlsplit(text if has_scheme else f"//{text}")
        host, port = parts.hostname or "", parts.port
    except ValueError:
        raise ValueError(f"the host or port is malformed; {_EXAMPLE}") from None
    if not _HOST.fullmatch(host) or re.search(r"\s", text) or (has_scheme and parts.scheme not in ("http", "https")):
        raise ValueError(f"this is not an http or https address; {_EXAMPLE}")
    if parts.username is not None or any(name != "api-version" for name, _ in parse_qsl(parts.query)):
        raise ValueError("the address may hold no password and no query but api-version; set the key separately")
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)  # servers print the address that they listen on
    scheme = parts.scheme or ("http" if _is_nearby(host) and port != 443 else "https")
    location = f"[{host}]" if ":" in host else host
    if port not in (None, {"http": 80, "https": 443}[scheme]):
        location += f":{port}"
    path = _OLLAMA_ROUTE.sub("", re.sub("/+", "/", parts.path).rstrip("/"))
    path = path or ("/api/v1" if host == "openrouter.ai" else "/v1")
    return urlunsplit((scheme, location, _ROUTE.sub("", path), parts.query, ""))


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _is_nearby(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_private
    except ValueError:
        return "." not in host or host.endswith((".local", ".lan", ".internal"))
