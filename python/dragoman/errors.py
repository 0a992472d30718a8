"""Failures that a user can act on. Each message names the cause and the next step."""


class DragomanError(Exception):
    """The work could not be done."""

    exit_status = 1


class InputError(DragomanError):
    """What was asked for is wrong, and the asker can correct it."""

    exit_status = 2


class Cancelled(DragomanError):
    """The user stopped the work."""

    def __init__(self, message: str = "Stopped.") -> None:
        super().__init__(message)
