"""The token check that the HTTP servers share."""

import secrets
from collections.abc import Mapping


def carries(headers: Mapping[str, str], token: str) -> bool:
    scheme, _, given = headers.get("authorization", "").strip().partition(" ")
    return scheme.lower() == "bearer" and secrets.compare_digest(given.strip().encode(), token.encode())
