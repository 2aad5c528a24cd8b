//! Summarizes a text by latent semantic analysis of its sentences.
//!
//!     cargo run --release --example summarize -- article.txt -n 3
//!
//! Each sentence is a document. The summary takes the sentence that covers most of the first
//! factors' energy, removes its direction from every sentence, and repeats. A sentence that restates
//! a selected one therefore scores low.

#[path = "../common/mod.rs"]
mod common;
mod sentences;

use std::{
    io::{self, Write},
    num::NonZeroUsize,
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use common::{InputOptions, strip_controls};
use encoding_rs::Encoding;
use lsi::{
    Corpus, Lsi,
    ndarray::{Array2, Axis},
};
use unicode_segmentation::UnicodeSegmentation;

/// Sentences of fewer words or more characters, such as headings and tables, are omitted if enough
/// remain. The maximum is not in words, as a script without spaces has one for each letter.
const MIN_WORD_COUNT: usize = 6;
const MAX_CHARACTER_COUNT: usize = 500;
const FACTORS_PER_SENTENCE: usize = 3;

/// Prints the sentences that best cover a text's topics, in their original order.
#[derive(Parser)]
struct Options {
    /// A plain text file, or `-` for standard input
    source: PathBuf,
    /// The maximum number of sentences
    #[arg(short = 'n', long, value_name = "N", default_value = "5")]
    sentences: NonZeroUsize,
    /// The encoding, if it is not UTF-8 and there is no byte-order mark, such as windows-1252
    #[arg(long, value_name = "NAME", value_parser = common::parse_encoding)]
    encoding: Option<&'static Encoding>,
}

fn main() -> ExitCode {
    common::to_exit_code(run(&Options::parse()))
}

fn run(options: &Options) -> Result<()> {
    let (path, count) = (options.source.display(), options.sentences.get());
    let text = InputOptions::with_encoding(options.encoding).read_text(&options.source);
    let text = text.with_context(|| format!("cannot read {path}"))?;
    let mut sentences = sentences::split_sentences(&text, Corpus::for_lsi([&text])?.tokenizer());
    ensure!(!sentences.is_empty(), "{path} has no sentences");
    let is_typical = |sentence: &String| {
        sentence.unicode_words().count() >= MIN_WORD_COUNT
            && sentence.chars().count() <= MAX_CHARACTER_COUNT
    };
    if sentences
        .iter()
        .filter(|&sentence| is_typical(sentence))
        .count()
        >= count
    {
        sentences.retain(is_typical);
    }

    let mut selected = Vec::from_iter(0..sentences.len());
    if sentences.len() > count {
        let corpus = Corpus::for_lsi(&sentences)?;
        let matrix = corpus.matrix();
        let k = (FACTORS_PER_SENTENCE * count).min(matrix.terms().min(matrix.documents()));
        selected = select_sentences(Lsi::fit(matrix, k)?.document_vectors().to_owned(), count);
    }
    let mut out = io::stdout().lock();
    for index in selected {
        writeln!(out, "{}", strip_controls(&sentences[index]))?;
    }
    Ok(())
}

/// Returns the indices of up to `count` rows of `vectors` that span most of its energy, ascending.
fn select_sentences(mut vectors: Array2<f64>, count: usize) -> Vec<usize> {
    let mut selected = Vec::new();
    while selected.len() < count {
        // The energy along a row v is ‖R v‖² / ‖v‖², for the residual rows R. The score is its
        // numerator, so a sentence counts as much as the factors represent it.
        let gram = vectors.t().dot(&vectors);
        let scores = (vectors.dot(&gram) * &vectors).sum_axis(Axis(1));
        let candidates = scores
            .iter()
            .enumerate()
            .filter(|&(_, &score)| score > 1e-12);
        let Some((index, _)) = candidates.rev().max_by(|a, b| a.1.total_cmp(b.1)) else {
            break;
        };
        selected.push(index);
        let pivot = vectors.row(index).to_owned();
        for mut row in vectors.rows_mut() {
            let coefficient = row.dot(&pivot) / pivot.dot(&pivot);
            row.scaled_add(-coefficient, &pivot);
        }
    }
    selected.sort_unstable();
    selected
}
