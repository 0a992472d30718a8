"""Applies 1,000 renames in the real window, and watches the Swing thread meanwhile.

    PROGRAM=sqlite pytest -s -p conftest -p window.conftest bench/edits_window.py

The program must have been analysed in the present DRAGOMAN_HOME. A copy of it is edited.
"""

import os
import threading
import time

from dragoman.agent.suggest.giveaways import unnamed_functions
from dragoman.engine.projects import locate
from dragoman.task import Task

LOCATION = locate(os.environ["PROGRAM"])  # before the fixtures move the home


def test_a_thousand_renames(empty_desk):
    from dragoman.engine.java.opening import OpenProgram
    from ghidra.util.task import TaskMonitor

    desk = empty_desk
    with OpenProgram(LOCATION, Task()) as opened:
        folder = desk.tool.getProject().getProjectData().getRootFolder()
        desk.open_file(opened.program.getDomainFile().copyTo(folder, TaskMonitor.DUMMY))
    facts = desk.workspace.facts
    functions = sorted(unnamed_functions(facts))[:1000]
    edits = [{"op": "rename", "target": facts.addresses.format(at), "value": f"named{at}"} for at in functions]
    desk.call("edit_binary", edits=edits)
    desk.show("changes")
    button = desk.find("Apply 1,000 Ticked")
    waits, done = [], threading.Event()

    def watch():
        while not done.wait(0.01):
            asked = time.perf_counter()
            desk.swing(lambda: None)
            waits.append(time.perf_counter() - asked)

    watcher = threading.Thread(target=watch)
    watcher.start()
    started = time.perf_counter()
    desk.swing(lambda: button.doClick(0))
    while not desk.program.getUndoName().endswith("1,000 edits"):
        time.sleep(0.02)
    in_program = time.perf_counter() - started
    while desk.window.view("changes")._table.cells.rows:
        time.sleep(0.02)
    on_show = time.perf_counter() - started
    time.sleep(1)
    done.set()
    watcher.join()
    print(
        f"\nApplied in {in_program:.2f} s, and on show in {on_show:.2f} s. Longest wait for Swing: {max(waits):.3f} s"
    )
