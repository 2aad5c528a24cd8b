//! The table reader: a CSV file, a TSV file or a list, one row at a time.
//!
//! Every nonblank row is a data row, the header, or a title that is named in a warning. The format
//! and the header are detected from a sample at the start, so memory does not grow with the file.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::{
    delimited::{Dialect, Row, detect_delimiter, trim},
    header::{count_columns, detect_header, is_same_heading},
    input::{InputOptions, TableFormat, TextReader, has_extension},
    output::warn_once,
};

/// The number of bytes that are buffered beyond the start of a row. A quoted cell that spans lines
/// must end within them.
const LOOKAHEAD_LEN: usize = 4 << 20;
/// The maximum number of rows in the sample. It also ends after `LOOKAHEAD_LEN` bytes.
const SAMPLE_ROW_COUNT: usize = 1000;

/// A rectangular table with at least one data row.
pub struct Table {
    pub format: TableFormat,
    /// Whether `headings` were read from the input, and not generated.
    pub has_header: bool,
    pub headings: Vec<String>,
    /// The data rows, each with one cell per heading.
    pub rows: Vec<Row>,
}

/// The data rows of a file, which may differ in length. There is at least one.
pub struct TableReader {
    pub header: Option<Row>,
    /// Whether the first row is data only because no header was detected.
    pub is_header_uncertain: bool,
    /// The first data rows.
    pub sample: Vec<Row>,
    parser: RowParser,
}

impl InputOptions {
    /// Opens the file at `path`. The header is the row with all the headings among `selectors`, if
    /// there is one.
    pub fn open_table(&self, path: &Path, selectors: &[String]) -> Result<TableReader> {
        ensure!(
            !path.is_dir(),
            "it is a directory: give one file, with a document in each row"
        );
        let mut parser = RowParser::open(path, self)?;
        let (mut sample, mut sample_len) = (Vec::new(), 0);
        while sample.len() < SAMPLE_ROW_COUNT
            && sample_len < LOOKAHEAD_LEN
            && let Some(row) = parser.read_row()?
        {
            sample_len += row.cells.iter().map(String::len).sum::<usize>();
            sample.push(row);
        }
        ensure!(!sample.is_empty(), "it has no rows");

        let header_index = match parser.format {
            TableFormat::List => self.header.then_some(0),
            _ => self.locate_header(path, &sample, selectors),
        };
        let mut leading_rows = Vec::from_iter(sample.drain(..header_index.map_or(0, |i| i + 1)));
        let header = leading_rows.pop();
        if !leading_rows.is_empty() {
            let titles = leading_rows.iter().map(|row| row.cells.join(" "));
            let titles = Vec::from_iter(titles.map(|title| format!("{:?}", title.trim())));
            let titles = titles.join(", ");
            warn_once(path, format!("rows above the header are omitted: {titles}"));
        }
        if sample.is_empty() {
            let message = "it has no rows below the header: pass --no-header if that is data";
            sample.push(parser.read_row()?.context(message)?);
        }
        Ok(TableReader {
            is_header_uncertain: header.is_none()
                && !self.no_header
                && parser.format != TableFormat::List,
            header,
            sample,
            parser,
        })
    }

    /// Reads a whole file as by [`open_table`](Self::open_table), or a directory.
    pub fn read_table(&self, path: &Path, selectors: &[String]) -> Result<Table> {
        if !path.is_dir() {
            let table = (self.open_table(path, selectors)).and_then(TableReader::into_table);
            return table.with_context(|| format!("cannot read {}", path.display()));
        }
        let documents = self.read_collection(path)?.documents;
        let to_row = |(number, (key, text))| Row::new(number, vec![key, text]);
        Ok(Table {
            format: TableFormat::Directory,
            has_header: false,
            headings: vec!["file".into(), "text".into()],
            rows: (1..).zip(documents).map(to_row).collect(),
        })
    }

    /// Returns the index of the header row. Warns if it is detected, and not given by an option.
    fn locate_header(&self, path: &Path, rows: &[Row], selectors: &[String]) -> Option<usize> {
        if self.no_header {
            return None;
        }
        let headings = Vec::from_iter(selectors.iter().filter(|s| s.parse::<usize>().is_err()));
        let has_headings = |row: &Row| {
            let has_heading = |heading| row.cells.iter().any(|cell| is_same_heading(cell, heading));
            !headings.is_empty() && headings.iter().all(|heading| has_heading(heading))
        };
        let index = (rows.iter().position(has_headings)).or_else(|| detect_header(rows));
        if self.header || !headings.is_empty() {
            // A title has at most half of the table's columns.
            let column_count = count_columns(rows);
            let is_wide = |row: &Row| 2 * row.count_used_cells() > column_count;
            return index.or_else(|| rows.iter().position(is_wide));
        }
        let number = rows[index?].number;
        warn_once(
            path,
            format!("row {number} is read as the header: pass --no-header if it is data"),
        );
        index
    }
}

