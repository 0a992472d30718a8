"""Switches the live endpoint, through which outside agents and commands work on the open programs."""

from functools import partial
from typing import TYPE_CHECKING

from dragoman.tools.call import Call
from dragoman.ui import widgets as w
from dragoman.ui.dialogs import Dialog
from dragoman.ui.programs import OpenProgram
from dragoman.ui.prose import code_card
from dragoman.ui.view import View

if TYPE_CHECKING:
    from dragoman.server.live import LiveEndpoint

_TITLE = "Live Endpoint"
running: list[LiveEndpoint] = []  # at most one, for all the windows of this Ghidra


def show(view: View) -> None:
    if not running:
        about = (
            "Let agents and commands on this machine read the open programs, unsaved changes included. It listens on "
            "loopback, on a free port, and needs a token. Their edits are proposals, which you confirm here."
        )
        Dialog(view.component, _TITLE, w.column(w.paragraph(about, "small")), [("Switch On", partial(_start, view))])
        return
    about = "It is on. `dragoman mcp` and the other commands find it by themselves. Another MCP client needs these:"
    values = {"URL": running[0].url, "header": f"Authorization: Bearer {running[0].token}"}
    cards = [code_card(value, "", view.window.go_to, title=name) for name, value in values.items()]
    content = w.column(w.paragraph(about, "small"), *cards)
    Dialog(view.component, _TITLE, content, [("Switch Off", lambda: running.pop().stop())], dismiss="Close")


def _start(view: View) -> None:
    def start(_: Call) -> None:
        from dragoman.server.live import LiveEndpoint

        endpoint = LiveEndpoint(lambda: [*OpenProgram.workspaces()])
        endpoint.start()
        running.append(endpoint)

    view.run(start, lambda _: show(view), refresh=False)
