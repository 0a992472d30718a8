"""Takes secrets and raw payloads out of what a capture recorded. Doing it twice changes nothing more."""

import hashlib
import json
import re
import unicodedata
from functools import lru_cache
from typing import Any

REMOVED = "[removed]"
_PSEUDONYM = "sha256:"

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# Found anywhere in a name once its separators and capitals are gone, as in accessToken, X-API-KEY and userpassword.
_SECRET_PARTS = re.compile(
    "passw(or)?d|passphrase|passcode|secret|token|cookie|credential|authori[sz]ation|bearer|ticket|mnemonicphrase"
    "|(api|access|private|priv|session|signing|encryption|master|license|licence|shared|auth|client|aes|hmac)key"
)
_SECRET_WORDS = {"auth", "authentication", "oauth", "jwt", "pass", "pwd", "pw", "creds", "otp", "pin", "psk", "cvv"}
_PAYLOAD_WORDS = {
    "body", "buffer", "buf", "bytes", "data", "frame", "packet", "payload", "raw", "wire", "blob", "hexdump",
    "plaintext", "ciphertext", "content",
}  # fmt: skip
_ENCODINGS = {"hex", "b", "base", "text", "str", "string", "utf", "ascii", "dump", "preview", "in", "out"}

_ASSIGNMENT = re.compile(r"""(?<![^\W_])([A-Za-z][\w-]{1,63})(\\?["']?[ \t]{0,4}[:=](?!:|//)[ \t]{0,4})""")
_VALUE = re.compile(r"""\[removed\]|\\?"[^"]*"?|'[^']*'?|(?i:(?:bearer|basic|digest) +)?[^\s&,;"']+""")
_REST_OF_LINE = re.compile(r"[^\r\n]+")
_CREDENTIALS = re.compile(
    r"(?<=\b[Bb]earer )[\w.~+/=-]{8,}|\beyJ[\w-]{8,2000}\.[\w-]{8,}\.[\w-]*|(?<=://)[^\s/:@]{0,200}:[^\s/@]{1,200}(?=@)"
    r"|-----BEGIN [A-Z ]{0,40}PRIVATE KEY-----[^-]*|\b(?:sk-|ghp_|gho_|github_pat_|xox[bpa]-|AKIA)[\w-]{16,}"
)
_MAY_HOLD_SECRET = re.compile(r"[:=-]|earer |eyJ|gh[po]_|github_|AKIA")


@lru_cache(maxsize=4096)
def is_secret(name: str) -> bool:
    name = unicodedata.normalize("NFKC", name)
    joined = re.sub("[^a-z]", "", name.lower().replace("0", "o"))
    words = [word.lower() for word in _WORDS.findall(name)]
    return bool(_SECRET_PARTS.search(joined)) or not _SECRET_WORDS.isdisjoint(words)


@lru_cache(maxsize=4096)
def _is_session(name: str) -> bool:
    return bool(re.search(r"sess(ion)?[\W_]?id$", name, re.I))


@lru_cache(maxsize=4096)
def _is_payload_name(name: str) -> bool:
    words = [word.lower() for word in _WORDS.findall(name)]
    while len(words) > 1 and words[-1] in _ENCODINGS:
        words.pop()
    return bool(words) and (words[-1] in _PAYLOAD_WORDS or words[-1].removesuffix("s") in {*_PAYLOAD_WORDS, "hex"})


def is_payload(name: str, value: Any) -> bool:
    """A number under such a name is a count or a pointer."""
    return isinstance(value, str | list | dict) and _is_payload_name(name)


def digest(payload: Any) -> tuple[int, str]:
    """The length and SHA-256 of a payload's text, as other tools of the format work them out."""
    text = payload if isinstance(payload, str) else json.dumps(payload, ensure_ascii=False, separators=(",", ":"))
    return len(text.encode()), hashlib.sha256(text.encode()).hexdigest()


def redacted(value: Any, *, secrets: bool = True) -> Any:
    if isinstance(value, str):
        return redacted_text(value) if secrets and _MAY_HOLD_SECRET.search(value) else value
    if isinstance(value, list):
        # A header list holds pairs, and a command line holds an option and then its value.
        follows_name = [False, *(secrets and _names_a_secret(item, len(value)) for item in value)]
        return [REMOVED if hide else redacted(item, secrets=secrets) for item, hide in zip(value, follows_name)]  # noqa: B905
    if not isinstance(value, dict):
        return value
    is_secret_pair = secrets and "value" in value and _names_a_secret(value.get("name", value.get("key")), 2)
    kept: dict[str, Any] = {}
    for name, part in value.items():
        if (secrets and is_secret(name)) or (is_secret_pair and name == "value"):
            continue
        if secrets and _is_session(name) and not str(part).startswith(_PSEUDONYM):
            kept[name] = _PSEUDONYM + digest(part)[1][:16]  # it may be a credential, yet it ties events together
        elif is_payload(name, part):
            kept[f"{name}_len"], kept[f"{name}_sha256"] = digest(part)
        else:
            kept[name] = redacted(part, secrets=secrets)
    return kept


def _names_a_secret(item: Any, among: int) -> bool:
    is_name = isinstance(item, str) and re.fullmatch(r"[\w-]{2,64}", item) is not None
    return is_name and (among == 2 or item.startswith("-")) and is_secret(item)


def redacted_text(text: str) -> str:
    """For secrets inside text: in a URL, a header, or JSON that was logged as a string."""
    parts, position = [], 0
    for assignment in _ASSIGNMENT.finditer(text):
        if assignment.start() >= position and (is_secret(assignment[1]) or _is_session(assignment[1])):
            is_header = assignment[2].startswith(":") and assignment[1].lower().endswith(("cookie", "authorization"))
            if value := (_REST_OF_LINE if is_header else _VALUE).match(text, assignment.end()):
                parts += [text[position : value.start()], REMOVED]
                position = value.end()
    return _CREDENTIALS.sub(REMOVED, "".join(parts) + text[position:])
