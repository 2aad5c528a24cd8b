"""`Lsi::fit` on real collections, against scikit-learn, SciPy and faer."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.sparse.linalg import svds
from sklearn.decomposition import TruncatedSVD

from peers.accuracy import make_accuracy_check, reference_input, tune_setting
from peers.inputs import GCIDE_MATRIX, NEWS_MATRIX, Input, Sparse, read_matrix
from peers.measure import Argument, LsiSide, Peer, RustPeer, Side
from peers.rows import Row
from peers.worker import Job

TOLERANCES = [1e-1, 3e-2, 1e-2, 3e-3, 1e-3, 1e-4, 1e-6]
STEPS = [2, 2.5, 3, 3.5, 4, 5, 7, 10]
"""faer's Lanczos steps per factor."""


def read_as(path: Path, form: str) -> Sparse:
    rows = read_matrix(path)
    return rows.toarray() if form == "dense" else rows.astype(form)


def randomized_svd_job(path: Path, k: int, form: str) -> Job:
    rows, svd = read_as(path, form), TruncatedSVD(k, random_state=1)
    return Job(
        lambda: svd.fit_transform(rows),
        lambda documents: {"values": svd.singular_values_, "documents": documents},
    )


def lanczos_job(path: Path, k: int, form: str, solver: str, tolerance: float | Path) -> Job:
    rows = read_as(path, form)
    # PROPACK's default limit of 10 k steps is too few at a small k.
    steps = max(10 * k, 100) if solver == "propack" else None
    # `svds` squares its tolerance.
    root = float(tolerance.read_text() if isinstance(tolerance, Path) else tolerance) ** 0.5
    return Job(
        lambda: svds(rows, k, tol=root, solver=solver, maxiter=steps, rng=1),
        lambda svd: {"values": svd[1], "documents": svd[0] * svd[1]},
    )


def lapack_job(path: Path, k: int) -> Job:
    array = np.ascontiguousarray(read_as(path, "dense").T)
    return Job(
        lambda: np.linalg.svd(array, full_matrices=False),
        lambda svd: {"values": svd.S[:k], "documents": svd.Vh[:k].T * svd.S[:k]},
    )


def fit_row(name: str, matrix: Input, k: int, form: str, slow: bool = True, chart: str = "") -> Row:
    reference = reference_input(matrix, k)

    def tune(
        label: str, side: Callable[[Argument], Side], settings: list[float] = TOLERANCES
    ) -> Side:
        return side(tune_setting(f"{matrix.name}-{k}-{label}", reference, side, settings))

    # PROPACK is faster in f64 than in f32.
    propack_form = "float64" if form == "float32" else form
    peers = [
        Peer("scikit-learn", randomized_svd_job, matrix, k, form),
        tune(
            f"{form}-arpack",
            lambda t: Peer("SciPy ARPACK", lanczos_job, matrix, k, form, "arpack", t),
        ),
        tune(
            f"{propack_form}-propack",
            lambda t: Peer("SciPy PROPACK", lanczos_job, matrix, k, propack_form, "propack", t),
        ),
    ]
    if form == "dense":
        peers.append(Peer("NumPy", lapack_job, matrix, k))
    else:
        peers.append(tune(f"{form}-faer", lambda t: RustPeer("faer", matrix, k, form, t), STEPS))
    return Row(
        name,
        LsiSide(f"fit.{form}", matrix, k),
        peers,
        make_accuracy_check(reference),
        slow,
        chart,
        [reference],
        is_first_call=True,
    )


ROWS = [
    fit_row(
        "20news, k = 100, f32", NEWS_MATRIX, 100, "float32", chart="Fit LSI: 20news, k = 100, f32"
    ),
    fit_row("20news, k = 100, f64", NEWS_MATRIX, 100, "float64"),
    fit_row("20news, k = 300, f32", NEWS_MATRIX, 300, "float32"),
    fit_row("GCIDE, k = 100, f32", GCIDE_MATRIX, 100, "float32"),
    fit_row(
        "GCIDE, k = 100, f64", GCIDE_MATRIX, 100, "float64", chart="Fit LSI: GCIDE, k = 100, f64"
    ),
]
