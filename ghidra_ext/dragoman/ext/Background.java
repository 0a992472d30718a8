package dragoman.ext;

import java.util.function.Consumer;

import ghidra.framework.cmd.BackgroundCommand;
import ghidra.framework.model.DomainObject;
import ghidra.util.task.TaskMonitor;

/** Work for the tool's own background thread, the only one on which Ghidra will analyse an open program. */
@SuppressWarnings("rawtypes") // it has a type parameter in Ghidra 12 and none in 10.3
public class Background extends BackgroundCommand {
	private final Consumer<TaskMonitor> work;

	public Background(String name, Consumer<TaskMonitor> work) {
		super(name, true, true, false);
		this.work = work;
	}

	@Override
	public boolean applyTo(DomainObject program, TaskMonitor monitor) {
		work.accept(monitor);
		return true;
	}
}
