//! k-means and approximate neighbors. Arguments: texts; for a model, then k, and 1 to write its
//! vectors for the peers.

use anyhow::{Result, bail};
use lsi::{Corpus, Index, Lsi};

use crate::job::{Job, TOP_K};

const CLUSTER_COUNT: usize = 20;
/// The number of lists that are compared with the exact ones.
const CHECKED_LIST_COUNT: usize = 300;

pub fn run(name: &str, job: &Job) -> Result<()> {
    let texts = job.read_texts(0)?;
    if name == "index_neighbors" {
        return run_index_neighbors(job, &texts);
    }
    let matrix = Corpus::for_lsi(texts)?.matrix().to_f32()?;
    let model = Lsi::fit(&matrix, job.parse_argument(1)?)?;
    if job.parse_argument(2)? == 1 {
        job.write_output("documents", model.project_normalized(&matrix)?)?;
    }
    match name {
        "kmeans" => {
            let clusters = job.time(|| model.cluster_documents(CLUSTER_COUNT))?;
            job.write_output(
                "clusters",
                clusters.assignments().iter().map(|&id| id as f64),
            )
        }
        "neighbors" => {
            // A model caches its search index, so each call gets a clone of an unused one.
            let nearest =
                |model: &mut Lsi<f32>| model.all_pairs().approximate().nearest(TOP_K).collect();
            let lists: Vec<_> = job.time_with_setup(|| model.clone(), nearest)?;
            write_recall(job, &lists, |id| model.nearest_documents(id, TOP_K))?;
            job.write_scores(&lists)
        }
        _ => bail!("unknown job {name}"),
    }
}

fn run_index_neighbors(job: &Job, texts: &[String]) -> Result<()> {
    let index = Index::new(
        texts
            .iter()
            .enumerate()
            .map(|(id, text)| (id.to_string(), text)),
    )?;
    let lists: Vec<_> = job.time(|| {
        let lists = index.all_pairs().approximate().nearest(5);
        lists.map(|list| Ok(list?.1)).collect()
    })?;
    write_recall(job, &lists, |id| index.related(&id.to_string(), 5))
}

/// Writes the fraction of the entries of sampled exact lists that `lists` contain.
fn write_recall<T: PartialEq>(
    job: &Job,
    lists: &[Vec<T>],
    search_exactly: impl Fn(usize) -> lsi::Result<Vec<T>>,
) -> Result<()> {
    let (mut found_count, mut expected_count) = (0, 0);
    for id in (0..lists.len()).step_by(lists.len().div_ceil(CHECKED_LIST_COUNT)) {
        let expected = search_exactly(id)?;
        found_count += expected
            .iter()
            .filter(|hit| lists[id].contains(hit))
            .count();
        expected_count += expected.len();
    }
    job.write_output("recall", [found_count as f64 / expected_count as f64])
}
