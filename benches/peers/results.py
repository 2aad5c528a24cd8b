"""Each row's last result per instruction set, saved so that rows can be run one at a time."""

import json
import re
from dataclasses import asdict
from pathlib import Path

from peers.inputs import WORK_DIRECTORY
from peers.rows import Cell, Row, RowResult


def result_directory(group: str, name: str) -> Path:
    return WORK_DIRECTORY / "results" / group / re.sub(r"\W+", "-", name)


def save(group: str, row_result: RowResult) -> None:
    file = result_directory(group, row_result.name) / f"{row_result.instruction_set}.json"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(asdict(row_result), indent=1))


def load(group: str, row: Row, instruction_set: str = "*") -> list[RowResult]:
    """Returns the row's result for `instruction_set`, by default for each that has one."""
    row_results = []
    for file in sorted(result_directory(group, row.name).glob(f"{instruction_set}.json")):
        saved = json.loads(file.read_text())
        first, others = Cell(**saved["first"]), [Cell(**cell) for cell in saved["others"]]
        row_results.append(
            RowResult(row.name, row.chart, file.stem, first, others, saved["failed"])
        )
    return row_results
