"""All that differs between Ghidra 12 and the embedded 10.3."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import jpype
from ghidra.app.decompiler import DecompileOptions
from ghidra.program.model.pcode import JumpTable
from ghidra.program.model.symbol import SourceType
from ghidra.util.task import TaskMonitor
from java.io import File
from java.lang import NoSuchFieldException
from java.util import ArrayList

EMBEDDED = not hasattr(SourceType, "AI")

_COMMENT_KINDS = ("eol", "pre", "post", "plate", "repeatable")

if EMBEDDED:
    ASSISTANT_SOURCE = SourceType.USER_DEFINED  # later analysis would overwrite any weaker source
    COMMENT_TYPES: dict[str, Any] = {kind: number for number, kind in enumerate(_COMMENT_KINDS)}
    ProjectData = jpype.JClass("ghidra.framework.data.ProjectFileManager")
    _Events = jpype.JClass("ghidra.framework.model.DomainObject")
    BOOKKEEPING_EVENTS = [_Events.DO_OBJECT_SAVED, _Events.DO_PROPERTY_CHANGED, _Events.DO_DOMAIN_FILE_CHANGED]
else:
    ASSISTANT_SOURCE = SourceType.AI
    _CommentType = jpype.JClass("ghidra.program.model.listing.CommentType")
    COMMENT_TYPES = {kind: _CommentType.valueOf(kind.upper()) for kind in _COMMENT_KINDS}
    ProjectData = jpype.JClass("ghidra.framework.data.DefaultProjectData")
    _Events = jpype.JClass("ghidra.framework.model.DomainObjectEvent")
    BOOKKEEPING_EVENTS = [_Events.SAVED, _Events.PROPERTY_CHANGED, _Events.FILE_CHANGED]


def private_field(java_class: str, name: str) -> Any:
    field = jpype.JClass(java_class).class_.getDeclaredField(name)
    field.setAccessible(True)
    return field


def private_method(java_class: str, name: str, *parameters: Any) -> Any:
    method = jpype.JClass(java_class).class_.getDeclaredMethod(name, *parameters)
    method.setAccessible(True)
    return method


def embedded_layout(settings_folder: Path) -> Any:
    """Its settings are kept apart, because its tools name a plugin that a real 10.3 would not find."""
    layout = jpype.JClass("ghidra.GhidraJarApplicationLayout")()
    private_field("utility.application.ApplicationLayout", "userSettingsDir").set(layout, File(str(settings_folder)))
    return layout


def disable_execute_annotation() -> None:
    """In 10.3 a click on `{@execute ...}` in a comment starts a program, and a binary can bring such comments."""
    if not EMBEDDED:
        return
    name = "ghidra.app.util.viewer.field.Annotation"
    handlers = ArrayList(jpype.JClass(name).getAnnotatedStringHandlers())
    handlers.removeIf(lambda handler: "execute" in list(handler.getSupportedAnnotations()))
    private_field(name, "ANNOTATED_STRING_HANDLERS").set(None, handlers)
    by_name = {word: handler for handler in handlers for word in handler.getSupportedAnnotations()}
    private_field(name, "ANNOTATED_STRING_MAP").set(None, jpype.JClass("java.util.HashMap")(by_name))


def forget_start_location(tool: Any, program: Any) -> None:
    """Ghidra keeps each closed program, as the value of a weak map refers to its key."""
    for plugin in tool.getManagedPlugins():
        if plugin.getName() == "ProgramStartingLocationPlugin":
            with suppress(NoSuchFieldException):  # as in 10.3, and perhaps in a later release
                private_field(plugin.getClass().getName(), "startLocationsMap").get(plugin).remove(program)


def initialize_extensions() -> None:
    if not EMBEDDED:
        jpype.JClass("ghidra.util.extensions.ExtensionUtils").initializeExtensions()


def open_for_update() -> Any:
    return jpype.JClass("db.DBConstants").UPDATE if EMBEDDED else jpype.JClass("ghidra.framework.data.OpenMode").UPDATE


def remove_type(manager: Any, data_type: Any) -> None:
    manager.remove(data_type if EMBEDDED else ArrayList([data_type]), TaskMonitor.DUMMY)


def jump_table(site: Any, targets: Any) -> Any:
    return JumpTable(site, targets, True) if EMBEDDED else JumpTable(site, targets, True, 0)


def decompile_options(program: Any, decompiler: Any, fields: Any, *, register: bool) -> Any:
    """`decompiler` and `fields` are a tool's options; those read from a file need registering first."""
    options = DecompileOptions()
    owner = None if EMBEDDED else fields
    if register:
        options.registerOptions(owner, decompiler, program)
    options.grabFromToolAndProgram(owner, decompiler, program)
    return options
