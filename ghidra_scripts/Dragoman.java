// Runs a Dragoman command on this program, from analyzeHeadless or pyghidraRun -H.
// Write options as key=value: -postScript Dragoman.java triage fail-on=high out={name}.sarif
// @category Dragoman

import java.io.*;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.util.*;

import ghidra.app.script.GhidraScript;
import ghidra.framework.*;
import ghidra.framework.model.DomainFile;

public class Dragoman extends GhidraScript {
	// Each script run is a new object, so what they share is in system properties.
	private static final String STATUS = "dragoman.exit.status";
	private static final String PACKED = "dragoman.packed.";
	private static final Set<String> GROUPS = Set.of("edits", "indexes", "notebook", "chats", "scripts");

	private String output;

	@Override
	protected void run() throws Exception {
		if (!isRunningHeadless()) {
			popup("This script is for analyzeHeadless. For the window, run DragomanWindow.py.");
			return;
		}
		int status = 1;
		try {
			status = execute(command());
		}
		catch (IOException e) {
			printerr(e.getMessage() + ". Run `dragoman setup`, or put dragoman on the PATH.");
		}
		catch (IllegalArgumentException e) {
			printerr(e.getMessage());
			status = 2;
		}
		finally {
			keepForExit(status);
			if (output != null) {
				Files.writeString(Path.of(output + ".status"), status + "\n");
			}
		}
	}

	private List<String> command() throws Exception {
		List<String> words = new ArrayList<>();
		for (String word : getScriptArgs()) {
			word = word.replaceFirst("^(out|output)=", "--output=").replaceFirst("^[a-z][a-z-]+=", "--$0");
			if (word.matches("(?s)--(output|baseline|write-baseline)=.*") && currentProgram != null) {
				word = word.replace("{name}", safeName());
			}
			if (word.startsWith("--output=")) {
				output = word.substring("--output=".length());
			}
			words.add(word);
		}
		if (words.isEmpty() || currentProgram == null) {
			throw new IllegalArgumentException("Import or process a program, and name a command, as in: " +
				"-postScript Dragoman.java triage fail-on=high out=triage.sarif");
		}
		words.add(Math.min(GROUPS.contains(words.get(0)) ? 2 : 1, words.size()), program());
		words.addAll(0, launcher());
		return words;
	}

	private String safeName() {
		return currentProgram.getName().replaceAll("[^\\w.-]|^\\.", "_");
	}

	/** The program in its project if that is up to date, and otherwise a copy, which later scripts share. */
	private String program() throws Exception {
		end(true); // a program cannot be copied inside a transaction
		DomainFile file = currentProgram.getDomainFile();
		boolean isLocal = file.getParent() != null && !file.getProjectLocator().isTransient();
		if (isLocal && !currentProgram.isChanged() && (!file.isVersioned() || file.isCheckedOut())) {
			return file.getProjectLocator().getMarkerFile() + ":" + file.getPathname();
		}
		String key = PACKED + currentProgram.getUniqueProgramID() + ".";
		String path = System.getProperty(key + currentProgram.getModificationNumber());
		if (path == null) {
			File packed = Files.createTempDirectory("dragoman").resolve(safeName() + ".gzf").toFile();
			currentProgram.saveToPackedFile(packed, monitor);
			System.setProperty(key + currentProgram.getModificationNumber(), path = packed.getPath());
		}
		return path;
	}

	private List<String> launcher() throws IOException {
		Path root = getSourceFile().getFile(false).toPath().toRealPath().getParent().getParent();
		Path named = root.resolve("python.path");
		boolean isWindows = File.separatorChar == '\\';
		if (!isWindows && Files.exists(root.resolve("bootstrap.py"))) {
			return List.of(root.resolve("dragoman").toString());
		}
		String python = Files.exists(named) ? Files.readString(named).strip()
				: root.resolve(".venv/Scripts/python.exe").toString();
		python = Files.exists(Path.of(python)) ? python : System.getProperty("pyghidra.sys.executable");
		return python == null ? List.of("dragoman") : List.of(python, "-P", "-m", "dragoman");
	}

	private int execute(List<String> command) throws Exception {
		if (File.separatorChar == '\\') { // Java passes quotes inside an argument on as they are
			command.replaceAll(word -> word.replaceAll("(\\\\*)\"", "$1$1\\\\\""));
		}
		ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true);
		builder.environment().put("GHIDRA_INSTALL_DIR", Application.getInstallationDirectory().getAbsolutePath());
		builder.environment().put("JAVA_HOME", System.getProperty("java.home"));
		builder.environment().put("PYTHONIOENCODING", "utf-8");
		builder.environment().remove("DRAGOMAN_ENGINE");
		Process process = builder.start();
		process.getOutputStream().close(); // nothing may prompt
		try (BufferedReader lines = process.inputReader(StandardCharsets.UTF_8)) {
			lines.lines().forEach(this::println);
			return process.waitFor();
		}
		finally {
			process.destroy();
		}
	}

	/** Ghidra ends with 0 whatever a script does. Exiting here would lose its save and its other files. */
	private static void keepForExit(int status) {
		Integer earlier = Integer.getInteger(STATUS);
		if (earlier == null) {
			ShutdownHookRegistry.addShutdownHook(Dragoman::exit, ShutdownPriority.LAST.before());
		}
		if (earlier == null || earlier == 0 || (earlier == 3 && status != 0)) { // a failure outranks a gate
			System.setProperty(STATUS, String.valueOf(status));
		}
	}

	private static void exit() {
		for (String key : System.getProperties().stringPropertyNames()) {
			if (key.startsWith(PACKED)) {
				File packed = new File(System.getProperty(key));
				packed.delete();
				packed.getParentFile().delete();
			}
		}
		if (Integer.getInteger(STATUS) != 0) {
			Runtime.getRuntime().halt(Integer.getInteger(STATUS));
		}
	}
}
