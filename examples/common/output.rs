//! Results go to standard output, and diagnostics to standard error.

use std::{
    collections::BTreeSet,
    fmt::Display,
    io::{self, BufWriter, Write},
    iter,
    ops::ControlFlow,
    panic::Location,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Mutex,
    time::Duration,
};

use indicatif::{ProgressBar, ProgressStyle};
use lsi::Progress;

/// Reports an error and converts `result` to an exit code. A broken pipe, as from `head`, is not an
/// error.
pub fn to_exit_code(result: anyhow::Result<()>) -> ExitCode {
    let Err(error) = result else {
        return ExitCode::SUCCESS;
    };
    if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    // Some error messages already include their source.
    let mut causes: Vec<_> = error.chain().map(ToString::to_string).collect();
    causes.dedup_by(|cause, effect| effect.ends_with(cause.as_str()));
    print_diagnostic(format_args!("error: {}", causes.join(": ")));
    ExitCode::FAILURE
}

/// Writes a line to standard error, ignoring write errors.
pub fn print_diagnostic(message: impl Display) {
    let _ = writeln!(io::stderr(), "{}", strip_controls(&message.to_string()));
}

/// Writes a warning about the file at `path`, unless the same call site has already written one.
/// A fault in many rows, or in a file that is read several times, is therefore reported once.
#[track_caller]
pub fn warn_once(path: &Path, message: impl Display) {
    static REPORTED: Mutex<BTreeSet<(&Location, PathBuf)>> = Mutex::new(BTreeSet::new());
    let warning = (Location::caller(), path.to_owned());
    if REPORTED.lock().is_ok_and(|mut set| set.insert(warning)) {
        print_diagnostic(format_args!("{}: {message}", path.display()));
    }
}

/// Replaces control characters, including line breaks and terminal escapes, with spaces.
pub fn strip_controls(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Escapes `text` as a TSV cell. Text that a spreadsheet would parse as a formula or an opening
/// quote is prefixed with an apostrophe.
pub fn escape_cell(text: &str) -> String {
    let text = strip_controls(text);
    if is_formula(&text) || text.trim_start().starts_with('"') {
        return format!("'{text}");
    }
    text
}

/// Whether a spreadsheet would evaluate `text`. A signed number is not a formula.
fn is_formula(text: &str) -> bool {
    let text = text.trim();
    let is_number =
        text.contains(|c: char| c.is_ascii_digit()) && text.replace(',', "").parse::<f64>().is_ok();
    text.starts_with(['=', '+', '-', '@']) && !is_number
}

/// Prefixes a formula with an apostrophe, and replaces control characters other than tabs and line
/// feeds with spaces.
pub fn escape_csv_cell(text: &str) -> String {
    let text = text.replace(|c: char| c.is_control() && c != '\t' && c != '\n', " ");
    if is_formula(&text) {
        return format!("'{text}");
    }
    text
}

/// Formats a table as CSV with escaped cells, padding each row to the length of `headings`.
pub fn format_csv<'a>(
    headings: &[String],
    rows: impl Iterator<Item = impl Iterator<Item = &'a String>>,
) -> anyhow::Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(headings.iter().map(|heading| escape_csv_cell(heading)))?;
    for row in rows {
        let cells = row
            .map(|cell| escape_csv_cell(cell))
            .chain(iter::repeat(String::new()));
        writer.write_record(cells.take(headings.len()))?;
    }
    Ok(writer.into_inner()?)
}

/// A progress bar, shown on a terminal only, and erased when it is dropped.
pub struct StageProgress(ProgressBar);

impl StageProgress {
    /// Shows `stage` until the callback reports another.
    pub fn new(stage: &'static str) -> Self {
        let bar = ProgressBar::no_length().with_style(select_style(None));
        bar.set_message(stage);
        bar.enable_steady_tick(Duration::from_millis(100));
        Self(bar)
    }

    /// Returns a callback for an `on_progress` option.
    pub fn callback(&self) -> impl Fn(Progress) -> ControlFlow<()> + Send + Sync + use<> {
        let bar = self.0.clone();
        move |progress| {
            let stage = progress.stage.to_string();
            if bar.message() != stage {
                bar.set_style(select_style(progress.total));
                bar.set_message(stage);
            }
            bar.update(|state| {
                state.set_len(progress.total.unwrap_or(0));
                state.set_pos(progress.done);
            });
            ControlFlow::Continue(())
        }
    }

    /// Returns a buffered standard output that hides the bar during writes. The caller must flush
    /// it.
    pub fn stdout(&self) -> impl Write {
        BufWriter::new(SuspendingStdout(&self.0))
    }
}

impl Drop for StageProgress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}

fn select_style(total: Option<u64>) -> ProgressStyle {
    let template = match total {
        Some(_) => "{spinner} {msg} {elapsed} {wide_bar} {percent}%",
        None => "{spinner} {msg} {elapsed}",
    };
    ProgressStyle::with_template(template).expect("the template is well formed")
}

struct SuspendingStdout<'a>(&'a ProgressBar);

impl Write for SuspendingStdout<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0
            .suspend(|| io::stdout().write(bytes))
            .map_err(add_write_context)
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush().map_err(add_write_context)
    }
}

fn add_write_context(error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot write the results: {error}"))
}
