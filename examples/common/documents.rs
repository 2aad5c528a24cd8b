//! Documents with keys, from the files of a directory or the rows of a table.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use lsi::{Language, Tokenizer};

use super::{
    delimited::Row,
    header::{MAX_HEADING_WORD_COUNT, is_key_heading},
    input::{InputOptions, TableFormat},
    output::warn_once,
    table::{TableReader, find_column, warn_about_missing_cells},
};

/// The options for reading documents. Add them to a command with `#[command(flatten)]`.
#[derive(clap::Args)]
pub struct DocumentOptions {
    #[command(flatten)]
    selectors: ColumnSelectors,
    #[command(flatten)]
    input_options: InputOptions,
}

#[derive(clap::Args, Default)]
struct ColumnSelectors {
    /// A column of text, by heading or 1-based number; repeatable [default: all but the key]
    #[arg(short, long = "column", value_name = "COLUMN")]
    columns: Vec<String>,
    /// The column that names each document [default: the one headed `id` or `key`, or else the
    /// first, or the row number if the first is the text]
    #[arg(long, value_name = "COLUMN")]
    key_column: Option<String>,
}

pub struct Document {
    pub key: String,
    pub text: String,
    row_number: usize,
    /// The 0-based index of its line below the header, if the input is a list.
    line_index: Option<usize>,
}

impl AsRef<str> for Document {
    fn as_ref(&self) -> &str {
        &self.text
    }
}

/// The documents read from a path.
#[derive(Default)]
pub struct Collection {
    /// `(key, text)` pairs. There is at least one, and the keys are unique.
    pub documents: Vec<(String, String)>,
    /// The keys of a directory's files that could not be read as text. Each caused a warning.
    pub skipped: Vec<String>,
    /// For a list, the 0-based index of each document's line below the header. Otherwise empty.
    pub line_indices: Vec<usize>,
}

impl Collection {
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.documents.iter().map(|(_, text)| text.as_str())
    }
}

/// Returns the tokenizer for `language`, or the language-independent default.
pub fn select_tokenizer(language: Option<Language>) -> Tokenizer {
    language.map(Tokenizer::for_language).unwrap_or_default()
}

impl DocumentOptions {
    /// Reads a directory, with one document per file, or a table or list, with one per row.
    pub fn read_collection(&self, path: &Path) -> Result<Collection> {
        read_collection(path, &self.input_options, &self.selectors)
    }

    /// Reads a table or list in bounded memory. Keys may repeat.
    pub fn open_documents(
        &self,
        path: &Path,
    ) -> Result<impl Iterator<Item = Result<Document>> + use<>> {
        open_documents(path, &self.input_options, &self.selectors)
    }
}

impl InputOptions {
    /// Like [`DocumentOptions::read_collection`], with the default columns.
    pub fn read_collection(&self, path: &Path) -> Result<Collection> {
        read_collection(path, self, &ColumnSelectors::default())
    }
}