impl TableReader {
    pub fn format(&self) -> TableFormat {
        self.parser.format
    }

    /// Returns the headings of the sample's columns, which are generated if there is no header.
    pub fn get_headings(&self) -> Vec<String> {
        build_headings(self.header.as_ref(), &self.sample)
    }

    pub fn warn_about_uncertain_header(&self) {
        if self.is_header_uncertain {
            let number = self.sample[0].number;
            warn_once(
                &self.parser.path,
                format!("row {number} is read as data: pass --header if the table has a header"),
            );
        }
    }

    /// Returns all data rows. A row with more cells than the header is an error.
    pub fn into_rows(self) -> impl Iterator<Item = Result<Row>> {
        let mut parser = self.parser;
        let remaining_rows = std::iter::from_fn(move || parser.read_row().transpose());
        let rows = self.sample.into_iter().map(Ok).chain(remaining_rows);
        rows.map(move |row| match (row?, &self.header) {
            (row, Some(header)) if row.count_used_cells() > header.cells.len() => bail!(
                "row {} has more cells than the header in row {}: quote each cell that contains \
                 the delimiter, or check --delimiter",
                row.number,
                header.number
            ),
            (row, _) => Ok(row),
        })
    }

    /// Reads all rows, and pads them to one length.
    fn into_table(self) -> Result<Table> {
        self.warn_about_uncertain_header();
        let (format, path, header) = (self.format(), self.parser.path.clone(), self.header.clone());
        let mut rows = self.into_rows().collect::<Result<Vec<_>>>()?;
        let headings = build_headings(header.as_ref(), &rows);
        for row in &mut rows {
            warn_about_missing_cells(&path, row, headings.len());
            row.cells.resize(headings.len(), String::new());
        }
        Ok(Table {
            format,
            has_header: header.is_some(),
            headings,
            rows,
        })
    }
}

pub fn warn_about_missing_cells(path: &Path, row: &Row, column_count: usize) {
    let (number, cell_count) = (row.number, row.cells.len());
    if cell_count < column_count {
        let message = format!(
            "row {number} has {cell_count} of {column_count} cells: the missing cells are read as \
             empty"
        );
        warn_once(path, message);
    }
}

fn build_headings(header: Option<&Row>, rows: &[Row]) -> Vec<String> {
    match (header, count_columns(rows)) {
        (Some(header), column_count) => {
            let indices = 0..column_count.max(header.count_used_cells());
            indices.map(|i| header.get_cell(i).to_owned()).collect()
        }
        (None, 1) => vec!["text".into()],
        (None, column_count) => Vec::from_iter((1..=column_count).map(|i| format!("column_{i}"))),
    }
}

/// Returns the index of the column with the heading or the 1-based number `selector`.
pub fn find_column(headings: &[String], selector: &str) -> Result<usize> {
    let indices = (0..headings.len()).filter(|&i| is_same_heading(&headings[i], selector));
    match (&Vec::from_iter(indices)[..], selector.parse::<usize>()) {
        (&[index], _) => Ok(index),
        ([], Ok(number)) if (1..=headings.len()).contains(&number) => Ok(number - 1),
        ([], _) => bail!(
            "no column is headed {selector:?}: pass one of {headings:?}, or a number from 1 to {}",
            headings.len()
        ),
        _ => bail!("several columns are headed {selector:?}: pass a column number"),
    }
}

/// Parses the nonblank rows of a file from a sliding buffer.
struct RowParser {
    path: PathBuf,
    format: TableFormat,
    delimiter: char,
    reader: TextReader,
    buffer: String,
    /// The start of the next row in `buffer`.
    offset: usize,
    row_count: usize,
    has_read_multiline_cell: bool,
}

impl RowParser {
    fn open(path: &Path, options: &InputOptions) -> Result<Self> {
        let mut parser = Self {
            path: path.to_owned(),
            format: TableFormat::List,
            delimiter: '\n',
            reader: options.open_text(path)?,
            buffer: String::new(),
            offset: 0,
            row_count: 0,
            has_read_multiline_cell: false,
        };
        parser.fill_buffer()?;
        let text = parser.buffer.as_str();
        parser.format = (options.format).unwrap_or_else(|| detect_format(path, text, options));
        if parser.format == TableFormat::Csv {
            // Excel reads the delimiter from a first line such as `sep=;`, which is not a row.
            let first_line = text.split_inclusive('\n').next().unwrap_or_default();
            let declaration = first_line.trim_end_matches('\n').strip_prefix("sep=");
            let declared_delimiter = declaration.and_then(|text| text.parse().ok());
            parser.offset = declared_delimiter.map_or(0, |_| first_line.len());
            let delimiter = options.delimiter.or(declared_delimiter);
            parser.delimiter = delimiter.or_else(|| detect_delimiter(text)).unwrap_or(',');
        } else if parser.format == TableFormat::Tsv {
            parser.delimiter = '\t';
        }
        if parser.format != TableFormat::Csv
            && options.format.is_none()
            && let Some(delimiter) = detect_delimiter(text).filter(|&c| c != '\t')
            && is_rectangular(text, delimiter)
        {
            let message = format!("pass --format csv if {delimiter:?} is its delimiter");
            warn_once(path, format!("it is not read as CSV: {message}"));
        }
        Ok(parser)
    }

