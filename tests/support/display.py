"""A private X server with a window manager, which Java needs to give a window the keyboard."""

import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest

SKIP_FIRST_START_DIALOGS = "-DUSER_AGREEMENT=ACCEPT -DSHOW_TIPS=false"


@contextmanager
def virtual_display(size="1680x1000"):
    if not (shutil.which("Xvfb") and shutil.which("openbox")):
        pytest.fail("The window's tests need Xvfb and openbox. ./check installs them where it can.", pytrace=False)
    reader, writer = os.pipe()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    # With -terminate it ends after its last client. Killed sooner, it would take this process's JVM with it.
    command = ["Xvfb", "-displayfd", str(writer), "-screen", "0", f"{size}x24", "-nolisten", "tcp", "-terminate"]
    command.append("-r")  # on a busy machine a key can stay down long enough to repeat
    subprocess.Popen(command, pass_fds=[writer], **quiet)
    os.close(writer)
    with os.fdopen(reader) as announced:
        display = f":{announced.readline().strip()}"
    manager = subprocess.Popen(["openbox"], env=os.environ | {"DISPLAY": display}, **quiet)
    try:
        yield display
    finally:
        manager.kill()
        manager.wait()