fn read_collection(
    path: &Path,
    options: &InputOptions,
    selectors: &ColumnSelectors,
) -> Result<Collection> {
    let read = || {
        let mut collection = Collection::default();
        if path.is_dir() {
            for (key, text) in options.read_directory(path)? {
                match text {
                    Some(text) => collection.documents.push((key, text)),
                    None => collection.skipped.push(key),
                }
            }
        } else {
            let documents: Vec<_> =
                open_documents(path, options, selectors)?.collect::<Result<_>>()?;
            collection.line_indices = documents.iter().filter_map(|row| row.line_index).collect();
            collection.documents = rename_duplicate_keys(path, documents);
        }
        ensure!(!collection.documents.is_empty(), "it has no documents");
        Ok(collection)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

fn open_documents(
    path: &Path,
    options: &InputOptions,
    selectors: &ColumnSelectors,
) -> Result<impl Iterator<Item = Result<Document>> + use<>> {
    let all_selectors = selectors.columns.iter().chain(&selectors.key_column);
    let table = options.open_table(path, &Vec::from_iter(all_selectors.cloned()))?;
    if table.format() == TableFormat::Csv || resembles_header(&table.sample) {
        table.warn_about_uncertain_header();
    }
    let layout = ColumnLayout::select(path, &table, selectors)?;
    Ok((table.into_rows()).map(move |row| layout.build_document(row?)))
}

/// The columns that hold a document's key and text.
struct ColumnLayout {
    path: PathBuf,
    column_count: usize,
    /// `None` if the key is the row number.
    key_column: Option<usize>,
    /// Empty for all columns but the key.
    text_columns: Vec<usize>,
    /// The number of the first line below the header, if the input is a list.
    first_line_number: Option<usize>,
}

impl ColumnLayout {
    fn select(path: &Path, table: &TableReader, selectors: &ColumnSelectors) -> Result<Self> {
        let headings = table.get_headings();
        let find = |selector: &String| find_column(&headings, selector);
        let text_columns: Vec<_> = selectors.columns.iter().map(find).collect::<Result<_>>()?;
        let key_column = match (&selectors.key_column, headings.len()) {
            (Some(selector), _) => Some(find(selector)?),
            (None, 1) => None,
            _ => (headings.iter().position(|heading| is_key_heading(heading))).or_else(|| {
                let is_text = text_columns.contains(&0) || is_first_column_text(&table.sample);
                (!is_text).then_some(0)
            }),
        };
        let default_columns = (0..headings.len()).filter(|&column| Some(column) != key_column);
        let text_headings = Vec::from_iter(default_columns.map(|column| &headings[column]));
        if text_columns.is_empty() && text_headings.len() > 1 {
            let key = key_column.map_or("the row number".into(), |i| format!("{:?}", headings[i]));
            let message = format!(
                "the key is {key} and the text is {text_headings:?}: pass --key-column or --column \
                 to select others"
            );
            warn_once(path, message);
        }
        Ok(Self {
            path: path.to_owned(),
            column_count: headings.len(),
            key_column,
            text_columns,
            first_line_number: (table.format() == TableFormat::List)
                .then(|| table.header.as_ref().map_or(1, |header| header.number + 1)),
        })
    }

    fn build_document(&self, row: Row) -> Result<Document> {
        let row_number = row.number;
        ensure!(
            row.cells.len() > 1 || self.column_count == 1,
            "row {row_number} has 1 of {} cells: check its delimiter, or pass --format list if \
             each line is a document",
            self.column_count
        );
        warn_about_missing_cells(&self.path, &row, self.column_count);
        let key = (self.key_column).map_or(row_number.to_string(), |i| row.get_cell(i).to_owned());
        ensure!(
            !key.is_empty(),
            "row {row_number} has no key: fill it in, or pass another --key-column"
        );
        let mut cells = Vec::from_iter(self.text_columns.iter().map(|&i| row.get_cell(i)));
        if cells.is_empty() {
            let columns = (0..row.cells.len()).filter(|&column| Some(column) != self.key_column);
            cells.extend(columns.map(|column| row.get_cell(column)));
        }
        cells.retain(|cell| !cell.is_empty());
        if cells.is_empty() {
            let message = "has a key and no text: it is read as an empty document";
            warn_once(&self.path, format!("row {row_number} {message}"));
        }
        Ok(Document {
            key,
            text: cells.join(" "),
            row_number,
            line_index: self.first_line_number.map(|first| row_number - first),
        })
    }
}

fn count_words(cells: &[String]) -> usize {
    cells
        .iter()
        .flat_map(|cell| cell.split_whitespace())
        .count()
}

/// Whether the first row has only short cells, and most other rows are much longer.
fn resembles_header(rows: &[Row]) -> bool {
    let first_cells = &rows[0].cells;
    let is_short = |cell| count_words(cell) <= MAX_HEADING_WORD_COUNT;
    let min_word_count = 2 * count_words(first_cells);
    let is_long = |row: &&Row| count_words(&row.cells) >= min_word_count;
    first_cells.chunks(1).all(is_short) && 2 * rows.iter().filter(is_long).count() >= rows.len()
}

/// Whether the first cell of most rows has more words than the other cells together.
fn is_first_column_text(rows: &[Row]) -> bool {
    let is_text = |row: &&Row| count_words(&row.cells[..1]) > count_words(&row.cells[1..]).max(1);
    2 * rows.iter().filter(is_text).count() > rows.len()
}

/// Returns `(key, text)` pairs in which duplicate keys, such as a dictionary's headwords, are
/// renamed to "key (2)" and so on.
fn rename_duplicate_keys(path: &Path, documents: Vec<Document>) -> Vec<(String, String)> {
    let original_keys: HashSet<_> = documents.iter().map(|row| row.key.clone()).collect();
    let mut occurrences = HashMap::new();
    let rename = |document: Document| {
        let (key, number) = (document.key, document.row_number);
        let (first_number, suffix) = occurrences.entry(key.clone()).or_insert((number, 1));
        if *first_number == number {
            return (key, document.text);
        }
        let renamed = loop {
            *suffix += 1;
            let renamed = format!("{key} ({suffix})");
            if !original_keys.contains(&renamed) {
                break renamed;
            }
        };
        let message = format!(
            "rows {first_number} and {number} share the key {key:?}: repeats are kept, as \
             {renamed:?} and so on"
        );
        warn_once(path, message);
        (renamed, document.text)
    };
    documents.into_iter().map(rename).collect()
}
