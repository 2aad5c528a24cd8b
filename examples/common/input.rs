//! The input options, and decoding files and pipes to text.

use std::{
    fs::File,
    io::{self, Read},
    mem,
    path::{MAIN_SEPARATOR, Path},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use walkdir::{DirEntry, WalkDir};

use super::print_diagnostic;

/// The length of the prefix that is inspected to decide whether a stream is UTF-8.
const SNIFF_LEN: usize = 1 << 20;
/// The first bytes of binary formats that often hold text, each with its name and a remedy.
const BINARY_SIGNATURES: [(&[u8], &str); 6] = [
    (b"\x1f\x8b", "a gzip file: decompress it"),
    (b"BZh91AY&SY", "a bzip2 file: decompress it"),
    (b"\xfd7zXZ\0", "an xz file: decompress it"),
    (b"\x28\xb5\x2f\xfd", "a Zstandard file: decompress it"),
    (
        b"PK\x03\x04",
        "a ZIP archive or an office document: extract it, or save it as CSV or plain text",
    ),
    (b"%PDF-", "a PDF file: extract its text"),
];
const MAX_SIGNATURE_LEN: u64 = 10;

/// The input options. Add them to a command with `#[command(flatten)]`.
#[derive(clap::Args, Default)]
pub struct InputOptions {
    /// The encoding of files that are not UTF-8 and have no byte-order mark, such as windows-1252
    #[arg(long, value_name = "NAME", value_parser = parse_encoding)]
    encoding: Option<&'static Encoding>,
    /// The format of a file [default: its extension, or else tsv if most lines have a tab]
    #[arg(long)]
    pub(super) format: Option<TableFormat>,
    /// The cell delimiter of a CSV file [default: detected among comma, semicolon, tab and |]
    #[arg(short, long, value_parser = parse_delimiter)]
    pub(super) delimiter: Option<char>,
    /// The first row of a table or list is a header [default: detected in a table]
    #[arg(long)]
    pub header: bool,
    /// The first row of a table is data
    #[arg(long, conflicts_with = "header")]
    pub(super) no_header: bool,
}

/// The kind of input from which a table is read.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum TableFormat {
    Csv,
    Tsv,
    // One cell per line.
    List,
    // One row per file: its relative path and its text.
    #[value(skip)]
    Directory,
}

impl InputOptions {
    /// Returns the default options with `encoding`, for a command that reads no table.
    pub fn with_encoding(encoding: Option<&'static Encoding>) -> Self {
        Self {
            encoding,
            ..Self::default()
        }
    }

    /// Transcodes `reader` to UTF-8. Invalid UTF-8 passes through, for the caller to reject.
    ///
    /// `encoding` is not applied to UTF-8, because one directory often mixes the two.
    pub fn decode<R: Read>(&self, mut reader: R) -> io::Result<impl Read + use<R>> {
        let mut prefix = Vec::new();
        if self.encoding.is_some() {
            (reader.by_ref().take(SNIFF_LEN as u64)).read_to_end(&mut prefix)?;
        }
        let encoding = (self.encoding).filter(|&name| name != UTF_8 && !is_likely_utf8(&prefix));
        Ok(DecodeReaderBytesBuilder::new()
            .encoding(encoding)
            .bom_override(true)
            .utf8_passthru(true)
            .strip_bom(true)
            .build(io::Cursor::new(prefix).chain(reader)))
    }

    /// Opens a file, or standard input for `-`.
    pub(super) fn open_text(&self, path: &Path) -> Result<TextReader> {
        let mut reader: Box<dyn Read> = if is_stdin(path) {
            Box::new(io::stdin())
        } else {
            Box::new(File::open(path)?)
        };
        let mut prefix = Vec::new();
        (reader.by_ref().take(MAX_SIGNATURE_LEN)).read_to_end(&mut prefix)?;
        for (signature, description) in BINARY_SIGNATURES {
            ensure!(!prefix.starts_with(signature), "it is {description}");
        }
        Ok(TextReader {
            reader: Box::new(self.decode(io::Cursor::new(prefix).chain(reader))?),
            incomplete_line: Vec::new(),
            line_count: 0,
            is_finished: false,
        })
    }

    /// Reads a whole file, or standard input for `-`. Its lines end in LF.
    pub fn read_text(&self, path: &Path) -> Result<String> {
        self.open_text(path)?.read_lines(usize::MAX)
    }

