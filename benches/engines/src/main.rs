//! Compares `Index` with tantivy and SeekStorm, and prints Markdown tables.
//!
//! Arguments: the data directory, GCIDE as a table, and the sections to run. Those are `20news`,
//! `gcide`, `million`, `ten-million`, `fields`, `ratios`, `inserts`, `commits` and `readers`; all by
//! default.

mod changes;
mod heap;
mod inputs;
mod ratios;
mod seekstorm_peer;
mod tantivy_peer;

use std::{collections::HashMap, fs, hint::black_box, path::Path, time::Instant};

use anyhow::{Context, Result};
use inputs::{Documents, read_table};
use lsi::Index;
use seekstorm_peer::SeekStormIndex;
use tantivy_peer::TantivySearcher;

const SNIPPET_LENGTH: usize = 160;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let ([data, gcide], sections) = arguments
        .split_first_chunk()
        .context("expected arguments: DATA_DIRECTORY GCIDE_TABLE [SECTION...]")?;
    let is_selected =
        |name: &str| sections.is_empty() || sections.iter().any(|section| section == name);
    let (data, gcide) = (
        Path::new(data),
        inputs::rekey_by_position(read_table(Path::new(gcide))?),
    );
    let news = read_table(&data.join("20news/docs.tsv"))?;

    println!(
        "`Index::new` with no options, against the BM25 of tantivy 0.27 and SeekStorm 5.5. Queries are 2,000 runs of\n\
         one to six words from the documents, on a warm cache. Times are medians of three (one build from a million\n\
         up). The large collections are runs of words from the two small ones.\n\n\
         - lsi and tantivy search on one thread. tantivy has a stored key, one `TEXT` field and two indexing threads.\n  \
           Its time excludes query parsing and fetching the hits' keys.\n\
         - SeekStorm searches in RAM, with a shard and a spinning thread per core. It has one field, 256 segments, no keys and no n-grams.\n  \
           It has no prefix query, so a keystroke searches for the one most frequent completion. That uses a second\n  \
           index with completions and stored texts, which the build time and file size exclude.\n\n\
         | collection | metric | lsi | tantivy | SeekStorm | lsi ÷ the better peer |\n|---|---|---|---|---|---|"
    );
    for (name, documents) in [("20news", &news), ("gcide", &gcide)]
        .into_iter()
        .filter(|row| is_selected(row.0))
    {
        compare_engines(name, documents, true)?;
    }
    for (name, document_count) in [("million", 1_000_000), ("ten-million", 10_000_000)]
        .into_iter()
        .filter(|row| is_selected(row.0))
    {
        compare_engines(
            name,
            &inputs::recombine(&[&news, &gcide], document_count),
            document_count == 1_000_000,
        )?;
    }
    if is_selected("fields") {
        report_field_accuracy(&data.join("rustdoc"))?;
    }
    if is_selected("ratios") {
        println!(
            "\nEach operation against a baseline in lsi itself. Related documents are means over 40 keys, and\n\
             each first call follows a new `load`.\n\n\
             | collection | operation | time | baseline | its time | ratio |\n|---|---|---|---|---|---|"
        );
        ratios::report_ratios("20news", &news)?;
        ratios::report_ratios("GCIDE", &gcide)?;
    }
    if is_selected("inserts") {
        println!(
            "\n| collection, inserted one at a time | lsi bulk build | lsi all inserts | all inserts ÷ bulk build | lsi median insert | lsi slowest insert |\n|---|---|---|---|---|---|"
        );
        changes::report_inserts("20news", &news)?;
        changes::report_inserts("GCIDE", &gcide)?;
        let pairs = inputs::sample_queries(&gcide, 700_000)
            .into_iter()
            .filter(|query| query.split(' ').count() == 2);
        let pairs = pairs
            .take(100_000)
            .map(|text| (String::new(), text))
            .collect();
        changes::report_inserts(
            "100,000 two-word documents",
            &inputs::rekey_by_position(pairs),
        )?;
    }
    if is_selected("commits") {
        println!(
            "\nOne document is replaced and committed, 200 times. Times are medians, and include the replacement.\n\n\
             | documents | lsi commit | tantivy commit | lsi ÷ tantivy | lsi bytes per commit, mean |\n|---|---|---|---|---|"
        );
        for document_count in [50_000, 1_000_000] {
            changes::report_commits(&inputs::recombine(&[&news, &gcide], document_count))?;
        }
    }
    if is_selected("readers") {
        println!(
            "\nFour threads search GCIDE, while a writer publishes a snapshot after each of 3,000 inserts and refits\n\
             three times. They outnumber the cores, so the maximum times are scheduling delays.\n\n\
             | searches | lsi median | lsi 99th percentile | lsi maximum |\n|---|---|---|---|"
        );
        changes::report_concurrent_searches(&gcide, &inputs::sample_queries(&gcide, 2000))?;
    }
    Ok(())
}

fn measure_seconds(operation: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    operation().map(|()| start.elapsed().as_secs_f64())
}

