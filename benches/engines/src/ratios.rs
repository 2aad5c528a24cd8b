//! Operations whose baseline is another operation of `Index`.

use std::collections::HashSet;

use anyhow::Result;
use lsi::Index;

use crate::{
    inputs::{self, Documents},
    measure_median, measure_query_time, measure_seconds,
};

/// Prints a row, given the name and the seconds of an operation and of its baseline.
fn print_row(collection: &str, (name, time): (&str, f64), (baseline, baseline_time): (&str, f64)) {
    println!(
        "| {collection} | {name} | {:.2} ms | {baseline} | {:.2} ms | {:.1} |",
        time * 1e3,
        baseline_time * 1e3,
        time / baseline_time
    );
}

pub fn report_ratios(name: &str, documents: &Documents) -> Result<()> {
    let index = Index::new(documents)?;
    report_filters(name, documents, &index)?;
    report_first_related(name, documents, &index)?;
    report_removals(name, documents, &index)
}

fn report_filters(name: &str, documents: &Documents, index: &Index) -> Result<()> {
    let queries = inputs::sample_queries(documents, 500);
    let time = measure_query_time(&queries, |text| index.search(text, 10).len())?;
    let baseline = ("no filter", time);

    // The keys of both collections are numbered.
    let has_suffix = |key: &str| key.ends_with("000");
    let time = measure_query_time(&queries, |text| {
        index.query(text).filter(has_suffix).top(10).len()
    })?;
    print_row(
        name,
        ("top 10 of one in 1,000, by a key suffix", time),
        baseline,
    );

    let keys: HashSet<&str> = index.keys().step_by(1000).collect();
    let time = measure_query_time(&queries, |text| {
        let query = index.query(text).filter(|key| keys.contains(key));
        query.top(10).len()
    })?;
    print_row(name, ("the same by a `HashSet` of keys", time), baseline);
    Ok(())
}

fn report_first_related(name: &str, documents: &Documents, index: &Index) -> Result<()> {
    const KEY_COUNT: usize = 40;
    let keys = documents.iter().step_by(documents.len() / KEY_COUNT);
    let keys = Vec::from_iter(keys.take(KEY_COUNT).map(|(key, _)| key.clone()));
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("index.lsi");
    index.save(&path)?;
    let mut first_total = 0.0;
    for key in &keys {
        let loaded = Index::load(&path)?;
        first_total += measure_seconds(|| Ok(drop(loaded.related(key, 10)?)))?;
    }
    // One of these calls builds the sparse vectors, which make the later ones warm.
    let loaded = Index::load(&path)?;
    let mut max_time: f64 = 0.0;
    for key in keys.iter().cycle().take(10 * KEY_COUNT) {
        max_time = max_time.max(measure_seconds(|| Ok(drop(loaded.related(key, 10)?)))?);
    }
    let warm = measure_query_time(&keys, |key| loaded.related(key, 10).map_or(0, |h| h.len()))?;
    let baseline = ("a warm call", warm);
    print_row(
        name,
        ("the first `related`", first_total / KEY_COUNT as f64),
        baseline,
    );
    print_row(name, ("the slowest of the first 400", max_time), baseline);
    Ok(())
}

fn report_removals(name: &str, documents: &Documents, index: &Index) -> Result<()> {
    let mut shuffled = Vec::from_iter(documents);
    fastrand::Rng::with_seed(3).shuffle(&mut shuffled);
    let (rest, removed) = shuffled.split_at(documents.len() / 4);
    let keys = || removed.iter().map(|(key, _)| key);
    let time = measure_median(5, || Ok(drop(Index::new(rest)?)))?;
    let baseline = ("building the rest", time);

    let time = measure_median(5, || Ok(_ = index.clone().remove_all(keys())))?;
    print_row(name, ("`remove_all` of three quarters", time), baseline);

    let mut index = index.clone();
    let time = measure_seconds(|| Ok(keys().for_each(|key| _ = index.remove(key))))?;
    print_row(name, ("the same one at a time", time), baseline);
    Ok(())
}
