"""How quickly the window answers, in a real CodeBrowser on a virtual display.

    python bench/window.py PROGRAM

It prints the time until the window shows, the longest wait for the Swing thread while an answer streams (during
indexing, if PROGRAM is large), the time to open a chat of 500 messages, and how memory and threads grow over 500 turns
and over 50 programs.
"""

import argparse
import gc
import os
import statistics
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import dragoman
import psutil

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from dragoman.engine import runtime
from dragoman.engine.projects import locate
from dragoman.task import Task
from support.display import SKIP_FIRST_START_DIALOGS, virtual_display
from support.model_server import ModelServer, call, say

SECTION = """### What it does

[function:{at}] reads a **length** from the header and copies that many bytes, so `buffer` can overflow.

- The length is checked only against the file's size.
- Its caller at {at} passes the data unchanged.

```c
if (length < file_size) {{
    memcpy(buffer, data + 4, length);  // no check against sizeof buffer
}}
```

"""


@contextmanager
def swing_waits(label):
    """A task is queued every 10 ms, and timed until it has run."""
    from java.lang import Thread
    from javax.swing import SwingUtilities

    waits, done, nothing = [], threading.Event(), Thread()  # a Java Runnable, so that it needs no Python

    def probe():
        while not done.wait(0.01):
            started = time.perf_counter()
            SwingUtilities.invokeAndWait(nothing)
            waits.append(1000 * (time.perf_counter() - started))

    prober = threading.Thread(target=probe)
    prober.start()
    yield
    done.set()
    prober.join()
    waits.sort()
    print(
        f"{label}: Swing waits at most {waits[-1]:.0f} ms, 99% under {waits[len(waits) * 99 // 100]:.0f} ms", flush=True
    )


def answered(desk, chat, question):
    count = desk.workspace.store.value("SELECT count(*) FROM messages WHERE role = 'user'")
    desk.swing(lambda: chat.send(question))
    store = desk.workspace.store
    while store.value("SELECT count(*) FROM messages WHERE role = 'user'") == count or desk.window.program.answers:
        time.sleep(0.02)


def long_chat(desk, chat, at):
    chats = desk.workspace.store.chats
    times, messages = [], desk.find("Transcript")
    for _ in range(5):
        with desk.workspace.store.transaction():
            made = chats.create("Long")
            for number in range(250):
                chats.append(made, "user", f"Question {number}?")
                chats.append(made, "assistant", SECTION.format(at=at), status="complete")
        time.sleep(1)
        started = time.perf_counter()
        desk.swing(lambda made=made: chat.open_chat(made))
        last = f"Message {chats.get(made).head} assistant"
        while not desk.swing(lambda last=last: any(part.getName() == last for part in messages.getComponents())):
            time.sleep(0.005)
        desk.swing(lambda: None)  # after the paint
        times.append(1000 * (time.perf_counter() - started))
    print(f"Opening 500 messages: median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms", flush=True)
    desk.click_text("Question 249?")
    with swing_waits("Scrolling up through them"):
        for _ in range(300):
            desk.robot.mouseWheel(-1)
            time.sleep(0.016)


def views(desk):
    """Until each view is on show, and how long that held the Swing thread. Its content may come later."""
    for module in sorted(Path(dragoman.__file__).parent.joinpath("ui", "views").glob("[a-z]*.py")):
        started = time.perf_counter()
        with swing_waits(f"View {module.stem}"):
            desk.show(module.stem)
            print(f"View {module.stem}: shown in {1000 * (time.perf_counter() - started):.0f} ms")
            time.sleep(2)
    desk.show("chat")


def usage():
    from java.lang import Runtime, System, Thread

    for collect in (System.gc, gc.collect) * 2:  # each side may hold the other's objects
        collect()
    process, heap = psutil.Process(), Runtime.getRuntime()
    held = (heap.totalMemory() - heap.freeMemory()) >> 20
    decompilers = sum(child.name() == "decompile" for child in process.children())
    return (
        f"{process.memory_info().rss >> 20} MB, Java heap {held} MB, {len(gc.get_objects()):,} Python objects, "
        f"{process.num_threads()} threads ({len(Thread.getAllStackTraces())} in Java), "
        f"{process.num_fds()} files, {decompilers} decompilers"
    )


def many_programs(desk, model, at, count):
    """Each is a copy of the program, which is opened, asked about and closed."""
    from ghidra.util.task import TaskMonitor

    original = desk.program.getDomainFile()
    desk.program.save("", TaskMonitor.DUMMY)
    for number in range(1, count + 1):
        desk.close_all()
        if number in (count // 5, count):
            time.sleep(3)
            print(f"After closing {number} programs: {usage()}", flush=True)
        desk.open_file(original.copyTo(original.getParent(), TaskMonitor.DUMMY))
        model.add(call("get_function", {"target": at}), say(SECTION.format(at=at), chunk=400))
        answered(desk, desk.show("chat"), "What does it do?")
        model.requests.clear()


def many_turns(desk, chat, model, at, turns):
    desk.swing(lambda: chat.open_chat(0))
    for turn in range(1, turns + 1):
        model.add(call("get_function", {"target": at}), say(SECTION.format(at=at), chunk=400))
        answered(desk, chat, f"Turn {turn}?")
        model.requests.clear()
        if turn in (turns // 5, turns):
            print(f"After {turn} turns: {usage()}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("--turns", type=int, default=500)
    parser.add_argument("--programs", type=int, default=50)
    given = parser.parse_args()
    with virtual_display() as display, ModelServer() as model:
        os.environ |= model.env | {"DISPLAY": display, "GHIDRA_JAVA_OPTIONS": SKIP_FIRST_START_DIALOGS}
        os.environ["DRAGOMAN_HOME"] = tempfile.mkdtemp(prefix="dragoman-bench-")
        started = time.perf_counter()
        runtime.start(Task(), window=True)
        from dragoman.ui import launch
        from support.desk import Desk

        desk = Desk(launch.start(locate(given.program), Task()), None)
        print(f"Start, import and window: {time.perf_counter() - started:.1f} s", flush=True)
        chat = desk.show("chat")
        while desk.tool.isExecutingCommand():
            time.sleep(0.2)
        at = desk.call("search_binary", query="/function/sort(@size, desc)", limit=20)["rows"][-1]["address"]
        for label in ("First answer", "Second answer"):
            model.add(call("get_function", {"target": at}), say(SECTION.format(at=at) * 20, chunk=8, delay=0.005))
            with swing_waits(f"{label}, with {desk.workspace.facts.pending():,} functions to index"):
                answered(desk, chat, "What does it do?")
                time.sleep(0.5)
        long_chat(desk, chat, at)
        views(desk)
        many_turns(desk, chat, model, at, given.turns)
        many_programs(desk, model, at, given.programs)
    os._exit(0)


if __name__ == "__main__":
    main()
