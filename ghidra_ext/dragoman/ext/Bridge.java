package dragoman.ext;

import java.util.function.Function;

/** Where Python registers itself. It touches no Ghidra class, as that happens before Ghidra is initialised. */
public final class Bridge {
	private static volatile Function<Object, Object> factory;

	private Bridge() {
	}

	/** The factory takes a plugin and returns its {@link DragomanPlugin.Backend}. */
	public static void register(Function<Object, Object> python) {
		factory = python;
	}

	static Function<Object, Object> factory() {
		// Python sets this when it is older than this extension, and the window then offers to install it again.
		return Boolean.getBoolean("dragoman.python.stale") ? null : factory;
	}
}
