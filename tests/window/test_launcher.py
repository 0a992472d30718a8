"""The command itself, in a process and on a display of its own."""

import os
import subprocess
import sys
import time

from dragoman.engine.projects import locate
from dragoman.store.program import ProgramStore
from support.display import SKIP_FIRST_START_DIALOGS, virtual_display
from support.model_server import say
from support.programs import build


def until(condition):
    deadline = time.monotonic() + 180
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return found


def test_it_opens_ready_to_ask_and_a_kill_loses_no_finished_message(home, model, tmp_path):
    model.add("A whole answer.", say("Half", then_stall=True))
    binary = build()
    with virtual_display() as display, (tmp_path / "log").open("w+") as log:
        environment = os.environ | {"DISPLAY": display, "GHIDRA_JAVA_OPTIONS": SKIP_FIRST_START_DIALOGS}

        def xdotool(*arguments):
            return subprocess.run(["xdotool", *arguments], env=environment, capture_output=True, text=True).stdout

        def stored():
            return [message.text for message in ProgramStore(locate(str(binary)).saved().file_id).chats.tree(1)]

        window = subprocess.Popen([sys.executable, "-m", "dragoman", binary], env=environment, stdout=log, stderr=log)
        try:
            until(lambda: "Ready" in (tmp_path / "log").read_text() or window.poll() is not None)
            assert xdotool("getactivewindow", "getwindowname").startswith("CodeBrowser: Dragoman:/vault")
            xdotool("type", "first\n")
            until(lambda: len(stored()) == 2)
            until(lambda: xdotool("type", "second\n") or time.sleep(1) or len(model.requests) == 2)
        finally:
            window.kill()
            window.wait()
    assert stored()[:3] == ["first", "A whole answer.", "second"]
    assert "Traceback" not in (tmp_path / "log").read_text()
