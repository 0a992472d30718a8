"""Notebook entries that are published in a program, where they are saved and shared with it."""

from typing import Any

from dragoman.engine.java.application import transaction
from dragoman.engine.java.session import Session

_OPTIONS, _RECORDS = "Dragoman Notebook", "Records"
_BOOKMARK = "Note", "Dragoman finding"  # type and category


def published(program: Any) -> str:
    if _OPTIONS not in program.getOptionsNames():
        return ""
    options = program.getOptions(_OPTIONS)
    return str(options.getObject(_RECORDS, None) or "") if options.contains(_RECORDS) else ""


class Publisher:
    def __init__(self, session: Session) -> None:
        self._session = session

    def publish(self, records: str, bookmarks: dict[int, str]) -> None:
        """Replaces what was published before, as one undo step. The bookmarks show without Dragoman."""
        program = self._session.program
        places = {self._session.spaces.address(key): text for key, text in bookmarks.items()}
        manager = program.getBookmarkManager()
        with transaction(program, "Publish Notebook"):
            program.getOptions(_OPTIONS).setString(_RECORDS, records)
            for old in list(manager.getBookmarksIterator(_BOOKMARK[0])):
                if old.getCategory() == _BOOKMARK[1]:
                    manager.removeBookmark(old)
            for address, text in places.items():
                manager.setBookmark(address, *_BOOKMARK, text)
