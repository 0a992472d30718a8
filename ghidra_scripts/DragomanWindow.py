# Opens the Dragoman window in this tool.
# @category Dragoman
# @runtime PyGhidra

import jpype
from ghidra.util import Swing

tool = state.getTool()  # noqa: F821
if tool is None:
    printerr("This script needs a Ghidra window. With analyzeHeadless, run Dragoman.java.")  # noqa: F821
else:
    # Nothing of Dragoman's is imported here, since PyGhidra forgets the modules that a script loads.
    plugin = jpype.JClass("dragoman.ext.DragomanPlugin")
    Swing.runLater(lambda plugin=plugin, tool=tool: plugin.open(tool))