fn measure_median(run_count: usize, mut operation: impl FnMut() -> Result<()>) -> Result<f64> {
    let mut times = (0..run_count)
        .map(|_| measure_seconds(&mut operation))
        .collect::<Result<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    Ok(times[run_count / 2])
}

/// Returns the mean seconds per query.
fn measure_query_time(queries: &[String], mut search: impl FnMut(&str) -> usize) -> Result<f64> {
    let total = measure_median(3, || {
        black_box(queries.iter().map(|query| search(query)).sum::<usize>());
        Ok(())
    });
    Ok(total? / queries.len() as f64)
}

fn compare_engines(name: &str, documents: &Documents, has_peers: bool) -> Result<()> {
    let queries = inputs::sample_queries(documents, 2000);
    let (keystrokes, build_count) = (
        inputs::expand_keystrokes(&queries[..60]),
        if documents.len() < 1_000_000 { 3 } else { 1 },
    );
    let directory = tempfile::tempdir()?;
    let file = directory.path().join("index.lsi");

    let build = measure_median(build_count, || Ok(Index::new(documents)?.save(&file)?))?;
    // SAFETY: nothing writes to the temporary file while it is mapped.
    let open_index = || unsafe { Index::open(&file) };
    let open = measure_median(9, || Ok(drop(open_index()?.search(&queries[0], 10))))?;
    let heap = heap::measure_peak_bytes(|| {
        drop(
            open_index()
                .map(|index| measure_query_time(&queries, |query| index.search(query, 10).len())),
        )
    });
    let index = open_index()?;
    let search = measure_query_time(&queries, |query| index.search(query, 10).len())?;
    let prefix_search =
        measure_query_time(&keystrokes, |text| index.query(text).prefix().top(10).len())?;
    let texts = HashMap::from_iter(documents.iter().map(|(key, text)| (&key[..], &text[..])));
    let snippet_search = measure_query_time(&keystrokes, |text| {
        let query = index.query(text).prefix();
        let highlight_snippet = |hit: &lsi::Hit| {
            let page = texts[&hit.key[..]];
            query
                .highlights(&page[query.passage(page, SNIPPET_LENGTH)])
                .len()
        };
        query.top(10).iter().map(highlight_snippet).sum()
    })?;
    let lsi_result = [
        search,
        prefix_search,
        snippet_search,
        build,
        fs::metadata(&file)?.len() as f64,
        open,
        heap,
    ];
    let (mut peer_results, mut overlap) = ([[f64::NAN; 7]; 2], f64::NAN);
    if has_peers {
        let tantivy_hits;
        (peer_results[0], tantivy_hits) =
            measure_tantivy(documents, &texts, build_count, &queries, &keystrokes)?;
        (peer_results[1], overlap) =
            measure_seekstorm(documents, &tantivy_hits, build_count, &queries, &keystrokes)?;
    }

    let megabytes = documents
        .iter()
        .map(|document| document.1.len())
        .sum::<usize>()
        / 1_000_000;
    let mut label = format!("{name}: {} documents, {megabytes} MB", documents.len());
    let rows = [
        ("top 10, mean", 1e6, 0, "µs"),
        ("a keystroke with a prefix, mean", 1e6, 0, "µs"),
        ("the same with ten snippets", 1e6, 0, "µs"),
        ("build and save", 1.0, 2, "s"),
        ("file size", 1e-6, 0, "MB"),
        ("open and first query", 1e3, 2, "ms"),
        ("heap while searching", 1e-6, 1, "MB"),
    ];
    for (row, (metric, scale, digits, unit)) in rows.into_iter().enumerate() {
        let [tantivy, seekstorm] = peer_results.map(|result| result[row]);
        let values = [lsi_result[row], tantivy, seekstorm];
        let cells = values.map(|value| format_cell(value * scale, digits, unit));
        let ratio = format_cell(lsi_result[row] / tantivy.min(seekstorm), 2, "");
        let label = std::mem::take(&mut label);
        println!("| {label} | {metric} | {} | {ratio} |", cells.join(" | "));
    }
    if has_peers {
        println!(
            "|  | share of tantivy's top 10 |  |  | {:.0}% |  |",
            100.0 * overlap
        );
    }
    Ok(())
}

/// NaN stands for a value that was not measured.
fn format_cell(value: f64, digits: usize, unit: &str) -> String {
    match value.is_nan() {
        true => "not run".into(),
        false => format!("{value:.digits$} {unit}").trim_end().into(),
    }
}

fn measure_directory_bytes(directory: &Path) -> Result<f64> {
    let measure_entry = |entry: std::io::Result<fs::DirEntry>| {
        let path = entry?.path();
        match path.is_dir() {
            true => measure_directory_bytes(&path),
            false => Ok(fs::metadata(path)?.len() as f64),
        }
    };
    fs::read_dir(directory)?.map(measure_entry).sum()
}

