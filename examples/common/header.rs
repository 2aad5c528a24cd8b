//! Detecting the header row of a table.

use super::delimited::Row;

/// The number of leading rows in which a header is detected.
const MAX_HEADER_ROW_COUNT: usize = 10;
/// The maximum number of words in a typical heading.
pub const MAX_HEADING_WORD_COUNT: usize = 3;
/// A row with a cell of more characters is data.
const MAX_HEADING_LEN: usize = 120;
/// Cells that identify their row as a header.
const COMMON_HEADINGS: &str = "abstract address author body category city company content country \
    customer date description email id item key label name note phone price product supplier \
    surname text title town url";

pub fn count_columns(rows: &[Row]) -> usize {
    rows.iter().map(Row::count_used_cells).max().unwrap_or(0)
}

/// Returns the index of the first row that has headings and only titles above it. A title is
/// narrower than the header, or a blank row separates the two.
pub fn detect_header(rows: &[Row]) -> Option<usize> {
    (0..rows.len().min(MAX_HEADER_ROW_COUNT)).find(|&index| {
        let (row, rows_above, rows_below) = (&rows[index], &rows[..index], &rows[index + 1..]);
        let follows_blank_row = rows_above
            .last()
            .is_some_and(|above| above.number + 1 < row.number);
        let cell_count = row.count_used_cells();
        // A single cell above a wider header is a title, even if it is a word such as "Price".
        let is_title = cell_count == 1
            && rows_below
                .first()
                .is_some_and(|below| below.count_used_cells() > 1);
        (cell_count > count_columns(rows_above) || follows_blank_row)
            && !is_title
            && has_headings(row, rows_below)
    })
}

/// Whether `row` has a common heading, or has no number and has text above a numeric column.
fn has_headings(row: &Row, rows_below: &[Row]) -> bool {
    let is_numeric =
        |cell: &String| cell.contains(char::is_numeric) && !cell.contains(char::is_alphabetic);
    let is_common_heading = |cell: &String| {
        let cell = cell.to_lowercase();
        let words = Vec::from_iter(cell.split([' ', '_']));
        COMMON_HEADINGS.split(' ').any(|heading| heading == cell)
            || words.len() <= MAX_HEADING_WORD_COUNT && matches!(words[..], [.., "id" | "name"])
    };
    let is_above_numbers = |index: usize| {
        let cells = rows_below.iter().filter_map(|row| row.cells.get(index));
        let mut cells = cells.filter(|cell| !cell.is_empty()).peekable();
        !row.cells[index].is_empty() && cells.peek().is_some() && cells.all(is_numeric)
    };
    let has_common_heading = row.cells.iter().any(is_common_heading);
    let is_data = |cell: &String| is_numeric(cell) || cell.chars().count() > MAX_HEADING_LEN;
    !row.cells.iter().any(is_data)
        && (has_common_heading || (0..row.cells.len()).any(is_above_numbers))
}

/// Compares two headings, ignoring case and padding.
pub fn is_same_heading(a: &str, b: &str) -> bool {
    a.trim().to_lowercase() == b.trim().to_lowercase()
}

/// Whether `heading` names a column of identifiers.
pub fn is_key_heading(heading: &str) -> bool {
    is_same_heading(heading, "id") || is_same_heading(heading, "key")
}
