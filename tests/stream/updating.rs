//! `Lsi::update`, checked against a dense SVD that shares no code with the crate.

use std::assert_matches;

use lsi::{
    Corpus, Error, Lsi, TermDocMatrix, Weighting,
    ndarray::{Array1, Array2, Axis, array, concatenate, s},
    stream::Stream,
};

use crate::{
    common::{WEIGHTINGS, generate_zipf_texts, max_abs_difference, to_bytes},
    support::*,
};

/// U and S at rank `k`, by one-sided Jacobi rotations of the columns.
fn compute_jacobi_svd(mut a: Array2<f64>, k: usize) -> (Array2<f64>, Array1<f64>) {
    let n = a.ncols();
    for _sweep in 0..15 {
        for (i, j) in (0..n).flat_map(|j| (0..j).map(move |i| (i, j))) {
            let (x, y) = (a.column(i).to_owned(), a.column(j).to_owned());
            // This angle makes the pair orthogonal, with the longer one first.
            let (sin, cos) = (f64::atan2(2.0 * x.dot(&y), x.dot(&x) - y.dot(&y)) / 2.0).sin_cos();
            a.column_mut(i).assign(&(&x * cos + &y * sin));
            a.column_mut(j).assign(&(&y * cos - &x * sin));
        }
    }
    let leading = a.slice(s![.., ..k]);
    let values = leading.pow2().sum_axis(Axis(0)).sqrt();
    (&leading / &values, values)
}

fn generate_counts(term_count: usize, document_count: usize, seed: u64) -> Array2<f64> {
    let mut rng = fastrand::Rng::with_seed(seed);
    Array2::from_shape_fn((term_count, document_count), |_| {
        f64::from(rng.u8(..12).saturating_sub(8))
    })
}

/// Appends rows of zeros to `a`, up to `term_count` rows.
fn pad_rows(a: Array2<f64>, term_count: usize) -> Array2<f64> {
    concatenate![
        Axis(0),
        a,
        Array2::zeros((term_count - a.nrows(), a.ncols()))
    ]
}

#[test]
fn update_equals_svd_of_decayed_model_and_new_documents() {
    let exact = Lsi::builder().tolerance(1e-10);
    // The small case uses LAPACK, and the large one may use Lanczos.
    for (term_count, added_count, k) in [(30, 12, 5), (600, 90, 3)] {
        for decay in [1.0, 0.6, 0.01] {
            let (old, new) = (
                generate_counts(term_count, 20, 1),
                generate_counts(term_count + 4, added_count, 2),
            );
            let (u, _) = compute_jacobi_svd(old.clone(), k);
            let approximation = pad_rows(u.dot(&u.t().dot(&old)), term_count + 4);
            let (u, values) =
                compute_jacobi_svd(concatenate![Axis(1), &approximation * decay, new], k);

            let mut model = exact.fit(&old, k).unwrap();
            exact.update(&mut model, &new, decay).unwrap();
            assert!(max_abs_difference(&model.singular_values(), &values) < 1e-8);
            let stored = u.dot(&u.t().dot(&concatenate![Axis(1), approximation, new]));
            assert!(max_abs_difference(&model.reconstruct().unwrap(), &stored) < 1e-6);
            let energy = decay * decay * old.pow2().sum() + new.pow2().sum();
            assert!((model.energy()[0] - values[0].powi(2) / energy).abs() < 1e-9);
        }
    }
}

#[test]
fn full_rank_updates_are_lossless_and_rank_grows_to_k() {
    let base = generate_counts(40, 6, 3);
    let duplicates = concatenate![
        Axis(1),
        base.slice(s![.., ..2]),
        base.slice(s![.., ..2]),
        base.slice(s![.., ..2])
    ];
    let mut model = Lsi::fit(&duplicates, 6).unwrap();
    assert_eq!(model.rank(), 2);
    assert_eq!(model.nearest_documents(0, 1).unwrap()[0].id, 2);
    for column in 2..6 {
        model
            .update(base.slice(s![.., column..=column]), 1.0)
            .unwrap();
    }
    let all = concatenate![Axis(1), duplicates, base.slice(s![.., 2..])];
    assert!(
        max_abs_difference(
            &model.singular_values(),
            &compute_jacobi_svd(all.clone(), 6).1
        ) < 1e-10
    );
    assert!(max_abs_difference(&model.reconstruct().unwrap(), &all) < 1e-10);
    let newest = TermDocMatrix::from_array(&all).unwrap().column(9).unwrap();
    assert_eq!(model.search(&newest, 1).unwrap()[0].id, 9);
}

