//! Fits LSI to a collection, prints its clusters and topics, and writes an HTML report with a map.
//!
//!     cargo run --release --example topics -- posts.csv --column body --vectors vectors.npy

#[path = "../common/mod.rs"]
mod common;
mod export;
mod layout;
mod report;

use std::{
    fs,
    io::{self, Write},
    num::NonZeroUsize,
    path::{Path, PathBuf},
    process::ExitCode,
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use common::{
    Collection, DocumentOptions, StageProgress, has_extension, print_diagnostic, strip_controls,
};
use lsi::{Corpus, Language, Lsi, model::Clusters};

/// The number of printed topics, and of terms or documents on a line.
const PRINTED_ITEM_COUNT: usize = 8;

/// Fits LSI to a collection, prints its clusters and topics, and writes an HTML report.
///
/// The report is one file, with a map of the documents. It contains their keys and first words.
#[derive(Parser)]
struct Options {
    /// A directory of text files, a .csv or .tsv file, or a list with one document per line
    source: PathBuf,
    /// The path of the report
    #[arg(long, value_name = "FILE", default_value = "target/topics.html")]
    report: PathBuf,
    /// Export unit-length document vectors in input order, to a .npy file, or to a .csv file with
    /// keys and clusters; repeatable. A blank line before the end of a list has a zero row
    #[arg(long, value_name = "FILE")]
    vectors: Vec<PathBuf>,
    /// The number of clusters [default: √(documents / 2), from 2 to 20]
    #[arg(long, value_name = "N")]
    clusters: Option<NonZeroUsize>,
    /// The maximum number of factors [default: √documents, from 10 to 100]
    #[arg(short)]
    k: Option<NonZeroUsize>,
    /// A word whose nearest terms are printed; repeatable [default: a word from each topic]
    #[arg(long = "word", value_name = "WORD")]
    words: Vec<String>,
    /// A document whose nearest documents are printed; repeatable [default: evenly spaced ones]
    #[arg(long = "key", value_name = "KEY")]
    keys: Vec<String>,
    /// The language, by name or code, such as "en" [default: detected]
    #[arg(long)]
    language: Option<Language>,
    #[command(flatten)]
    document_options: DocumentOptions,
}

/// A collection and the results of fitting it.
struct Analysis<'a> {
    /// `(key, text)` pairs.
    documents: Vec<(String, String)>,
    /// As in [`Collection`].
    line_indices: Vec<usize>,
    corpus: Corpus,
    model: &'a Lsi,
    clusters: Clusters<'a>,
}

impl Analysis<'_> {
    fn get_word(&self, term: usize) -> String {
        self.corpus.word(term).unwrap_or_default()
    }

    fn get_key(&self, document: usize) -> &str {
        &self.documents[document].0
    }

    /// Returns the number of documents in each cluster.
    fn count_members(&self) -> Vec<usize> {
        let mut sizes = vec![0; self.clusters.centroids().nrows()];
        for &cluster in self.clusters.assignments() {
            sizes[cluster] += 1;
        }
        sizes
    }

    /// Returns the words that label `cluster`. Numbers and short abbreviations come last.
    fn get_cluster_words(&self, cluster: usize) -> Result<Vec<String>> {
        let terms = self.clusters.top_terms(cluster, 2 * PRINTED_ITEM_COUNT)?;
        let mut words = Vec::from_iter(terms.iter().map(|&(term, _)| self.get_word(term)));
        words.sort_by_key(|word| word.len() < 3 || !word.contains(char::is_alphabetic));
        words.truncate(PRINTED_ITEM_COUNT);
        Ok(words)
    }

    fn format_summary(&self) -> String {
        let (documents, terms, rank) =
            (self.documents.len(), self.model.terms(), self.model.rank());
        let percent = 100.0 * self.model.energy()[rank - 1];
        format!("{documents} documents, {terms} terms, {rank} factors, {percent:.0}% of the energy")
    }
}

fn main() -> ExitCode {
    common::to_exit_code(run(&Options::parse()))
}

fn run(options: &Options) -> Result<()> {
    validate_output_paths(options)?;
    let collection = options.document_options.read_collection(&options.source)?;
    let (corpus, model) = fit_collection(&collection, options)?;
    let default_cluster_count = (model.documents() / 2).isqrt().clamp(2, 20);
    let cluster_count = (options.clusters).map_or(default_cluster_count, NonZeroUsize::get);
    let analysis = Analysis {
        documents: collection.documents,
        line_indices: collection.line_indices,
        corpus,
        model: &model,
        clusters: model.cluster_documents(cluster_count)?,
    };
    // The text is formatted first, so that an unknown --word or --key fails before any write.
    let text = format_results(&analysis, options)?;

    let vectors = model.project_normalized(analysis.corpus.matrix())?;
    let zero_count = vectors
        .outer_iter()
        .filter(|row| row.iter().all(|&x| x == 0.0))
        .count();
    if zero_count > 0 {
        print_diagnostic(format_args!(
            "{zero_count} of {} documents have no vector, so they are in cluster 1 and not on the \
             map: they have no terms, or need a larger -k",
            vectors.nrows()
        ));
    }
    for path in &options.vectors {
        write_file(path, &export::format_vectors(path, &analysis, &vectors)?)?;
    }
    let progress = StageProgress::new("drawing the map");
    let points = layout::embed_documents(&vectors, &analysis.clusters)?;
    drop(progress);
    let html = report::format_html(&options.source, &analysis, &points)?;
    write_file(&options.report, html.as_bytes())?;
    Ok(io::stdout().write_all(text.as_bytes())?)
}

