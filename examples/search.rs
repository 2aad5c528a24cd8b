//! Searches a directory or a table, with an index that is saved and updated incrementally.
//!
//!     cargo run --release --example search -- docs "checksum of a file"

mod common;

use std::{
    collections::{HashMap, HashSet},
    io::{self, BufRead, BufReader, IsTerminal, Write},
    num::NonZeroUsize,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use common::{
    Collection, DocumentOptions, InputOptions, StageProgress, print_diagnostic, strip_controls,
};
use lsi::{
    Error, Index, Language,
    error::FileProblem,
    index::{Contribution, Query},
};

/// Finds the documents that best match each query, and says why.
///
/// The index is saved in a file. The next run adds, replaces and removes only the documents that
/// have changed.
#[derive(Parser)]
struct Options {
    /// A directory of text files, a .csv or .tsv file, or a list with one document per line
    source: PathBuf,
    /// What to search for, each in quotes. With none, each line of standard input is a query
    queries: Vec<String>,
    /// How many documents to list for a query
    #[arg(short = 'n', long, value_name = "N", default_value = "10")]
    top: NonZeroUsize,
    /// Take the last word of each query for the start of a word
    #[arg(long)]
    prefix: bool,
    /// The language, by name or code, such as "en". The index remembers it [default: found from the
    /// documents]
    #[arg(long)]
    language: Option<Language>,
    /// Where the index is kept [default: SOURCE.lsi]
    #[arg(long, value_name = "FILE")]
    index: Option<PathBuf>,
    /// Replace the saved index with a new one, for the --language given now
    #[arg(long)]
    rebuild: bool,
    #[command(flatten)]
    document_options: DocumentOptions,
}

fn main() -> ExitCode {
    common::to_exit_code(run(&Options::parse()))
}

fn run(options: &Options) -> Result<()> {
    let collection = options.document_options.read_collection(&options.source)?;
    let index = update_or_build_index(options, &collection)?;

    let documents = collection.documents.iter();
    let texts = documents.map(|(key, text)| (&**key, &**text)).collect();
    let run_query = |query: &str| {
        print_hits(&index, &texts, query.trim(), options).context("cannot write the results")
    };
    if !options.queries.is_empty() {
        return options
            .queries
            .iter()
            .try_for_each(|query| run_query(query));
    }
    if io::stdin().is_terminal() {
        print_diagnostic("Type a query on each line. An end of file, usually Ctrl-D, stops.");
    }
    // `--encoding` applies to the documents, not to standard input.
    for line in BufReader::new(InputOptions::default().decode(io::stdin())?).lines() {
        let query = line.context("cannot read a query: give standard input as UTF-8")?;
        if !query.trim().is_empty() {
            run_query(&query)?;
        }
    }
    Ok(())
}

/// Prints the top hits, each with a snippet and its words' contributions to the score.
fn print_hits(
    index: &Index,
    texts: &HashMap<&str, &str>,
    query_text: &str,
    options: &Options,
) -> Result<()> {
    let query = index.query(query_text);
    let query = if options.prefix {
        query.prefix()
    } else {
        query
    };
    let (hits, mut out) = (query.top(options.top.get()), io::stdout().lock());
    writeln!(out, "> {}", strip_controls(query_text))?;
    if !hits.unknown_words().is_empty() {
        let unknown = strip_controls(&hits.unknown_words().join(", "));
        writeln!(out, "No document has: {unknown}")?;
    }
    for (original, correction) in hits.corrections() {
        writeln!(
            out,
            "Searched for {} in place of {}",
            strip_controls(correction),
            strip_controls(original)
        )?;
    }
    if hits.is_empty() {
        writeln!(out, "Nothing found.")?;
    }
    for hit in &hits {
        let text = texts
            .get(hit.key.as_str())
            .unwrap_or(&"(not read this time)");
        let kind = if hit.matched { "" } else { " (by topic)" };
        writeln!(out, "{:.3}  {}{kind}", hit.score, strip_controls(&hit.key))?;
        writeln!(out, "       {}", format_snippet(&query, text))?;
        writeln!(
            out,
            "       {}",
            format_contributions(&query.explain(&hit.key)?)
        )?;
    }
    Ok(writeln!(out)?)
}

/// Formats the best passage on one line, with [brackets] around the matching words.
fn format_snippet(query: &Query, text: &str) -> String {
    let text = Vec::from_iter(text.split_whitespace()).join(" ");
    let passage = query.passage(&text, 100);
    let mut snippet = text[passage.clone()].to_owned();
    for word in query.highlights(&snippet).into_iter().rev() {
        snippet.insert(word.end, ']');
        snippet.insert(word.start, '[');
    }
    let ellipsis = |is_truncated| if is_truncated { "…" } else { "" };
    [
        ellipsis(passage.start > 0),
        &strip_controls(&snippet),
        ellipsis(passage.end < text.len()),
    ]
    .concat()
}

fn format_contributions(words: &[Contribution]) -> String {
    let lexical = words.iter().fold(0.0, |sum, word| sum + word.lexical);
    let latent = words.iter().fold(0.0, |sum, word| sum + word.latent);
    let contributions = words
        .iter()
        .map(|word| (&word.word, word.lexical + word.latent));
    let contributions = contributions
        .filter(|(_, contribution)| contribution.abs() >= 0.0005)
        .take(5);
    let contributions = Vec::from_iter(
        contributions.map(|(word, contribution)| format!("{word} {contribution:.3}")),
    )
    .join(", ");
    format!(
        "words {lexical:.3} + topic {latent:.3}: {}",
        strip_controls(&contributions)
    )
}

/// Updates the saved index, or builds a new one. Saves it if it has changed.
fn update_or_build_index(options: &Options, collection: &Collection) -> Result<Index> {
    let path = match &options.index {
        Some(path) => path.clone(),
        None => default_index_path(&options.source)?,
    };
    let (index, summary) = match load_saved_index(options, &path)? {
        Some(mut index) => match update_index(&mut index, collection, &path)? {
            (0, 0) => return Ok(index),
            (changed_count, removed_count) => (
                index,
                format!("{changed_count} new or changed, {removed_count} removed"),
            ),
        },
        None => {
            let bar = StageProgress::new("indexing");
            let index = Index::builder()
                .tokenizer(common::select_tokenizer(options.language))
                .on_progress(bar.callback())
                .build(&collection.documents)?;
            (index, format!("{} indexed", collection.documents.len()))
        }
    };
    match index.save(&path) {
        Ok(()) => print_diagnostic(format_args!("{summary}; saved in {}", path.display())),
        Err(error) if options.index.is_some() => bail!(error),
        Err(error) => {
            // The alternate format appends the operating system's cause.
            let error = anyhow::Error::from(error);
            print_diagnostic(format_args!("{error:#}; pass --index to save it elsewhere"));
        }
    }
    Ok(index)
}

fn default_index_path(source: &Path) -> Result<PathBuf> {
    let source = source.canonicalize().ok();
    let source = source.filter(|source| source.is_file() || source.is_dir());
    let source = source.context("the source is not a file or a directory: pass --index")?;
    let mut path = source.into_os_string();
    path.push(".lsi");
    Ok(path.into())
}

/// Loads the index to update, or returns `None` if a new one may be written at `path`.
fn load_saved_index(options: &Options, path: &Path) -> Result<Option<Index>> {
    use FileProblem::{Damaged, Missing, Truncated};
    let error = match Index::load(path) {
        Ok(_) if options.rebuild => return Ok(None),
        Ok(index) => {
            let expected = common::select_tokenizer(options.language);
            ensure!(
                options.language.is_none() || *index.tokenizer() == expected,
                "{} was not built for that language: pass --rebuild, or another --index",
                path.display()
            );
            return Ok(Some(index));
        }
        Err(error) => error,
    };
    match &error {
        Error::File { problem, .. } => match problem {
            Missing => Ok(None),
            Truncated | Damaged { .. } if options.rebuild => Ok(None),
            Truncated | Damaged { .. } => bail!("{error} (--rebuild)"),
            // It may be the only copy of another file, so not even --rebuild overwrites it.
            _ => bail!("{error}, or pass another --index"),
        },
        _ => bail!(error),
    }
}

/// Returns the number of added or changed documents, and the number of removed ones.
fn update_index(index: &mut Index, collection: &Collection, path: &Path) -> Result<(usize, usize)> {
    // A file that could not be read in this run is not treated as removed.
    let keys = collection.documents.iter().map(|(key, _)| key);
    let present: HashSet<_> = keys.chain(&collection.skipped).map(|key| &**key).collect();
    let removed_keys = index.keys().filter(|key| !present.contains(key));
    let removed_keys: Vec<_> = removed_keys.map(str::to_owned).collect();
    ensure!(
        2 * removed_keys.len() <= index.len(),
        "the source lacks {} of the {} documents in {}: check both paths, or pass --rebuild",
        removed_keys.len(),
        index.len(),
        path.display()
    );
    let _bar = StageProgress::new("updating");
    let changed_count = if collection.skipped.is_empty() {
        index.sync(&collection.documents)? - removed_keys.len()
    } else {
        removed_keys.iter().for_each(|key| _ = index.remove(key));
        index.insert_all(&collection.documents)?
    };
    Ok((changed_count, removed_keys.len()))
}
