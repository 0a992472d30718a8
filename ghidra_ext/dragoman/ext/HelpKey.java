package dragoman.ext;

import java.awt.Component;
import java.awt.KeyEventDispatcher;
import java.awt.KeyboardFocusManager;
import java.awt.event.KeyEvent;
import java.lang.reflect.Field;

import javax.swing.JComponent;

import ghidra.util.Msg;

/** F1 inside our panes opens our manual. Ghidra reserves the key for its own, so this has to see it first. */
final class HelpKey implements KeyEventDispatcher {
	static {
		KeyboardFocusManager manager = KeyboardFocusManager.getCurrentKeyboardFocusManager();
		manager.addKeyEventDispatcher(new HelpKey());
		try {
			Field field = Class.forName("docking.KeyBindingOverrideKeyEventDispatcher").getDeclaredField("instance");
			field.setAccessible(true);
			if (field.get(null) instanceof KeyEventDispatcher ghidras) {
				manager.removeKeyEventDispatcher(ghidras);
				manager.addKeyEventDispatcher(ghidras);
			}
		}
		catch (ReflectiveOperationException e) {
			Msg.trace(HelpKey.class, "F1 stays with Ghidra's help", e);
		}
	}

	static void bind(JComponent area, Runnable action) {
		area.putClientProperty(HelpKey.class, action);
	}

	@Override
	public boolean dispatchKeyEvent(KeyEvent event) {
		if (event.getKeyCode() != KeyEvent.VK_F1 || event.getModifiersEx() != 0) {
			return false;
		}
		for (Component part = event.getComponent(); part != null; part = part.getParent()) {
			if (part instanceof JComponent area && area.getClientProperty(HelpKey.class) instanceof Runnable action) {
				if (event.getID() == KeyEvent.KEY_PRESSED) {
					action.run();
				}
				return true;
			}
		}
		return false;
	}
}
