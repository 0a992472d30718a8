package dragoman.ext;

import java.awt.*;
import java.awt.event.MouseAdapter;
import java.awt.event.MouseEvent;
import java.util.function.Consumer;

import javax.swing.*;
import javax.swing.text.*;

/** Selectable, wrapping plain text with coloured runs and links. Nothing in it is ever read as markup. */
public class StyledText extends JTextPane {
	private static final String LINK = "link";

	private Consumer<String> onLink;

	public StyledText(Font font, Color color, Consumer<String> onLink) {
		this.onLink = onLink; // null where there are no links
		setEditorKit(new StyledEditorKit() {
			@Override
			public ViewFactory getViewFactory() {
				ViewFactory usual = super.getViewFactory();
				return element -> !element.isLeaf() ? usual.create(element) : new LabelView(element) {
					@Override
					public float getMinimumSpan(int axis) {
						return axis == X_AXIS ? 0 : super.getMinimumSpan(axis); // so that a long word breaks
					}
				};
			}
		});
		Widgets.makeReadOnly(this, font, color);
		MouseAdapter mouse = new MouseAdapter() {
			@Override
			public void mouseClicked(MouseEvent event) {
				String link = linkAt(event);
				if (link != null && SwingUtilities.isLeftMouseButton(event)) {
					StyledText.this.onLink.accept(link);
				}
			}

			@Override
			public void mouseMoved(MouseEvent event) {
				setCursor(Cursor.getPredefinedCursor(linkAt(event) == null ? Cursor.TEXT_CURSOR : Cursor.HAND_CURSOR));
			}
		};
		addMouseListener(mouse);
		addMouseMotionListener(mouse);
	}

	/** Run i has the text {@code texts[i]} and the colour {@code rgb[i]}, or -1 for the usual one. */
	public StyledText show(String[] texts, int[] rgb, boolean[] links) throws BadLocationException {
		DefaultStyledDocument document = new DefaultStyledDocument();
		document.insertString(0, String.join("", texts), null);
		for (int i = 0, at = 0; i < texts.length; at += texts[i++].length()) {
			SimpleAttributeSet style = new SimpleAttributeSet();
			if (rgb[i] >= 0) {
				StyleConstants.setForeground(style, new Color(rgb[i]));
			}
			if (links[i]) {
				style.addAttribute(LINK, texts[i]);
			}
			if (!style.isEmpty()) {
				document.setCharacterAttributes(at, texts[i].length(), style, true);
			}
		}
		setDocument(document);
		return this;
	}

	void release() {
		onLink = link -> {};
	}

	private String linkAt(MouseEvent event) {
		int position = viewToModel2D(event.getPoint());
		return (String) getStyledDocument().getCharacterElement(position).getAttributes().getAttribute(LINK);
	}
}
