package dragoman.ext;

import java.awt.*;

import javax.swing.JPanel;

/** Children side by side. One may stretch to take the spare width; with none, they wrap onto more lines. */
public class Row extends JPanel implements Fitting {
	private final int gap;
	private final Component stretched;

	public Row(int gap, Component stretched, Component... children) {
		super(null);
		this.gap = gap;
		this.stretched = stretched;
		setOpaque(false);
		for (Component child : children) {
			add(child);
		}
	}

	private int arrange(int width, boolean place) {
		Insets insets = getInsets();
		int inner = width - insets.left - insets.right;
		Component[] children = java.util.Arrays.stream(getComponents()).filter(Component::isVisible).toArray(Component[]::new);
		int[] widths = new int[children.length];
		int spare = inner + gap;
		for (int i = 0; i < children.length; i++) {
			widths[i] = children[i] == stretched ? 0 : Math.min(inner, children[i].getPreferredSize().width);
			spare -= widths[i] + gap;
		}
		int y = insets.top;
		for (int first = 0, end; first < children.length; first = end) {
			int used = 0;
			int height = 0;
			for (end = first; end < children.length && (stretched != null || used + widths[end] <= inner); end++) {
				widths[end] = children[end] == stretched ? Math.max(20, spare) : widths[end];
				height = Math.max(height, Fitting.heightOf(children[end], widths[end]));
				used += widths[end] + gap;
			}
			for (int i = first, x = insets.left; place && i < end; x += widths[i++] + gap) {
				int own = Fitting.heightOf(children[i], widths[i]);
				children[i].setBounds(x, y + (height - own) / 2, widths[i], own);
			}
			y += height + (end < children.length ? Math.min(gap, 4) : 0);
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
		int width = getInsets().left + getInsets().right - gap;
		for (Component child : getComponents()) {
			width += child.isVisible() ? child.getPreferredSize().width + gap : 0;
		}
		width = Math.max(0, width);
		return new Dimension(width, heightFor(getWidth() > 0 ? getWidth() : width));
	}
}
