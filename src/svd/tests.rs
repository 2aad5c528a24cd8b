//! Both solvers on difficult spectra, and the iterative solvers against LAPACK.

use std::{assert_matches, f64::consts::PI};

use fastrand::Rng;
use ndarray::{Array1, Array2, ArrayRef2, Axis, s};

use super::{
    MatrixSource,
    Solver::{self, Dense, Lanczos},
    SvdFactors, SvdOptions, approximate_svd, solve,
};
use crate::{Error, Real, TermDocMatrix, linalg::lapack, real::sealed::Sealed as _};

const BOTH_SOLVERS: &[Solver] = &[Dense, Lanczos];

fn build_matrix(entries: impl IntoIterator<Item = (usize, usize, f64)>) -> TermDocMatrix {
    let entries = Vec::from_iter(entries);
    let term_count = entries.iter().map(|entry| entry.0 + 1).max().unwrap();
    let document_count = entries.iter().map(|entry| entry.1 + 1).max().unwrap();
    TermDocMatrix::from_triplets(term_count, document_count, entries).unwrap()
}

fn build_diagonal(values: impl IntoIterator<Item = f64>) -> TermDocMatrix {
    build_matrix(values.into_iter().enumerate().map(|(i, x)| (i, i, x)))
}

/// Builds a binary matrix from the term ids of each document.
fn build_binary(documents: &[&[usize]]) -> TermDocMatrix {
    let columns = documents.iter().enumerate();
    build_matrix(columns.flat_map(|(j, terms)| terms.iter().map(move |&i| (i, j, 1.0))))
}

/// Builds disjoint unit-norm documents: `triple_count` occur three times, and `single_count` once.
fn build_triplicates(triple_count: usize, single_count: usize) -> TermDocMatrix {
    let triples = (0..3 * triple_count).map(|j| j / 3);
    let columns = triples.chain(triple_count..triple_count + single_count);
    let get_entries = |(j, text)| (0..4).map(move |i| (4 * text + i, j, 0.5));
    build_matrix(columns.enumerate().flat_map(get_entries))
}

/// Builds a dense 150 × 120 matrix with these singular values and random singular vectors.
fn build_with_spectrum(values: &[f64]) -> TermDocMatrix {
    let mut rng = Rng::with_seed(5);
    let [u, v] = [150, 120].map(|row_count| {
        let noise = Array2::from_shape_simple_fn((row_count, values.len()), || rng.f64() - 0.5);
        lapack::compute_svd(noise.view()).unwrap().left_vectors
    });
    TermDocMatrix::from_array((u * Array1::from(values.to_vec())).dot(&v.t())).unwrap()
}

/// Generates the entries of an `m` × `n` matrix with Zipfian term frequencies, like text.
fn generate_entries(rng: &mut Rng, m: usize, n: usize) -> Vec<(usize, usize, f64)> {
    let mut entries = vec![(m - 1, n - 1, 1.0)];
    for document in 0..n {
        for _ in 0..rng.usize(0..30) {
            let term = (m as f64).powf(rng.f64()) as usize - 1;
            entries.push((term, document, 0.5 + rng.f64()));
        }
    }
    entries
}

fn try_fit<T: Real>(
    a: &TermDocMatrix<T>,
    k: usize,
    tolerance: f64,
    solver: Option<Solver>,
) -> crate::Result<SvdFactors<T>> {
    let options = SvdOptions {
        tolerance,
        ..SvdOptions::default()
    };
    solve(MatrixSource::from_sparse(a), k, &options, solver)
}

/// Fits with `solver`, and asserts that UᵀU = I and D = AᵀU.
#[track_caller]
fn fit<T: Real>(a: &TermDocMatrix<T>, k: usize, tolerance: f64, solver: Solver) -> SvdFactors<T> {
    let factors = try_fit(a, k, tolerance, Some(solver)).unwrap();
    let u = factors.term_vectors.mapv(T::into_f64);
    let error = find_max_abs(&(u.t().dot(&u) - Array2::<f64>::eye(u.ncols())));
    assert!(error < 200.0 * T::EPS, "{solver:?}: UᵀU − I is {error}");
    let mut difference = factors.document_vectors.mapv(T::into_f64);
    for (document, mut row) in difference.outer_iter_mut().enumerate() {
        for (term, weight) in a.column(document).unwrap().iter() {
            row.scaled_add(-weight, &u.row(term));
        }
    }
    let error = find_max_abs(&difference);
    let max_error = (50.0 * T::EPS).max(1e-12) * factors.singular_values[0].into_f64();
    assert!(error < max_error, "{solver:?}: D − AᵀU is {error}");
    factors
}

