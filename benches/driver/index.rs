//! Building, changing and searching an index.

use std::{hint::black_box, path::Path, time::Instant};

use anyhow::{Result, bail};
use lsi::{Index, Ranking};

use crate::job::{Job, TOP_K};

pub fn run(name: &str, job: &Job) -> Result<()> {
    match name {
        "build" | "grow" => run_build_job(name, job),
        _ => run_saved_index_job(name, job),
    }
}

/// Arguments: a file of texts, and k. The outputs include the saved index.
fn run_build_job(name: &str, job: &Job) -> Result<()> {
    let texts = job.read_texts(0)?;
    let keys: Vec<_> = (0..texts.len()).map(|key| key.to_string()).collect();
    let builder = Index::builder().rank(job.parse_argument(1)?);
    let index = if name == "build" {
        job.time(|| builder.clone().build(keys.iter().zip(&texts)))?
    } else {
        let (index, insert_times) = job.time(|| {
            let mut index = builder.clone().build([("", ""); 0])?;
            let mut insert_times = Vec::with_capacity(texts.len());
            for (key, text) in keys.iter().zip(&texts) {
                let start = Instant::now();
                index.insert(key, text)?;
                insert_times.push(start.elapsed().as_secs_f64());
            }
            Ok((index, insert_times))
        })?;
        job.write_output("inserts", insert_times)?;
        index
    };
    Ok(index.save(job.output_path("saved"))?)
}

/// Arguments: the output directory of a build job, and a file of queries or of keys.
fn run_saved_index_job(name: &str, job: &Job) -> Result<()> {
    let load = || Index::load(Path::new(job.argument(0)).join("saved"));
    let (mut index, lines) = (load()?, job.read_texts(1)?);
    match name {
        "search_all" => {
            index.set_ranking(Ranking::Latent);
            let batch = job.time(|| Ok(index.search_all(&lines, TOP_K)))?;
            let singles = lines.iter().map(|query| index.search(query, TOP_K));
            anyhow::ensure!(singles.eq(batch), "a batch differs from single searches");
            Ok(())
        }
        "remove" | "remove_all" => {
            // Reloaded, because a clone shares segments that the removals would then have to copy.
            let setup = || load().expect("the same file has already loaded");
            let remaining_count = job.time_with_setup(setup, |index| {
                match name {
                    "remove" => lines.iter().for_each(|key| _ = index.remove(key)),
                    _ => _ = index.remove_all(&lines),
                }
                black_box(index.search("the first search pays for any work put off", TOP_K));
                Ok(index.len())
            })?;
            job.write_output("result", [remaining_count as f64])
        }
        _ => bail!("unknown job {name}"),
    }
}
