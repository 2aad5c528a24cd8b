//! Fits a model to a text file of any size, and projects documents through it.
//!
//!     cargo run --release --example stream -- fit posts.txt posts.lsi
//!     cargo run --release --example stream -- project posts.txt posts.lsi > vectors.tsv

#[path = "../common/mod.rs"]
mod common;
mod fitting;

use std::{
    cell::RefCell,
    collections::VecDeque,
    fs::File,
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result};
use clap::Parser;
use common::{
    Document, DocumentOptions, StageProgress, escape_cell, is_stdin, print_diagnostic,
    strip_controls,
};
use fitting::FitOptions;
use lsi::{Corpus, Error, Lsi, stream::Documents};

/// The number of documents at the start of a pipe from which its term weights are estimated.
const SAMPLE_SIZE: usize = 10_000;

/// Latent semantic indexing of more text than memory holds.
#[derive(Parser)]
enum Command {
    /// Fit a model, save it, and print its first topics
    ///
    /// Terms are weighted by sublinear tf-idf. A file is read once to count, once to sketch and
    /// once for each refinement. A pipe is read once, with the weights of its first 10,000
    /// documents.
    Fit {
        #[command(flatten)]
        input: Input,
        /// Where to save the model
        model: PathBuf,
        #[command(flatten)]
        fit_options: FitOptions,
        /// Further passes over a file, each of which adds accuracy
        #[arg(long, default_value_t = 1, value_name = "N")]
        refinements: usize,
    },
    /// Print each document's key and vector, with tabs between
    Project {
        #[command(flatten)]
        input: Input,
        /// A model saved by `fit`
        model: PathBuf,
    },
}

#[derive(clap::Args)]
struct Input {
    /// A .csv or .tsv file, a list with one document per line, or `-` for standard input
    source: PathBuf,
    #[command(flatten)]
    document_options: DocumentOptions,
}

impl Input {
    /// Whether [`open`](Self::open) starts from the first row each time.
    fn can_reread(&self) -> bool {
        !is_stdin(&self.source) && self.source.is_file()
    }

    fn open(&self) -> Result<impl Iterator<Item = Result<Document>> + use<>> {
        self.document_options.open_documents(&self.source)
    }
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Fit {
            input,
            model,
            fit_options,
            refinements,
        } => fit_model(&input, &model, &fit_options, refinements),
        Command::Project { input, model } => project_documents(&input, &model),
    };
    common::to_exit_code(result.map_err(fitting::add_option_hint))
}

fn fit_model(
    input: &Input,
    path: &Path,
    fit_options: &FitOptions,
    refinements: usize,
) -> Result<()> {
    // Check `path` before a long fit: it must be writable, and only a model may be overwritten.
    if path.exists() {
        fitting::read_model(path).context("only a model is replaced, so give it another name")?;
    }
    let write_context = || format!("cannot write {}", path.display());
    let create_temporary_file = || {
        let directory = path.parent().unwrap_or(path);
        tempfile::Builder::new().make_in(directory, |name| File::create_new(name))
    };
    create_temporary_file().with_context(write_context)?;

    let bar = StageProgress::new("counting");
    let stream = fit_options
        .build_stream()
        .refinements(refinements)
        .on_progress(bar.callback());
    let fitted = if input.can_reread() {
        stream.fit_texts(|| input.open())
    } else {
        let mut documents = input.open().with_context(|| read_context(input))?;
        let sample: Result<Vec<_>> = documents.by_ref().take(SAMPLE_SIZE).collect();
        let sample = sample.with_context(|| read_context(input))?;
        let stream = stream.weights_from(&fit_options.corpus_builder().build(&sample)?);
        stream.fit_texts_once(sample.into_iter().map(Ok).chain(documents))
    };
    let (corpus, model) = fitted.map_err(|error| convert_error(error, input))?;
    drop(bar);

    let save = || {
        let file = create_temporary_file()?;
        fitting::write_model(file.as_file(), &corpus, &model)?;
        file.as_file().sync_all()?;
        anyhow::Ok(file.persist(path)?)
    };
    save().with_context(write_context)?;
    print_diagnostic(format_args!("saved {}", path.display()));
    print_summary(&corpus, &model)
}

fn print_summary(corpus: &Corpus, model: &Lsi) -> Result<()> {
    let (mut out, vocabulary) = (io::stdout().lock(), corpus.vocabulary());
    let (term_count, rank) = (model.terms(), model.rank());
    let percent = 100.0 * model.energy()[rank - 1];
    writeln!(
        out,
        "{term_count} terms, {rank} factors, {percent:.2}% of the energy"
    )?;
    for (topic, value) in model.singular_values().iter().enumerate().take(10) {
        let top_terms = model.topic(topic, 8)?.into_iter();
        let words = Vec::from_iter(top_terms.filter_map(|(term, _)| vocabulary.term(term)));
        writeln!(out, "{value:9.3}  {}", strip_controls(&words.join(" ")))?;
    }
    Ok(())
}

fn project_documents(input: &Input, path: &Path) -> Result<()> {
    let (corpus, model) = fitting::read_model(path)?;
    // The projection reads ahead, so keys are queued until their vectors arrive.
    let keys = RefCell::new(VecDeque::new());
    let documents = input.open().with_context(|| read_context(input))?;
    let documents = documents.inspect(|document| {
        keys.borrow_mut()
            .extend(document.iter().map(|document| escape_cell(&document.key)));
    });

    let bar = StageProgress::new("projecting");
    let mut out = bar.stdout();
    for vector in Documents::texts(&corpus, documents).project(&model) {
        let vector = vector.map_err(|error| convert_error(error, input))?;
        write!(out, "{}", keys.borrow_mut().pop_front().unwrap_or_default())?;
        vector.iter().try_for_each(|x| write!(out, "\t{x:.6}"))?;
        writeln!(out)?;
    }
    Ok(out.flush()?)
}

/// Unwraps a source error, whose row number is more useful than the document's position.
fn convert_error(error: Error, input: &Input) -> anyhow::Error {
    match error {
        Error::Source { source, .. } => {
            anyhow::Error::from_boxed(source).context(read_context(input))
        }
        other => other.into(),
    }
}

fn read_context(input: &Input) -> String {
    format!("cannot read {}", input.source.display())
}