#[test]
fn decay_lets_new_topic_dominate() {
    for (decay, top_term) in [(1.0, 0), (0.5, 1)] {
        let mut model = Lsi::fit(&array![[10, 0], [0, 1]], 2).unwrap();
        for _ in 0..4 {
            model.update(&array![[0], [2]], decay).unwrap();
        }
        assert_eq!(model.topic(0, 1).unwrap()[0].0, top_term);
        assert!((model.reconstruct().unwrap()[[0, 0]] - 10.0).abs() < 1e-10);
    }
}

#[test]
fn updated_streamed_model_stores_no_documents() {
    let all = generate_matrix(1200, 6).to_array().unwrap();
    let [even, odd] =
        [0, 1].map(|first| TermDocMatrix::from_array(all.slice(s![.., first..;2])).unwrap());
    let mut model = fit_sharded(&even, 6, 3, 1).unwrap();
    model.update(&odd, 1.0).unwrap();
    let all = TermDocMatrix::from_array(&all).unwrap();
    assert_eq!(model.documents(), 0);
    assert!(energy_ratio(&all, &model) > 0.999);
    let ratios = &model.residuals() / &true_residuals(&all, &model);
    assert!(ratios.iter().all(|&ratio| ratio > 0.9), "{ratios}");
}

#[test]
fn f32_update_matches_f64_update() {
    let (old, new) = (generate_counts(30, 20, 1), generate_counts(30, 9, 2));
    let mut model_f64 = Lsi::fit(&old, 4).unwrap();
    let mut model_f32 = Lsi::fit(&old.mapv(|x| x as f32), 4).unwrap();
    model_f64.update(&new, 0.9).unwrap();
    model_f32.update(&new.mapv(|x| x as f32), 0.9).unwrap();
    assert!(
        max_abs_difference(
            &model_f32.singular_values().mapv(f64::from),
            &model_f64.singular_values()
        ) < 1e-3
    );
}

#[test]
fn empty_update_only_applies_decay() {
    let mut model = Lsi::fit(&array![[4, 0], [0, 2]], 2).unwrap();
    model.update(Array2::<f64>::zeros((2, 0)), 0.5).unwrap();
    model.update(Array2::<f64>::zeros((2, 1)), 1.0).unwrap();
    assert!(max_abs_difference(&model.singular_values(), &array![2.0, 1.0]) < 1e-12);
    assert_eq!((model.documents(), model.cosine(0, 2).unwrap()), (3, 0.0));
}

#[test]
fn empty_update_of_a_large_model_only_applies_decay() {
    let corpus = Corpus::new(generate_zipf_texts(1, 4000, (0..1000).map(|_| 30))).unwrap();
    let mut model = Lsi::fit(corpus.matrix(), 20).unwrap();
    let expected = &model.singular_values() * 0.5;
    model
        .update(Array2::<f64>::zeros((model.terms(), 0)), 0.5)
        .unwrap();
    assert!(max_abs_difference(&model.singular_values(), &expected) < 1e-4 * expected[0]);
}

#[test]
fn rejected_update_leaves_model_unchanged() {
    let mut model = Lsi::fit(&array![[4, 0], [0, 2]], 2).unwrap();
    let before = model.reconstruct().unwrap();
    for decay in [0.0, -1.0, 1.5, f64::NAN] {
        let result = model.update(&array![[1], [1]], decay);
        assert_matches!(result, Err(Error::InvalidArgument { name: "decay", .. }));
    }
    assert_eq!(
        unwrap_mismatch(model.update(&array![[1]], 1.0)),
        "the number of terms"
    );
    assert_matches!(
        model.update(&array![[1.0], [f64::NAN]], 1.0),
        Err(Error::NotFinite { .. })
    );
    assert_eq!(model.reconstruct().unwrap(), before);
}

fn round_trip(model: &Lsi) -> Lsi {
    Lsi::read_from(&to_bytes(model)[..]).unwrap()
}

#[test]
fn small_batches_with_serialization_equal_one_svd() {
    let (exact, k) = (Lsi::builder().tolerance(1e-10), 3);
    for decay in [1.0, 0.9] {
        let (old, new) = (generate_counts(40, 20, 1), generate_counts(43, 24, 2));
        let mut model = exact.fit(&old, k).unwrap();
        let mut all = pad_rows(model.reconstruct().unwrap(), 43);
        let mut decayed = all.clone();
        for batch in new.axis_chunks_iter(Axis(1), 2) {
            model = round_trip(&model);
            exact.update(&mut model, batch, decay).unwrap();
            decayed = concatenate![Axis(1), decayed * decay, batch];
            all = concatenate![Axis(1), all, batch];
        }
        let (u, values) = compute_jacobi_svd(decayed, k);
        assert!(max_abs_difference(&model.singular_values(), &values) < 1e-8);
        assert!(max_abs_difference(&model.reconstruct().unwrap(), &u.dot(&u.t().dot(&all))) < 1e-6);
    }
}

