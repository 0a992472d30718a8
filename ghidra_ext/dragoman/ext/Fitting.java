package dragoman.ext;

import java.awt.Component;

import javax.swing.text.JTextComponent;

/** A component whose height depends on its width, which Swing's own layouts cannot express. */
interface Fitting {
	int heightFor(int width);

	static int heightOf(Component component, int width) {
		if (component instanceof Fitting fitting) {
			return fitting.heightFor(width);
		}
		if (component instanceof JTextComponent && (component.getWidth() != width || component.getHeight() == 0)) {
			component.setSize(width, Short.MAX_VALUE); // text wraps to its present width
		}
		return component.getPreferredSize().height;
	}
}