/// Returns the value of each row, and the fraction of `tantivy_hits` that SeekStorm finds too.
fn measure_seekstorm(
    documents: &Documents,
    tantivy_hits: &[Vec<String>],
    build_count: usize,
    queries: &[String],
    keystrokes: &[String],
) -> Result<([f64; 7], f64)> {
    let [queries, keystrokes] = [queries, keystrokes].map(seekstorm_peer::strip_operators);
    let (mut directories, mut indexes) = (Vec::new(), Vec::new());
    let build = measure_median(build_count, || {
        let directory = directories.push_mut(tempfile::tempdir()?).path();
        Ok(indexes.push(SeekStormIndex::build(directory, documents, false)?))
    })?;
    let search = measure_query_time(&queries, |query| indexes[0].search(query).len())?;
    let count_shared = |(query, expected): (&String, &Vec<String>)| {
        let hits = indexes[0].search(query).into_iter();
        hits.filter(|&id| expected.contains(&documents[id].0))
            .count()
    };
    let shared_count: usize = queries.iter().zip(tantivy_hits).map(count_shared).sum();
    let overlap = shared_count as f64 / tantivy_hits.iter().flatten().count() as f64;
    drop(indexes);
    let size = measure_directory_bytes(directories[0].path())?;

    let mut values = [f64::NAN; 7];
    (values[0], values[3], values[4]) = (search, build, size);
    // Completions make a build several times as slow.
    if documents.len() < 1_000_000 {
        let directory = tempfile::tempdir()?;
        let index = SeekStormIndex::build(directory.path(), documents, true)?;
        values[1] = measure_query_time(&keystrokes, |text| index.search_completion(text, false))?;
        values[2] = measure_query_time(&keystrokes, |text| index.search_completion(text, true))?;
    }
    Ok((values, overlap))
}

/// Returns the value of each row, and the keys of each query's top 10.
fn measure_tantivy(
    documents: &Documents,
    texts: &HashMap<&str, &str>,
    build_count: usize,
    queries: &[String],
    keystrokes: &[String],
) -> Result<([f64; 7], Vec<Vec<String>>)> {
    let mut directories = Vec::new();
    let build = measure_median(build_count, || {
        directories.push(tempfile::tempdir()?);
        tantivy_peer::build_index(
            directories[directories.len() - 1].path(),
            documents.iter().map(|(key, text)| [key, "", text]),
        )
    })?;
    let directory = directories[0].path();
    let size = measure_directory_bytes(directory)?;
    let open = measure_median(9, || {
        TantivySearcher::open(directory)
            .map(|mut peer| peer.search(&queries[0]))
            .map(drop)
    })?;
    let heap = heap::measure_peak_bytes(|| {
        drop(
            TantivySearcher::open(directory)
                .map(|mut peer| measure_query_time(&queries[..200], |query| peer.search(query))),
        )
    });
    let mut peer = TantivySearcher::open(directory)?;
    let (search, prefix_search) = (
        measure_query_time(queries, |query| peer.search(query))?,
        measure_query_time(keystrokes, |text| peer.search_prefix(text))?,
    );
    let texts = peer.list_texts(texts)?;
    let snippet_search = measure_query_time(keystrokes, |text| peer.search_snippets(text, &texts))?;
    let hits = queries.iter().map(|query| peer.search_keys(query));
    let values = [
        search,
        prefix_search,
        snippet_search,
        build,
        size,
        open,
        heap,
    ];
    Ok((values, hits.collect::<Result<_>>()?))
}

/// Reports how often a name ranks its own page first, with title and body as fields.
fn report_field_accuracy(directory: &Path) -> Result<()> {
    let [pages, titles, queries, qrels] = ["docs", "titles", "queries", "qrels"]
        .map(|name| read_table(&directory.join(name).with_extension("tsv")));
    let (pages, titles, queries, qrels) = (pages?, titles?, queries?, qrels?);
    let documents = pages
        .iter()
        .zip(&titles)
        .map(|((key, text), (_, title))| [key, title, text.strip_prefix(title).unwrap_or(text)]);
    let count_correct = |find_top_key: &mut dyn FnMut(&str) -> Result<Option<String>>| {
        let is_correct = |(id, text): &(String, String)| {
            Ok(usize::from(
                find_top_key(text)?.is_some_and(|key| qrels.contains(&(id.clone(), key))),
            ))
        };
        queries.iter().map(is_correct).sum::<Result<usize>>()
    };

    let index = Index::new(
        documents
            .clone()
            .map(|[key, title, body]| (key, title, body)),
    )?;
    let lsi_result =
        count_correct(&mut |text| Ok(index.search(text, 1).first().map(|hit| hit.key.clone())))?;
    let index_directory = tempfile::tempdir()?;
    tantivy_peer::build_index(index_directory.path(), documents)?;
    let mut peer = TantivySearcher::open(index_directory.path())?;
    let boosts = [1.0, 2.0, 3.0, 5.0, 10.0]
        .map(|boost| count_correct(&mut |text| peer.find_top_key(text, boost)));
    let tantivy_result = boosts
        .into_iter()
        .try_fold(0, |max, hits| hits.map(|hits| hits.max(max)))?;
    println!(
        "\nWith title and body as fields, {} names in Rust's documentation rank their own page first {lsi_result} times.\n\
         With tantivy, at the best of five title boosts from 1 to 10, they do {tantivy_result} times.",
        queries.len()
    );
    Ok(())
}
