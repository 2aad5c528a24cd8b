//! Lists the documents most like each document, as for a "see also" box.
//!
//!     cargo run --release --example related -- docs format.md

mod common;

use std::{io::Write, num::NonZeroUsize, path::PathBuf, process::ExitCode};

use anyhow::{Result, ensure};
use clap::Parser;
use common::{DocumentOptions, StageProgress, escape_cell};
use lsi::{Hit, Index, Language};

/// Lists the documents most like each document, by their words and their topics.
///
/// Each row of the output is: key TAB related key TAB score, from 0 to 1. A key that a spreadsheet
/// would take for a formula gets an apostrophe before it.
#[derive(Parser)]
struct Options {
    /// A directory of text files, a .csv or .tsv file, or a list with one document per line
    source: PathBuf,
    /// The documents to ask about, by path within the directory, key or line number [default: all]
    keys: Vec<String>,
    /// How many documents to list for each
    #[arg(short = 'n', long, value_name = "N", default_value = "5")]
    top: NonZeroUsize,
    /// The language, by name or code, such as "en" [default: found from the documents]
    #[arg(long)]
    language: Option<Language>,
    #[command(flatten)]
    document_options: DocumentOptions,
}

fn main() -> ExitCode {
    common::to_exit_code(run(&Options::parse()))
}

fn run(options: &Options) -> Result<()> {
    let documents = options
        .document_options
        .read_collection(&options.source)?
        .documents;
    for key in &options.keys {
        ensure!(
            documents.iter().any(|(existing, _)| existing == key),
            "no document has the key {key:?}: keys here look like {:?}",
            documents[0].0
        );
    }
    let bar = StageProgress::new("indexing");
    let index = Index::builder()
        .tokenizer(common::select_tokenizer(options.language))
        .on_progress(bar.callback())
        .build(&documents)?;

    let (n, mut out) = (options.top.get(), bar.stdout());
    let mut print_hits = |key: &str, hits: Vec<Hit>| {
        (hits.iter()).try_for_each(|hit| {
            writeln!(
                out,
                "{}\t{}\t{:.3}",
                escape_cell(key),
                escape_cell(&hit.key),
                hit.score
            )
        })
    };
    if options.keys.is_empty() {
        for neighbors in index.all_pairs().on_progress(bar.callback()).nearest(n) {
            let (key, hits) = neighbors?;
            print_hits(&key, hits)?;
        }
    }
    for key in &options.keys {
        print_hits(key, index.related(key, n)?)?;
    }
    Ok(out.flush()?)
}
