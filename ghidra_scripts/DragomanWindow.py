# Opens the Dragoman window in this tool.
# @category Dragoman
# @runtime PyGhidra

from java.lang import System

# Or PyGhidra would forget, when this script ends, the modules that the window goes on using.
System.setProperty("pyghidra.sys.modules.restore.disable", "true")

from dragoman.ui.hook import open_window  # noqa: E402

open_window(state.getTool())  # noqa: F821