/// [`fit`] at the default tolerance.
#[track_caller]
fn fit_default<T: Real>(a: &TermDocMatrix<T>, k: usize, solver: Solver) -> SvdFactors<T> {
    fit(a, k, SvdOptions::default().tolerance, solver)
}

/// Runs subspace iteration in f32, and asserts that UᵀU = I.
#[track_caller]
fn fit_approximately(a: &TermDocMatrix, k: usize, iteration_count: usize) -> SvdFactors<f32> {
    let a = a.to_f32().unwrap();
    let factors = approximate_svd(&a, k, iteration_count, &Default::default()).unwrap();
    let u = factors.term_vectors.mapv(f64::from);
    assert_eq!(u.dim(), (a.terms(), factors.singular_values.len()));
    assert!(find_max_abs(&(u.t().dot(&u) - Array2::<f64>::eye(u.ncols()))) < 1e-4);
    factors
}

fn find_max_abs(array: &ArrayRef2<f64>) -> f64 {
    assert!(array.iter().all(|x| x.is_finite()));
    array.fold(0.0, |max, x| x.abs().max(max))
}

/// Asserts that the singular values match `expected` to a relative `max_error`.
#[track_caller]
fn assert_values<T: Real>(factors: &SvdFactors<T>, expected: &[f64], max_error: f64) {
    let (values, precision) = (&factors.singular_values, T::NAME);
    assert_eq!(values.len(), expected.len(), "rank of {values}");
    for (i, (actual, expected)) in values.iter().zip(expected).enumerate() {
        let is_close = (actual.into_f64() - expected).abs() / expected <= max_error;
        assert!(is_close, "σ[{i}] in {precision}: {actual} ≠ {expected}");
    }
}

/// Asserts the singular values of A and Aᵀ at the default tolerance, in both precisions.
#[track_caller]
fn assert_spectrum(a: &TermDocMatrix, k: usize, expected: &[f64], solvers: &[Solver]) {
    for &solver in solvers {
        for a in [a, &a.transpose()] {
            let a_f32 = a.to_f32().unwrap();
            assert_values(&fit_default(a, k, solver), expected, 1e-4);
            assert_values(&fit_default(&a_f32, k, solver), expected, 1e-4);
        }
    }
}

#[test]
fn rank_below_k_is_reported() {
    let a = build_binary(&[&[0, 1], &[2, 3], &[0, 1, 2, 3]]);
    assert_spectrum(&a, 3, &[6f64.sqrt(), 2f64.sqrt()], BOTH_SOLVERS);
}

#[test]
fn double_singular_value_is_returned_twice() {
    let a = build_binary(&[&[0, 1], &[1, 2], &[3, 4], &[4, 5]]);
    assert_spectrum(&a, 2, &[3f64.sqrt(); 2], BOTH_SOLVERS);
}

#[test]
fn multiplicity_above_block_width_is_resolved() {
    let (large, small) = (build_triplicates(40, 3000), build_triplicates(40, 100));
    let expected = [[3f64.sqrt(); 40].as_slice(), &[1.0; 30]].concat();
    assert_spectrum(&large, 40, &expected[..40], &[Lanczos]);
    assert_spectrum(&small, 40, &expected[..40], BOTH_SOLVERS);
    assert_spectrum(&large, 70, &expected, &[Lanczos]);
}

#[test]
fn interior_cluster_is_resolved() {
    let exact_clusters = [15, 17, 40, 70].map(|size| (size, 0.0));
    for (size, spacing) in exact_clusters.into_iter().chain([(40, 1e-6), (40, 1e-4)]) {
        let mut values = Vec::from_iter((1..2000).map(|i| 20.0 / f64::from(i).sqrt()));
        values.extend((0..size).map(|i| 8.0 + spacing * f64::from(i)));
        let a = build_diagonal(values.clone());
        values.sort_by(|a, b| b.total_cmp(a));
        for k in [30, 50, 90] {
            assert_spectrum(&a, k, &values[..k], &[Lanczos]);
        }
    }
}

#[test]
fn adjacent_clusters_are_not_mixed() {
    for (max_value, multiplicity) in [(1.0003, 40), (1.001, 60), (1.002, 100), (1.01, 40)] {
        let clusters = [vec![max_value; multiplicity], vec![1.0; 200]].concat();
        for tail in [|_| 0.1, |i| f64::from(i) / 2000.0] {
            let a = build_diagonal(clusters.iter().copied().chain((1..600).map(tail)));
            for k in [3, multiplicity] {
                assert_spectrum(&a, k, &clusters[..k], &[Lanczos]);
            }
        }
    }
}

