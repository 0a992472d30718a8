"""Asks once for each program and host before the program's code leaves this machine."""

from collections.abc import Callable

from dragoman import privacy
from dragoman.endpoints import current_endpoint
from dragoman.tools.call import Call
from dragoman.ui import widgets as w
from dragoman.ui.dialogs import Dialog
from dragoman.ui.view import View

_ALLOWED = "allowed_hosts"


def with_consent(view: View, proceed: Callable[[str], object]) -> None:
    """`proceed` gets the host that may be used, or nothing where no model is set."""

    def check(call: Call) -> tuple[str, str]:
        endpoint, workspace = current_endpoint(), call.workspace
        if endpoint is None:
            return "", ""
        workspace.check_allowed(endpoint.host, endpoint.is_local)
        is_settled = endpoint.is_local or endpoint.host in workspace.store.preference(_ALLOWED, [])
        return endpoint.host, "" if is_settled else workspace.facts.about["name"]

    def allow(call: Call, host: str) -> None:
        call.workspace.store.set_preference(_ALLOWED, [*call.workspace.store.preference(_ALLOWED, []), host])

    def ask(host: str, program: str) -> None:
        if not program:
            proceed(host)
            return
        question = (
            f"To answer, Dragoman sends parts of {program} to {host}, which is not this machine: pseudo-C, strings, "
            "names and your notebook. It will not ask again for this program and host."
        )
        buttons = [
            ("Send", lambda: view.run(lambda call: allow(call, host), lambda _: proceed(host), refresh=False)),
            ("Mark Local-Only", lambda: set_local_only(view, True)),
        ]
        Dialog(
            view.window.tool.getToolFrame().getRootPane(),
            "Send This Program's Code?",
            w.column(w.paragraph(question, "small")),
            buttons,
        )

    view.run(check, lambda found: ask(*found), refresh=False)


def set_local_only(view: View, local_only: bool) -> None:
    view.run(
        lambda call: privacy.set_local_only(call.workspace.build, local_only),
        lambda _: view.window.changed(),
        refresh=False,
    )
