package dragoman.ext;

import java.awt.*;

import javax.swing.*;

/** A button that looks the same under every look and feel, and whose text is never markup. */
public class FlatButton extends JButton {
	private Color fill;
	private Color outline;
	private final Color focus;

	public FlatButton(String text, Font font, Color color, Color fill, Color outline, Color focus, Runnable action) {
		this.focus = focus;
		putClientProperty("html.disable", true);
		setText(text);
		setFont(font);
		restyle(color, fill, outline);
		boolean boxed = fill != null || outline != null;
		setBorder(BorderFactory.createEmptyBorder(boxed ? 4 : 3, boxed ? 11 : 5, boxed ? 4 : 3, boxed ? 11 : 5));
		setOpaque(false);
		setRolloverEnabled(true);
		setCursor(Cursor.getPredefinedCursor(Cursor.HAND_CURSOR));
		addActionListener(event -> action.run());
		Widgets.bind(this, "ENTER", WHEN_FOCUSED, this::doClick);
	}

	public void restyle(Color color, Color fillColor, Color outlineColor) {
		fill = fillColor;
		outline = outlineColor;
		setForeground(color);
		repaint();
	}

	@Override
	public void updateUI() {
		setUI(new javax.swing.plaf.basic.BasicButtonUI());
		setOpaque(false);
	}

	@Override
	protected void paintComponent(Graphics graphics) {
		Graphics2D faded = (Graphics2D) graphics.create();
		faded.setComposite(AlphaComposite.SrcOver.derive(isEnabled() ? 1f : 0.5f));
		Widgets.paintRounded(faded, this, fill, outline, 8);
		faded.dispose();
		if (isEnabled() && (model.isRollover() || isSelected())) {
			Widgets.paintRounded(graphics, this, new Color(128, 128, 128, model.isPressed() ? 90 : 45), null, 8);
		}
		if (hasFocus()) {
			Widgets.paintRounded(graphics, this, null, fill == null ? focus : getForeground(), 8);
		}
		super.paintComponent(graphics);
	}
}