#[test]
fn isolated_value_above_large_cluster_is_resolved() {
    for (max_value, size) in [(1.001, 100_000), (1.0003, 20_000)] {
        let tail = (0..size / 2).map(|i| 0.01 + 0.98 * i as f64 / size as f64);
        let a = build_diagonal(vec![1.0; size].into_iter().chain(tail).chain([max_value]));
        for k in [1, 10] {
            let expected = [vec![max_value], vec![1.0; k - 1]].concat();
            assert_values(&fit_default(&a, k, Lanczos), &expected, 5e-5);
        }
    }
}

#[test]
fn path_graph_laplacian_converges() {
    let node_count = 30_000;
    let edges = (1..node_count).flat_map(|i| [(i - 1, i), (i, i - 1)]);
    let a = build_matrix(edges.flat_map(|(i, j)| [(i, i, 1.0), (i, j, -1.0)]));
    let get_eigenvalue = |j: i32| 2.0 + 2.0 * (PI * f64::from(j) / node_count as f64).cos();
    let expected = Vec::from_iter((1..=9).map(get_eigenvalue));
    assert_values(&fit_default(&a, 9, Lanczos), &expected, 5e-5);
}

#[test]
fn all_ones_matrix_has_rank_one() {
    let small_shapes = [(1, 1), (1, 40), (2, 2), (3, 17), (16, 16)];
    let large_shapes = [(20, 50), (33, 100), (300, 257), (5, 9000)];
    for (m, n) in small_shapes.into_iter().chain(large_shapes) {
        let a = TermDocMatrix::from_array(Array2::<f64>::ones((m, n))).unwrap();
        let expected = [((m * n) as f64).sqrt()];
        assert_spectrum(&a, m.min(n).min(10), &expected, BOTH_SOLVERS);
    }
}

#[test]
fn flat_spectra_are_resolved() {
    let a = build_diagonal((300..600).map(f64::from));
    let expected = Vec::from_iter((570..600).rev().map(f64::from));
    assert_spectrum(&a, 30, &expected, BOTH_SOLVERS);
    for spacing in [1e-3, 1e-5, 1e-6, 1e-7, 0.0] {
        let values = Vec::from_iter((0..3000).rev().map(|i| 1.0 + spacing * f64::from(i)));
        let a = build_diagonal(values.clone());
        assert_spectrum(&a, 20, &values[..20], &[Lanczos]);
    }
}

#[test]
fn graded_spectrum_keeps_small_values() {
    let values = Vec::from_iter((0..100).map(|i| 10f64.powf(6.0 - f64::from(i) * 6.0 / 59.0)));
    let tail = (0..2000).map(|i| 0.8 / f64::from(i + 1));
    let dense = build_with_spectrum(&values);
    let sparse = build_diagonal(values[..60].iter().copied().chain(tail));
    for (a, solver) in [(&dense, Dense), (&dense, Lanczos), (&sparse, Lanczos)] {
        assert_values(&fit_default(a, 60, solver), &values[..60], 1e-4);
        let f32_values = fit_default(&a.to_f32().unwrap(), 60, solver).singular_values;
        assert_eq!(f32_values.len(), 57, "the cutoff is 16ε · σ₁");
        for (actual, expected) in f32_values.iter().zip(&values) {
            assert!((actual.into_f64() - expected).abs() <= 8.0 * f32::EPS * 1e6);
        }
    }
}

#[test]
fn dominant_document_does_not_mask_smaller_values() {
    let mut rng = Rng::with_seed(1);
    for magnitude in [1e1, 1e2, 1e3] {
        let mut entries = generate_entries(&mut rng, 500, 400);
        entries.extend((0..500).map(|term| (term, 400, magnitude * rng.f64())));
        let a = build_matrix(entries);
        let expected = fit_default(&a, 20, Dense).singular_values.to_vec();
        assert_spectrum(&a, 20, &expected, &[Lanczos]);
    }
}

