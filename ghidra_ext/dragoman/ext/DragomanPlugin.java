package dragoman.ext;

import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.HashSet;
import java.util.Set;

import javax.swing.JComponent;
import javax.swing.Timer;

import ghidra.app.CorePluginPackage;
import ghidra.app.plugin.PluginCategoryNames;
import ghidra.app.plugin.ProgramPlugin;
import ghidra.framework.options.SaveState;
import ghidra.framework.plugintool.PluginInfo;
import ghidra.framework.plugintool.PluginTool;
import ghidra.framework.plugintool.util.PluginException;
import ghidra.framework.plugintool.util.PluginStatus;
import ghidra.program.model.listing.Program;
import ghidra.program.util.ProgramLocation;
import ghidra.program.util.ProgramSelection;
import ghidra.util.Msg;

// A released plugin of the core package is in every CodeBrowser, with no visit to File > Configure.
@PluginInfo(
	status = PluginStatus.RELEASED,
	packageName = CorePluginPackage.NAME,
	category = PluginCategoryNames.ANALYSIS,
	shortDescription = "Dragoman, an AI assistant",
	description = "Answers questions about the program with evidence, and offers edits that you confirm.")
public class DragomanPlugin extends ProgramPlugin {
	/** What Python implements. Each call is on the Swing thread. */
	public interface Backend {
		JComponent chat();

		void activated(Program program);

		void closed(Program program);

		void moved();

		void dispose();
	}

	private final Pane chat;
	private final Timer moved = new Timer(120, event -> this.backend.moved());
	private Backend backend;
	private boolean wasPlaced; // in a saved tool, whose layout is the analyst's

	public DragomanPlugin(PluginTool tool) {
		super(tool);
		moved.setRepeats(false);
		chat = new Pane(this, "Chat", () -> backend == null ? new MissingPythonPanel(tool) : backend.chat());
		chat.dockAsMain(() -> wasPlaced);
		skipNewPluginDialog();
		connect();
	}

	/** Add the plugin to a tool that lacks it, and show the chat. */
	public static DragomanPlugin open(PluginTool tool) throws PluginException {
		for (Object plugin : tool.getManagedPlugins()) {
			if (plugin instanceof DragomanPlugin ours) {
				ours.connect();
				ours.chat.raise();
				return ours;
			}
		}
		tool.addPlugin(new DragomanPlugin(tool));
		return open(tool);
	}

	public Pane getChatPane() {
		return chat;
	}

	private void connect() {
		if (backend == null && Bridge.factory() != null) {
			backend = (Backend) Bridge.factory().apply(this);
			backend.activated(currentProgram);
			chat.rebuild();
		}
	}

	/** Ghidra would ask whether to configure this plugin, though it is running. Others' plugins still get asked. */
	private void skipNewPluginDialog() {
		Set<Class<?>> others = new HashSet<>() {
			@Override
			public boolean add(Class<?> plugin) {
				return plugin != DragomanPlugin.class && super.add(plugin);
			}
		};
		try {
			Method getter = tool.getClass().getDeclaredMethod("getExtensionManager");
			getter.setAccessible(true);
			Object manager = getter.invoke(tool);
			Field field = manager.getClass().getDeclaredField("newExtensionPlugins");
			field.setAccessible(true);
			field.set(manager, others);
		}
		catch (ReflectiveOperationException e) {
			Msg.trace(this, "This tool has no extension manager", e);
		}
	}

	@Override
	public void writeConfigState(SaveState state) {
		state.putBoolean("placed", true);
	}

	@Override
	public void readConfigState(SaveState state) {
		wasPlaced = state.getBoolean("placed", false);
	}

	@Override
	protected void programActivated(Program program) {
		if (backend != null) {
			backend.activated(program);
		}
	}

	@Override
	protected void programDeactivated(Program program) {
		programActivated(null);
	}

	@Override
	protected void programClosed(Program program) {
		if (backend != null) {
			backend.closed(program);
		}
	}

	@Override
	protected void locationChanged(ProgramLocation location) {
		if (backend != null) {
			moved.restart();
		}
	}

	@Override
	protected void selectionChanged(ProgramSelection selection) {
		locationChanged(currentLocation);
	}

	@Override
	protected void dispose() {
		moved.stop();
		if (backend != null) {
			backend.dispose();
			backend = null;
		}
	}
}
