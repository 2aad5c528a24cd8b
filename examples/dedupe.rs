//! Groups the duplicate rows of one table, or matches the rows of two, and writes CSV.
//!
//!     cargo run --release --example dedupe -- customers.csv > groups.csv
//!     cargo run --release --example dedupe -- customers.csv suppliers.csv -c name -c city

mod common;

use std::{
    collections::HashSet,
    io::Write,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use common::{
    InputOptions, StageProgress, Table, TableFormat, find_column, format_csv, is_key_heading,
    is_same_heading, print_diagnostic,
};
use lsi::{Fields, Matcher, matching::MatcherBuilder};

/// Groups the duplicate rows of one table, or matches the rows of two tables.
///
/// Rows may be records, names or whole documents. Case and accents are ignored.
///
/// The output is the first table as CSV, in order, with added columns. For one table they are
/// `group`, and `score`: the text similarity to the group's first row. For two they are `match_row`,
/// the cells of that row of the second table, and `score`: the probability of the match. They are
/// empty for a row with no duplicate or match. A cell that a spreadsheet would evaluate as a formula
/// is prefixed with an apostrophe.
#[derive(Parser)]
struct Options {
    /// A .csv or .tsv file, a list with one entry per line, or a directory of files
    source: PathBuf,
    /// A second input, to match the first against
    other: Option<PathBuf>,
    /// The minimum probability of a match, above 0 and at most 1
    #[arg(short, long, default_value = "0.5", value_parser = parse_threshold)]
    threshold: f64,
    /// Let many rows of the first input match the same row of the second
    #[arg(long, requires = "other")]
    many: bool,
    /// A column to compare, by heading or 1-based number; repeatable [default: all columns, except
    /// for one headed `id` or `key`, and the key of a key TAB text table]
    #[arg(short, long = "column", value_name = "COLUMN")]
    columns: Vec<String>,
    /// The corresponding column of the second input, if it differs; repeatable
    #[arg(long = "other-column", value_name = "COLUMN", requires = "other")]
    other_columns: Vec<String>,
    /// Start the output with a byte-order mark, which Excel needs to detect UTF-8
    #[arg(long)]
    bom: bool,
    #[command(flatten)]
    input_options: InputOptions,
}

fn parse_threshold(text: &str) -> Result<f64> {
    let number = text.parse().ok().filter(|&x| x > 0.0 && x <= 1.0);
    number.context("use a number above 0 and at most 1, such as 0.8")
}

/// A table, and the indices of the columns to compare.
struct Input {
    table: Table,
    columns: Vec<usize>,
}

impl Input {
    fn read(path: &Path, selectors: &[String], options: &InputOptions) -> Result<Self> {
        let table = options.read_table(path, selectors)?;
        let warn = |message: &str| print_diagnostic(format_args!("{}: {message}", path.display()));
        let columns = match table.format {
            TableFormat::List | TableFormat::Directory => {
                if !selectors.is_empty() {
                    warn("--column applies only to CSV and TSV files");
                }
                vec![table.headings.len() - 1]
            }
            _ if !selectors.is_empty() => {
                let columns = selectors
                    .iter()
                    .map(|selector| find_column(&table.headings, selector));
                columns
                    .collect::<Result<_>>()
                    .with_context(|| format!("cannot read {}", path.display()))?
            }
            _ if is_keyed_table(&table) => {
                warn("column 1 is read as a key: pass --column 1 --column 2 to compare it too");
                vec![1]
            }
            _ => {
                let column_count = table.headings.len();
                let is_compared =
                    |&column: &usize| column_count == 1 || !is_key_heading(&table.headings[column]);
                (0..column_count).filter(is_compared).collect()
            }
        };
        Ok(Self { table, columns })
    }

    /// Returns the compared cells of the row at `index`.
    fn get_fields(&self, index: usize) -> impl Iterator<Item = &str> {
        let cells = &self.table.rows[index].cells;
        self.columns.iter().map(|&column| cells[column].as_str())
    }

    fn get_records(&self) -> impl Iterator<Item = impl lsi::matching::Record> {
        (0..self.table.rows.len()).map(|index| Fields(self.get_fields(index)))
    }

    fn get_headings(&self) -> Vec<&str> {
        let headings = &self.table.headings;
        Vec::from_iter(self.columns.iter().map(|&column| headings[column].as_str()))
    }
}

/// Whether `table` has the key TAB text layout that the other examples read: its first column is
/// headed `id` or `key`, or has no heading and only unique values without spaces.
fn is_keyed_table(table: &Table) -> bool {
    if table.format != TableFormat::Tsv || table.headings.len() != 2 {
        return false;
    }
    if table.has_header {
        return is_key_heading(&table.headings[0]);
    }
    let mut seen_keys = HashSet::new();
    // A row without text, such as a title, is no evidence of the layout.
    let rows = table.rows.iter().filter(|row| !row.cells[1].is_empty());
    let mut keys = rows.map(|row| &row.cells[0]);
    keys.all(|key| !key.contains(' ') && seen_keys.insert(key.to_lowercase()))
}

/// The columns that are appended to the first table.
struct Annotations {
    headings: Vec<String>,
    /// The cells for each row of the table. They are empty if it has no duplicate or match.
    rows: Vec<Vec<String>>,
}

fn main() -> ExitCode {
    common::to_exit_code(run(&Options::parse()))
}

fn run(options: &Options) -> Result<()> {
    let mut input = Input::read(&options.source, &options.columns, &options.input_options)?;
    let other = (options.other.as_deref())
        .map(|path| read_other_input(path, &mut input, options))
        .transpose()?;

    let progress = StageProgress::new("comparing");
    let builder = Matcher::builder().on_progress(progress.callback());
    let annotations = match &other {
        None => group_rows(&input, &builder, options.threshold)?,
        Some(other) => match_rows(&input, other, &builder, options)?,
    };
    let mut stdout = progress.stdout();
    if options.bom {
        write!(stdout, "\u{feff}")?;
    }
    stdout.write_all(&format_output(&input.table, &annotations)?)?;
    stdout.flush()?;
    drop(stdout);
    drop(progress);
    if annotations.rows.iter().all(Vec::is_empty) {
        print_diagnostic(
            "no rows are similar enough: try a lower --threshold, or select a --column",
        );
    }
    Ok(())
}

/// Reads the second input, and aligns its compared columns with those of `input`.
fn read_other_input(path: &Path, input: &mut Input, options: &Options) -> Result<Input> {
    let selectors = if options.other_columns.is_empty() {
        &options.columns
    } else {
        &options.other_columns
    };
    let mut other = Input::read(path, selectors, &options.input_options)?;
    let mut is_order_ambiguous = false;
    if selectors.is_empty() && input.table.has_header && other.table.has_header {
        let shared_columns = Vec::from_iter(input.columns.iter().filter_map(|&column| {
            let heading = &input.table.headings[column];
            let other_column = find_column(&other.table.headings, heading).ok()?;
            is_same_heading(heading, &other.table.headings[other_column])
                .then_some((column, other_column))
        }));
        if shared_columns.len() == input.columns.len().min(other.columns.len()) {
            (input.columns, other.columns) = shared_columns.into_iter().unzip();
        } else {
            is_order_ambiguous = shared_columns.iter().any(|(a, b)| a != b);
        }
    }
    let (headings, other_headings) = (input.get_headings(), other.get_headings());
    ensure!(
        headings.len() == other_headings.len() && !is_order_ambiguous,
        "cannot pair the columns {headings:?} with {other_headings:?}: pass a --column and an \
         --other-column for each pair"
    );
    if selectors.is_empty() && input.table.headings.len().max(other.table.headings.len()) > 1 {
        print_diagnostic(format_args!(
            "comparing the columns {headings:?} with {other_headings:?}"
        ));
    }
    Ok(other)
}

fn group_rows(input: &Input, builder: &MatcherBuilder, threshold: f64) -> Result<Annotations> {
    let groups = builder.group_duplicates(input.get_records(), threshold)?;
    let join_fields = |index| Vec::from_iter(input.get_fields(index)).join("\n");
    let mut rows = vec![Vec::new(); input.table.rows.len()];
    for (number, group) in (1usize..).zip(groups) {
        let first_text = join_fields(group[0]);
        for index in group {
            let score = lsi::compare_texts(&join_fields(index), &first_text);
            rows[index] = vec![number.to_string(), format!("{score:.3}")];
        }
    }
    let headings = vec!["group".into(), "score".into()];
    Ok(Annotations { headings, rows })
}

fn match_rows(
    input: &Input,
    other: &Input,
    builder: &MatcherBuilder,
    options: &Options,
) -> Result<Annotations> {
    let pairs = if options.many {
        builder.match_each(input.get_records(), other.get_records())?
    } else {
        builder.match_lists(input.get_records(), other.get_records())?
    };
    let mut rows = vec![Vec::new(); input.table.rows.len()];
    for pair in pairs.iter().filter(|pair| pair.score >= options.threshold) {
        let (cells, partner) = (&mut rows[pair.a], &other.table.rows[pair.b]);
        cells.push(partner.number.to_string());
        cells.extend_from_slice(&partner.cells);
        cells.push(format!("{:.3}", pair.score));
    }
    let mut headings = vec!["match_row".into()];
    headings.extend(
        other
            .table
            .headings
            .iter()
            .map(|heading| format!("match_{heading}")),
    );
    headings.push("score".into());
    Ok(Annotations { headings, rows })
}

/// Formats `table` and `annotations` as CSV. An added heading that is in use gets a numeric suffix.
fn format_output(table: &Table, annotations: &Annotations) -> Result<Vec<u8>> {
    let mut headings = table.headings.clone();
    for heading in &annotations.headings {
        let (mut unique_heading, mut suffix) = (heading.clone(), 1);
        while headings
            .iter()
            .any(|used| is_same_heading(used, &unique_heading))
        {
            suffix += 1;
            unique_heading = format!("{heading}_{suffix}");
        }
        headings.push(unique_heading);
    }
    let rows = table.rows.iter().zip(&annotations.rows);
    format_csv(
        &headings,
        rows.map(|(row, added_cells)| row.cells.iter().chain(added_cells)),
    )
}
