//! Spherical k-means, unit rows and the cosine of new texts.

use std::collections::BTreeMap;

use lsi::{
    Corpus, Error, Lsi,
    ndarray::{Array2, Axis},
};

use crate::{
    common::{assert_close, cosine, read_table, run_on_threads},
    generate_texts,
};

#[test]
fn planted_topics_are_recovered_and_labelled() {
    let mut rng = fastrand::Rng::with_seed(1);
    let topics = Vec::from_iter((0..2000).map(|i: usize| (i % 72 + 9).isqrt() - 3));
    let texts = Vec::from_iter(topics.iter().map(|topic| {
        String::from_iter((0..12).map(|_| format!("t{topic}w{} shared ", rng.usize(..20))))
    }));
    let corpus = Corpus::for_lsi(&texts).unwrap();
    let model = Lsi::fit(corpus.matrix(), 10).unwrap();
    let clusters = model.cluster_documents(6).unwrap();
    let mut topic_of_cluster = BTreeMap::new();
    for (&cluster, &topic) in clusters.assignments().iter().zip(&topics) {
        assert_eq!(*topic_of_cluster.entry(cluster).or_insert(topic), topic);
    }
    assert_eq!((topic_of_cluster.len(), topic_of_cluster[&0]), (6, 5));
    for (cluster, topic) in topic_of_cluster {
        let terms = clusters.top_terms(cluster, 10).unwrap();
        assert_eq!(terms.len(), 10);
        for (term, _) in terms {
            assert!(corpus.word(term).unwrap().starts_with(&format!("t{topic}")));
        }
    }
}

#[test]
fn documents_belong_to_nearest_centroid() {
    let corpus = Corpus::for_lsi(generate_texts(2, 900, 1500)).unwrap();
    let model = Lsi::fit(corpus.matrix(), 30).unwrap();
    let rows = model.project_normalized(corpus.matrix()).unwrap();
    for count in [1, 2, 7, 150] {
        let [clusters, parallel] =
            [1, 3].map(|n| run_on_threads(n, || model.cluster_documents(count).unwrap()));
        assert_eq!(clusters.centroids(), parallel.centroids());
        let scores = rows.dot(&clusters.centroids().mapv(f64::from).t());
        let mut sizes = vec![0; count];
        for (id, &cluster) in clusters.assignments().iter().enumerate() {
            let best = scores.row(id).fold(f64::MIN, |best, &x| best.max(x));
            assert_close(scores[[id, cluster]], best, 1e-5);
            let assigned = clusters
                .assign(&corpus.matrix().column(id).unwrap())
                .unwrap();
            assert_close(scores[[id, assigned]], best, 1e-5);
            sizes[cluster] += 1;
        }
        assert!(sizes.is_sorted_by(|a, b| a >= b) && sizes[count - 1] > 0);
        let central = clusters.central_documents(count - 1, usize::MAX).unwrap();
        assert_eq!(central.len(), sizes[count - 1]);
        assert_close(central[0].score, scores[[central[0].id, count - 1]], 1e-5);
    }
}

#[test]
fn empty_and_equal_documents_are_ordinary_input() {
    let corpus = Corpus::for_lsi(["", "bread", "tea", "tea", "", "jam"]).unwrap();
    let model = Lsi::fit(corpus.matrix(), 3).unwrap();
    for count in [3, 4, usize::MAX] {
        let clusters = model.cluster_documents(count).unwrap();
        let &[0, bread, 0, 0, 0, jam] = clusters.assignments() else {
            panic!("{:?}", clusters.assignments());
        };
        assert_eq!((bread * jam, clusters.centroids().nrows()), (2, 3));
        assert_eq!(clusters.central_documents(0, 9).unwrap().len(), 2);
        assert_eq!(clusters.assign(&corpus.vectorize("zorb")).unwrap(), 0);
        assert!(matches!(
            clusters.top_terms(3, 1),
            Err(Error::OutOfRange { .. })
        ));
    }
    assert!(matches!(
        model.cluster_documents(0),
        Err(Error::InvalidArgument { .. })
    ));
}

#[test]
fn rare_documents_get_clusters_among_many_copies() {
    let mut matrix = Array2::<f64>::zeros((5, 20_000));
    matrix.row_mut(0).fill(1e200);
    (1..5).for_each(|i| matrix[[i, i]] = 1e201);
    let model = Lsi::fit(&matrix, 5).unwrap();
    let mut assignments = model.cluster_documents(5).unwrap().assignments()[..5].to_vec();
    assignments.sort_unstable();
    assert_eq!(assignments, [0, 1, 2, 3, 4]);
}

#[test]
fn unit_rows_and_text_cosines_match_projections() {
    let corpus = Corpus::for_lsi(generate_texts(3, 200, 300)).unwrap();
    let model = Lsi::fit(corpus.matrix(), 10).unwrap();
    let texts = ["w1 w2 w7 zorb", "w2 w3 w3", "zorb"];
    let [a, b] = [0, 1].map(|i| model.project(&corpus.vectorize(texts[i])).unwrap());
    let actual = model.compare_texts(&corpus, texts[0], texts[1]).unwrap();
    assert_close(actual, cosine(a.view(), b.view()), 1e-12);
    assert_eq!(
        model.compare_texts(&corpus, texts[0], texts[2]).unwrap(),
        0.0
    );

    let rows = model
        .project_normalized(corpus.vectorize_all(texts).unwrap())
        .unwrap();
    assert_close(rows.row(0).dot(&rows.row(1)), actual, 1e-12);
    assert_eq!(rows.index_axis(Axis(0), 2).pow2().sum(), 0.0);

    let other = Corpus::new(["tea"]).unwrap();
    let result = model.compare_texts(&other, "tea", "tea");
    assert!(matches!(result, Err(Error::Mismatch { .. })));
}

/// Returns the entropy of the distribution of `values`.
fn compute_entropy<T: Ord>(values: impl Iterator<Item = T>) -> f64 {
    let mut counts = BTreeMap::<T, f64>::new();
    values.for_each(|value| *counts.entry(value).or_default() += 1.0);
    let total: f64 = counts.values().sum();
    counts
        .values()
        .map(|count| count / total * (total / count).ln())
        .sum()
}

#[test]
#[ignore = "needs LSI_DATA"]
fn newsgroup_clusters_reach_target_mutual_information() {
    let [texts, labels] = ["20news/docs.tsv", "20news/labels.tsv"].map(read_table);
    let corpus = Corpus::for_lsi(texts.iter().map(|row| &row.1)).unwrap();
    let model = Lsi::fit(corpus.matrix(), 100).unwrap();
    let clusters = model.cluster_documents(20).unwrap();
    let (labels, clusters) = (
        labels.iter().map(|row| &row.1),
        clusters.assignments().iter(),
    );
    let marginals = compute_entropy(labels.clone()) + compute_entropy(clusters.clone());
    let nmi = 2.0 * (1.0 - compute_entropy(labels.zip(clusters)) / marginals);
    assert!(nmi >= 0.64, "{nmi}");
}