#[test]
fn many_updates_keep_state_bounded_and_capture_new_topics() {
    let all = generate_matrix(1800, 6);
    let array = all.to_array().unwrap();
    let mut model = Lsi::fit(array.slice(s![.., ..900]), 6).unwrap();
    let mut sizes = Vec::new();
    for batch in array.slice(s![.., 900..]).axis_chunks_iter(Axis(1), 3) {
        model.update(batch, 1.0).unwrap();

        // Subtract the two sets of document vectors and norms, which grow with the document count.
        sizes.push(to_bytes(&model).len() - 2 * 8 * 7 * model.documents());
    }
    let (early, late) = sizes.split_at(100);
    assert!(late.iter().max().unwrap() * 10 < early.iter().max().unwrap() * 11);
    assert_eq!(round_trip(&model).documents(), 1800);
    assert!(
        energy_ratio(&all, &model) > 0.995,
        "{}",
        energy_ratio(&all, &model)
    );
}

#[test]
fn update_texts_adds_new_terms_to_corpus_and_model() {
    let texts = [
        "ink pen pen",
        "pen cap",
        "nib ink",
        "",
        "a nib, a quill",
        "zinc nib",
    ];
    let mut corpus = Corpus::new(&texts[..2]).unwrap();
    let mut model = Lsi::fit(corpus.matrix(), 2).unwrap();
    for text in &texts[2..] {
        model = round_trip(&model);
        model.update_texts(&mut corpus, [text], 1.0).unwrap();
    }
    let expected_corpus = Corpus::new(texts).unwrap();
    assert_eq!(corpus.vocabulary(), expected_corpus.vocabulary());
    assert_eq!(corpus.matrix(), expected_corpus.matrix());
    let array = expected_corpus.matrix().to_array().unwrap();
    let (u, _) = compute_jacobi_svd(array.clone(), 2);
    assert!(max_abs_difference(&model.reconstruct().unwrap(), &u.dot(&u.t().dot(&array))) < 1e-8);
}

#[test]
fn update_texts_preserves_pruning() {
    let (texts, added) = (["ink pen rare", "pen cap", "cap ink"], ["nib rare ink"]);
    let options = Corpus::builder()
        .weighting(Weighting::LogEntropy)
        .min_documents(2);
    let streamed = Stream::new(2).text(options.clone());
    let streamed = streamed
        .fit_texts(|| Ok(texts.map(Ok::<_, Error>)))
        .unwrap();
    let corpus = options.build(texts).unwrap();
    let model = Lsi::fit(corpus.matrix(), 2).unwrap();
    for ((mut corpus, mut model), stored_count) in [((corpus, model), 4), (streamed, 0)] {
        assert!(model.update_texts(&mut corpus, added, 2.0).is_err());
        let mut other = Corpus::new(["tea"]).unwrap();
        assert_eq!(
            unwrap_mismatch(model.update_texts(&mut other, added, 1.0)),
            "the number of terms"
        );
        assert_eq!((corpus.vocabulary().len(), model.terms()), (3, 3));

        model.update_texts(&mut corpus, added, 1.0).unwrap();
        assert!(corpus.vocabulary().iter().eq(["cap", "ink", "nib", "pen"]));
        assert_eq!(
            [corpus.matrix().documents(), model.documents()],
            [stored_count; 2]
        );
        assert_eq!(model.nearest_terms(2, 1).unwrap()[0].id, 1);
        Corpus::read_from(&to_bytes(&corpus)[..]).unwrap();
    }
}

#[test]
fn update_texts_weights_are_independent_of_batch_size() {
    let (texts, exact) = (generate_texts(60, 3), Lsi::builder().tolerance(1e-10));
    for weighting in WEIGHTINGS {
        let options = Corpus::builder().weighting(weighting);
        let expected_matrix = options.build(&texts).unwrap().matrix().to_array().unwrap();
        let [batched, one_by_one] = [40, 1].map(|batch_size| {
            let mut corpus = options.build(&texts[..20]).unwrap();
            let mut model = exact.fit(corpus.matrix(), 3).unwrap();
            for batch in texts[20..].chunks(batch_size) {
                exact
                    .update_texts(&mut model, &mut corpus, batch, 1.0)
                    .unwrap();
            }
            assert!(
                max_abs_difference(&corpus.matrix().to_array().unwrap(), &expected_matrix) < 1e-10
            );
            model.reconstruct().unwrap()
        });
        assert!(
            max_abs_difference(&batched, &one_by_one) < 1e-6,
            "{weighting:?}"
        );
    }
}
