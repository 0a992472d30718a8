package dragoman.ext;

import java.awt.*;
import java.util.Set;
import java.util.function.Consumer;

import javax.swing.*;
import javax.swing.event.HyperlinkEvent;
import javax.swing.text.*;
import javax.swing.text.html.*;

/** Selectable, wrapping HTML that can load nothing: no image, frame, object or form gets a view. */
public class HtmlText extends JEditorPane {
	private static final Set<HTML.Tag> ACTIVE = Set.of(HTML.Tag.IMG, HTML.Tag.OBJECT, HTML.Tag.APPLET, HTML.Tag.FRAME,
		HTML.Tag.FRAMESET, HTML.Tag.INPUT, HTML.Tag.SELECT, HTML.Tag.TEXTAREA, HTML.Tag.ISINDEX);

	private static final ViewFactory VIEWS = new HTMLEditorKit.HTMLFactory() {
		@Override
		public View create(Element element) {
			Object tag = element.getAttributes().getAttribute(StyleConstants.NameAttribute);
			if (tag != null && ACTIVE.contains(tag)) {
				return new LabelView(element);
			}
			View view = super.create(element);
			return view.getClass() == javax.swing.text.html.ParagraphView.class ? new Breaking(element) : view;
		}
	};

	/** Breaks a word that is wider than the pane, as mangled names are. */
	private static class Breaking extends javax.swing.text.html.ParagraphView {
		Breaking(Element element) {
			super(element);
		}

		@Override
		protected SizeRequirements calculateMinorAxisRequirements(int axis, SizeRequirements given) {
			SizeRequirements needs = super.calculateMinorAxisRequirements(axis, given);
			needs.minimum = Math.min(needs.minimum, 80);
			return needs;
		}
	}

	public HtmlText(String html, StyleSheet style, Font font, Color color, Consumer<String> onLink) {
		setEditorKit(new HTMLEditorKit() {
			@Override
			public ViewFactory getViewFactory() {
				return VIEWS;
			}

			@Override
			public StyleSheet getStyleSheet() {
				return style;
			}
		});
		putClientProperty(HONOR_DISPLAY_PROPERTIES, true);
		Widgets.makeReadOnly(this, font, color);
		addHyperlinkListener(event -> {
			if (event.getEventType() == HyperlinkEvent.EventType.ACTIVATED) {
				onLink.accept(event.getDescription());
			}
		});
		setText(html);
	}

	/** Swing's own rules with these on top, shared by every pane. */
	public static StyleSheet style(String css) {
		StyleSheet sheet = new StyleSheet();
		sheet.addStyleSheet(new HTMLEditorKit().getStyleSheet());
		sheet.addRule(css);
		return sheet;
	}
}
