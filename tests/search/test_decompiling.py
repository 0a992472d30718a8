import threading

import pytest
from dragoman.engine.records import FunctionDetails
from dragoman.errors import Cancelled
from dragoman.task import Task
from dragoman.workspace.base import TIMED_OUT


def test_a_stuck_function_holds_up_no_other_and_a_stopped_pass_resumes(vault, monkeypatch):
    stuck, *others = vault.facts.without_details()
    with vault.workspace.engine(vault.task) as engine:
        read, seen = engine.function_details, []

        def slow(function, task, seconds=0):
            seen.append(function)
            if function == stuck:
                with task.interrupting((released := threading.Event()).set):
                    released.wait()
            return read(function, task, seconds)

        monkeypatch.setattr(engine, "function_details", slow)
        task = Task(lambda _, done, total: done == len(others) and task.cancel())
        with pytest.raises(Cancelled):
            vault.workspace.fill_details([stuck, *others], task, workers=2)
        assert vault.facts.without_details() == [stuck]

        seen.clear()
        monkeypatch.setattr(
            engine, "function_details", lambda at, *_: seen.append(at) or FunctionDetails(at, "", TIMED_OUT)
        )
        vault.workspace.fill_details([stuck, *others], vault.task)
        assert seen == [stuck]
        assert vault.tool("search_program", text="return", mode="literal", limit=999)["notes"] == [
            "1 function did not decompile."
        ]
        monkeypatch.setattr(engine, "function_details", read)
    assert "return" in vault.workspace.code(stuck, vault.task).code  # asked for by itself, it has no time limit
