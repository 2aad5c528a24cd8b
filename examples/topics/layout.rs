//! A two-dimensional neighbor embedding of document vectors.
//!
//! The first two factors make a poor map: the first is close to the mean, and two cannot separate
//! twenty clusters. Here each document starts at its centroid's position by multidimensional
//! scaling. Stochastic gradient descent then attracts it to its nearest neighbors and to its
//! cluster, and repels it from random documents, with the kernel 1 / (1 + distance²).

use std::{collections::BTreeMap, f32::consts::TAU};

use anyhow::Result;
use fastrand::Rng;
use lsi::{
    Lsi,
    model::Clusters,
    ndarray::{Array2, ArrayView2, Axis},
};

/// A larger collection is sampled, because the neighbor search takes quadratic time.
const MAX_POINT_COUNT: usize = 25_000;
const NEIGHBOR_COUNT: usize = 10;
const EPOCH_COUNT: usize = 200;
/// The number of random documents that repel a document, for each neighbor that attracts it.
const NEGATIVE_SAMPLE_COUNT: usize = 4;
/// The attraction to a neighbor in another cluster, relative to one in the same cluster.
const CROSS_CLUSTER_WEIGHT: f32 = 0.2;
/// The fraction of the distance to its cluster's mean that a document moves in the first epoch.
const CLUSTER_ATTRACTION: f32 = 0.03;
/// The largest coordinate of a centroid in the initial layout.
const INITIAL_RADIUS: f32 = 10.0;

type Position = [f32; 2];

pub struct Point {
    pub document: usize,
    pub cluster: usize,
    pub position: Position,
}

/// Returns a point for each nonzero row of `vectors`, or for a random sample of them.
pub fn embed_documents(vectors: &Array2<f64>, clusters: &Clusters) -> Result<Vec<Point>> {
    let mut rng = Rng::with_seed(0);
    let is_nonzero = |&document: &usize| vectors.row(document).iter().any(|&x| x != 0.0);
    let mut documents = Vec::from_iter((0..vectors.nrows()).filter(is_nonzero));
    // Shuffling also keeps the input order from determining which color is drawn on top.
    rng.shuffle(&mut documents);
    documents.truncate(MAX_POINT_COUNT);

    let centers = scale_centroids(clusters.centroids())?;
    let mut points = Vec::from_iter(documents.iter().map(|&document| {
        let cluster = clusters.assignments()[document];
        let (sin, cos) = (TAU * rng.f32()).sin_cos();
        let [x, y] = centers[cluster];
        Point {
            document,
            cluster,
            position: [x + cos, y + sin],
        }
    }));
    let edges = find_neighbor_edges(&vectors.select(Axis(0), &documents))?;
    for epoch in 0..EPOCH_COUNT {
        let learning_rate = 1.0 - epoch as f32 / EPOCH_COUNT as f32;
        attract_to_clusters(&mut points, CLUSTER_ATTRACTION * learning_rate);
        run_epoch(&mut points, &edges, learning_rate, &mut rng);
    }
    Ok(points)
}

/// Classical multidimensional scaling: the first two factors of the centered `centroids`.
fn scale_centroids(centroids: ArrayView2<f32>) -> Result<Vec<Position>> {
    let centered = &centroids - centroids.sum_axis(Axis(0)) / centroids.nrows() as f32;
    if centered.iter().all(|&x| x == 0.0) {
        return Ok(vec![[0.0; 2]; centroids.nrows()]);
    }
    let model = Lsi::fit(centered.t(), centered.ncols().min(2))?;
    let vectors = model.document_vectors();
    let scale = INITIAL_RADIUS / vectors.fold(0f32, |max, x| max.max(x.abs()));
    let get_position = |row| [0, 1].map(|axis| scale * vectors.get((row, axis)).unwrap_or(&0.0));
    Ok((0..vectors.nrows()).map(get_position).collect())
}

/// Returns `(row, neighbor)` for the nearest neighbors of each row of `vectors`.
fn find_neighbor_edges(vectors: &Array2<f64>) -> Result<Vec<(usize, usize)>> {
    // A fit at full rank preserves all cosines, and provides the dense neighbor search.
    let model = Lsi::fit(vectors.t(), vectors.ncols().min(vectors.nrows()))?;
    let mut edges = Vec::new();
    for (row, neighbors) in model.all_pairs().nearest(NEIGHBOR_COUNT).enumerate() {
        edges.extend(neighbors?.iter().map(|neighbor| (row, neighbor.id)));
    }
    Ok(edges)
}

/// Moves each point by `fraction` of its distance to the mean of its cluster.
fn attract_to_clusters(points: &mut [Point], fraction: f32) {
    let mut sums = BTreeMap::<usize, (Position, f32)>::new();
    for point in &*points {
        let (sum, count) = sums.entry(point.cluster).or_default();
        *sum = [0, 1].map(|axis| sum[axis] + point.position[axis]);
        *count += 1.0;
    }
    for point in points {
        let (sum, count) = sums[&point.cluster];
        for (x, sum) in point.position.iter_mut().zip(sum) {
            *x += fraction * (sum / count - *x);
        }
    }
}

fn run_epoch(points: &mut [Point], edges: &[(usize, usize)], learning_rate: f32, rng: &mut Rng) {
    for &(a, b) in edges {
        let is_internal = points[a].cluster == points[b].cluster;
        let weight = if is_internal {
            1.0
        } else {
            CROSS_CLUSTER_WEIGHT
        };
        let attraction = |squared: f32| -weight * learning_rate / (1.0 + squared);
        let (start, end) = (points[a].position, points[b].position);
        points[b].position = apply_force(end, start, attraction);
        let mut position = apply_force(start, end, attraction);

        // The offset of 0.05 bounds the step between two coincident points.
        let repulsion = |squared: f32| learning_rate / ((0.05 + squared) * (1.0 + squared));
        for _ in 0..NEGATIVE_SAMPLE_COUNT {
            let other = rng.usize(..points.len());
            if other != a {
                position = apply_force(position, points[other].position, repulsion);
            }
        }
        points[a].position = position;
    }
}

/// Returns `position` moved away from `source` by their difference times `force`, a function of
/// their squared distance.
fn apply_force(position: Position, source: Position, force: impl Fn(f32) -> f32) -> Position {
    let (dx, dy) = (position[0] - source[0], position[1] - source[1]);
    let factor = force(dx * dx + dy * dy);
    [position[0] + factor * dx, position[1] + factor * dy]
}
