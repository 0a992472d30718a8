package dragoman.ext;

import java.awt.*;
import java.awt.event.*;
import java.util.function.Consumer;

import javax.swing.*;
import javax.swing.event.*;
import javax.swing.text.*;

/** The small pieces of Swing that need a subclass, which Python cannot make. */
public final class Widgets {
	private Widgets() {
	}

	public static void bind(JComponent component, String key, int when, Runnable action) {
		component.getInputMap(when).put(KeyStroke.getKeyStroke(key), key);
		component.getActionMap().put(key, new AbstractAction() {
			@Override
			public void actionPerformed(ActionEvent event) {
				action.run();
			}
		});
	}

	public static void onEdit(JTextComponent text, Runnable action) {
		text.getDocument().addDocumentListener(new DocumentListener() {
			@Override
			public void insertUpdate(DocumentEvent event) {
				SwingUtilities.invokeLater(action); // the document is locked while it notifies
			}

			@Override
			public void removeUpdate(DocumentEvent event) {
				insertUpdate(event);
			}

			@Override
			public void changedUpdate(DocumentEvent event) {
			}
		});
	}

	public static void onClick(Component component, int clicks, Runnable action) {
		component.addMouseListener(new MouseAdapter() {
			@Override
			public void mouseClicked(MouseEvent event) {
				if (event.getClickCount() == clicks && SwingUtilities.isLeftMouseButton(event)) {
					action.run();
				}
			}
		});
	}

	/** The event is consumed, so that Ghidra does not open its own menu as well. */
	public static void onPopup(Component component, Consumer<MouseEvent> action) {
		component.addMouseListener(new MouseAdapter() {
			@Override
			public void mousePressed(MouseEvent event) {
				if (event.isPopupTrigger()) {
					event.consume();
					action.accept(event);
				}
			}

			@Override
			public void mouseReleased(MouseEvent event) {
				mousePressed(event);
			}
		});
	}

	public static JTextArea textArea(String hint, Color hintColor) {
		return new JTextArea() {
			@Override
			protected void paintComponent(Graphics graphics) {
				super.paintComponent(graphics);
				paintHint(graphics, this, hint, hintColor, getInsets().top);
			}
		};
	}

	public static JTextField textField(String hint, Color hintColor) {
		return new JTextField(12) {
			@Override
			protected void paintComponent(Graphics graphics) {
				super.paintComponent(graphics);
				paintHint(graphics, this, hint, hintColor, (getHeight() - graphics.getFontMetrics().getHeight()) / 2);
			}
		};
	}

	/** The columns share the width while each can have its least, and otherwise scroll sideways. */
	public static JScrollPane fitOrScroll(JScrollPane scroller, JTable table) {
		scroller.getViewport().addComponentListener(new ComponentAdapter() {
			@Override
			public void componentResized(ComponentEvent event) {
				boolean fits = table.getMinimumSize().width <= scroller.getViewport().getWidth();
				table.setAutoResizeMode(fits ? JTable.AUTO_RESIZE_SUBSEQUENT_COLUMNS : JTable.AUTO_RESIZE_OFF);
			}
		});
		return scroller;
	}

	/** A component that Python paints. */
	public static JComponent canvas(Consumer<Graphics2D> painter) {
		return new JPanel(null) {
			@Override
			protected void paintComponent(Graphics graphics) {
				super.paintComponent(graphics);
				Graphics2D smooth = smooth(graphics);
				painter.accept(smooth);
				smooth.dispose();
			}
		};
	}

	/** Neither collector sees a cycle through both languages, so a discarded component drops its Python callbacks. */
	public static void release(Component component) {
		if (component instanceof AbstractButton button) {
			for (ActionListener listener : button.getActionListeners()) {
				button.removeActionListener(listener);
			}
		}
		else if (component instanceof StyledText text) {
			text.release();
		}
		else if (component instanceof JEditorPane pane) {
			for (HyperlinkListener listener : pane.getHyperlinkListeners()) {
				pane.removeHyperlinkListener(listener);
			}
		}
		else if (component instanceof Container container) {
			for (Component child : container.getComponents()) {
				release(child);
			}
		}
	}

	static void makeReadOnly(JTextComponent text, Font font, Color color) {
		text.setEditable(false);
		text.setOpaque(false);
		text.setBackground(new Color(0, 0, 0, 0)); // Nimbus paints it even so
		text.setBorder(BorderFactory.createEmptyBorder());
		text.setFont(font);
		text.setForeground(color);
		if (text.getCaret() instanceof DefaultCaret caret) {
			caret.setUpdatePolicy(DefaultCaret.NEVER_UPDATE); // or new text would scroll to its end
		}
		onPopup(text, event -> {
			JPopupMenu menu = new JPopupMenu();
			menu.add("Copy").addActionListener(chosen -> {
				if (text.getSelectedText() == null) {
					text.selectAll();
				}
				text.copy();
			});
			menu.show(text, event.getX(), event.getY());
		});
	}

	static void paintRounded(Graphics graphics, Component area, Color fill, Color outline, int arc) {
		Graphics2D smooth = smooth(graphics);
		if (fill != null) {
			smooth.setColor(fill);
			smooth.fillRoundRect(0, 0, area.getWidth(), area.getHeight(), arc, arc);
		}
		if (outline != null) {
			smooth.setColor(outline);
			smooth.drawRoundRect(0, 0, area.getWidth() - 1, area.getHeight() - 1, arc, arc);
		}
		smooth.dispose();
	}

	private static void paintHint(Graphics graphics, JTextComponent text, String hint, Color color, int top) {
		if (text.getDocument().getLength() == 0) {
			Graphics2D smooth = smooth(graphics);
			smooth.setColor(color);
			smooth.drawString(hint, text.getInsets().left + 1, top + smooth.getFontMetrics().getAscent());
			smooth.dispose();
		}
	}

	private static Graphics2D smooth(Graphics graphics) {
		Graphics2D smooth = (Graphics2D) graphics.create();
		smooth.setRenderingHint(RenderingHints.KEY_ANTIALIASING, RenderingHints.VALUE_ANTIALIAS_ON);
		smooth.setRenderingHint(RenderingHints.KEY_TEXT_ANTIALIASING, RenderingHints.VALUE_TEXT_ANTIALIAS_ON);
		return smooth;
	}
}