/// Rejects an output path that has the wrong extension or is the input.
fn validate_output_paths(options: &Options) -> Result<()> {
    let source = options.source.canonicalize().ok();
    let vector_paths = options.vectors.iter().map(|path| (path, ["npy", "csv"]));
    for (path, [a, b]) in vector_paths.chain([(&options.report, ["html", "htm"])]) {
        let name = path.display();
        ensure!(
            has_extension(path, a) || has_extension(path, b),
            "cannot write {name}: its extension must be .{a} or .{b}"
        );
        ensure!(
            source.is_none() || path.canonicalize().ok() != source,
            "cannot write {name}: it is the input"
        );
    }
    Ok(())
}

fn fit_collection(collection: &Collection, options: &Options) -> Result<(Corpus, Lsi)> {
    let (progress, start) = (StageProgress::new("counting"), Instant::now());
    let mut builder = Corpus::builder().for_lsi().on_progress(progress.callback());
    if options.language.is_some() {
        builder = builder.tokenizer(common::select_tokenizer(options.language));
    }
    let corpus = builder.build(collection.texts())?;
    let (matrix, count_time) = (corpus.matrix(), start.elapsed());

    ensure!(
        matrix.terms() > 0,
        "the documents have no words: check --column"
    );

    let document_count = matrix.documents();
    let default_k = document_count.isqrt().clamp(10, 100);
    let k = options.k.map_or(default_k, NonZeroUsize::get);
    let k = k.min(matrix.terms()).min(document_count);
    let builder = Lsi::builder().on_progress(progress.callback());
    let model = builder.fit(matrix, k)?;
    let fit_time = start.elapsed() - count_time;
    drop(progress);
    print_diagnostic(format_args!(
        "counted in {count_time:.2?}, fitted in {fit_time:.2?}"
    ));
    Ok((corpus, model))
}

/// Formats the clusters, some topics, and nearest terms and documents for a terminal.
fn format_results(analysis: &Analysis, options: &Options) -> Result<String> {
    let Analysis { model, corpus, .. } = analysis;
    let mut lines = vec![analysis.format_summary(), "".into(), "Clusters".into()];
    for (cluster, size) in analysis.count_members().into_iter().enumerate() {
        let words = analysis.get_cluster_words(cluster)?.join(", ");
        lines.push(format!("  {} ({size}): {words}", cluster + 1));
    }

    lines.extend(["".into(), "Topics".into()]);
    let mut terms = Vec::new();
    for topic in select_evenly(model.rank()) {
        let weights = model.topic(topic, PRINTED_ITEM_COUNT)?;
        let mut ids = weights.iter().map(|&(id, _)| id);
        terms.extend(ids.find(|id| !terms.contains(id)));
        let words = weights.iter().map(|&(id, x)| (analysis.get_word(id), x));
        lines.push(format_scores(&(topic + 1).to_string(), words));
    }

    lines.extend(["".into(), "Nearest terms".into()]);
    if !options.words.is_empty() {
        let ids = options.words.iter().map(|word| corpus.term_id(word));
        terms = ids.collect::<lsi::Result<_>>()?;
    }
    for term in terms {
        let neighbors = model.nearest_terms(term, PRINTED_ITEM_COUNT)?;
        let words = (neighbors.iter()).map(|other| (analysis.get_word(other.id), other.score));
        lines.push(format_scores(&analysis.get_word(term), words));
    }

    lines.extend(["".into(), "Nearest documents".into()]);
    let find_document = |key: &String| {
        let id = analysis
            .documents
            .iter()
            .position(|(other, _)| other == key);
        let example = analysis.get_key(0);
        id.with_context(|| format!("no document has the key {key:?}: try {example:?}"))
    };
    let mut documents: Vec<_> = options
        .keys
        .iter()
        .map(find_document)
        .collect::<Result<_>>()?;
    if documents.is_empty() {
        documents.extend(select_evenly(model.documents()));
    }
    for document in documents {
        let neighbors = model.nearest_documents(document, PRINTED_ITEM_COUNT)?;
        let keys = (neighbors.iter()).map(|other| (analysis.get_key(other.id).into(), other.score));
        lines.push(format_scores(analysis.get_key(document), keys));
    }
    Ok(lines
        .iter()
        .map(|line| strip_controls(line) + "\n")
        .collect())
}

/// Returns up to `PRINTED_ITEM_COUNT` evenly spaced indices below `len`.
fn select_evenly(len: usize) -> impl Iterator<Item = usize> {
    (0..len).step_by(len.div_ceil(PRINTED_ITEM_COUNT))
}

fn format_scores(label: &str, scores: impl Iterator<Item = (String, f64)>) -> String {
    let items = Vec::from_iter(scores.map(|(name, score)| format!("{name} {score:.2}")));
    format!("  {label}: {}", items.join(", "))
}

fn write_file(path: &Path, bytes: &[u8]) -> Result<()> {
    (path.parent().map_or(Ok(()), fs::create_dir_all))
        .and_then(|()| fs::write(path, bytes))
        .with_context(|| format!("cannot write {}", path.display()))?;
    print_diagnostic(format_args!("saved {}", path.display()));
    Ok(())
}
