"""A benchmark row: its sides, the check of their outputs, and its results."""

import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from peers import instruction_set
from peers.inputs import Input
from peers.measure import (
    LsiSide,
    Measurement,
    ProcessError,
    RustPeer,
    Side,
    build_driver,
    build_rust_peers,
    measure,
    measure_first_call,
)
from peers.worker import read_output

DIFFERENT = "DIFFERENT"
"""Marks outputs that disagree, which fails the run."""

OutputCheck = Callable[[Path, Path], str]
"""Describes one side's outputs, given its output directory and that of the row's first side."""


def compare_results(output_directory: Path, first_directory: Path) -> str:
    """Compares the outputs named `result`, if both sides have one. 1e-5 allows for f32."""
    if output_directory == first_directory or not all(
        (side / "result").exists() for side in (output_directory, first_directory)
    ):
        return ""
    actual, expected = (
        read_output(output_directory, "result"),
        read_output(first_directory, "result"),
    )
    if actual.size != expected.size:
        return f"{DIFFERENT}: {actual.size:,} numbers against {expected.size:,}"
    mismatch_count = np.count_nonzero(~np.isclose(actual, expected, rtol=1e-9, atol=1e-5))
    return f"{DIFFERENT} in {mismatch_count:,} of {expected.size:,}" if mismatch_count else "same"


@dataclass(frozen=True)
class Row:
    name: str
    first: LsiSide
    others: Sequence[Side]
    check: OutputCheck = compare_results
    slow: bool = False
    """Omitted from a quick run, unless it or its group is named."""
    chart: str = ""
    """Its label in the chart, if it has a bar there."""
    needs: Sequence[Input] = ()
    """The files that `check` reads."""
    is_first_call: bool = False
    """Times only the first call of a process."""

    def prepare(self) -> None:
        """Builds the sides' executables and generates their inputs."""
        build_driver()
        if any(isinstance(side, RustPeer) for side in self.others):
            build_rust_peers()
        arguments = [argument for side in [self.first, *self.others] for argument in side.arguments]
        for argument in [*arguments, *self.needs]:
            if isinstance(argument, Input):
                argument.path()


@dataclass(frozen=True)
class Cell:
    side: str
    seconds: float
    memory: int
    note: str


@dataclass(frozen=True)
class RowResult:
    name: str
    chart: str
    instruction_set: str
    first: Cell
    others: list[Cell]
    """Fastest first."""
    failed: list[str]

    def fastest_peer(self) -> Cell | None:
        """The fastest side that is another library."""
        return next((cell for cell in self.others if not cell.side.startswith("lsi")), None)


def run(row: Row, budget: float) -> RowResult:
    """Measures each side in turn. A peer that fails is listed; a failure of the crate is raised."""
    measured: dict[Side, Measurement] = {}
    failed = []
    for side in [row.first, *row.others]:
        try:
            measured[side] = (
                measure_first_call(side) if row.is_first_call else measure(side, budget)
            )
        except ProcessError as failure:
            if isinstance(side, LsiSide):
                raise
            print(failure, file=sys.stderr)
            failed.append(side.name)
    first, *others = [
        Cell(
            side.name,
            m.seconds,
            m.memory,
            row.check(m.output_directory, measured[row.first].output_directory),
        )
        for side, m in measured.items()
    ]
    for side, m in measured.items():
        if not (isinstance(side, LsiSide) and side.keep):
            shutil.rmtree(m.output_directory)
    others.sort(key=lambda cell: cell.seconds)
    return RowResult(row.name, row.chart, instruction_set.detect(), first, others, failed)
