"""What is stored for one program in one project."""

import json
from typing import Any

from dragoman.store.base import StoreFile
from dragoman.store.chats import Chats
from dragoman.store.edits import EditLog
from dragoman.store.indexes import Indexes


class ProgramStore(StoreFile):
    """Named by the program's file id, so it follows a rename, a move of the project and an upgrade."""

    def __init__(self, file_id: str) -> None:
        super().__init__("program", file_id)
        self.chats = Chats(self)
        self.edits = EditLog(self)
        self.indexes = Indexes(self)

    def preference(self, key: str, default: Any = None) -> Any:
        stored = self.value("SELECT value FROM preferences WHERE key = ?", (key,))
        return default if stored is None else json.loads(stored)

    def set_preference(self, key: str, value: Any) -> None:
        self.insert("preferences", [(key, json.dumps(value))])

    def fork(self, file_id: str) -> ProgramStore:
        """For Save As."""
        is_new = not self.path_of("program", file_id).exists()
        forked = ProgramStore(file_id)
        if is_new:
            self.copy_to(forked)
        return forked