#[test]
fn extreme_magnitudes_only_scale_the_values() {
    let entries = generate_entries(&mut Rng::with_seed(2), 300, 200);
    for &solver in BOTH_SOLVERS {
        let unscaled = fit(&build_matrix(entries.clone()), 5, 1e-9, solver);
        for scale in [1e200, 1e-200, 1e-300] {
            let a = build_matrix(entries.iter().map(|&(i, j, x)| (i, j, x * scale)));
            let mut scaled = fit(&a, 5, 1e-9, solver);
            scaled.singular_values /= scale;
            assert_values(&scaled, &unscaled.singular_values.to_vec(), 1e-12);
            assert!(find_max_abs(&(scaled.term_vectors - &unscaled.term_vectors)) < 1e-7);
        }
        let a = TermDocMatrix::from_array(Array2::from_elem((3, 3), f64::MAX)).unwrap();
        let result = try_fit(&a, 1, SvdOptions::default().tolerance, Some(solver));
        assert_matches!(result, Err(Error::Unrepresentable { .. }));
    }
}

#[test]
fn non_finite_lapack_input_is_unrepresentable() {
    let matrix = Array2::from_elem((2, 2), f64::INFINITY);
    let error = lapack::compute_svd(matrix.view()).err();
    assert_matches!(error, Some(Error::Unrepresentable { .. }));
}

#[test]
fn disconnected_terms_get_exact_zeros() {
    let mut entries = generate_entries(&mut Rng::with_seed(3), 500, 400);
    let cutoff = fit_default(&build_matrix(entries.clone()), 10, Dense).singular_values[9];
    entries.extend([(500, 400, 1.0), (501, 400, 1.0), (502, 401, 0.98 * cutoff)]);
    for &solver in BOTH_SOLVERS {
        let factors = fit_default(&build_matrix(entries.clone()), 10, solver);
        let (u, d) = (factors.term_vectors, factors.document_vectors);
        assert_eq!(find_max_abs(&u.slice(s![500.., ..])), 0.0);
        assert_eq!(find_max_abs(&d.slice(s![400.., ..])), 0.0);
    }
}

#[test]
fn lanczos_matches_lapack() {
    for seed in 0..60 {
        let mut rng = Rng::with_seed(seed);
        let max_dimension = [20, 70, 500][seed as usize % 3];
        let (m, n) = (rng.usize(1..max_dimension), rng.usize(1..max_dimension));
        let k = rng.usize(1..=m.min(n).min(70));
        let a = build_matrix(generate_entries(&mut rng, m, n));
        let exact = fit_default(&a, m.min(n), Dense);
        let values = exact.singular_values.as_slice().unwrap();
        let expected = &values[..k.min(values.len())];
        assert_spectrum(&a, k, expected, &[Lanczos]);

        let factors = fit(&a, k, 1e-11, Lanczos);
        assert_values(&factors, expected, 1e-10);
        let difference = factors.term_vectors - exact.term_vectors.slice(s![.., ..expected.len()]);
        for (j, value) in expected.iter().enumerate() {
            let cluster = values.iter().filter(|&x| (x - value).abs() < 1e-3 * value);
            let error = find_max_abs(&difference.slice(s![.., j..=j]));
            let is_clustered = cluster.count() > 1;
            assert!(is_clustered || error < 1e-7, "seed {seed}, vector {j}");
        }
    }
}

#[test]
fn augmented_source_matches_its_sparse_copy() {
    // The second shape is wide. The new columns have rows that the basis lacks.
    for (term_count, column_count) in [(700, 60), (300, 900)] {
        let mut rng = Rng::with_seed(7);
        let mut entries = generate_entries(&mut rng, term_count - 1, 200);
        // The last of these terms is a component of its own, which `weights` moves out of the top k.
        entries.push((term_count - 1, 200, 100.0));
        let base = fit_default(&build_matrix(entries), 20, Dense);
        let mut entries = generate_entries(&mut rng, term_count - 1, column_count);
        entries.extend([(0, 0, 1.0), (term_count + 5, 0, 1.0)]);
        let (columns, mut weights) = (build_matrix(entries), base.singular_values.to_vec());
        weights[0] = 1.0;
        let source = MatrixSource::from_augmented(base.term_vectors.view(), &weights, &columns);
        let copy = TermDocMatrix::from_csc(source.to_csc().unwrap().into_owned());
        let expected = fit_default(&copy, 20, Dense);
        let factors = solve(source, 20, &SvdOptions::default(), Some(Lanczos)).unwrap();
        assert_values(&factors, &expected.singular_values.to_vec(), 1e-4);
        assert!(
            factors
                .term_vectors
                .row(term_count - 1)
                .iter()
                .all(|&x| x == 0.0)
        );
    }
}

