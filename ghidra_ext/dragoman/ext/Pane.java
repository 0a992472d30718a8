package dragoman.ext;

import java.awt.BorderLayout;
import java.awt.Component;
import java.awt.Dimension;
import java.awt.event.ComponentAdapter;
import java.awt.event.ComponentEvent;
import java.awt.event.HierarchyEvent;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;

import javax.swing.JComponent;
import javax.swing.JPanel;
import javax.swing.SwingUtilities;

import docking.ComponentProvider;
import docking.SplitPanel;
import docking.WindowPosition;
import generic.theme.GIcon;
import ghidra.framework.plugintool.Plugin;

/** A dockable window whose content is built when it is first seen. */
public class Pane extends ComponentProvider {
	private static final int WIDTH = 440;
	private static final int SLIVER = 200;

	private final JPanel holder = new JPanel(new BorderLayout());
	private final Supplier<JComponent> content;
	private Runnable onShown = () -> {};

	public Pane(Plugin plugin, String name, Supplier<JComponent> content) {
		super(plugin.getTool(), "Dragoman " + name, plugin.getName());
		this.content = content;
		setTabText(name);
		setIcon(new GIcon("icon.information"));
		setWindowGroup("Dragoman");
		setWindowMenuGroup("Dragoman");
		setDefaultWindowPosition(WindowPosition.RIGHT);
		setIntraGroupPosition(WindowPosition.STACK);
		holder.setPreferredSize(new Dimension(WIDTH, 600));
		holder.setMinimumSize(new Dimension(120, 80));
		holder.addHierarchyListener(event -> {
			if ((event.getChangeFlags() & HierarchyEvent.SHOWING_CHANGED) != 0) {
				SwingUtilities.invokeLater(this::fill);
			}
		});
	}

	/** Ghidra gives a newly docked window a sliver of the tool, so widen it the first time it has a size. */
	void dockAsMain(BooleanSupplier wasPlaced) {
		setTitle("Dragoman");
		dockingTool.addComponentProvider(this, true);
		holder.addComponentListener(new ComponentAdapter() {
			@Override
			public void componentResized(ComponentEvent event) {
				if (holder.isShowing()) {
					holder.removeComponentListener(this);
					if (holder.getWidth() < (wasPlaced.getAsBoolean() ? SLIVER : WIDTH)) {
						setWidth(WIDTH);
					}
				}
			}
		});
	}

	/** Move the divider beside this window, if it has one. */
	public void setWidth(int width) {
		for (Component side = holder; side.getParent() != null; side = side.getParent()) {
			if (side.getParent() instanceof SplitPanel split && side.getHeight() == split.getHeight()) {
				float share = Math.min(0.7f, (width + side.getWidth() - holder.getWidth() + 2f) / split.getWidth());
				split.setDividerPosition(split.isLeft(side) ? share : 1 - share);
				split.revalidate();
				return;
			}
		}
	}

	public void onShown(Runnable listener) {
		onShown = listener;
	}

	public void onHelp(Runnable listener) {
		HelpKey.bind(holder, listener);
	}

	public void raise() {
		dockingTool.showComponentProvider(this, true);
		dockingTool.toFront(this);
		build();
	}

	public void rebuild() {
		Widgets.release(holder);
		holder.removeAll();
		fill();
	}

	private void build() {
		if (holder.getComponentCount() == 0) {
			holder.add(content.get());
			holder.revalidate();
			holder.repaint();
		}
	}

	private void fill() {
		if (holder.isShowing()) {
			build();
			onShown.run();
		}
	}

	@Override
	public JComponent getComponent() {
		return holder;
	}
}
