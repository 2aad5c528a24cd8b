"""The same job on ten times the input. The documents are recombined from GCIDE's entries."""

import random
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from peers.inputs import GCIDE, Input, read_texts, text_input
from peers.measure import LsiSide
from peers.rows import Row
from peers.worker import read_output


def recombine_entries(document_count: int) -> Iterator[str]:
    """Joins the first half of one entry to the second half of another."""
    entries, rng = read_texts(GCIDE.path()), random.Random(1)
    for _ in range(document_count):
        a, b = rng.choice(entries), rng.choice(entries)
        yield a[: a.find(" ", len(a) // 2)] + b[b.find(" ", len(b) // 2) :]


def recombined_input(document_count: int) -> Input:
    return text_input(f"{document_count}-recombined", partial(recombine_entries, document_count))


SIZES = 100_000, 1_000_000


def describe_recall(output_directory: Path, _: Path) -> str:
    if not (output_directory / "recall").exists():
        return ""
    return f"{read_output(output_directory, 'recall')[0]:.1%}"


def scaling_row(name: str, job: Callable[[int], LsiSide]) -> Row:
    small, large = map(job, SIZES)
    return Row(name, small, [large], describe_recall, slow=True)


ROWS = [
    scaling_row("count", lambda n: LsiSide("text.count", recombined_input(n))),
    scaling_row("fit, k = 100, f32", lambda n: LsiSide("text.fit", recombined_input(n), 100)),
    scaling_row(
        "approximate top 10, `Lsi`",
        lambda n: LsiSide("clusters.neighbors", recombined_input(n), 100, 0),
    ),
    scaling_row(
        "approximate top 5, `Index`",
        lambda n: LsiSide("clusters.index_neighbors", recombined_input(n)),
    ),
]