#[test]
fn matrix_of_many_bands_has_correct_values() {
    // Column j has 10,000 rows of its own, spread over every band.
    let a = build_matrix((0..400_000).map(|i| (i, i % 40, 1.0 + (i % 40) as f64)));
    let expected = Vec::from_iter((36..=40).rev().map(|value| 100.0 * f64::from(value)));
    assert_values(&fit_default(&a, 5, Lanczos), &expected, 1e-6);
    assert_values(&fit_default(&a.transpose(), 5, Lanczos), &expected, 1e-6);
}

#[test]
fn residuals_match_their_definition() {
    let a = build_matrix(generate_entries(&mut Rng::with_seed(4), 900, 700));
    let factors = fit(&a, 5, 0.1, Lanczos);
    let v = factors.document_vectors / &factors.singular_values;
    let errors = a.to_array().unwrap().dot(&v) / &factors.singular_values - factors.term_vectors;
    let expected = errors.pow2().sum_axis(Axis(0)).sqrt();
    assert!(expected[4] > 1e-6, "the residual is too small to compare");
    let differences = expected - factors.residuals;
    assert!(differences.iter().all(|x| x.abs() < 1e-12));
}

#[test]
fn unattainable_tolerance_is_an_error() {
    // The leading singular values of this bidiagonal matrix have relative gaps of 1e-7.
    let a = build_matrix((0..8000).flat_map(|i| [(i, i, 1.0), (i + 1, i, 1.0)]));
    assert_matches!(try_fit(&a, 2, 1e-14, None), Err(Error::NotConverged { .. }));
}

#[test]
fn subspace_iteration_converges_from_below() {
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let max_dimension = [8, 60, 400][seed as usize % 3];
        let (m, n) = (rng.usize(1..max_dimension), rng.usize(1..max_dimension));
        let k = rng.usize(1..50);
        let a = build_matrix(generate_entries(&mut rng, m, n));
        let exact = fit_default(&a, k.min(m).min(n), Dense).singular_values;
        for (iteration_count, min_energy_fraction) in [(0, 0.0), (2, 0.85), (20, 0.99)] {
            let factors = fit_approximately(&a, k, iteration_count);
            let values = factors.singular_values.mapv(f64::from);
            assert_eq!(values.len(), exact.len(), "seed {seed}");
            assert!((&values - &exact).iter().all(|&x| x < 1e-5 * exact[0]));
            let u = factors.term_vectors.mapv(f64::from);
            let projection = u.t().dot(&a.to_array().unwrap());
            assert!(projection.pow2().sum() >= 0.9999 * values.pow2().sum());
            assert!(values.pow2().sum() >= min_energy_fraction * exact.pow2().sum());
        }
    }
}

#[test]
fn subspace_iteration_stops_at_the_rank() {
    for (m, n) in [(1, 1), (2, 2), (3, 17), (40, 9), (300, 257), (70, 2000)] {
        let ones = TermDocMatrix::from_array(Array2::<f64>::ones((m, n))).unwrap();
        let expected = [((m * n) as f64).sqrt()];
        assert_values(&fit_approximately(&ones, 10, 3), &expected, 1e-4);
    }
    let values = [900.0, 30.0, 20.0, 3.0];
    for iteration_count in 1..4 {
        let factors = fit_approximately(&build_triplicates(40, 0), 64, iteration_count);
        assert_values(&factors, &[3f64.sqrt(); 40], 1e-4);
        let factors = fit_approximately(&build_with_spectrum(&values), 20, iteration_count);
        assert_values(&factors, &values, 1e-3);
    }
}

#[test]
fn results_do_not_depend_on_the_thread_count() {
    let a = build_matrix(generate_entries(&mut Rng::with_seed(6), 5000, 4000));
    let [serial, parallel] = [1, 5].map(|thread_count| {
        let builder = rayon::ThreadPoolBuilder::new().num_threads(thread_count);
        let pool = builder.build().unwrap();
        pool.install(|| (fit_default(&a, 40, Lanczos), fit_approximately(&a, 40, 2)))
    });
    assert_eq!(serial, parallel);
}

#[test]
fn unscaled_refinement_is_accurate_at_both_ends_of_its_range() {
    let expected = [1.0, 0.5, 1e-2, 1e-4, 1e-6];
    for scale in [1e-27, 1e31] {
        let expected = expected.map(|value| value * scale);
        let a = build_with_spectrum(&expected);
        for a in [&a, &a.transpose()] {
            assert_values(&fit_default(a, 8, Lanczos), &expected, 1e-6);
        }
    }
}
