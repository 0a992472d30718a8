import os
from typing import TYPE_CHECKING, Annotated

from typer import Option

from dragoman.cli.output import emit, reporting, tell
from dragoman.cli.program import Json, with_location

if TYPE_CHECKING:
    from dragoman.engine.projects import ProgramLocation


def _serve(
    location: ProgramLocation | None,
    host: Annotated[str, Option(help="Any but a loopback address needs DRAGOMAN_API_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 7878,
    as_json: Json = False,
) -> None:
    """Answer questions about the evidence over HTTP, read-only. GET /v1/routes lists them."""
    from contextlib import ExitStack, closing, suppress

    from dragoman.server import rest
    from dragoman.workspace.headless import HeadlessWorkspace

    token, host = os.environ.get("DRAGOMAN_API_TOKEN", "").strip(), host.strip("[] ")
    with rest.listen(host, port, token) as listener, ExitStack() as held:
        with reporting() as task:
            workspace = held.enter_context(closing(HeadlessWorkspace(location, task))) if location else None
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        emit({"url": url}, as_json)
        tell(f"Serving {url}/v1/routes until Ctrl+C.")
        with suppress(KeyboardInterrupt):
            rest.server(workspace, token).run([listener])


command = with_location(_serve, required=False)
