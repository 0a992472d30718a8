package dragoman.ext;

import java.math.BigDecimal;
import java.util.*;

import docking.widgets.table.AbstractSortedTableModel;
import docking.widgets.table.TableSortState;

/** Rows of text for Ghidra's table, which sorts and filters them without calling Python. */
public class RowsModel extends AbstractSortedTableModel<RowsModel.Line> {
	public static final class Line {
		public final int index;
		private final String[] cells;

		Line(int index, String[] cells) {
			this.index = index;
			this.cells = cells;
		}
	}

	private final String[] columns;
	private final String kinds;
	private List<Line> lines = new ArrayList<>();

	/** Each letter of {@code kinds} says how a column sorts: as text (t), a number (n) or an address (a). */
	public RowsModel(String[] columns, String kinds) {
		this.columns = columns;
		this.kinds = kinds;
		setDefaultTableSortState(TableSortState.createUnsortedSortState());
	}

	/** All the cells, row by row, each followed by NUL. One string crosses from Python far faster than many. */
	public void setCells(String joined) {
		String[] cells = joined.split("\0", -1);
		lines = new ArrayList<>();
		for (int at = 0; columns.length > 0 && at + columns.length < cells.length; at += columns.length) {
			lines.add(new Line(lines.size(), Arrays.copyOfRange(cells, at, at + columns.length)));
		}
		fireTableDataChanged();
	}

	@Override
	protected Comparator<Line> createSortComparator(int column) {
		Comparator<String> order = switch (kinds.charAt(column)) {
			case 'n' -> Comparator.comparing(cell -> cell.isEmpty() ? null : new BigDecimal(cell),
				Comparator.nullsFirst(Comparator.<BigDecimal> naturalOrder()));
			case 'a' -> Comparator.comparing((String cell) -> cell.substring(0, cell.indexOf(':') + 1))
					.thenComparingInt(String::length)
					.thenComparing(Comparator.naturalOrder());
			default -> String.CASE_INSENSITIVE_ORDER;
		};
		return Comparator.comparing((Line line) -> line.cells[column], order).thenComparingInt(line -> line.index);
	}

	@Override
	public String getName() {
		return "Dragoman";
	}

	@Override
	public List<Line> getModelData() {
		return lines;
	}

	@Override
	public Object getColumnValueForRow(Line line, int column) {
		return line.cells[column];
	}

	@Override
	public int getColumnCount() {
		return columns.length;
	}

	@Override
	public String getColumnName(int column) {
		return columns[column];
	}

	@Override
	public Class<?> getColumnClass(int column) {
		return String.class;
	}

	@Override
	public boolean isSortable(int column) {
		return true;
	}
}
