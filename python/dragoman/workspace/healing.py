"""Damage inside the facts file shows only when a reader reaches it. The file is derived, so it is then made again."""

import sqlite3
from collections.abc import Callable

from dragoman.database import is_damage
from dragoman.task import Task
from dragoman.workspace.base import Workspace


def healing[T](workspace: Workspace, task: Task, work: Callable[[], T]) -> T:
    """Do `work`, and once more on new facts if it met damage in them."""
    try:
        return work()
    except sqlite3.DatabaseError as error:
        if not is_damage(error) or workspace.facts.is_intact():  # it may be the store, which is never discarded
            raise
    task.notice("The saved facts about this program were damaged, so they are being read again.")
    workspace.facts.delete()
    workspace.refresh(task)
    return work()
