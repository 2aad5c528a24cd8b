"""k-means against scikit-learn, and approximate neighbors against three libraries."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from peers.groups.search import compute_recall
from peers.inputs import NEWS, WORDNET, data_path, read_second_column
from peers.measure import LsiSide, Peer
from peers.rows import Row
from peers.worker import TOP_K, Floats, Job, read_output

K, CLUSTER_COUNT, MIN_RECALL, SAMPLE_STRIDE = 100, 20, 0.97, 100


def read_documents(output_directory: Path) -> NDArray[np.float32]:
    return read_output(output_directory, "documents").reshape(-1, K).astype(np.float32)


def kmeans_job(output_directory: Path) -> Job:
    from sklearn.cluster import KMeans  # Slow to import.

    documents = read_documents(output_directory)
    return Job(
        lambda: KMeans(CLUSTER_COUNT, random_state=0).fit(documents),
        lambda result: {"clusters": result.labels_},
    )


def describe_clusters(output_directory: Path, _: Path) -> str:
    from sklearn.metrics import normalized_mutual_info_score

    labels = read_second_column(data_path("20news/labels.tsv"))
    clusters = read_output(output_directory, "clusters").astype(int)
    return f"NMI {normalized_mutual_info_score(labels, clusters):.3f}"


def search_sample(documents: NDArray[np.float32]) -> NDArray[Any]:
    """Returns the exact scores of sampled documents, without each one's match with itself."""
    queries = documents[::SAMPLE_STRIDE]
    scores, _ = faiss.knn(queries, documents, TOP_K + 1, faiss.METRIC_INNER_PRODUCT)
    return np.asarray(scores[:, 1:])


def describe_recall(output_directory: Path, first_directory: Path) -> str:
    scores = read_output(output_directory, "result").reshape(-1, TOP_K)[::SAMPLE_STRIDE]
    return f"{compute_recall(scores, search_sample(read_documents(first_directory))):.1%}"


def score_neighbors(documents: NDArray[np.float32], ids: NDArray[Any]) -> dict[str, Floats]:
    """The exact scores of the sampled lists of `ids`, each of which starts with its document."""
    scores = np.zeros((len(documents), TOP_K))
    neighbors = documents[ids[::SAMPLE_STRIDE, 1 : TOP_K + 1].astype(int)]
    scores[::SAMPLE_STRIDE] = np.einsum("ij,ikj->ik", documents[::SAMPLE_STRIDE], neighbors)
    return {"result": scores}


def faiss_job(output_directory: Path, encoding: str) -> Job:
    """An inverted file that probes the fewest cells that reach the recall. Tuning is not timed."""
    documents = read_documents(output_directory)

    def build_index(probe_count: int) -> Any:
        factory_string = f"IVF{int(1.5 * len(documents) ** 0.5)},{encoding}"
        index = faiss.index_factory(K, factory_string, faiss.METRIC_INNER_PRODUCT)
        inverted_file = faiss.extract_index_ivf(index)
        inverted_file.cp.niter, inverted_file.cp.spherical = 4, True
        inverted_file.nprobe = probe_count
        index.train(documents[::6])
        index.add(documents)
        if isinstance(index, faiss.IndexRefine):
            index.k_factor = 8
        return index

    index, exact = build_index(1), search_sample(documents)
    inverted_file = faiss.extract_index_ivf(index)
    while inverted_file.nprobe < inverted_file.nlist // 8:
        scores, _ = index.search(documents[::SAMPLE_STRIDE], TOP_K + 1)
        if compute_recall(scores[:, 1:], exact) >= MIN_RECALL:
            break
        inverted_file.nprobe += 1
    probe_count = inverted_file.nprobe
    return Job(
        lambda: build_index(probe_count).search(documents, TOP_K + 1)[1],
        lambda ids: score_neighbors(documents, ids),
    )


def tune_job(
    documents: NDArray[np.float32], search: Callable[[int], Any], widths: Sequence[int]
) -> Job:
    """Times `search` at the first of `widths` that reaches the recall, or else at the last."""
    exact = search_sample(documents)

    def is_recall_reached(width: int) -> bool:
        scores = score_neighbors(documents, search(width))["result"][::SAMPLE_STRIDE]
        return compute_recall(scores, exact) >= MIN_RECALL

    width = next(filter(is_recall_reached, widths[:-1]), widths[-1])
    return Job(lambda: search(width), lambda ids: score_neighbors(documents, ids))


def usearch_job(output_directory: Path) -> Job:
    from usearch.index import Index

    def search(expansion: int) -> Any:
        index = Index(
            ndim=K, metric="ip", dtype="f32", expansion_add=expansion, expansion_search=expansion
        )
        index.add(np.arange(len(documents)), documents)
        return index.search(documents, TOP_K + 1).keys

    documents = read_documents(output_directory)
    return tune_job(documents, search, [32, 64, 128])


def pynndescent_job(output_directory: Path) -> Job:
    from pynndescent import NNDescent

    def search(neighbor_count: int) -> Any:
        return NNDescent(documents, n_neighbors=neighbor_count, random_state=0).neighbor_graph[0]

    documents = read_documents(output_directory)
    return tune_job(documents, search, range(TOP_K + 1, 31))


KMEANS = LsiSide("clusters.kmeans", NEWS, K, 1, keep=True)
NEIGHBORS = LsiSide("clusters.neighbors", WORDNET, K, 1, keep=True)

ROWS = [
    Row(
        "20 clusters, 20news", KMEANS, [Peer("scikit-learn", kmeans_job, KMEANS)], describe_clusters
    ),
    Row(
        "approximate top 10 of every document, WordNet",
        NEIGHBORS,
        [
            Peer("faiss IVF, flat", faiss_job, NEIGHBORS, "Flat"),
            Peer("faiss IVF, 4-bit PQ, refined", faiss_job, NEIGHBORS, "PQ50x4fs,RFlat"),
            Peer("usearch", usearch_job, NEIGHBORS),
            Peer("pynndescent", pynndescent_job, NEIGHBORS),
        ],
        describe_recall,
        slow=True,
    ),
]
