"""Connects the Java plugin to Python. PyGhidra calls `register` at every start, with a window or without."""

from typing import Any


def _make_window(plugin: Any) -> Any:
    import jpype

    # When a script ends, PyGhidra forgets every module imported meanwhile, even by our threads.
    jpype.JClass("java.lang.System").setProperty("pyghidra.sys.modules.restore.disable", "true")
    from dragoman.ui.window import Window

    return Window(plugin).backend


def register() -> None:
    import jpype

    try:
        bridge = jpype.JClass("dragoman.ext.Bridge")
    except TypeError:  # the extension is not installed in this Ghidra
        return
    bridge.register(_make_window)


def open_window(tool: Any) -> None:
    """Add the plugin to a tool if need be, and show the chat."""
    import jpype

    register()
    jpype.JClass("dragoman.ext.DragomanPlugin").open(tool)
