//! Spherical k-means (Dhillon and Modha, 2001): Lloyd's algorithm on unit vectors, which maximizes
//! the sum of each row's cosine with its centroid, Σⱼ ‖sum of cluster j‖.
//!
//! It starts from a clustering of a sample into three times as many clusters, merged by Ward's
//! criterion. That reaches a higher objective than k-means++, in a third of the iterations.

use std::{cmp::Reverse, iter::zip};

use fearless_simd::{Level, dispatch};
use ndarray::{Array2, ArrayView2, Axis, s};

use crate::{Result, alloc, linalg::gemm, parallel, real::dot, util::splitmix64};

/// Lloyd's algorithm stops once an iteration raises the objective by less than this fraction.
const TOLERANCE: f64 = 2e-4;
const MAX_ITERATIONS: usize = 100;
const MAX_SAMPLE_ITERATIONS: usize = 4;
const SAMPLE_ROWS_PER_CLUSTER: usize = 128;
const OVERCLUSTERING_FACTOR: usize = 3;
/// Merging takes cubic time, and many clusters depend less on their start.
const MAX_OVERCLUSTERED_COUNT: usize = 100;
/// A row with a higher cosine equals its centroid up to rounding, and cannot start a new cluster.
const MAX_DISTINCT_COSINE: f32 = 1.0 - 1e-5;
const ROWS_PER_TASK: usize = 256;

/// Non-empty clusters, in descending order of size. A zero row belongs to cluster 0.
#[derive(Clone)]
pub(crate) struct Partition {
    /// Clusters × columns, with unit rows. If every row is zero, so is the only centroid.
    pub(crate) centroids: Array2<f32>,
    pub(crate) assignments: Vec<usize>,
    /// The cosine of each row with its centroid.
    pub(crate) cosines: Vec<f32>,
}

impl Partition {
    /// Clusters `rows`, each of norm 1 or 0, into `count` ≥ 1 clusters, or as many as there are
    /// distinct nonzero rows. The result does not depend on the thread count.
    pub(crate) fn fit(rows: ArrayView2<f32>, count: usize) -> Result<Self> {
        let mut partition = run_lloyd(rows, choose_centroids(rows, count)?, MAX_ITERATIONS)?.0;
        partition.sort_by_size()?;
        Ok(partition)
    }

    /// Assigns each of `rows` to the nearest of `centroids`, and to the first on a tie.
    fn from_centroids(rows: ArrayView2<f32>, centroids: Array2<f32>) -> Result<Self> {
        let mut assignments = alloc::zeroed(rows.nrows())?;
        let mut cosines = alloc::filled(f32::NEG_INFINITY, rows.nrows())?;
        let tasks = (rows.axis_chunks_iter(Axis(0), ROWS_PER_TASK))
            .zip(assignments.chunks_mut(ROWS_PER_TASK))
            .zip(cosines.chunks_mut(ROWS_PER_TASK));
        let allocate = || alloc::zeroed_array(centroids.nrows(), ROWS_PER_TASK.min(rows.nrows()));
        parallel::try_map_with(tasks, allocate, |scores, ((rows, assignments), cosines)| {
            let output = scores.slice_mut(s![.., ..rows.nrows()]);
            gemm::multiply_into(output, centroids.view(), rows.t());
            let mut best_ids = [0; ROWS_PER_TASK];
            dispatch!(Level::new(), _ => for (id, scores) in zip(0u32.., iter_rows(scores.view())) {
                for ((best, best_id), &score) in cosines.iter_mut().zip(&mut best_ids).zip(scores) {
                    (*best, *best_id) = if score > *best { (score, id) } else { (*best, *best_id) };
                }
            });
            zip(assignments, best_ids).for_each(|(assignment, id)| *assignment = id as usize);
            Ok(())
        })?;
        Ok(Self {
            centroids,
            assignments,
            cosines,
        })
    }

    /// Returns the number of nonzero rows in each cluster.
    fn count_members(&self) -> Vec<usize> {
        let mut sizes = vec![0; self.centroids.nrows()];
        zip(&self.assignments, &self.cosines)
            .for_each(|(&j, &c)| sizes[j] += usize::from(c != 0.0));
        sizes
    }

