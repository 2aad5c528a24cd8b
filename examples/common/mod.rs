//! Shared by the examples: document and table input, progress display, output and exit codes.
//!
//! Input passes through `input` (bytes to text), `delimited` (text to rows), `table` (format and
//! header) and `documents` (rows to keys and texts).

// Each example uses a subset.
#![allow(dead_code, unused_imports)]

mod delimited;
mod documents;
mod header;
mod input;
mod output;
mod table;

pub use documents::{Collection, Document, DocumentOptions, select_tokenizer};
pub use header::{is_key_heading, is_same_heading};
pub use input::{InputOptions, TableFormat, has_extension, is_stdin, parse_encoding};
pub use output::{
    StageProgress, escape_cell, escape_csv_cell, format_csv, print_diagnostic, strip_controls,
    to_exit_code, warn_once,
};
pub use table::{Table, find_column};
