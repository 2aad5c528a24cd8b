"""Building and updating an index. `benches/engines` times its searches and its files."""

import importlib
from pathlib import Path
from typing import Any

import numpy as np

from peers.inputs import NEWS, Input, read_texts, sample_posts, text_input
from peers.measure import LsiSide, Peer
from peers.report import format_duration
from peers.rows import Row
from peers.worker import TOP_K, Job, normalize_rows, read_output

K = 100


def pipeline_job(path: Path, k: int) -> Job:
    from sklearn.decomposition import TruncatedSVD  # Slow to import.
    from sklearn.feature_extraction.text import TfidfVectorizer

    lines, weights = read_texts(path), TfidfVectorizer(min_df=2, dtype=np.float32)
    return Job(lambda: TruncatedSVD(k).fit_transform(weights.fit_transform(lines)))


def removal_job(path: Path, keys: Path, mode: str) -> Job:
    """Removes the vectors and searches once. Their values do not affect the time."""
    # It starts threads of its own, which the other peers do without. Its type stubs lack DirectMap.
    faiss = importlib.import_module("faiss")

    document_count, ids = len(read_texts(path)), np.array(read_texts(keys), np.int64)
    vectors = normalize_rows(
        np.random.default_rng(1).standard_normal((document_count, K), np.float32)
    )

    def setup() -> tuple[Any]:
        # One list with a hash table of positions is faiss's exact index that removes in O(1).
        index = faiss.index_factory(K, "IVF1,Flat", faiss.METRIC_INNER_PRODUCT)
        index.train(vectors[:100])
        index.set_direct_map_type(faiss.DirectMap.Hashtable)
        index.add_with_ids(vectors, np.arange(document_count))
        return (index,)

    def operation(index: Any) -> int:
        for batch in ids[:, None] if mode == "each" else [ids]:
            index.remove_ids(batch)
        index.search(vectors[:1], TOP_K)
        return int(index.ntotal)

    return Job(operation, lambda remaining_count: {"result": remaining_count}, setup)


def describe_insert_times(output_directory: Path, _: Path) -> str:
    if not (output_directory / "inserts").exists():
        return ""
    times = read_output(output_directory, "inserts")
    return f"median {format_duration(float(np.median(times)))}, max {format_duration(times.max())}"


def sample_removed_keys(source: Input) -> list[str]:
    document_count = len(read_texts(source.path()))
    return [
        str(key)
        for key in np.random.default_rng(1).permutation(document_count)[: document_count * 3 // 4]
    ]


BUILT = LsiSide("index.build", NEWS, K, keep=True)
REMOVED = text_input("20news-removed", lambda: sample_removed_keys(NEWS))

ROWS = [
    Row(
        "build, 100 posts, k = 10",
        LsiSide("index.build", sample_posts(100), 10),
        [Peer("scikit-learn", pipeline_job, sample_posts(100), 10)],
    ),
    Row(
        f"build, 20news, k = {K}",
        BUILT,
        [
            Peer("scikit-learn", pipeline_job, NEWS, K),
            LsiSide("index.grow", NEWS, K, name="lsi, one insert at a time"),
        ],
        describe_insert_times,
        slow=True,
    ),
    Row(
        "remove three quarters of 20news, one at a time",
        LsiSide("index.remove", BUILT, REMOVED),
        [Peer("faiss", removal_job, NEWS, REMOVED, "each")],
    ),
    Row(
        "remove three quarters of 20news in one call",
        LsiSide("index.remove_all", BUILT, REMOVED),
        [Peer("faiss", removal_job, NEWS, REMOVED, "all")],
    ),
]