    /// Moves each empty cluster to the row that is farthest from its centroid. Returns whether any
    /// moved.
    fn relocate_empty_clusters(&mut self, rows: ArrayView2<f32>) -> bool {
        let (sizes, mut has_moved) = (self.count_members(), false);
        for cluster in (0..sizes.len()).filter(|&cluster| sizes[cluster] == 0) {
            let candidates = zip(&self.cosines, iter_rows(rows));
            let distinct = candidates.filter(|&(&c, row)| c < MAX_DISTINCT_COSINE && !is_zero(row));
            let Some((_, seed)) = distinct.min_by(|a, b| a.0.total_cmp(b.0)) else {
                break;
            };
            zip(self.centroids.row_mut(cluster), seed).for_each(|(value, x)| *value = *x);
            for (id, cosine) in iter_rows(rows).map(|row| dot(row, seed)).enumerate() {
                if cosine > self.cosines[id] {
                    (self.assignments[id], self.cosines[id]) = (cluster, cosine);
                }
            }
            has_moved = true;
        }
        has_moved
    }

    /// Renumbers the clusters by descending size, and drops the empty ones.
    fn sort_by_size(&mut self) -> Result<()> {
        let sizes = self.count_members();
        let mut order = Vec::from_iter(0..sizes.len() as u32);
        order.sort_by_key(|&cluster| Reverse(sizes[cluster as usize]));
        let new_ids = alloc::invert_ids(&order, order.len())?;
        for (cluster, &cosine) in zip(&mut self.assignments, &self.cosines) {
            *cluster = new_ids[*cluster] as usize * usize::from(cosine != 0.0);
        }
        order.truncate(sizes.iter().filter(|&&size| size > 0).count().max(1));
        self.centroids = select_rows(self.centroids.view(), &order)?;
        Ok(())
    }
}

/// Returns up to `count` centroids after a few iterations, which suffices for a coarse quantizer.
pub(crate) fn train_centroids(rows: ArrayView2<f32>, count: usize) -> Result<Array2<f32>> {
    let (_, sums) = run_lloyd(rows, choose_centroids(rows, count)?, MAX_SAMPLE_ITERATIONS)?;
    Ok(normalize_sums(&sums)?.0)
}

/// Returns from 1 to `count` initial centroids.
fn choose_centroids(rows: ArrayView2<f32>, count: usize) -> Result<Array2<f32>> {
    let mut ids = alloc::with_capacity(rows.nrows())?;
    let nonzero_rows = zip(0u32.., iter_rows(rows)).filter(|(_, row)| !is_zero(row));
    ids.extend(nonzero_rows.map(|(id, _)| id));
    if ids.is_empty() {
        return alloc::zeroed_array(1, rows.ncols());
    }
    let (sample_size, shuffle) = (count * SAMPLE_ROWS_PER_CLUSTER, |&id: &u32| {
        splitmix64(id.into())
    });
    if sample_size < ids.len() {
        ids.select_nth_unstable_by_key(sample_size, shuffle);
        ids.truncate(sample_size);
    }
    ids.sort_unstable_by_key(shuffle);
    if count > MAX_OVERCLUSTERED_COUNT {
        return select_rows(rows, &ids[..count.min(ids.len())]);
    }
    let sample = select_rows(rows, &ids)?;
    let mut seeds = select_rows(rows, &ids[..ids.len().min(OVERCLUSTERING_FACTOR * count)])?;
    // Random seeds miss small clusters. Zero seeds are relocated, which is farthest-first traversal.
    let random_count = seeds.nrows() - seeds.nrows() / OVERCLUSTERING_FACTOR;
    seeds.slice_mut(s![random_count.., ..]).fill(0.0);
    let (_, sums) = run_lloyd(sample.view(), seeds, MAX_SAMPLE_ITERATIONS)?;
    let centroids = normalize_sums(&merge_clusters(sums, count)?)?.0;
    Ok(run_lloyd(sample.view(), centroids, MAX_SAMPLE_ITERATIONS)?
        .0
        .centroids)
}

