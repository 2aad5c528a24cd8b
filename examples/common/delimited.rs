//! Splitting delimited text into rows of cells, and detecting its delimiter.
//!
//! The `csv` crate's reader is not used: it does not recognize a quoted cell after a space, and it
//! lets a stray quote consume the following rows without an error.

use std::collections::HashMap;

/// The delimiters that are detected, by ascending priority: commas are the likeliest in a cell.
const DELIMITERS: [char; 4] = [',', '|', ';', '\t'];
/// The number of rows from which the delimiter is detected.
const SAMPLE_ROW_COUNT: usize = 100;

/// A row with at least one nonempty cell.
#[derive(Clone)]
pub struct Row {
    /// The 1-based number that a spreadsheet shows, which counts blank rows.
    pub number: usize,
    pub cells: Vec<String>,
    /// Whether a cell starts with a quote that does not enclose it, and which was kept as text.
    pub has_stray_quote: bool,
}

impl Row {
    pub fn new(number: usize, cells: Vec<String>) -> Self {
        Self {
            number,
            cells,
            has_stray_quote: false,
        }
    }

    /// Returns the cell at `index`, which is empty if the row is shorter.
    pub fn get_cell(&self, index: usize) -> &str {
        self.cells.get(index).map_or("", String::as_str)
    }

    /// Returns the number of cells up to the last nonempty one.
    pub fn count_used_cells(&self) -> usize {
        self.cells
            .iter()
            .rposition(|cell| !cell.is_empty())
            .map_or(0, |index| index + 1)
    }
}

/// The syntax of a file whose lines end in LF.
#[derive(Clone, Copy)]
pub struct Dialect {
    /// LF for a list, in which each line is one cell.
    delimiter: char,
    /// Whether a quoted cell may contain line breaks.
    allows_multiline_cells: bool,
}

impl Dialect {
    /// Returns the dialect with `delimiter` in which each line is a row.
    pub fn single_line(delimiter: char) -> Self {
        Self {
            delimiter,
            allows_multiline_cells: false,
        }
    }

    /// Returns the dialect with `delimiter` in which a quoted cell may span lines.
    pub fn multiline(delimiter: char) -> Self {
        Self {
            delimiter,
            allows_multiline_cells: true,
        }
    }

    /// Returns the nonblank rows of `text`. Cells are unquoted and trimmed.
    pub fn parse_rows(self, mut text: &str) -> impl Iterator<Item = Row> {
        let rows = (1..)
            .map_while(move |number| (!text.is_empty()).then(|| self.parse_row(number, &mut text)));
        rows.filter(|row| row.count_used_cells() > 0)
    }

    /// Parses the row at the start of `text`, and advances `text` to the next row.
    pub fn parse_row(self, number: usize, text: &mut &str) -> Row {
        let mut row = Row::new(number, Vec::new());
        loop {
            let (cell, rest) = self.parse_quoted_cell(text).unwrap_or_else(|| {
                let end = text.find([self.delimiter, '\n']).unwrap_or(text.len());
                let cell = trim(&text[..end]);
                row.has_stray_quote |= cell.starts_with('"');
                (cell.to_owned(), &text[end..])
            });
            row.cells.push(cell);
            let mut characters = rest.chars();
            let terminator = characters.next();
            *text = characters.as_str();
            if matches!(terminator, None | Some('\n')) {
                return row;
            }
        }
    }

    /// Returns the cell at the start of `text` and the text after it, if quotes enclose the cell.
    fn parse_quoted_cell(self, text: &str) -> Option<(String, &str)> {
        let is_padding =
            |c: char| (c.is_whitespace() || c == '\u{feff}') && c != self.delimiter && c != '\n';
        let body = text.trim_start_matches(is_padding).strip_prefix('"')?;
        let mut end = body.find('"')?;
        while body[end + 1..].starts_with('"') {
            end += 2 + body[end + 2..].find('"')?;
        }
        let (cell, rest) = (&body[..end], body[end + 1..].trim_start_matches(is_padding));
        let is_terminated = rest.is_empty() || rest.starts_with([self.delimiter, '\n']);
        (is_terminated && (self.allows_multiline_cells || !cell.contains('\n')))
            .then(|| (trim(cell).replace("\"\"", "\""), rest))
    }
}

/// Returns the delimiter that splits the most rows into one number of cells, if it splits at least
/// half of the rows.
pub fn detect_delimiter(text: &str) -> Option<char> {
    let score_delimiter = |delimiter| {
        let (mut row_count, mut frequencies) = (0, HashMap::<_, usize>::new());
        for row in Dialect::multiline(delimiter)
            .parse_rows(text)
            .take(SAMPLE_ROW_COUNT)
        {
            row_count += 1;
            // A delimiter inside a quoted cell leaves a stray quote.
            if row.cells.len() > 1 && !row.has_stray_quote {
                *frequencies.entry(row.cells.len()).or_default() += 1;
            }
        }
        let is_frequent = 2 * frequencies.values().sum::<usize>() >= row_count;
        Some((
            frequencies.into_values().max().filter(|_| is_frequent)?,
            delimiter,
        ))
    };
    let scores = DELIMITERS.into_iter().filter_map(score_delimiter);
    scores
        .max_by_key(|&(score, _)| score)
        .map(|(_, delimiter)| delimiter)
}

/// Also trims the byte-order marks that concatenating files leaves at line starts.
pub fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || c.is_control() || c == '\u{feff}')
}
