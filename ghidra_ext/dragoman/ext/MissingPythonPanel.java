package dragoman.ext;

import java.awt.*;
import java.awt.datatransfer.StringSelection;
import java.io.*;
import java.nio.charset.StandardCharsets;
import java.util.List;

import javax.swing.*;

import generic.theme.Gui;
import ghidra.framework.Application;
import ghidra.framework.plugintool.PluginTool;

/** Stands in for the window when no Python side is registered, and shows the way to one. */
public class MissingPythonPanel extends JPanel {
	private final PluginTool tool;
	private final JLabel title = new JLabel();
	private final JTextArea explanation = text();
	private final JTextArea details = text();
	private final JPanel buttons = new JPanel(new FlowLayout(FlowLayout.LEADING, 0, 0));
	private final JProgressBar progress = new JProgressBar();

	public MissingPythonPanel(PluginTool tool) {
		super(new BorderLayout(0, 12));
		this.tool = tool;
		setBorder(BorderFactory.createEmptyBorder(16, 16, 16, 16));
		setPreferredSize(new Dimension(440, 400));
		title.setFont(title.getFont().deriveFont(Font.BOLD, title.getFont().getSize2D() * 1.3f));
		explanation.setFont(new JLabel().getFont().deriveFont(Font.PLAIN));
		details.setFont(Gui.getFont("font.monospaced"));
		progress.setIndeterminate(true);
		progress.setVisible(false);

		JScrollPane scroller = new JScrollPane(details);
		scroller.setBorder(BorderFactory.createEmptyBorder());
		scroller.setOpaque(false);
		scroller.getViewport().setOpaque(false);
		add(column(title, column(explanation, column(buttons, progress))), BorderLayout.NORTH);
		add(scroller, BorderLayout.CENTER);

		String python = System.getProperty("pyghidra.sys.executable");
		if (python == null) {
			explainRestart();
		}
		else {
			offerInstall(python);
		}
	}

	private void explainRestart() {
		String name = File.separatorChar == '\\' ? "pyghidraRun.bat" : "pyghidraRun";
		String path = new File(Application.getInstallationDirectory().getFile(false), "support/" + name).getPath();
		String command = path.contains(" ") ? '"' + path + '"' : path;
		show("Dragoman needs Python",
			"Ghidra was started without Python, which cannot be added while it runs. Save your work, " +
				"exit Ghidra and start it with the command below. Your projects and tools stay as they are.",
			"Copy the command",
			() -> getToolkit().getSystemClipboard().setContents(new StringSelection(command), null));
		details.setText(command);
	}

	private void offerInstall(String python) {
		File folder = extensionFolder();
		if (folder == null || !new File(folder, "pyproject.toml").isFile()) {
			show("Dragoman is not in this Python",
				"Ghidra runs the Python below, and Dragoman did not load in it. Run \"dragoman setup\" in a " +
					"terminal and restart Ghidra. If this stays, \"dragoman doctor\" names the cause.",
				null, null);
			details.setText(python);
			return;
		}
		List<String> command = List.of(python, "-m", "pip", "install", "--progress-bar=off", folder.getPath());
		show("One more step",
			"This extension's Python side is not installed yet. Install runs the command below, which " +
				"downloads its libraries and takes a minute or two. It needs Python 3.15 or newer.",
			"Install", () -> install(command));
		details.setText(String.join(" ", command) + "\n\n");
	}

	private void install(List<String> command) {
		show("Installing", "You can go on working in Ghidra.", null, null);
		progress.setVisible(true);
		Thread worker = new Thread(() -> {
			boolean installed = run(command);
			SwingUtilities.invokeLater(() -> finish(installed, command));
		}, "Dragoman install");
		worker.setDaemon(true);
		worker.start();
	}

	private boolean run(List<String> command) {
		ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true);
		builder.environment().put("PYTHONIOENCODING", "utf-8");
		builder.environment().put("PIP_NO_INPUT", "1");
		try {
			Process process = builder.start();
			try (BufferedReader output = process.inputReader(StandardCharsets.UTF_8)) {
				output.lines().forEach(this::log);
			}
			return process.waitFor() == 0;
		}
		catch (IOException | UncheckedIOException | InterruptedException e) {
			log(e.toString());
			return false;
		}
	}

	private void finish(boolean installed, List<String> command) {
		progress.setVisible(false);
		if (installed) {
			show("Installed", "Restart Ghidra with pyghidraRun, and Dragoman will be here.", null, null);
			tool.setStatusInfo("Dragoman is installed. Restart Ghidra to use it.");
		}
		else {
			show("The install failed", "The cause is at the end of the output below.", "Try again",
				() -> install(command));
		}
	}

	private void log(String line) {
		SwingUtilities.invokeLater(() -> {
			details.append(line + "\n");
			details.setCaretPosition(details.getDocument().getLength());
		});
	}

	private void show(String heading, String message, String action, Runnable onAction) {
		title.setText(heading);
		explanation.setText(message);
		buttons.removeAll();
		if (action != null) {
			JButton button = new JButton(action);
			button.addActionListener(event -> onAction.run());
			buttons.add(button);
		}
		revalidate();
		repaint();
	}

	private static File extensionFolder() {
		var module = Application.getModuleRootDir("Dragoman");
		return module == null ? null : module.getFile(false);
	}

	private static JPanel column(Component top, Component bottom) {
		JPanel panel = new JPanel(new BorderLayout(0, 12));
		panel.add(top, BorderLayout.NORTH);
		panel.add(bottom, BorderLayout.CENTER);
		return panel;
	}

	private static JTextArea text() {
		JTextArea area = new JTextArea();
		area.setEditable(false);
		area.setLineWrap(true);
		area.setWrapStyleWord(true);
		area.setOpaque(false);
		area.setBackground(new Color(0, 0, 0, 0)); // Nimbus paints it even when it is not opaque
		area.setBorder(BorderFactory.createEmptyBorder());
		return area;
	}
}