/// Returns the partition of the last assignment step, and the sum of each of its clusters.
fn run_lloyd(
    rows: ArrayView2<f32>,
    mut centroids: Array2<f32>,
    max_iterations: usize,
) -> Result<(Partition, Array2<f64>)> {
    let mut sums = alloc::zeroed_array::<f64>(centroids.nrows(), rows.ncols())?;
    let (mut previous, mut previous_objective, mut iteration) = (Vec::new(), 0.0, 0);
    loop {
        let mut partition = Partition::from_centroids(rows, centroids)?;
        let has_moved = partition.relocate_empty_clusters(rows);
        // Only the rows that changed cluster update the sums.
        let (flat_sums, width) = (sums.as_slice_mut().expect("row-major"), rows.ncols());
        dispatch!(Level::new(), _ => for (id, row) in iter_rows(rows).enumerate() {
            let (old, new) = (previous.get(id).copied(), Some(partition.assignments[id]));
            for (cluster, sign) in [(old, -1.0), (new, 1.0)] {
                if let Some(cluster) = cluster.filter(|_| old != new) {
                    let sum = &mut flat_sums[cluster * width..];
                    zip(sum, row).for_each(|(sum, &x)| *sum += sign * f64::from(x));
                }
            }
        });
        let (means, objective) = normalize_sums(&sums)?;
        let has_converged = !has_moved && objective - previous_objective <= TOLERANCE * objective;
        iteration += 1;
        if has_converged || iteration == max_iterations {
            return Ok((partition, sums));
        }
        (centroids, previous, previous_objective) = (means, partition.assignments, objective);
    }
}

/// Returns the unit rows of `sums`, and the objective. An empty cluster gets a zero centroid.
fn normalize_sums(sums: &Array2<f64>) -> Result<(Array2<f32>, f64)> {
    /// Far above the rounding residue of the rows that left a cluster.
    const MIN_NORM: f64 = 1e-6;
    let (mut centroids, mut objective) = (alloc::zeroed_array(sums.nrows(), sums.ncols())?, 0.0);
    for (centroid, sum) in zip(centroids.rows_mut(), iter_rows(sums.view())) {
        let norm = dot(sum, sum).sqrt();
        if norm > MIN_NORM {
            zip(centroid, sum).for_each(|(value, x)| *value = (x / norm) as f32);
            objective += norm;
        }
    }
    Ok((centroids, objective))
}

/// Merges the two clusters that lose the least objective, ‖a‖ + ‖b‖ − ‖a + b‖, until `count` remain.
fn merge_clusters(mut sums: Array2<f64>, count: usize) -> Result<Array2<f64>> {
    let mut gram = gemm::multiply(sums.view(), sums.t())?;
    let mut remaining = Vec::from_iter(0..sums.nrows());
    while remaining.len() > count {
        let norms = gram.diag().mapv(|square| square.max(0.0).sqrt());
        let mut best = (f64::INFINITY, 0, 0);
        for (position, &a) in remaining.iter().enumerate() {
            for &b in &remaining[..position] {
                let merged_square = gram[[a, a]] + gram[[b, b]] + 2.0 * gram[[a, b]];
                let loss = norms[a] + norms[b] - merged_square.max(0.0).sqrt();
                best = if loss < best.0 { (loss, a, b) } else { best };
            }
        }
        let (_, source, target) = best;
        for mut matrix in [sums.view_mut(), gram.view_mut()] {
            let (from, mut to) = matrix.multi_slice_mut((s![source, ..], s![target, ..]));
            to += &from;
        }
        let (from, mut to) = gram.multi_slice_mut((s![.., source], s![.., target]));
        to += &from;
        remaining.retain(|&cluster| cluster != source);
    }
    Ok(sums.select(Axis(0), &remaining))
}

/// Returns the rows `ids` of `rows`.
fn select_rows(rows: ArrayView2<f32>, ids: &[u32]) -> Result<Array2<f32>> {
    let mut selected = alloc::zeroed_array(ids.len(), rows.ncols())?;
    zip(selected.rows_mut(), ids).for_each(|(mut row, &id)| row.assign(&rows.row(id as usize)));
    Ok(selected)
}

fn iter_rows<'a, T>(rows: ArrayView2<'a, T>) -> impl Iterator<Item = &'a [T]> {
    let values = rows.to_slice().expect("rows are contiguous");
    values.chunks_exact(rows.ncols().max(1))
}

fn is_zero(row: &[f32]) -> bool {
    row.iter().all(|&x| x == 0.0)
}
