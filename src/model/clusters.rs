//! Clusters of a model's documents, and their labels.

use std::{fmt, iter::zip};

use ndarray::{Array1, ArrayView2, Axis};

use super::{Lsi, space::as_dense_rows};
use crate::{
    Neighbor, Real, Result, SparseVector,
    clustering::kmeans::Partition,
    error::{check_argument, check_index},
    limits, parallel,
    util::TopK,
};

/// The result of [`Lsi::cluster_documents`]. Clusters are numbered by descending size.
#[derive(Clone)]
pub struct Clusters<'a, T = f64> {
    model: &'a Lsi<T>,
    partition: Partition,
}

impl<T: Real> Lsi<T> {
    /// Partitions the stored documents into `count` clusters, by spherical k-means on their latent
    /// vectors. The seed is fixed, so equal models give equal clusters.
    ///
    /// No cluster is empty, so there are fewer than `count` if there are fewer distinct vectors. A
    /// document with no vector affects no centroid, and is in cluster 0. That is an empty one, or one
    /// whose topic has no factor: fit a rank of at least `count`.
    ///
    /// ```
    /// use lsi::{Corpus, Lsi};
    ///
    /// let texts = ["ships on oceans", "a ship", "ocean ships", "trees", "wooden trees"];
    /// let corpus = Corpus::for_lsi(texts)?;
    /// let model = Lsi::fit(corpus.matrix(), 2)?;
    /// let clusters = model.cluster_documents(2)?;
    /// assert_eq!(clusters.assignments(), [0, 0, 0, 1, 1]);
    ///
    /// let (term, _weight) = clusters.top_terms(0, 1)?[0];
    /// assert_eq!(corpus.word(term).unwrap(), "ships");
    /// assert_eq!(clusters.central_documents(1, 5)?.len(), 2);
    /// assert_eq!(clusters.assign(&corpus.vectorize("a tall tree"))?, 1);
    /// # Ok::<(), lsi::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::Error::InvalidArgument) if `count` is 0,
    /// [`TooLarge`](crate::Error::TooLarge) if both `count` and the document count exceed 65,536,
    /// and [`OutOfMemory`](crate::Error::OutOfMemory).
    pub fn cluster_documents(&self, count: usize) -> Result<Clusters<'_, T>> {
        check_argument(count > 0, "the cluster count", count, "at least 1")?;
        let (count, remedy) = (
            count.min(self.documents()).max(1),
            "use `all_pairs().groups`",
        );
        limits::check_limit("clusters", count as u128, limits::MAX_CLUSTER_COUNT, remedy)?;
        let partition = parallel::ensure_stack(|| {
            let is_orthogonal = |id| self.is_document_orthogonal(id);
            let rows = as_dense_rows(&self.document_vectors).normalize(&is_orthogonal)?;
            Partition::fit(rows.view(), count)
        })?;
        let model = self;
        Ok(Clusters { model, partition })
    }
}

impl<T: Real> Clusters<'_, T> {
    /// The cluster of each stored document: the one with the nearest centroid.
    pub fn assignments(&self) -> &[usize] {
        &self.partition.assignments
    }

    /// Clusters × rank, with unit rows: the mean direction of each cluster's documents.
    pub fn centroids(&self) -> ArrayView2<'_, f32> {
        self.partition.centroids.view()
    }

    /// Up to `n` (term, weight) entries that label `cluster`, best first. The weights are U (c − m),
    /// where c is its centroid and m is the mean of the other centroids, so a term that is frequent
    /// in every cluster labels none. [`Corpus::word`](crate::Corpus::word) spells a term.
    ///
    /// # Errors
    ///
    /// [`OutOfRange`](crate::Error::OutOfRange) unless `cluster` is a row of the centroids.
    pub fn top_terms(&self, cluster: usize, n: usize) -> Result<Vec<(usize, f64)>> {
        let (centroids, mut top) = (self.centroids(), TopK::new(n));
        check_index("cluster", cluster, centroids.nrows())?;
        let own = centroids.row(cluster);
        let others = (centroids.sum_axis(Axis(0)) - own) / (centroids.nrows() - 1).max(1) as f32;
        let contrast: Array1<f32> = &own - others;
        for (term, row) in self.model.term_vectors().rows().into_iter().enumerate() {
            let weight: f64 = zip(row, &contrast)
                .map(|(u, &x)| u.into_f64() * f64::from(x))
                .sum();
            if weight > self.model.space.noise_floor.max(f32::EPSILON.into()) {
                top.push(term, weight);
            }
        }
        let terms = top.into_sorted_vec().into_iter();
        Ok(terms.map(|term| (term.id, term.score)).collect())
    }

    /// Up to `n` documents of `cluster`, by descending cosine with its centroid. Those with no
    /// vector are omitted.
    ///
    /// # Errors
    ///
    /// [`OutOfRange`](crate::Error::OutOfRange) unless `cluster` is a row of the centroids.
    pub fn central_documents(&self, cluster: usize, n: usize) -> Result<Vec<Neighbor>> {
        check_index("cluster", cluster, self.centroids().nrows())?;
        let mut top = TopK::new(n);
        let cosines = self.partition.cosines.iter().enumerate();
        for (id, &cosine) in cosines.filter(|&(id, _)| self.assignments()[id] == cluster) {
            top.push(id, cosine.clamp(-1.0, 1.0).into());
        }
        Ok(top.into_sorted_vec())
    }

    /// The cluster whose centroid is nearest to the [projection](Lsi::project) of a new `document`,
    /// or 0 if it has no known term. The centroids do not change.
    ///
    /// # Errors
    ///
    /// [`OutOfRange`](crate::Error::OutOfRange) for a term that the model does not have.
    pub fn assign(&self, document: &SparseVector) -> Result<usize> {
        let vector = self.model.project_query(document)?;
        let mut best = (0, f64::NEG_INFINITY);
        for (cluster, centroid) in self.centroids().rows().into_iter().enumerate() {
            let score = zip(centroid, &vector).map(|(&c, x)| f64::from(c) * x).sum();
            best = if score > best.1 {
                (cluster, score)
            } else {
                best
            };
        }
        Ok(best.0)
    }
}

impl<T: Real> fmt::Debug for Clusters<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Clusters")
            .field("clusters", &self.centroids().nrows())
            .field("documents", &self.assignments().len())
            .finish_non_exhaustive()
    }
}
