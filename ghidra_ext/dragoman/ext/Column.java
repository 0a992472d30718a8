package dragoman.ext;

import java.awt.*;
import java.util.Set;
import java.util.stream.Stream;

import javax.swing.*;

/** Stacks its children at its full width. With a fill or an outline it is a rounded card. */
public class Column extends JPanel implements Fitting, Scrollable {
	private final int gap;
	private Color fill;
	private Color outline;

	public Column(int gap, Component... children) {
		super(null);
		this.gap = gap;
		setOpaque(false);
		for (Component child : children) {
			add(child);
		}
	}

	public Column padded(int top, int left, int bottom, int right) {
		setBorder(BorderFactory.createEmptyBorder(top, left, bottom, right));
		return this;
	}

	public Column card(Color fillColor, Color outlineColor) {
		fill = fillColor;
		outline = outlineColor;
		repaint();
		return this;
	}

	/** Children that stay are left in place, with their focus and selection. The others are released. */
	public void setChildren(Component... children) {
		Set<Component> wanted = Set.of(children);
		for (Component old : getComponents()) {
			if (!wanted.contains(old)) {
				remove(old);
				Widgets.release(old);
			}
		}
		for (int i = 0; i < children.length; i++) {
			if (i == getComponentCount() || getComponent(i) != children[i]) {
				add(children[i], i);
			}
		}
		revalidate();
		repaint();
	}

	/** Keep the first children, and put these after them. */
	public void replaceFrom(int kept, Component... children) {
		Stream<Component> first = Stream.of(getComponents()).limit(kept);
		setChildren(Stream.concat(first, Stream.of(children)).toArray(Component[]::new));
	}

	private int arrange(int width, boolean place) {
		Insets insets = getInsets();
		int inner = Math.max(20, width - insets.left - insets.right);
		int y = insets.top;
		int before = 0;
		for (Component child : getComponents()) {
			int height = child.isVisible() ? Fitting.heightOf(child, inner) : 0;
			if (height > 0) {
				y += before;
				before = gap;
			}
			if (place) {
				child.setBounds(insets.left, y, inner, height);
			}
			y += height;
		}
		return y + insets.bottom;
	}

	@Override
	public int heightFor(int width) {
		return arrange(width, false);
	}

	@Override
	public void doLayout() {
		arrange(getWidth(), true);
	}

	@Override
	public Dimension getPreferredSize() {
		if (isPreferredSizeSet()) {
			return super.getPreferredSize();
		}
		int width = getParent() instanceof JViewport port ? port.getWidth() : getWidth();
		width = width > 0 ? width : 400;
		return new Dimension(width, heightFor(width));
	}

	@Override
	protected void paintComponent(Graphics graphics) {
		super.paintComponent(graphics);
		Widgets.paintRounded(graphics, this, fill, outline, 10);
	}

	@Override
	public Dimension getPreferredScrollableViewportSize() {
		return getPreferredSize();
	}

	@Override
	public int getScrollableUnitIncrement(Rectangle visible, int orientation, int direction) {
		return 20;
	}

	@Override
	public int getScrollableBlockIncrement(Rectangle visible, int orientation, int direction) {
		return Math.max(20, visible.height - 40);
	}

	@Override
	public boolean getScrollableTracksViewportWidth() {
		return true;
	}

	@Override
	public boolean getScrollableTracksViewportHeight() {
		return false;
	}
}
