//! Fits rows of text into columns. It knows nothing of colours or of what the text means.

use comfy_table::{
    ColumnConstraint, ContentArrangement, ContentLineStyle, LineStyle, Table, TableStyle, Width,
};
use unicode_width::UnicodeWidthStr;

/// The borders, by which the drawn table is taken apart again. Escaped text has neither.
const BETWEEN_CELLS: char = '\t';
const BETWEEN_ROWS: char = '\r';
const GAP: usize = 2;
/// A column that has to wrap is hard to read in less.
const NARROWEST_WRAPPED: usize = 16;

/// One line of one row, with a padded piece for each column.
pub struct Line {
    pub row: usize,
    pub pieces: Vec<String>,
}

/// Wraps cells at their spaces. `None` if the columns cannot fit in `width` without a break inside a word.
pub fn lay_out(rows: &[Vec<&str>], width: Option<usize>) -> Option<Vec<Line>> {
    let mut table = Table::new();
    table.add_rows(rows).load_style(
        TableStyle::new()
            .content_lines(ContentLineStyle::none().junction(BETWEEN_CELLS))
            .row_separator(LineStyle::none().fill(BETWEEN_ROWS)),
    );
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 1)));
    if let Some(width) = width {
        let least = Vec::from_iter((0..table.column_count()).map(|column| least_width(rows, column)));
        if least.iter().map(|it| it + GAP).sum::<usize>() > width + GAP {
            return None;
        }
        // A constraint counts the padding, and the last column's is not printed.
        let at_least = |it: &usize| ColumnConstraint::LowerBoundary(Width::Fixed(*it as u16 + 1));
        table.set_constraints(least.iter().map(at_least));
        table.set_content_arrangement(ContentArrangement::Dynamic).set_width(width as u16 + 1);
    }
    let (mut row, mut lines) = (0, Vec::new());
    for line in table.lines() {
        match line.starts_with(BETWEEN_ROWS) {
            true => row += 1,
            false => lines.push(Line { row, pieces: line.split(BETWEEN_CELLS).map(Into::into).collect() }),
        }
    }
    Some(lines)
}

fn least_width(rows: &[Vec<&str>], column: usize) -> usize {
    let of_cell = |cell: &&str| {
        let longest_word = cell.split(' ').map(UnicodeWidthStr::width).max().unwrap_or(0);
        longest_word.max(cell.width().min(NARROWEST_WRAPPED))
    };
    rows.iter().filter_map(|row| row.get(column)).map(of_cell).max().unwrap_or(0)
}