    fn fill_buffer(&mut self) -> Result<()> {
        while !self.reader.is_finished && self.buffer.len() - self.offset < LOOKAHEAD_LEN {
            self.buffer.drain(..std::mem::take(&mut self.offset));
            self.buffer += &self.reader.read_lines(LOOKAHEAD_LEN / 4)?;
        }
        Ok(())
    }

    fn read_row(&mut self) -> Result<Option<Row>> {
        loop {
            self.fill_buffer()?;
            if self.offset == self.buffer.len() {
                return Ok(None);
            }
            let row = self.parse_row();
            if row.count_used_cells() > 0 {
                return Ok(Some(row));
            }
        }
    }

    /// Parses the row at `offset`, and advances `offset`.
    fn parse_row(&mut self) -> Row {
        self.row_count += 1;
        let (text, number) = (&self.buffer[self.offset..], self.row_count);
        let parse = |dialect: Dialect| {
            let mut rest = text;
            (
                dialect.parse_row(number, &mut rest),
                text.len() - rest.len(),
            )
        };
        let single_line = Dialect::single_line(self.delimiter);
        let (mut row, mut row_len) = parse(single_line);
        if row.has_stray_quote && self.format != TableFormat::List {
            let (multiline_row, multiline_len) = parse(Dialect::multiline(self.delimiter));
            let spans_lines = multiline_len > row_len;
            if spans_lines && self.format == TableFormat::Tsv && contains_rows(&multiline_row) {
                let message = format!(
                    "row {number} opens a quote that a later line closes, and each line is read as \
                     a row: pass --format csv if they are one cell"
                );
                warn_once(&self.path, message);
            } else if spans_lines {
                (row, row_len) = (multiline_row, multiline_len);
                let mut lines = single_line.parse_rows(&text[..row_len]);
                if !std::mem::replace(&mut self.has_read_multiline_cell, true)
                    && lines.all(|line| line.cells.len() == row.cells.len())
                {
                    let message = format!(
                        "row {number} has a quoted cell that spans several lines: remove its \
                         quotes if the lines are separate rows"
                    );
                    warn_once(&self.path, message);
                }
            }
        }
        if row.has_stray_quote && self.format == TableFormat::Csv {
            let message = "opens a quote that does not enclose its cell: it is read as text";
            warn_once(&self.path, format!("row {number} {message}"));
        }
        self.offset += row_len;
        row
    }
}

fn detect_format(path: &Path, text: &str, options: &InputOptions) -> TableFormat {
    let lines = text.lines().map(trim).filter(|line| !line.is_empty());
    let lines = Vec::from_iter(lines.take(SAMPLE_ROW_COUNT));
    let tab_line_count = lines.iter().filter(|line| line.contains('\t')).count();
    if has_extension(path, "csv") || options.delimiter.is_some() {
        TableFormat::Csv
    } else if has_extension(path, "tsv") || 2 * tab_line_count > lines.len() {
        TableFormat::Tsv
    } else {
        TableFormat::List
    }
}

/// Whether `text` has several rows of one length, which distinguishes CSV from prose with commas.
fn is_rectangular(text: &str, delimiter: char) -> bool {
    let rows = Dialect::multiline(delimiter).parse_rows(text);
    let lengths = Vec::from_iter(rows.take(SAMPLE_ROW_COUNT).map(|row| row.cells.len()));
    lengths.len() > 1 && lengths.iter().all(|&length| length == lengths[0])
}

/// Whether the quoted lines of a TSV `row` are more likely rows between two stray quotes. TSV is
/// mostly written without quoting, and a real cell seldom has a tab on most of its lines.
fn contains_rows(row: &Row) -> bool {
    let has_frequent_tabs = |cell: &String| {
        let line_count = cell.lines().filter(|line| !line.is_empty()).count();
        line_count > 1 && 2 * cell.matches('\t').count() >= line_count
    };
    row.cells.len() == 1 || row.cells.iter().any(has_frequent_tabs)
}
