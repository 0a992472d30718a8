"""A fixture that hides the developer's own settings, keys and proxies from a test."""

import os
import re
from unittest import mock

import keyring
import pytest
from keyring.backend import KeyringBackend


class MemoryKeyring(KeyringBackend):
    priority = 0

    def __init__(self):
        self.keys = {}

    def get_password(self, service, username):
        return self.keys.get((service, username))

    def set_password(self, service, username, password):
        self.keys[service, username] = password

    def delete_password(self, service, username):
        del self.keys[service, username]


@pytest.fixture(autouse=True)
def isolated_settings(tmp_path, monkeypatch):
    ours = re.compile(r"DRAGOMAN_|OPENAI_|API_|LLM_|MODEL_NAME|.*_PROXY", re.IGNORECASE)
    kept = {name: value for name, value in os.environ.items() if not ours.match(name)}
    monkeypatch.setattr(keyring.core, "_keyring_backend", MemoryKeyring())
    with mock.patch.dict(os.environ, kept | {"DRAGOMAN_HOME": str(tmp_path / "home")}, clear=True):
        yield
