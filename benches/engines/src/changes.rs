//! Benchmarks of an index that is being updated. Only commits have a peer.

use std::{
    fs,
    sync::{
        Arc, RwLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::Instant,
};

use anyhow::{Context, Result};
use lsi::Index;

use crate::{inputs::Documents, measure_median, measure_seconds, tantivy_peer::TantivyWriter};

/// Compares single inserts with a bulk build.
pub fn report_inserts(name: &str, documents: &Documents) -> Result<()> {
    let bulk = measure_median(3, || Ok(drop(Index::new(documents)?)))?;
    let (mut index, mut times) = (Index::default(), Vec::new());
    for (key, text) in documents {
        times.push(measure_seconds(|| Ok(index.insert(key, text)?))?);
    }
    let total = times.iter().sum::<f64>() + measure_seconds(|| Ok(drop(index.search("the", 1))))?;
    times.sort_by(f64::total_cmp);
    let [median, max] = [times[times.len() / 2] * 1e6, times[times.len() - 1] * 1e3];
    println!(
        "| {name} | {bulk:.2} s | {total:.2} s | {:.1} | {median:.1} µs | {max:.0} ms |",
        total / bulk
    );
    Ok(())
}

/// Compares the cost of durably replacing one document.
pub fn report_commits(documents: &Documents) -> Result<()> {
    const COMMIT_COUNT: usize = 200;
    let (directory, peer_directory) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let path = directory.path().join("index.lsi");
    let mut index = Index::new(documents)?;
    index.commit_changes(&path)?;
    let initial_len = fs::metadata(&path)?.len();
    let edits = documents.iter().zip(documents.iter().rev());
    let mut edits = edits.map(|((key, _), (_, text))| (key, text));
    let time = measure_median(COMMIT_COUNT, || {
        let (key, text) = edits.next().context("too few documents")?;
        index.insert(key, text)?;
        Ok(index.commit_changes(&path)?)
    })?;
    let byte_count = fs::metadata(&path)?.len().checked_sub(initial_len);
    let byte_count = byte_count.context("the file was compacted")? / COMMIT_COUNT as u64;

    let mut writer = TantivyWriter::new(peer_directory.path(), documents)?;
    let peer_time = measure_median(COMMIT_COUNT, || {
        let (key, text) = edits.next().context("too few documents")?;
        writer.commit_replacement(key, text)
    })?;
    println!(
        "| {} | {:.2} ms | {:.2} ms | {:.2} | {byte_count} |",
        documents.len(),
        time * 1e3,
        peer_time * 1e3,
        time / peer_time
    );
    Ok(())
}

/// Times four readers of the latest snapshot, with and without a writer that inserts and refits.
pub fn report_concurrent_searches(documents: &Documents, queries: &[String]) -> Result<()> {
    let (old, new) = documents.split_at(documents.len() - 3000);
    let mut index = Index::new(old)?;
    let latest = RwLock::new(Arc::new(index.clone()));
    let without_writer = time_searches_during(&latest, queries, || {
        Ok(thread::sleep(std::time::Duration::from_secs(1)))
    })?;
    let with_writer = time_searches_during(&latest, queries, || {
        for batch in new.chunks(1000) {
            for (key, text) in batch {
                index.insert(key, text)?;
                let snapshot = Arc::new(index.clone());
                *latest.write().expect("no reader panics") = snapshot;
            }
            index.refit()?;
        }
        Ok(())
    })?;
    for (name, times) in [
        ("without a writer", without_writer),
        ("with the writer", with_writer),
    ] {
        let quantile_ms =
            |fraction: f64| times[((times.len() - 1) as f64 * fraction) as usize] * 1e3;
        println!(
            "| {name} | {:.3} ms | {:.2} ms | {:.0} ms |",
            quantile_ms(0.5),
            quantile_ms(0.99),
            quantile_ms(1.0)
        );
    }
    Ok(())
}

/// Returns the sorted durations of the searches that ran during `operation`.
fn time_searches_during(
    latest: &RwLock<Arc<Index>>,
    queries: &[String],
    operation: impl FnOnce() -> Result<()>,
) -> Result<Vec<f64>> {
    let is_done = AtomicBool::new(false);
    let search = |query: &String| {
        let start = Instant::now();
        let snapshot = latest.read().expect("no writer panics").clone();
        std::hint::black_box(snapshot.search(query, 10));
        start.elapsed().as_secs_f64()
    };
    let read = || {
        Vec::from_iter(
            queries
                .iter()
                .cycle()
                .take_while(|_| !is_done.load(Relaxed))
                .map(search),
        )
    };
    thread::scope(|scope| {
        let readers = [(); 4].map(|()| scope.spawn(read));
        let result = operation();
        is_done.store(true, Relaxed);
        let mut times = readers
            .map(|reader| reader.join().expect("no reader panics"))
            .concat();
        times.sort_by(f64::total_cmp);
        result.map(|()| times)
    })
}