    /// Returns the relative path and text of each file below `directory`, sorted by path, except
    /// hidden files and saved indexes. A file that is not text has a warning and `None`.
    pub(super) fn read_directory(&self, directory: &Path) -> Result<Vec<(String, Option<String>)>> {
        let is_included = |entry: &DirEntry| {
            let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
            let is_index = entry.file_type().is_file() && has_extension(entry.path(), "lsi");
            entry.depth() == 0 || !(is_hidden || is_index)
        };
        let mut files = Vec::new();
        let entries = WalkDir::new(directory).sort_by_file_name().into_iter();
        for entry in entries.filter_entry(is_included) {
            let entry = entry?;
            if entry.file_type().is_dir() {
                continue;
            }
            let (path, name) = (entry.path(), entry.path().strip_prefix(directory)?);
            let text = match name.to_str() {
                None => Err(anyhow!("its name is not UTF-8: rename it")),
                Some(_) if !path.is_file() => Err(anyhow!("it is not a file or a link to one")),
                Some(_) => self.read_text(path),
            };
            if let Err(error) = &text {
                print_diagnostic(format_args!("skipped {}: {error}", path.display()));
            }
            let key = name.to_string_lossy().replace(MAIN_SEPARATOR, "/");
            files.push((key, text.ok()));
        }
        Ok(files)
    }
}

/// Reads validated text in blocks of whole lines, and converts CRLF and CR to LF.
pub(super) struct TextReader {
    reader: Box<dyn Read>,
    incomplete_line: Vec<u8>,
    /// The number of lines that have been returned.
    line_count: usize,
    pub is_finished: bool,
}

impl TextReader {
    /// Reads up to `byte_count` bytes, and returns the lines that they complete.
    pub fn read_lines(&mut self, byte_count: usize) -> Result<String> {
        let mut bytes = mem::take(&mut self.incomplete_line);
        let mut block = self.reader.by_ref().take(byte_count as u64);
        self.is_finished = block.read_to_end(&mut bytes)? < byte_count;
        if !self.is_finished {
            // A final CR may be the first half of a CRLF.
            let complete = bytes.strip_suffix(b"\r").unwrap_or(&bytes);
            let line_end = complete.iter().rposition(|byte| b"\r\n".contains(byte));
            self.incomplete_line = bytes.split_off(line_end.map_or(0, |index| index + 1));
        }
        if bytes.contains(&b'\r') {
            let mut previous = 0;
            bytes.retain_mut(|byte| {
                let is_crlf = mem::replace(&mut previous, *byte) == b'\r' && *byte == b'\n';
                *byte = if *byte == b'\r' { b'\n' } else { *byte };
                !is_crlf
            });
        }
        let count_lines = |bytes: &[u8]| bytes.iter().filter(|&&byte| byte == b'\n').count();
        let first_line = self.line_count + 1;
        self.line_count += count_lines(&bytes);
        if bytes.contains(&0) {
            let before = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
            let line = first_line + count_lines(before);
            // UTF-16 text has no zero code unit, and almost every binary format has one.
            let remedy = match bytes.as_chunks().0.contains(&[0, 0]) {
                true => "convert the file to plain text",
                false => "pass --encoding utf-16le if the file is UTF-16",
            };
            bail!("line {line} has a NUL byte: {remedy}");
        }
        String::from_utf8(bytes).map_err(|error| {
            let before = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let line = first_line + count_lines(before);
            anyhow!("line {line} is not UTF-8: pass its --encoding, such as windows-1252")
        })
    }
}

/// Text in other encodings is almost never valid UTF-8, except that UTF-16 and ISO-2022-JP can look
/// like ASCII with control characters.
fn is_likely_utf8(prefix: &[u8]) -> bool {
    let valid_len = Encoding::utf8_valid_up_to(prefix);
    if prefix.len() == SNIFF_LEN {
        // The last character may be truncated, and an ASCII prefix is no evidence of UTF-8.
        return valid_len + 4 > SNIFF_LEN && !prefix[..valid_len].is_ascii();
    }
    let is_control = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
    valid_len == prefix.len() && !(prefix.is_ascii() && prefix.iter().any(is_control))
}

pub fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub fn has_extension(path: &Path, extension: &str) -> bool {
    (path.extension()).is_some_and(|actual| actual.eq_ignore_ascii_case(extension))
}

pub fn parse_encoding(name: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(name.as_bytes())
        .context("use a name such as utf-8, utf-16le, windows-1252 or shift_jis")
}

fn parse_delimiter(text: &str) -> Result<char> {
    let delimiter = if text == "tab" {
        Some('\t')
    } else {
        text.parse().ok()
    };
    delimiter
        .filter(|c| !['"', '\n', '\r'].contains(c))
        .context("use one character, such as ';', or the word tab")
}
