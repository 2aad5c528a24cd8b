//! Clustering of documents by their similarities.

pub(crate) mod kmeans;
pub(crate) mod linkage;
